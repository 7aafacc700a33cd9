// The vocabulary that kernels and the runtime library share: lines, addresses and element types.
//
// Headers in this folder include nothing from the system. A function that they declare is defined in host/src, and
// kernels link against it by name.
#pragma once

#include <cstdint>

#define __aicore__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ssbuf__

// The last parameter of whatever a kernel calls: the caller's line in kernel.cpp, as `line`.
#define MODEL_LINE [[maybe_unused]] ::model::Line line = ::model::Line(__builtin_LINE())
// Kernels are compiled without optimisation, where a forwarding function would cost a second call.
#define MODEL_INLINE __attribute__((always_inline)) inline

namespace model {

enum class Line : int32_t { Unknown };

// The bits of a kernel's pointer. The top 16 name the tile or tensor that it was derived from and the rest are a
// signed byte offset, so pointer arithmetic works and dereferencing does not. A plain number is an address in UB.
using Address = uint64_t;

enum class Space : uint8_t { UB, L1, L0A, L0B, L0C, Bias, Scaling, ScaleLeft, ScaleRight, SSBuffer, Global };

// The 4-bit types come two to a byte and count as one-byte elements.
enum class Type : uint8_t {
    S8,
    U8,
    S16,
    U16,
    S32,
    U32,
    S64,
    U64,
    F16,
    BF16,
    F32,
    E4M3,
    E5M2,
    E8M0,
    HiF8,
    E2M1x2,
    E1M2x2,
    S4x2,
    U4x2,
    Bool
};

inline constexpr uint8_t kSizes[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 1, 1, 1, 1, 1, 1, 1, 1, 1};
static_assert(sizeof kSizes == int(Type::Bool) + 1);
constexpr int size_of(Type type) { return kSizes[int(type)]; }

// Scalar conversions: to nearest even, with infinities and NaN kept.
float half_to_float(uint16_t bits);
uint16_t half_from_double(double value);

}  // namespace model

struct half {
    uint16_t bits;
    half() = default;
    half(double value) : bits(model::half_from_double(value)) {}
    operator float() const { return model::half_to_float(bits); }
};

// The device compiler has no scalar conversions for these.
struct bfloat16_t {
    uint16_t bits;
};
enum class float8_e4m3_t : uint8_t {};
enum class float8_e5m2_t : uint8_t {};
enum class float8_e8m0_t : uint8_t {};
enum class hifloat8_t : uint8_t {};
enum class float4_e2m1x2_t : uint8_t {};
enum class float4_e1m2x2_t : uint8_t {};
enum class int4x2_t : uint8_t {};
enum class uint4x2_t : uint8_t {};

namespace model {

template <typename T>
struct TypeOf;
template <typename T>
inline constexpr Type type_of = TypeOf<T>::value;

#define MODEL_TYPE(T, code)                       \
    template <>                                   \
    struct TypeOf<T> {                            \
        static constexpr Type value = Type::code; \
    };
MODEL_TYPE(int8_t, S8)
MODEL_TYPE(uint8_t, U8)
MODEL_TYPE(int16_t, S16)
MODEL_TYPE(uint16_t, U16)
MODEL_TYPE(int32_t, S32)
MODEL_TYPE(uint32_t, U32)
MODEL_TYPE(int64_t, S64)
MODEL_TYPE(uint64_t, U64)
MODEL_TYPE(half, F16)
MODEL_TYPE(bfloat16_t, BF16)
MODEL_TYPE(float, F32)
MODEL_TYPE(float8_e4m3_t, E4M3)
MODEL_TYPE(float8_e5m2_t, E5M2)
MODEL_TYPE(float8_e8m0_t, E8M0)
MODEL_TYPE(hifloat8_t, HiF8)
MODEL_TYPE(float4_e2m1x2_t, E2M1x2)
MODEL_TYPE(float4_e1m2x2_t, E1M2x2)
MODEL_TYPE(int4x2_t, S4x2)
MODEL_TYPE(uint4x2_t, U4x2)
MODEL_TYPE(bool, Bool)
#undef MODEL_TYPE

// A value of any type travels in the low bytes of a word.
template <typename T>
MODEL_INLINE uint64_t to_word(T value) {
    uint64_t word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    return word;
}

template <typename T>
MODEL_INLINE T from_word(uint64_t word) {
    T value;
    __builtin_memcpy(&value, &word, sizeof value);
    return value;
}

}  // namespace model
