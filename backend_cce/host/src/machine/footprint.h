// The bytes of host memory that one thread has read, or written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace model {

class Footprint {
public:
    struct Range {
        uintptr_t begin, end;
    };

    const std::vector<Range>& ranges() const { return ranges_; }
    void add(uintptr_t begin, uintptr_t end);
    // Sorts the ranges and joins those that touch.
    void tidy();
    // Both must be tidy.
    bool meets(const Footprint& other) const;

private:
    std::vector<Range> ranges_;
    size_t tidy_size_ = 0;
};

}  // namespace model
