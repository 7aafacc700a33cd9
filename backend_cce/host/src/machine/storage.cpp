#include "machine/storage.h"

#include <algorithm>

namespace model {

void Memory::make(std::unique_ptr<Memory>& memory, Space space) {
    memory = std::make_unique<Memory>(kSpaces[int(space)].bytes);
}

void Memory::forget() {
    std::fill(std::begin(touched_), std::end(touched_), 0);
    if (!pending_races.empty()) fill<uint16_t>(raced, size / kGranule, 0);
    pending_races.clear();
    loads.clear();
}

void Memory::poison(int64_t page) {
    const int64_t begin = page * kPageBytes, bytes = std::min<int64_t>(kPageBytes, size - begin);
    touched_[page / 64] |= uint64_t{1} << page % 64;
    std::fill_n(data + begin, bytes, kPoison);
    if (!checking()) return;
    std::fill_n(marks + begin, bytes, kNeverWritten);
    std::fill_n(owners + begin / kGranule, bytes / kGranule, 0);
    std::fill_n(victims + begin / kGranule, bytes / kGranule, 0);
}

}  // namespace model
