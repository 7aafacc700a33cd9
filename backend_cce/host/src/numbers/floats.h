// Blocks of 64 elements, and the FP32 arithmetic that is short enough to inline.
// It needs no system header, since an optimised kernel includes it.
#pragma once

#include "model/math_names.h"
#include "numbers/simd.h"

namespace model {

constexpr int kBlock = 64;
constexpr int kBlockVectors = kBlock / kFloatLanes;  // of FP32
constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7F800000, kNan = 0x7FFFFFFF;

// A typedef, because clang drops the alignment from an alias.
typedef char Chunk __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));

// memcpy and memset of a fixed size use narrower stores than the loads that follow, which then stall.
template <int kSize>
MODEL_INLINE void copy_bytes(void* out, const void* in) {
    if constexpr (kSize % sizeof(Chunk)) return void(__builtin_memcpy(out, in, kSize));
#pragma GCC unroll 32
    for (unsigned i = 0; i != kSize / sizeof(Chunk); ++i)
        static_cast<Chunk*>(out)[i] = static_cast<const Chunk*>(in)[i];
}

template <int kSize>
MODEL_INLINE void set_bytes(void* out, uint8_t value) {
    static_assert(kSize % sizeof(Chunk) == 0);
#pragma GCC unroll 32
    for (unsigned i = 0; i < kSize / sizeof(Chunk); ++i)
        static_cast<Chunk*>(out)[i] = Chunk{} + static_cast<char>(value);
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
#pragma GCC unroll 16
    for (int i = 0; i < kBlockVectors; ++i) set_element<Floats>(out, i, vector(i));
}

MODEL_INLINE uint32_t to_bits(float value) { return __builtin_bit_cast(uint32_t, value); }
MODEL_INLINE uint64_t to_bits(double value) { return __builtin_bit_cast(uint64_t, value); }
MODEL_INLINE float to_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }
MODEL_INLINE double to_double(uint64_t bits) { return __builtin_bit_cast(double, bits); }

// Hosts disagree on the sign and payload of a NaN. Guess: the chip always gives the one NaN that its documents print.
MODEL_INLINE float canonical(float value) { return value != value ? to_float(kNan) : value; }

#ifdef MODEL_AVX512
MODEL_INLINE Floats canonical(Floats x) {
    // A digit for each class of x, the two kinds of NaN lowest: 0 keeps the destination, and 1 takes x.
    const Ints responses = Ints{} + 0x11111100;
    Floats result = splat(to_float(kNan));
    asm("vfixupimmps $0, %2, %1, %0" : "+v"(result) : "v"(x), "v"(responses));
    return result;
}

MODEL_INLINE Floats flushed(Floats x) {
    constexpr int kSubnormal = 0x20;
    uint16_t are_subnormal;
    asm("vfpclassps %2, %1, %0" : "=Yk"(are_subnormal) : "v"(x), "i"(kSubnormal));
    asm("vandps %1, %0, %0%{%2%}" : "+v"(x) : "v"(splat(-0.0f)), "Yk"(are_subnormal));
    return x;
}
#else
MODEL_INLINE Floats canonical(Floats x) { return x != x ? splat(to_float(kNan)) : x; }

MODEL_INLINE Floats flushed(Floats x) {
    const Ints bits = Ints(x);
    return Floats((bits & kInfinity) == 0 ? bits & INT32_MIN : bits);
}
#endif

MODEL_INLINE float flushed(float value) {
    return to_float((to_bits(value) & kInfinity) == 0 ? to_bits(value) & kSign : to_bits(value));
}

#ifdef MODEL_AVX512
// vrangeps puts -0 below +0. `choice` is 5 for the larger and 4 for the smaller.
template <int choice>
MODEL_INLINE Floats extreme(Floats x, Floats y) {
    Floats result = splat(to_float(kNan));
    uint16_t are_numbers;
    asm("vcmpordps %2, %1, %0" : "=Yk"(are_numbers) : "v"(x), "v"(y));
    asm("vrangeps %4, %2, %1, %0%{%3%}" : "+v"(result) : "v"(x), "v"(y), "Yk"(are_numbers), "i"(choice));
    return result;
}

MODEL_INLINE Floats larger(Floats x, Floats y) { return extreme<5>(x, y); }
MODEL_INLINE Floats smaller(Floats x, Floats y) { return extreme<4>(x, y); }
#else
MODEL_INLINE Floats unless_nan(Floats x, Floats y, Ints bits) {
    return ((x != x) | (y != y)) ? splat(to_float(kNan)) : Floats(bits);
}

// The two choices differ only for zeros, and then in the sign bit.
MODEL_INLINE Floats larger(Floats x, Floats y) { return unless_nan(x, y, Ints(greater(x, y)) & Ints(greater(y, x))); }
MODEL_INLINE Floats smaller(Floats x, Floats y) { return unless_nan(x, y, Ints(lesser(x, y)) | Ints(lesser(y, x))); }
#endif

constexpr bool is_basic(Math op) {
#ifdef MODEL_AVX
    if (op == Math::MulAdd) return true;
#endif
    return op <= Math::Relu || (op >= Math::Div && op <= Math::Min);
}

// An operation that is_basic().
MODEL_INLINE Floats basic(Math op, Floats x, Floats y, Floats z) {
    switch (op) {
        case Math::Abs:
            return Floats(Ints(x) & INT32_MAX);
        case Math::Neg:
            return Floats(Ints(x) ^ INT32_MIN);
        case Math::MulAdd:
            return canonical(fused(x, y, z));
        case Math::Add:
            return canonical(x + y);
        case Math::Sub:
            return canonical(x - y);
        case Math::Mul:
            return canonical(x * y);
        case Math::Div:
            return canonical(flushed(flushed(x) / flushed(y)));
        case Math::Max:
            return larger(x, y);
        case Math::Min:
            return smaller(x, y);
        default:
            return larger(x, Floats{});
    }
}

// One block of one operation.
using BlockFunction = void (*)(void* out, const void* a, const void* b, const void* c);

// By Math: what compute() does to a block of FP32, for callers that cannot afford to ask. Null for Gt and Ge.
struct Fp32Functions {
    BlockFunction of[int(Math::MulAdd) + 1];
};
extern const Fp32Functions kFp32Functions;

}  // namespace model
