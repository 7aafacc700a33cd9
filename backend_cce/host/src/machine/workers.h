// Runs the blocks of a launch on several host threads, as an attempt that counts only if their order cannot have
// mattered. Otherwise it is undone, and the launch runs on one thread. So neither results nor findings ever depend on
// the number of threads.
//
// Order can matter if one thread touches bytes that another writes, or if a block prints, has a finding, stores
// atomically, waits for other blocks, reads the clock or starts SIMT threads. Stale data must not steer a block either,
// which could then write elsewhere or never end; so one that has read a tensor that the kernel writes reads no scalars.
#pragma once

#include "machine/core.h"
#include "model/launch.h"

namespace model {

inline constexpr int kMostWorkers = 56;

struct Plan;

Sharing try_threads(const Plan& plan);

class Worker;
struct Region;

// Comes before each access to global memory by a block that `worker` runs. It may end the attempt, as a fault would.
void note_access(Worker& worker, const Op& op, const Region& tensor, int64_t begin, int64_t end, bool writes);

// Ends the attempt, if the running block is part of one.
void need_order();

// Comes before a block makes a scalar of data on the chip. It ends the attempt if that data could be stale.
void note_scalar();

}  // namespace model
