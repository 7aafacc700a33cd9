// What the formats_*.cpp files share. They work on blocks of 64 elements, in loops without branches that the compiler
// vectorises for whichever instruction set it is given.
#pragma once

#include <cstring>

#include "numbers/floats.h"
#include "numbers/formats.h"

namespace model {

// To FP32, by nearest or by odd. After rounding to odd, rounding again to FP16 or BF16 is as good as rounding once.
template <bool kToOdd>
MODEL_INLINE float rounded(double value) {
    const auto nearest = static_cast<float>(value);
    if (!kToOdd) return nearest;
    const double back = nearest;
    return to_float((to_bits(nearest) - (__builtin_fabs(back) > __builtin_fabs(value))) | (back != value));
}

// Calls visit(T{}) with the C++ type of an integer format of 8 bits or more.
template <class Visit>
MODEL_INLINE auto with_integer(Type type, Visit visit) {
    switch (type) {
        case Type::S8:
            return visit(int8_t{});
        case Type::U8:
        case Type::Bool:
            return visit(uint8_t{});
        case Type::S16:
            return visit(int16_t{});
        case Type::U16:
            return visit(uint16_t{});
        case Type::S32:
            return visit(int32_t{});
        case Type::U32:
            return visit(uint32_t{});
        case Type::S64:
            return visit(int64_t{});
        default:
            return visit(uint64_t{});
    }
}

// Calls visit(T{}) with the unsigned type of `bytes` bytes.
template <class Visit>
MODEL_INLINE auto with_width(int bytes, Visit visit) {
    switch (bytes) {
        case 1:
            return visit(uint8_t{});
        case 2:
            return visit(uint16_t{});
        case 4:
            return visit(uint32_t{});
        default:
            return visit(uint64_t{});
    }
}

// One block between FP32 and any float format.
void widen_block(Type from, void* out, const void* in);
void narrow_block(Type to, void* out, const void* in, Round round, Overflow overflow);

uint8_t encode_hif8(float value, Round round, Overflow overflow, bool from_half);
float decode_hif8(uint8_t code);

// Exp, ExpDiff, Ln or MulAdd on FP32, as rounded<to_odd>() of the exact result.
BlockFunction precise_function(Math op, bool to_odd);

}  // namespace model
