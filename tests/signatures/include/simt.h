// The device compiler's built-ins for SIMT functions. The facts are from cannmirror/asc-devkit: the declarations of
// include/simt_api/device_functions.h and the call sites in impl/simt_api. The launch is as in hw-native-sys/pto-isa,
// include/pto/npu/a5/MGather.hpp.
#pragma once
#pragma clang system_header

#define __simt_vf__
#define __simt_callee__
#define __launch_bounds__(threads)

namespace cce {
struct dim3 {
    uint32_t x, y, z;
};
template <auto function, typename... Arguments>
auto async_invoke(dim3, Arguments... arguments) -> decltype(function(arguments...));
}  // namespace cce

extern const cce::dim3 threadIdx, blockDim, blockIdx, gridDim;
int32_t laneid(), lanemask_eq(), lanemask_le(), lanemask_lt(), lanemask_ge(), lanemask_gt();
void __sync_workitems(), __threadfence(), __threadfence_block();

// device_atomic_functions_impl.h; the 16-bit ones are in asc_fp16_impl.h and asc_bf16_impl.h, which use no result.
#define CCE_ATOMIC_EXTREMES(Result, T, space) \
    Result atomicAdd(space T*, T), atomicMax(space T*, T), atomicMin(space T*, T);
#define CCE_ATOMIC_NUMBER(T, space) \
    CCE_ATOMIC_EXTREMES(T, T, space) T atomicSub(space T*, T), atomicExch(space T*, T), atomicCAS(space T*, T, T);
#define CCE_ATOMIC_INTEGER(T, space) \
    CCE_ATOMIC_NUMBER(T, space) T atomicAnd(space T*, T), atomicOr(space T*, T), atomicXOr(space T*, T);
#define CCE_ATOMIC_UNSIGNED(T, space) CCE_ATOMIC_INTEGER(T, space) T atomicInc(space T*, T), atomicDec(space T*, T);
#define CCE_ATOMICS(space)                       \
    CCE_ATOMIC_EXTREMES(void, half, space)       \
    CCE_ATOMIC_EXTREMES(void, bfloat16_t, space) \
    CCE_ATOMIC_NUMBER(float, space) CCE_ATOMIC_INTEGER(int32_t, space) CCE_ATOMIC_UNSIGNED(uint32_t, space)
CCE_ATOMICS(__ubuf__)
CCE_ATOMICS(__gm__)
CCE_ATOMIC_INTEGER(int64_t, __gm__)
CCE_ATOMIC_UNSIGNED(uint64_t, __gm__)

// No conversion may stand in for a missing overload.
template <typename T, typename... Allowed>
using cce_one_of = char[(__is_same(T, Allowed) || ...) ? 1 : -1];
#define CCE_FOR(...) typename T, typename = cce_one_of<T, __VA_ARGS__>

// device_warp_functions_impl.h
int32_t __all(int32_t), __any(int32_t);
uint32_t __ballot(int32_t), __activemask();
#define CCE_SHUFFLE(name, Lane)                                                       \
    template <CCE_FOR(int32_t, uint32_t, int64_t, uint64_t, half, bfloat16_t, float)> \
    T name(T, Lane, int32_t width);
CCE_SHUFFLE(__shfl, int32_t)
CCE_SHUFFLE(__shfl_xor, int32_t)
CCE_SHUFFLE(__shfl_up, uint32_t)
CCE_SHUFFLE(__shfl_down, uint32_t)
#define CCE_REDUCE(name)                               \
    template <CCE_FOR(int32_t, uint32_t, half, float)> \
    T name(T);
CCE_REDUCE(__reduce_add)
CCE_REDUCE(__reduce_max)
CCE_REDUCE(__reduce_min)

// device_functions_impl.h, asc_fp16_impl.h and asc_bf16_impl.h
enum class ROUND { R, A, F, C, Z, O };
enum class RoundingSaturation { RS_DISABLE_VALUE, RS_ENABLE_VALUE };
#define CCE_CONVERT(To, ...)                                   \
    template <ROUND, RoundingSaturation, CCE_FOR(__VA_ARGS__)> \
    To __cvt_##To(T);
CCE_CONVERT(half, float, half, bfloat16_t, int32_t, uint32_t)
CCE_CONVERT(bfloat16_t, float, half, bfloat16_t, int32_t, uint32_t)
CCE_CONVERT(float, float, half, bfloat16_t, int32_t, uint32_t, int64_t, uint64_t)
CCE_CONVERT(int32_t, float, half, bfloat16_t)
CCE_CONVERT(uint32_t, float, half)
CCE_CONVERT(int64_t, float)
CCE_CONVERT(uint64_t, float)

// math_functions_impl.h
template <CCE_FOR(float, half, bfloat16_t)>
T __fma(T, T, T);
float __fabsf(float), __floorf(float), __ceilf(float), __rintf(float), __roundf(float), __saturatef(float);
float __sqrtf(float), __expf(float), __logf(float), __fminf(float, float), __fmaxf(float, float);
bool __isnan(float), __isinf(float), __isfinite(float);

// device_functions.h
int __popc(unsigned), __popc(unsigned long long), __clz(int), __clz(long long), __ffs(int), __ffs(long long);
int __mulhi(int, int);
unsigned __umulhi(unsigned, unsigned), __brev(unsigned), __byte_perm(unsigned, unsigned, unsigned);
long long __mul64hi(long long, long long), __mul_i32toi64(int, int);
unsigned long long __umul64hi(unsigned long long, unsigned long long), __mul_i32toi64(unsigned, unsigned);
unsigned long long __brev(unsigned long long);
