// Finds out whether the garbage from a shuffle matters. A kernel may well drop it, or keep it in lanes whose result
// is never stored, and marks cannot follow a value through a thread's variables. So the threads are run again with
// other garbage, on a recording of their memory, and the first access that comes out differently is the mistake.
#pragma once

#include <vector>

#include "checker/findings.h"

namespace model::simt {

class Recording {
public:
    struct Access {
        Address address;
        uint64_t written, read;
    };
    // Thrown when a replay takes another course.
    struct Diverged {
        Line line;
    };
    // The first run's garbage has all bits set. A maximum or a minimum can hide that, but not both of the others.
    enum Garbage { kAllOnes, kHighest, kLowest };

    bool is_replaying() const { return garbage_ != kAllOnes; }
    // Whether it holds the whole run.
    bool is_complete() const { return accesses_.size() < kMostAccesses; }

    void record(const Access& access) {
        if (is_complete()) accesses_.push_back(access);
    }

    void record_pause(int thread) { record({kPause, uint64_t(thread), 0}); }
    // Whether the thread paused before the next access.
    bool replay_pause(int thread);

    void start_replay(Garbage garbage);
    // Compares an access with the next that was recorded, and returns what that one read.
    uint64_t replay(Address address, uint64_t written, Line line);
    bool is_at_end() const { return next_ == accesses_.size(); }

    // What the shuffle at `line` gets from an inactive lane.
    uint64_t garbage(Type type, Line line);
    // The first such shuffle, if there was one.
    Line shuffle() const { return shuffle_; }

private:
    static constexpr size_t kMostAccesses = 1 << 20;
    static constexpr Address kPause = ~Address(0);

    std::vector<Access> accesses_;
    size_t next_ = 0;
    Garbage garbage_ = kAllOnes;
    Line shuffle_ = Line::Unknown;
};

// `use` is the line that the garbage makes a difference to, if that is known.
void report_inactive_lane(Line shuffle, Line use);

}  // namespace model::simt
