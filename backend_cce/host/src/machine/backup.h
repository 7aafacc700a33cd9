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
        : begin_(begin),
          end_(end),
          copy_(new uint8_t[end - begin]),
          states_(new std::atomic<State>[(end - begin) / kPiece + 1]()) {}

    // Any number of threads may call this at once. One may crash while it copies, so the others stop waiting for it
    // once `abandoned` is set, and return false.
    bool save(uintptr_t begin, uintptr_t end, const std::atomic<bool>& abandoned) {
        for (size_t at = (begin - begin_) / kPiece * kPiece; begin_ + at < end; at += kPiece) {
            std::atomic<State>& state = states_[at / kPiece];
            State seen = state;
            if (seen == kUntouched && state.compare_exchange_strong(seen, kSaving)) {
                std::memcpy(&copy_[at], reinterpret_cast<void*>(begin_ + at), std::min(kPiece, end_ - begin_ - at));
                state = kSaved;
            }
            for (; state != kSaved; std::this_thread::yield()) {
                if (abandoned) return false;
            }
        }
        return true;
    }

    // Puts back whichever of these bytes are ours; they must have been saved. Memory that has not changed may be
    // read-only, so it is left alone.
    void restore(uintptr_t begin, uintptr_t end) const {
        for (uintptr_t at = std::max(begin, begin_), next; at < std::min(end, end_); at = next) {
            next = std::min({end, end_, (at | (kHostPage - 1)) + 1});
            void* memory = reinterpret_cast<void*>(at);
            if (std::memcmp(memory, &copy_[at - begin_], next - at))
                std::memcpy(memory, &copy_[at - begin_], next - at);
        }
    }

private:
    enum State : uint8_t { kUntouched, kSaving, kSaved };
    static constexpr size_t kPiece = 16 << 10, kHostPage = 4096;

    const uintptr_t begin_, end_;
    const std::unique_ptr<uint8_t[]> copy_;
    const std::unique_ptr<std::atomic<State>[]> states_;
};

}  // namespace model
