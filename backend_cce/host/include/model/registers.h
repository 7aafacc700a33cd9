// The storage of vector and mask registers, and the scope that they live in.
#pragma once

#include "model/types.h"

namespace model {

inline constexpr int kRegisterBytes = 256;

// Each byte of data has a mark: 0 if it is defined, and otherwise a number that says where the garbage came from.
// Moving data moves its marks, and combining data may keep any of the marks that are not 0.
using Mark = uint8_t;

// One layout serves every element type, so a reference can be cast to a register of another.
struct alignas(64) Register {
    uint8_t bytes[kRegisterBytes];
    Mark marks[kRegisterBytes];  // meaningful only if `marked`
    bool marked;                 // never in fast mode
    uint32_t newest_load;        // the latest Op::time() of the loads that the value depends on; 0 if none
};

// One bit for each byte of a register.
struct Mask {
    uint64_t bits[4];
    uint64_t undefined[4];  // meaningful only if `mark` is not 0
    Mark mark;
    uint32_t newest_load;
};

// When an instruction runs. See src/machine/queues.h.
enum class Turn : uint8_t { Now, Queued, Resumed };

// A vector function is running for as long as one of these lives.
struct VectorScope {
    explicit VectorScope(MODEL_LINE);
    ~VectorScope();
    Turn turn;
};

}  // namespace model

#define __VEC_SCOPE__ \
    if (::model::VectorScope vector_scope(::model::Line(__LINE__)); vector_scope.turn != ::model::Turn::Queued)
