// Plays a recording on the chip's cores and pipes.
#pragma once

#include "timing/memory.h"
#include "timing/table.h"

namespace model::timing {

// Where the time of one core went.
struct Tally {
    struct Total {
        double cycles = 0;
        int64_t count = 0;
    };
    using WaitKey = std::array<int32_t, 6>;  // pipe, line, cause, id, other pipe and other line, as in WaitRow

    CoreRow row = {};
    std::vector<const std::vector<Step>*> blocks;  // the steps of those that it ran
    Table<std::array<uint32_t, 1>, Total> works;   // by index
    Table<WaitKey, Total> waits;
};

struct Replayed {
    bool is_stuck = false;
    double cycles = 0;
    Traffic traffic;
    std::vector<Tally> cores;
    std::vector<BlockRow> blocks;
    std::vector<IntervalRow> intervals;
    int64_t omitted_intervals = 0;
};

// What a step costs the scalar unit.
inline double scalar_cycles(const Step& step) { return step.kind == Step::kScalar ? step.index : kIssue; }

inline double memory_rate(const Settings& settings) { return settings.memory_bytes_per_cycle * settings.cube_cores; }
inline double l2_rate(const Settings& settings) { return kL2BytesPerCubeCore * settings.cube_cores; }

Replayed replay(const Recording& recording, const Settings& settings, L2Cache& l2);

}  // namespace model::timing
