// The device compiler's built-ins for SIMT functions, and the accessors of pypto_simt.h. Only kernels include this:
// the C library has some of the same names.
#pragma once

#include "model/scalar.h"
#include "model/simt_calls.h"

#define __simt_vf__
#define __simt_callee__
#define __launch_bounds__(threads)

#define threadIdx (::model::simt::identity().thread)
#define blockDim (::model::simt::identity().threads)
#define blockIdx (::model::simt::identity().block)
#define gridDim (::model::simt::identity().blocks)

// In the order of model::Round.
enum class ROUND { R, A, F, C, Z, O };
enum class RoundingSaturation { RS_DISABLE_VALUE, RS_ENABLE_VALUE };

namespace cce {

// It is made in the call, so it knows the launch's line.
struct dim3 {
    dim3(uint32_t x, uint32_t y, uint32_t z, MODEL_LINE) : threads{x, y, z}, line(line) {}
    model::simt::Triple threads;
    model::Line line;
};

template <auto function, typename... Arguments>
void async_invoke(dim3 shape, Arguments... arguments) {
    const auto call = [&] { function(arguments...); };
    using Call = decltype(call);
    model::simt::launch(shape.threads, [](const void* closure) { (*(Call*)closure)(); }, &call, shape.line);
}

}  // namespace cce

namespace pypto_simt {

using pypto::index, pypto::is_null, pypto::nonzero;

template <typename T>
MODEL_INLINE T read(T* element, MODEL_LINE) {
    return model::from_word<T>(model::simt::read((model::Address)element, model::type_of<T>, line));
}

template <typename T>
MODEL_INLINE void write(T* element, T value, MODEL_LINE) {
    model::simt::write((model::Address)element, model::type_of<T>, model::to_word(value), line);
}

inline void rejoin(int lines, MODEL_LINE) {
    model::simt::join_warp({model::simt::Collective::Rejoin, model::Line(int(line) + lines)});
}

}  // namespace pypto_simt

namespace model::simt::builtins {

template <typename T, Type... allowed>
inline constexpr bool is_among = ((type_of<T> == allowed) || ...);
template <typename T>
inline constexpr bool is_word = is_among<T, Type::S32, Type::U32, Type::S64, Type::U64>;
template <typename T>
inline constexpr bool is_half = is_among<T, Type::F16, Type::BF16>;
template <typename T>
inline constexpr bool is_float = is_half<T> || type_of<T> == Type::F32;

// Keeps an operand out of deduction, so that a literal converts.
template <typename T>
struct Operand {
    using Is = T;
};

inline void __sync_workitems(MODEL_LINE) { barrier(line); }
inline void __threadfence_block() { fence(false); }
inline void __threadfence() { fence(true); }

inline int32_t laneid() { return identity().lane; }
inline int32_t lanemask_eq() { return int32_t(1u << laneid()); }
inline int32_t lanemask_lt() { return int32_t((1u << laneid()) - 1); }
inline int32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
inline int32_t lanemask_gt() { return ~lanemask_le(); }
inline int32_t lanemask_ge() { return ~lanemask_lt(); }

#define MODEL_ATOMIC(name, how, condition)                                                                           \
    template <typename T>                                                                                            \
    auto name(T* at, typename Operand<T>::Is value, MODEL_LINE) {                                                    \
        static_assert(condition);                                                                                    \
        [[maybe_unused]] const uint64_t old = update(Atomic::how, (Address)at, type_of<T>, to_word(value), 0, line); \
        if constexpr (!is_half<T>) return from_word<T>(old);                                                         \
    }
MODEL_ATOMIC(atomicAdd, Add, is_word<T> || is_float<T>)
MODEL_ATOMIC(atomicMax, Max, is_word<T> || is_float<T>)
MODEL_ATOMIC(atomicMin, Min, is_word<T> || is_float<T>)
MODEL_ATOMIC(atomicSub, Sub, is_word<T> || type_of<T> == Type::F32)
MODEL_ATOMIC(atomicExch, Exchange, is_word<T> || type_of<T> == Type::F32)
MODEL_ATOMIC(atomicAnd, And, is_word<T>)
MODEL_ATOMIC(atomicOr, Or, is_word<T>)
MODEL_ATOMIC(atomicXOr, Xor, is_word<T>)
MODEL_ATOMIC(atomicInc, Increment, (is_among<T, Type::U32, Type::U64>))
MODEL_ATOMIC(atomicDec, Decrement, (is_among<T, Type::U32, Type::U64>))
#undef MODEL_ATOMIC

template <typename T>
T atomicCAS(T* at, typename Operand<T>::Is compare, typename Operand<T>::Is value, MODEL_LINE) {
    static_assert(is_word<T> || type_of<T> == Type::F32);
    return from_word<T>(
        update(Atomic::CompareAndSwap, (Address)at, type_of<T>, to_word(value), to_word(compare), line));
}

inline uint32_t vote(Collective kind, bool yes, Line line) { return uint32_t(join_warp({kind, line, Type::U32, yes})); }
inline int32_t __all(int32_t predicate, MODEL_LINE) { return vote(Collective::All, predicate, line); }
inline int32_t __any(int32_t predicate, MODEL_LINE) { return vote(Collective::Any, predicate, line); }
inline uint32_t __ballot(int32_t predicate, MODEL_LINE) { return vote(Collective::Ballot, predicate, line); }
inline uint32_t __activemask(MODEL_LINE) { return vote(Collective::Ballot, true, line); }

#define MODEL_SHUFFLE(name, kind, Partner)                                                              \
    template <typename T>                                                                               \
    T name(T value, Partner partner, int32_t width, MODEL_LINE) {                                       \
        static_assert(is_word<T> || is_float<T>);                                                       \
        return from_word<T>(                                                                            \
            join_warp({Collective::kind, line, type_of<T>, to_word(value), uint32_t(partner), width})); \
    }
MODEL_SHUFFLE(__shfl, Shuffle, int32_t)
MODEL_SHUFFLE(__shfl_up, Up, uint32_t)
MODEL_SHUFFLE(__shfl_down, Down, uint32_t)
MODEL_SHUFFLE(__shfl_xor, Butterfly, int32_t)
#undef MODEL_SHUFFLE

#define MODEL_WARP_REDUCE(name, kind)                                                         \
    template <typename T>                                                                     \
    T name(T value, MODEL_LINE) {                                                             \
        static_assert(is_among<T, Type::S32, Type::U32, Type::F16, Type::F32>);               \
        return from_word<T>(join_warp({Collective::kind, line, type_of<T>, to_word(value)})); \
    }
MODEL_WARP_REDUCE(__reduce_add, Add)
MODEL_WARP_REDUCE(__reduce_max, Max)
MODEL_WARP_REDUCE(__reduce_min, Min)
#undef MODEL_WARP_REDUCE

#define MODEL_THREAD_CONVERT(To)                                                                                   \
    template <ROUND round, RoundingSaturation saturation, typename From>                                           \
    To __cvt_##To(From value) {                                                                                    \
        static_assert(type_of<To> != type_of<From> && (is_float<From> || (is_word<From> && is_float<To>)));        \
        return from_word<To>(convert(type_of<To>, type_of<From>, to_word(value), Round(round), bool(saturation))); \
    }
MODEL_THREAD_CONVERT(half)
MODEL_THREAD_CONVERT(bfloat16_t)
MODEL_THREAD_CONVERT(float)
MODEL_THREAD_CONVERT(int32_t)
MODEL_THREAD_CONVERT(uint32_t)
MODEL_THREAD_CONVERT(int64_t)
MODEL_THREAD_CONVERT(uint64_t)
#undef MODEL_THREAD_CONVERT

template <typename T>
T __fma(T a, T b, T c) {
    static_assert(is_float<T>);
    return from_word<T>(compute(Math::MulAdd, type_of<T>, to_word(a), to_word(b), to_word(c)));
}

inline float of_floats(Math op, float a, float b = 0) {
    return from_word<float>(compute(op, Type::F32, to_word(a), to_word(b)));
}
// Guess: these three flush subnormal numbers, as the vector unit's do.
inline float __sqrtf(float x) { return of_floats(Math::Sqrt, x); }
inline float __expf(float x) { return of_floats(Math::Exp, x); }
inline float __logf(float x) { return of_floats(Math::Ln, x); }
inline float __fminf(float a, float b) { return of_floats(Math::Min, a, b); }
inline float __fmaxf(float a, float b) { return of_floats(Math::Max, a, b); }
inline float __fabsf(float x) { return __builtin_fabsf(x); }
inline float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
inline float __floorf(float x) { return to_whole(x, Round::Floor); }
inline float __ceilf(float x) { return to_whole(x, Round::Ceil); }
inline float __rintf(float x) { return to_whole(x, Round::Nearest); }
inline float __roundf(float x) { return to_whole(x, Round::Away); }
inline bool __isnan(float x) { return x != x; }
inline bool __isinf(float x) { return __fabsf(x) == __builtin_huge_valf(); }
inline bool __isfinite(float x) { return __fabsf(x) < __builtin_huge_valf(); }

// __builtin_popcount may call a library that kernels do not link.
inline int __popc(unsigned long long x) { return x ? 1 + __popc(x & (x - 1)) : 0; }
inline int __popc(unsigned x) { return __popc((unsigned long long)x); }
inline int __clz(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __ffs(long long x) { return x ? __builtin_ctzll(x) + 1 : 0; }
inline int __ffs(int x) { return __ffs((long long)x); }
inline int __mulhi(int a, int b) { return int(int64_t(a) * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return unsigned(uint64_t(a) * b >> 32); }
inline long long __mul64hi(long long a, long long b) { return (long long)(__int128(a) * b >> 64); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }
inline long long __mul_i32toi64(int a, int b) { return int64_t(a) * b; }
inline unsigned long long __mul_i32toi64(unsigned a, unsigned b) { return uint64_t(a) * b; }

inline unsigned long long __brev(unsigned long long x) {
    unsigned long long reversed = 0;
    for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}
inline unsigned __brev(unsigned x) { return unsigned(__brev((unsigned long long)x) >> 32); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    const uint64_t bytes = uint64_t(high) << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 0xFF) << 8 * i;
    return result;
}

}  // namespace model::simt::builtins

using namespace model::simt::builtins;
