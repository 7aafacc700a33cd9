// What bisheng knows before it reads a file, apart from the vector intrinsics. Declarations only: nothing here runs.
#pragma once
#pragma clang system_header
#include <stddef.h>
#include <stdint.h>

#define __gm__ __attribute__((address_space(1)))
#define __cbuf__ __attribute__((address_space(2)))
#define __ca__ __attribute__((address_space(3)))
#define __cb__ __attribute__((address_space(4)))
#define __cc__ __attribute__((address_space(5)))
#define __ubuf__ __attribute__((address_space(6)))
#define __fbuf__ __attribute__((address_space(7)))
#define __biasbuf__ __attribute__((address_space(8)))
#define __ssbuf__ __attribute__((address_space(9)))
#define __global__
#define __aicore__

// Each element type only has to be distinct and of the right size.
using half = _Float16;
using bfloat16_t = __fp16;
enum hifloat8_t : uint8_t {};
enum float8_e4m3_t : uint8_t {};
enum float8_e5m2_t : uint8_t {};
enum float8_e8m0_t : uint8_t {};
enum float4_e2m1x2_t : uint8_t {};
enum float4_e1m2x2_t : uint8_t {};
enum int4x2_t : uint8_t {};

// Short names that are taken. PTO has a `Stride` too, so the bare name is ambiguous.
#define block_idx get_block_idx()
#define block_num get_block_num()
#define ULL unsigned long long
#define NAN __builtin_nanf("")
#define M_E 2.718281828459045
#define M_PI 3.141592653589793
enum class Stride {};
enum class Mode {};
enum class Pos {};
enum class Post {};
enum class Pat {};
enum class Dist {};

#if defined(__CCE_AICORE__)
#include "scalar_unit.h"
#endif

#if defined(__DAV_VEC__)
// rules.py looks for this name.
constexpr bool cce_vector_scope = true;
#define __VEC_SCOPE__ if (cce_vector_scope)
// It looks for these too. A calling convention is part of a function's type, so it shows at each call.
#define __simd_vf__ __attribute__((preserve_all))
#define __simd_callee__ __attribute__((preserve_most))

template <typename T, int lanes>
using cce_vector = T __attribute__((ext_vector_type(lanes)));
using vector_s8 = cce_vector<char, 256>;
using vector_u8 = cce_vector<uint8_t, 256>;
using vector_s16 = cce_vector<int16_t, 128>;
using vector_u16 = cce_vector<uint16_t, 128>;
using vector_s32 = cce_vector<int32_t, 64>;
using vector_u32 = cce_vector<uint32_t, 64>;
using vector_s64 = cce_vector<long long, 32>;
using vector_u64 = cce_vector<unsigned long long, 32>;
using vector_f16 = cce_vector<half, 128>;
using vector_bf16 = cce_vector<bfloat16_t, 128>;
using vector_f32 = cce_vector<float, 64>;
using vector_bool = cce_vector<long long, 4>;
using vector_address = cce_vector<uint32_t, 1>;

template <typename T, int count>
struct cce_array {
    T val[count];
};
using vector_2xvl_s64 = cce_array<vector_s32, 2>;
using vector_2xvl_u64 = cce_array<vector_u32, 2>;

template <typename T, int bytes = 256>
class cce_opaque {
    char bytes_[bytes];
};
using vector_hif8 = cce_opaque<hifloat8_t>;
using vector_f8e4m3 = cce_opaque<float8_e4m3_t>;
using vector_f8e5m2 = cce_opaque<float8_e5m2_t>;
using vector_f8e8m0 = cce_opaque<float8_e8m0_t>;
using vector_f4e2m1x2 = cce_opaque<float4_e2m1x2_t>;
using vector_f4e1m2x2 = cce_opaque<float4_e1m2x2_t>;
using vector_s4x2 = cce_opaque<int4x2_t>;
using vector_align = cce_opaque<void, 32>;

#include "simt.h"
#endif
