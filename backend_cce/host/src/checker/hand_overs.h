// The order that atomic flags give. A writer releases what it has done to a flag, and whoever reads that flag
// afterwards acquires it, along with all that the writer had acquired.
//
// A vector clock for each flag would grow with the number of blocks or threads. So this keeps a graph of events, and
// searches it only when two accesses would otherwise race.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace model {

class HandOvers {
public:
    // An event follows at most two others, whose numbers are lower. 0 is the start of the launch.
    using Event = uint32_t;

    Event add_after(Event earlier) { return add(earlier, 0); }
    // One that follows both.
    Event join(Event one, Event other);

    void release(uintptr_t flag, Event event);
    // Where a reader that was at `event` is once it has read the flag.
    Event acquire(uintptr_t flag, Event event);

    bool follows(Event later, Event earlier) const;

private:
    struct Node {
        Event first, second;
    };

    Event add(Event first, Event second);
    bool is_just_after(Event later, Event earlier) const;

    std::vector<Node> nodes_ = {{0, 0}};
    std::unordered_map<uintptr_t, Event> flags_;  // by address on the host

    // The latest search, which a further question about the same event takes up.
    mutable Event origin_ = 0, unvisited_ = 0;
    mutable std::vector<Event> reached_from_;  // for each event, the origin of the latest search that came to it
};

}  // namespace model
