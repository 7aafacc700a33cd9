#include "checker/hand_overs.h"

namespace model {

HandOvers::Event HandOvers::add(Event first, Event second) {
    nodes_.push_back({first, second});
    return Event(nodes_.size() - 1);
}

bool HandOvers::is_just_after(Event later, Event earlier) const {
    return !earlier || later == earlier || nodes_[later].first == earlier || nodes_[later].second == earlier;
}

// A loop that polls a flag joins the same two again and again.
HandOvers::Event HandOvers::join(Event one, Event other) {
    if (is_just_after(one, other)) return one;
    return is_just_after(other, one) ? other : add(one, other);
}

void HandOvers::release(uintptr_t flag, Event event) {
    Event& latest = flags_[flag];
    latest = join(latest, event);
}

HandOvers::Event HandOvers::acquire(uintptr_t flag, Event event) {
    const auto found = flags_.find(flag);
    return found == flags_.end() ? event : join(event, found->second);
}

bool HandOvers::follows(Event later, Event earlier) const {
    if (later <= earlier) return later == earlier;
    reached_from_.resize(nodes_.size());
    if (origin_ != later) origin_ = unvisited_ = reached_from_[later] = later;
    for (; unvisited_ > earlier && reached_from_[earlier] != later; --unvisited_) {
        if (reached_from_[unvisited_] != later) continue;
        const Node& node = nodes_[unvisited_];
        reached_from_[node.first] = reached_from_[node.second] = later;
    }
    return reached_from_[earlier] == later;
}

}  // namespace model
