#include "simt/replay.h"

#include "numbers/formats.h"

namespace model::simt {

void Recording::start_replay(Garbage garbage) {
    garbage_ = garbage;
    next_ = 0;
}

uint64_t Recording::replay(Address address, uint64_t written, Line line) {
    if (is_at_end() || accesses_[next_].address != address || accesses_[next_].written != written) throw Diverged{line};
    return accesses_[next_++].read;
}

bool Recording::replay_pause(int thread) {
    if (is_at_end() || accesses_[next_].address != kPause || accesses_[next_].written != uint64_t(thread)) return false;
    ++next_;
    return true;
}

uint64_t Recording::garbage(Type type, Line line) {
    if (shuffle_ == Line::Unknown) shuffle_ = line;
    if (garbage_ == kAllOnes) return ~uint64_t{0};
    return neutral(garbage_ == kHighest ? Math::Min : Math::Max, type);
}

void report_inactive_lane(Line shuffle, Line use) {
    warn("undefined-data", shuffle, [&] {
        Details details = {"this shuffle reads a lane that is not active, which gives undefined data",
                           "let every lane that is read come to the shuffle, give it a smaller width, or use the "
                           "result only where that lane is active"};
        if (use != Line::Unknown && use != shuffle) details.notes.push_back({use, "that makes a difference here"});
        return details;
    });
}

}  // namespace model::simt
