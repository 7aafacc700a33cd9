#include "storage.h"

#include <algorithm>

namespace model {

std::unique_ptr<Memory> Memory::make(Space space) { return std::make_unique<Memory>(kSpaces[int(space)].bytes); }

void Memory::forget() { std::fill(std::begin(poisoned_), std::end(poisoned_), false); }

void Memory::poison(int64_t page) {
    const int64_t begin = page * kPage, bytes = std::min(kPage, size - begin);
    poisoned_[page] = true;
    std::fill_n(data + begin, bytes, kPoison);
    if (!checking()) return;
    std::fill_n(marks + begin, bytes, kNeverWritten);
    std::fill_n(owners + begin / kGranule, bytes / kGranule, 0);
    std::fill_n(victims + begin / kGranule, bytes / kGranule, 0);
}

}  // namespace model
