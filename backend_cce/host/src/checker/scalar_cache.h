// The scalar unit of each core reaches global memory through a cache, which nothing keeps coherent. A line is fetched
// whole, and written back whole at any time until dcci or the kernel's end. The model moves the data at once, and
// reports where a cache could have made a difference.
#pragma once

#include <set>

#include "checker/history.h"

namespace model {

class ScalarCaches {
public:
    // Every access to a tensor that has a history comes here, from any pipe. One that has been reported as a race is
    // not reported again.
    void read(const Op& op, const Region& tensor, Range range, bool has_race);
    // Call it before the bytes change.
    void write(const Op& op, const Region& tensor, Range range, const uint8_t* data, bool has_race);

    // Writes back and drops the running core's copy of the line that starts at `start`, or of every line.
    void clean(uintptr_t start, Line line);
    void clean_all(Line line);

private:
    // One core's copy of a line. Each mask has a bit for each byte.
    struct Copy {
        Range range;
        Tag tag;
        uint64_t dirty = 0;   // the core has written them
        uint64_t unsent = 0;  // and that changed them
        uint64_t stale = 0;   // another pipe or core may have written them since the line was fetched
        Line fetched = Line::Unknown;
        Accessor own_write = {}, other_write = {};  // the latest behind `dirty` and behind `stale`
    };
    using Key = std::pair<uintptr_t, int>;  // where the line starts, and the id of the core's pipe S

    Copy& fetch(const Op& op, const Region& tensor, Range range);
    // Calls `visit(copy, bits of range)` for each copy that holds a part of `range`, and that `op` does not go through.
    template <typename Visit>
    void for_each_other(const Op& op, Range range, Visit visit);

    std::map<Key, Copy> copies_;
    std::map<int, std::set<uintptr_t>> held_;  // the lines of each core
};

// Reports that the write-back of a line that `owner` has written can undo the `other` write to `range`.
void report_shared_line(const Region& tensor, Range range, const Accessor& owner, const Accessor& other);

}  // namespace model
