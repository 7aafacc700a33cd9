// What the formats_*.cpp files share. They work on blocks of 64 elements, in loops without branches that the compiler
// vectorises for whichever instruction set it is given.
#pragma once

#include <array>
#include <cstring>

#include "numbers/formats.h"
#include "numbers/simd.h"

namespace model {

constexpr int kBlock = 64;
constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7F800000, kNan = 0x7FFFFFFF;

// A typedef, because clang drops the alignment from an alias.
typedef char Chunk __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));

// memcpy and memset of a fixed size use narrower stores than the loads that follow, which then stall.
template <int kSize>
MODEL_INLINE void copy_bytes(void* out, const void* in) {
    if constexpr (kSize % sizeof(Chunk)) return void(std::memcpy(out, in, kSize));
#pragma GCC unroll 32
    for (size_t i = 0; i != kSize / sizeof(Chunk); ++i) static_cast<Chunk*>(out)[i] = static_cast<const Chunk*>(in)[i];
}

template <int kSize>
MODEL_INLINE void set_bytes(void* out, uint8_t value) {
    static_assert(kSize % sizeof(Chunk) == 0);
#pragma GCC unroll 32
    for (size_t i = 0; i < kSize / sizeof(Chunk); ++i) static_cast<Chunk*>(out)[i] = Chunk{} + static_cast<char>(value);
}

// out[i] = lane(i). Going through a local array tells the compiler that no lane reads what another one wrote.
template <class T, int kCount = kBlock, class Lane>
MODEL_INLINE void fill(void* out, Lane lane) {
    T lanes[kCount];
    for (int i = 0; i < kCount; ++i) lanes[i] = static_cast<T>(lane(i));
    copy_bytes<sizeof lanes>(out, lanes);
}

// The same for a block of FP32 whose lanes are independent, a vector at a time.
template <class Vector>
MODEL_INLINE void fill_floats(void* out, Vector vector) {
#pragma GCC unroll 8
    for (int i = 0; i < kBlock / kFloatLanes; ++i) set_element<Floats>(out, i, vector(i));
}

MODEL_INLINE uint32_t to_bits(float value) { return __builtin_bit_cast(uint32_t, value); }
MODEL_INLINE uint64_t to_bits(double value) { return __builtin_bit_cast(uint64_t, value); }
MODEL_INLINE float to_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
MODEL_INLINE double to_double(uint64_t bits) { return __builtin_bit_cast(double, bits); }

// Hosts disagree on the sign and payload of a NaN. Guess: the chip always gives the one NaN that its documents print.
MODEL_INLINE float canonical(float value) { return value != value ? to_float(kNan) : value; }
MODEL_INLINE Floats canonical(Floats x) { return x != x ? splat(to_float(kNan)) : x; }

MODEL_INLINE Floats flushed(Floats x) { return Floats(Ints(x) & ~(((Ints(x) & kInfinity) == 0) & INT32_MAX)); }
MODEL_INLINE float flushed(float value) {
    return to_float((to_bits(value) & kInfinity) == 0 ? to_bits(value) & kSign : to_bits(value));
}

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

// One block of one operation.
using BlockFunction = void (*)(void* out, const void* a, const void* b, const void* c);

// Exp, ExpDiff, Ln or MulAdd on FP32, as rounded<to_odd>() of the exact result.
BlockFunction precise_function(Math op, bool to_odd);

// By Math: what compute() does to a block of FP32, for callers that cannot afford to ask. Null for Gt and Ge.
extern const std::array<BlockFunction, int(Math::MulAdd) + 1> kFp32Functions;

}  // namespace model
