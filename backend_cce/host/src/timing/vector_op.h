// One executed instruction of a vector function, reduced to what decides its time.
#pragma once

#include "model/types.h"
#include "timing/figures.h"

namespace model::timing {

// Names a register within one vector function. Those of masks are odd, and 0 is none.
using Variable = uint32_t;
inline bool is_mask(Variable variable) { return variable & 1; }

// It has no padding, so that its bytes can be hashed.
struct VectorOp {
    enum Kind : uint8_t { kInstruction, kCopy, kLoopStart, kTrip, kLoopEnd, kBarrier };

    const VectorTiming* timing = nullptr;
    Line line = Line::Unknown;
    Variable results[2] = {};  // of a loop's mark: the range of the trace's samples that follows it
    Variable operands[4] = {};
    uint16_t banks = 0;   // that an access to UB needs, as bits
    uint16_t cycles = 0;  // for which it needs them
    uint16_t latency = 0;
    uint16_t flops = 0;
    Kind kind = kInstruction;
    uint8_t earlier = 0, later = 0;  // the Accesses that a barrier orders
    bool has_conflicts = false;
};
static_assert(sizeof(VectorOp) == 48);

// `source` is the type of the first register that it reads, or events::kNoType.
const VectorTiming& find_timing(const char* opcode, Type result, Type source);

VectorOp instruction_of(const VectorTiming& timing, Type type, Line line);

// Each of these says where in UB a load or store goes.
void access_run(VectorOp& op, int64_t address, int64_t bytes);
void access_blocks(VectorOp& op, const int64_t* addresses, int count);
void access_strided_blocks(VectorOp& op, int64_t address, int64_t stride);
void access_elements(VectorOp& op, const int64_t* addresses, int count, int width);

}  // namespace model::timing
