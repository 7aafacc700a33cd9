// What each core of each block issued, ready to be replayed.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "timing/vector_unit.h"

namespace model::timing {

// A window that strays outside its tensor has been reported, and must not make the tables endless.
inline constexpr int64_t kLargestAllocation = int64_t{1} << 38;

// The rows that a transfer reads or writes in global memory, from the start that its Step gives.
struct GlobalRows {
    struct Repeat {
        int64_t count = 1, stride = 0;
    };

    int32_t allocation = -1;  // none
    bool is_written = false;
    int64_t count = 0, bytes = 0, stride = 0;
    bool bypasses_l2 = false;
    Repeat lines = {}, slices = {}, images = {};  // of all those rows, for a convolution. Lines are innermost
};

// The part of a line of L2 that a thread accesses.
struct Sector {
    uint32_t index;  // in its allocation
    int16_t allocation;
    bool is_written;

    bool operator==(const Sector& other) const { return index == other.index && allocation == other.allocation; }
};

// What an instruction gives its pipe to do. The next one can start after the occupancy; flags wait for the
// latency too. Transfers to and from global memory take longer when they have to share its bandwidth.
struct Work {
    const char* name;
    Line line;
    double occupancy, latency;
    GlobalRows rows = {};
    const VectorTime* vector_time = nullptr;
    std::vector<Sector> sectors = {};

    bool reaches_global_memory() const { return rows.allocation >= 0 || !sectors.empty(); }
};

// Signals are counters that belong to the core that waits for them. This numbers them.
struct SignalId {
    static constexpr int kPerKind = 64;
    static constexpr int flag(int from, int to, int id) { return (4 + from * kPipeCount + to) * kPerKind + id; }
    static constexpr int within_block(int id) { return id; }
    static constexpr int between_blocks(int id) { return kPerKind + id; }
    static constexpr int sync_all(int type) { return 2 * kPerKind + type; }
    static constexpr Cause cause(int signal) {
        if (signal >= flag(0, 0, 0)) return Cause::Flag;
        return signal >= sync_all(0) ? Cause::Barrier : Cause::CrossCore;
    }
};

struct Step {
    enum Kind : uint8_t {
        kScalar,     // `index` cycles of the scalar unit's own
        kWork,       // `index` is of a Work
        kFinalWork,  // the same, and it flips the accumulator's unit flags
        kSet,        // signal `id` of the block's core `index`
        kArrive,     // at barrier `index`, which then sets signal `id` of all its cores
        kWait,       // for signal `id`
        kLock,       // mutex `id`
        kUnlock,
        kPipeBarrier,
        kDrain,  // the scalar unit waits for all pipes
    };

    Kind kind;
    Pipe pipe;
    uint16_t id;
    Line line;
    uint32_t index = 0;
    // The cube and the fixpipe can work on one accumulator at once. This is the number, from 1, of the other's
    // final work that this must neither start before nor end before.
    uint32_t follows = 0;
    int64_t offset = 0;  // of a transfer, in its allocation
};

struct BarrierSize {
    int64_t cores = 0;
    double latency = 0;
};

inline constexpr int kBlockCores = 3;  // the cube core, then the two vector cores

struct Recording {
    std::deque<std::array<std::vector<Step>, kBlockCores>> blocks;
    std::vector<Work> works;
    std::vector<BarrierSize> barriers;
    bool is_too_long = false;
    int64_t work_steps = 0;
    int64_t tensor_lines = 0;  // no fewer than the lines of L2 that the transfers and threads reach

    std::map<std::pair<Space, Space>, int64_t> bytes;  // by where from and where to
    int64_t loaded_bytes = 0, bypassing_bytes = 0;     // from global memory, and those of them that bypass L2
    std::set<std::pair<Line, std::string_view>> gaps;
    double cube_flops = 0, vector_flops = 0;
    double cube_cycles = 0, vector_cycles = 0;  // the least that one core would take for those
};

}  // namespace model::timing
