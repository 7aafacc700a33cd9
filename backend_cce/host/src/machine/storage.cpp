#include "machine/storage.h"

#include <algorithm>
#include <cstring>

#include "numbers/floats.h"

namespace model {

// The C library is quicker on long runs, but slower on a series of short rows.
void move_bytes(uint8_t* to, const uint8_t* from, int64_t bytes) {
    constexpr int kStep = 128, kLongestRow = 4096, kAhead = 2048;
    const bool overlaps = uintptr_t(to) < uintptr_t(from) + bytes && uintptr_t(from) < uintptr_t(to) + bytes;
    if (overlaps || bytes < kStep || bytes > kLongestRow) return void(std::memmove(to, from, bytes));
    // The first and the last step overlap the others, whose stores then straddle no cache line.
    copy_bytes<kStep>(to, from);
    for (int64_t at = kStep - uintptr_t(to) % sizeof(HostLine); at < bytes - kStep; at += kStep) {
        for (int line = 0; line < kStep; line += sizeof(HostLine)) {
            __builtin_prefetch(from + at + line + kAhead);
            __builtin_prefetch(to + at + line + kAhead, 1);
        }
        copy_bytes<kStep>(to + at, from + at);
    }
    copy_bytes<kStep>(to + bytes - kStep, from + bytes - kStep);
}

void Memory::make(std::unique_ptr<Memory>& memory, Space space) {
    memory = std::make_unique<Memory>(kSpaces[int(space)].bytes);
}

void Memory::forget() {
    std::fill(std::begin(touched_), std::end(touched_), 0);
    if (!pending_races.empty()) fill<uint16_t>(raced, size / kGranule, 0);
    pending_races.clear();
    loads.clear();
}

int64_t Memory::known_defined_until(int64_t begin, int64_t end) const {
    const int64_t first = begin / kGranule;
    const void* doubt = std::memchr(defined + first, false, (end + kGranule - 1) / kGranule - first);
    return doubt ? std::max(begin, (static_cast<const bool*>(doubt) - defined) * kGranule) : end;
}

void Memory::set_defined(int64_t begin, int64_t end) {
    begin = known_defined_until(begin, end);
    if (begin == end) return;
    std::memset(marks + begin, 0, end - begin);
    const int64_t first_whole = (begin + kGranule - 1) / kGranule, end_whole = end / kGranule;
    if (first_whole < end_whole) std::fill(defined + first_whole, defined + end_whole, true);
}

void Memory::discard(int64_t begin, int64_t end, Mark mark) {
    while (begin < end) {
        const int64_t page = begin / kPageBytes, next = std::min<int64_t>((page + 1) * kPageBytes, end);
        if (touched_[page / 64] >> page % 64 & 1) std::memset(marks_to_set(begin, next), mark, next - begin);
        begin = next;
    }
}

void Memory::claim(int64_t begin, int64_t end) {
    for (int64_t page = (begin + kPageBytes - 1) / kPageBytes; page < end / kPageBytes; ++page) {
        const uint64_t bit = uint64_t{1} << page % 64;
        if (checking() && !(touched_[page / 64] & bit)) disown(page * kPageBytes, kPageBytes);
        touched_[page / 64] |= bit;
    }
}

void Memory::poison(int64_t page) {
    const int64_t begin = page * kPageBytes, bytes = std::min<int64_t>(kPageBytes, size - begin);
    touched_[page / 64] |= uint64_t{1} << page % 64;
    std::fill_n(data + begin, bytes, kPoison);
    if (!checking()) return;
    std::fill_n(marks_to_set(begin, begin + bytes), bytes, kNeverWritten);
    disown(begin, bytes);
}

void Memory::disown(int64_t begin, int64_t bytes) {
    std::fill_n(owners + begin / kGranule, bytes / kGranule, 0);
    std::fill_n(victims + begin / kGranule, bytes / kGranule, 0);
}

}  // namespace model
