#include "machine/footprint.h"

#include <algorithm>

namespace model {

void Footprint::add(uintptr_t begin, uintptr_t end) {
    if (!ranges_.empty() && ranges_.back().end == begin) {
        ranges_.back().end = end;
        return;
    }
    ranges_.push_back({begin, end});
    // So that the size follows the data, and not the number of instructions.
    if (ranges_.size() > 2 * tidy_size_ + 4096) tidy();
}

void Footprint::tidy() {
    const auto is_before = [](const Range& a, const Range& b) { return a.begin < b.begin; };
    std::sort(ranges_.begin(), ranges_.end(), is_before);
    size_t kept = 0;
    for (const Range& range : ranges_) {
        if (kept && range.begin <= ranges_[kept - 1].end) {
            ranges_[kept - 1].end = std::max(ranges_[kept - 1].end, range.end);
        } else {
            ranges_[kept++] = range;
        }
    }
    ranges_.resize(kept);
    tidy_size_ = kept;
}

bool Footprint::meets(const Footprint& other) const {
    auto a = ranges_.begin(), b = other.ranges_.begin();
    while (a != ranges_.end() && b != other.ranges_.end()) {
        if (a->begin < b->end && b->begin < a->end) return true;
        if (a->end <= b->begin) {
            ++a;
        } else {
            ++b;
        }
    }
    return false;
}

}  // namespace model
