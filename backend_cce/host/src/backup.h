// The first contents of some host memory, copied piece by piece, just before each piece is written.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <thread>

namespace model {

class Backup {
public:
    Backup(uintptr_t begin, uintptr_t end)
        : memory_(reinterpret_cast<uint8_t*>(begin)),
          bytes_(end - begin),
          copy_(new uint8_t[bytes_]),
          states_(new std::atomic<State>[bytes_ / kPiece + 1]()) {}

    // Any number of threads may call this at once.
    void save(uintptr_t begin, uintptr_t end) {
        for (size_t piece = (begin - uintptr_t(memory_)) / kPiece; uintptr_t(memory_) + piece * kPiece < end; ++piece) {
            State state = states_[piece];
            if (state == kUntouched && states_[piece].compare_exchange_strong(state, kSaving)) {
                copy(copy_.get(), memory_, piece);
                states_[piece] = kSaved;
            }
            while (states_[piece] != kSaved) std::this_thread::yield();
        }
    }

    void restore() const {
        for (size_t piece = 0; piece * kPiece < bytes_; ++piece) {
            if (states_[piece] == kSaved) copy(memory_, copy_.get(), piece);
        }
    }

private:
    enum State : uint8_t { kUntouched, kSaving, kSaved };
    static constexpr size_t kPiece = 16 << 10;

    void copy(uint8_t* to, const uint8_t* from, size_t piece) const {
        std::memcpy(to + piece * kPiece, from + piece * kPiece, std::min(kPiece, bytes_ - piece * kPiece));
    }

    uint8_t* const memory_;
    const size_t bytes_;
    const std::unique_ptr<uint8_t[]> copy_;
    const std::unique_ptr<std::atomic<State>[]> states_;
};

}  // namespace model
