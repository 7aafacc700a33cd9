// Times a vector function from the instructions that it executed.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "timing/result.h"
#include "timing/vector_op.h"

namespace model::timing {

struct VectorTime {
    int64_t cycles = 0;  // with start-up and drain
    // Its critical path, which adds up to `cycles`. An unknown line stands for that of the call.
    std::map<std::pair<Line, Limit>, int64_t> stalls;
    double flops = 0;
    double arithmetic_cycles = 0;  // the least that those flops could take
    std::map<Line, const char*> gaps;
};

class VectorUnit;

// Gathers the instructions of one vector function after another, and times each distinct trace once.
class VectorTrace {
public:
    VectorTrace();
    ~VectorTrace();

    // `opcode` has to outlive this.
    const VectorTiming& timing_of(const char* opcode, Type result, Type source);

    void add(const VectorOp& op) {
        ops_.push_back(op);
        if (ops_.size() == kLongest) time_part();
    }
    void mark(VectorOp::Kind kind, Line line);

    // Without branches, the same instructions follow a loop's mark each time. So this keeps the first few such
    // stretches as samples. From then on it adds one of those by itself, and returns true.
    bool mark_and_repeat(VectorOp::Kind kind, Line line);

    // Ends the vector function. The result lasts as long as this does.
    const VectorTime& finish();
    size_t timed_count() const { return times_.size(); }

    // Drops the instructions that it has gathered, and frees their room.
    void reset();

private:
    // A longer trace is timed in parts as it comes, so that it needs no more memory.
    static constexpr size_t kLongest = 1 << 17;

    // Steps of a quarter, a half or a whole register come back to the same banks after this many trips.
    static constexpr int kSamples = 8;

    struct Stretch {
        VectorOp::Kind kind;
        Line line;
        bool is_repeatable = true;
        uint64_t passes = 0;
        uint32_t begins[kSamples] = {}, ends[kSamples] = {};  // in `samples_`
    };

    void keep_sample();
    void time_part();
    void run_unit(bool ends_function);

    std::vector<VectorOp> ops_, samples_;
    std::vector<Stretch> stretches_;
    int sampled_ = -1;                  // the stretch that is being heard
    size_t sample_begin_ = 0;           // in `ops_`
    std::unique_ptr<VectorUnit> unit_;  // of a trace that has been timed in part
    std::deque<VectorTime> times_;
    std::unordered_map<size_t, const VectorTime*> by_hash_;
    std::unordered_map<uint64_t, const VectorTiming*> timings_;
};

}  // namespace model::timing
