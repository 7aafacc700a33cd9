// The scalar unit runs ahead of a pipe that waits for a flag. See queues.cpp.
#pragma once

#include "machine/core.h"

namespace model {

inline constexpr int kNoMutex = -1;

// Comes first in an instruction. `mutex` is the one that it locks or unlocks. If it says that the instruction has been
// queued, that must return at once; the same call then returns again when the pipe has come to it.
Turn take_turn(Pipe pipe, int mutex = kNoMutex);
// Ends an instruction that has come out of its queue, and goes back to where the scalar unit is.
void leave_resumed();

struct Issue {
    ~Issue() {
        if (turn == Turn::Resumed) leave_resumed();
    }
    const Turn turn;
};

}  // namespace model

// Nothing on the stack may own memory yet.
#define MODEL_ISSUE(...)                                         \
    const ::model::Issue issue{::model::take_turn(__VA_ARGS__)}; \
    if (issue.turn == ::model::Turn::Queued) return
