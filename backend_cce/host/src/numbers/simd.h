// Vectors as wide as the host's, for the few loops that decide how fast the model is.
//
// Only what has no spelling in the compilers' vector extensions is written for each instruction set, and in assembly,
// because <immintrin.h> takes longer to read than most of our files do to compile.
#pragma once

#include <cstdint>

#include "model/types.h"

#if defined(__AVX2__) && defined(__FMA__)
#define MODEL_AVX
#if defined(__AVX512F__) && defined(__AVX512BW__) && defined(__AVX512DQ__)
#define MODEL_AVX512
#endif
#endif

// An operand that may be in memory. Given that choice, clang always takes it.
#ifdef __clang__
#define MODEL_OPERAND "v"
#else
#define MODEL_OPERAND "vm"
#endif

#define MODEL_INLINE_LAMBDA __attribute__((always_inline))

namespace model {

#ifdef MODEL_AVX512
inline constexpr int kVectorBytes = 64;
#elif defined(MODEL_AVX)
inline constexpr int kVectorBytes = 32;
#else
inline constexpr int kVectorBytes = 16;
#endif

#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
inline constexpr bool kHostFuses = true;
#else
inline constexpr bool kHostFuses = false;
#endif

typedef float Floats __attribute__((vector_size(kVectorBytes)));
typedef int32_t Ints __attribute__((vector_size(kVectorBytes)));
typedef double Doubles __attribute__((vector_size(kVectorBytes)));
typedef uint64_t Longs __attribute__((vector_size(kVectorBytes)));
typedef float HalfOfFloats __attribute__((vector_size(kVectorBytes / 2)));
typedef uint8_t Octets __attribute__((vector_size(kVectorBytes)));

inline constexpr int kFloatLanes = kVectorBytes / sizeof(float), kDoubleLanes = kFloatLanes / 2;

template <class T>
MODEL_INLINE T element(const void* array, int64_t index) {
    T value;
    __builtin_memcpy(&value, static_cast<const char*>(array) + index * sizeof(T), sizeof(T));
    return value;
}

template <class T>
MODEL_INLINE void set_element(void* array, int64_t index, T value) {
    __builtin_memcpy(static_cast<char*>(array) + index * sizeof(T), &value, sizeof(T));
}

// Subtracting keeps the sign of a zero, which adding would not.
MODEL_INLINE Floats splat(float value) { return value - Floats{}; }
MODEL_INLINE Doubles splat(double value) { return value - Doubles{}; }

// a * b + c, rounded once. The build forbids the compiler to fuse by itself.
MODEL_INLINE Floats fused(Floats a, Floats b, Floats c) {
#ifdef MODEL_AVX
    asm("vfmadd231ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
#else
    for (int i = 0; i < kFloatLanes; ++i) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
#endif
    return c;
}

// a * b + c, rounded once or twice, whichever is quicker.
MODEL_INLINE double mul_add(double a, double b, double c) { return kHostFuses ? __builtin_fma(a, b, c) : a * b + c; }
MODEL_INLINE Doubles mul_add(Doubles a, Doubles b, Doubles c) {
    if (!kHostFuses) return a * b + c;
#ifdef MODEL_AVX
    asm("vfmadd213pd %2, %1, %0" : "+v"(a) : "v"(b), "v"(c));
#else
    for (int i = 0; i < kDoubleLanes; ++i) a[i] = __builtin_fma(a[i], b[i], c[i]);
#endif
    return a;
}

// Both give b if the two are equal or either is a NaN.
#ifdef MODEL_AVX
MODEL_INLINE Floats greater(Floats a, Floats b) {
    asm("vmaxps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}
MODEL_INLINE Floats lesser(Floats a, Floats b) {
    asm("vminps %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
    return a;
}
#else
MODEL_INLINE Floats greater(Floats a, Floats b) { return a > b ? a : b; }
MODEL_INLINE Floats lesser(Floats a, Floats b) { return a < b ? a : b; }
#endif

MODEL_INLINE Doubles widened(HalfOfFloats narrow) {
#ifdef MODEL_AVX  // g++ 12 would convert each half by itself
    Doubles wide;
    asm("vcvtps2pd %1, %0" : "=v"(wide) : MODEL_OPERAND(narrow));
    return wide;
#else
    return __builtin_convertvector(narrow, Doubles);
#endif
}

MODEL_INLINE HalfOfFloats narrowed(Doubles wide) { return __builtin_convertvector(wide, HalfOfFloats); }

// 0, 1, 2, ...
MODEL_INLINE Ints lane_numbers() {
    static constexpr int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return element<Ints>(kNumbers, 0);
}

// Lane i becomes lane i ^ distance.
template <class Vector>
MODEL_INLINE Vector swapped(Vector x, int distance) {
#ifdef __clang__
    Vector result = x;
#pragma unroll
    for (int i = 0; i < kFloatLanes; ++i) result[i] = x[i ^ distance];
    return result;
#else
    return __builtin_shuffle(x, lane_numbers() ^ distance);
#endif
}

MODEL_INLINE bool any(Longs bits) {
#ifdef MODEL_AVX512
    uint16_t lanes;
    asm("vptestmd %1, %1, %0" : "=k"(lanes) : "v"(bits));
    return lanes;
#elif defined(MODEL_AVX)
    bool is_set;
    asm("vptest %1, %1" : "=@ccnz"(is_set) : "x"(bits));
    return is_set;
#else
    uint64_t found = 0;
#pragma GCC unroll 8
    for (int i = 0; i < kDoubleLanes; ++i) found |= bits[i];
    return found;
#endif
}

}  // namespace model
