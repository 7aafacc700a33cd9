// Plays a recording on the chip's cores and pipes.
#pragma once

#include <tuple>

#include "timing/memory.h"

namespace model::timing {

// Where the time of one core went.
struct Tally {
    struct Total {
        double cycles = 0;
        int64_t count = 0;
    };
    using WaitKey = std::tuple<Pipe, Line, Cause, int32_t, Pipe, Line>;  // as in WaitRow

    CoreRow row = {};
    std::unordered_map<Line, double> scalar_lines;
    std::unordered_map<uint32_t, Total> works;
    std::map<WaitKey, Total> waits;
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

inline double memory_rate(const Settings& settings) { return settings.memory_bytes_per_cycle * settings.cube_cores; }
inline double l2_rate(const Settings& settings) { return kL2BytesPerCubeCore * settings.cube_cores; }

Replayed replay(const Recording& recording, const Settings& settings, L2Cache& l2);

}  // namespace model::timing
