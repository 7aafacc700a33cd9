// The estimator's C interface, which pypto_pro/timing/interface.py mirrors. pypto_pro/timing/estimate.py says
// what the figures mean.
//
//     Estimator* estimator = pypto_timing_new(&settings);
//     request.listener = pypto_timing_listener(estimator);
//     ... the launch ...
//     const Result* result = pypto_timing_replay(estimator);
//     pypto_timing_delete(estimator);
#pragma once

#include "model/instruction.h"

namespace model::timing {

inline constexpr int kPipeCount = int(Pipe::FIX) + 1;

struct Settings {
    int64_t blocks;
    int64_t has_cube, has_vector;  // the kernel's halves
    int64_t has_software_loops;
    int64_t cube_cores, vector_cores;
    int64_t memory_bytes_per_cycle;  // for each cube core
    int64_t l2_bytes;
    int64_t is_warm;
    int64_t most_intervals;
    int64_t most_steps;
};

enum class Cause : int32_t { Mutex, Flag, CrossCore, Barrier, UnitFlag, FullQueue };
enum class Limit : int32_t { StartUp, Dependence, Port, Unit, LoadStore, BankConflict, Barrier, LoopStart, Dispatch };

// Other rows name a core by its place among these.
struct CoreRow {
    bool is_cube;
    int32_t index;
    double busy[kPipeCount];
};

struct BlockRow {
    double start, end;
};

struct IntervalRow {
    int32_t core, block;
    Pipe pipe;
    Line line;
    const char* name;
    double start, end;
};

struct LineRow {
    int32_t core;
    Line line;
    double cycles;
};

struct WaitRow {
    int32_t core;
    Pipe pipe, other_pipe;
    Line line, other_line;
    Cause cause;
    int32_t id;
    double cycles;
    int64_t count;
};

// The calls of a vector function are counted in its row for Limit::StartUp.
struct StallRow {
    Line function, line;
    const char* name;
    Limit limit;
    double cycles;
    int64_t calls;
};

struct PathRow {
    Space from, to;
    int64_t bytes;
};

struct GapRow {
    const char* what;
    Line line;
};

template <typename Row>
struct Rows {
    const Row* first;
    int64_t count;
};

struct Result {
    enum State : int64_t { kDone, kTooLong, kStuck };

    State state;
    double cycles, launch_cycles;
    double cube_flops, vector_flops, memory_bytes, l2_bytes;
    double peak_cube_flops, peak_vector_flops, peak_memory_bytes, peak_l2_bytes;
    int64_t omitted_intervals;
    Rows<CoreRow> cores;
    Rows<BlockRow> blocks;
    Rows<IntervalRow> intervals;
    // These three are of the busiest core of each kind.
    Rows<LineRow> lines;
    Rows<WaitRow> waits;
    Rows<StallRow> stalls;
    Rows<PathRow> paths;
    Rows<GapRow> gaps;
};

struct Estimator;

extern "C" {
Estimator* pypto_timing_new(const Settings* settings);
events::Listener* pypto_timing_listener(Estimator* estimator);
// Call it once. The result lasts as long as the estimator, which from then on holds nothing else.
const Result* pypto_timing_replay(Estimator* estimator);
void pypto_timing_delete(Estimator* estimator);
}

}  // namespace model::timing
