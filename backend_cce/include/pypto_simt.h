// What pypto_pro.h is to a kernel, this is to a SIMT function, which knows the namespace below as `pypto`.
#pragma once

#ifdef PYPTO_HOST_MODEL
#include "simt.h"
#endif

#define PYPTO_FUNCTION __simt_callee__ inline

namespace pypto_simt {

#ifndef PYPTO_HOST_MODEL

template <typename T>
PYPTO_FUNCTION T read(__gm__ T* element) {
    return *element;
}

template <typename T>
PYPTO_FUNCTION T read(__ubuf__ T* element) {
    return *element;
}

template <typename T, typename Pointer>
PYPTO_FUNCTION void write(Pointer element, T value) {
    *element = value;
}

template <typename Pointer>
PYPTO_FUNCTION bool is_null(Pointer pointer) {
    return pointer == nullptr;
}

PYPTO_FUNCTION int64_t index(int64_t position, int64_t /*length*/) { return position; }

template <typename T>
PYPTO_FUNCTION T nonzero(T value) {
    return value;
}

// The top of a loop with a warp operation in it, which ends `lines` further down. The device keeps lanes in step
// itself.
PYPTO_FUNCTION void rejoin(int /*lines*/) {}

#endif  // PYPTO_HOST_MODEL

#include "pypto_scalar.h"

PYPTO_FUNCTION float from_fp16(half x) { return __cvt_float<ROUND::R, RoundingSaturation::RS_DISABLE_VALUE>(x); }
PYPTO_FUNCTION half to_fp16(float x) { return __cvt_half<ROUND::R, RoundingSaturation::RS_DISABLE_VALUE>(x); }

PYPTO_FUNCTION float min_number(float a, float b) { return __isnan(a) ? b : __isnan(b) ? a : __fminf(a, b); }
PYPTO_FUNCTION float max_number(float a, float b) { return __isnan(a) ? b : __isnan(b) ? a : __fmaxf(a, b); }
PYPTO_FUNCTION float min_nan(float a, float b) { return __isnan(a) ? a : __isnan(b) ? b : __fminf(a, b); }
PYPTO_FUNCTION float max_nan(float a, float b) { return __isnan(a) ? a : __isnan(b) ? b : __fmaxf(a, b); }
PYPTO_FUNCTION bool equal_or_nan(float a, float b) { return !(a < b || a > b); }
PYPTO_FUNCTION float truncate(float x) { return x > 0.0f ? __floorf(x) : __ceilf(x); }

// The instructions behind these three know no subnormal numbers, so those are scaled into their range.
PYPTO_FUNCTION float square_root(float x) { return x < 0x1p-126f ? __sqrtf(x * 0x1p24f) * 0x1p-12f : __sqrtf(x); }

PYPTO_FUNCTION float logarithm(float x) {
    const float log_of_scale = 16.635532f;
    return x < 0x1p-126f ? __logf(x * 0x1p24f) - log_of_scale : __logf(x);
}

PYPTO_FUNCTION float exponential(float x) {
    if (!(x < -87.0f)) return __expf(x);
    const float root = __expf(x * 0.5f);
    return root * root;
}

// A group of lanes has a bit in `mask` for each member, and its members are ranked from the lowest lane up.
PYPTO_FUNCTION int32_t lane_of_member(uint32_t mask, uint32_t rank) {
    for (uint32_t passed = 0; passed < rank; ++passed) mask &= mask - 1;
    return __ffs((int32_t)mask) - 1;
}

// Turns a bit for each lane into a bit for each member.
PYPTO_FUNCTION uint32_t by_member(uint32_t mask, uint32_t lanes) {
    uint32_t members = 0;
    for (uint32_t member = 1; mask != 0; mask &= mask - 1, member <<= 1) {
        const uint32_t lowest_lane = mask & (0 - mask);
        if (lanes & lowest_lane) members |= member;
    }
    return members;
}

// Unsigned arithmetic, since a signed overflow is undefined.
template <typename T>
PYPTO_FUNCTION T magnitude(T x) {
    return x < 0 ? (T)(0 - (uint64_t)x) : x;
}

template <typename T>
PYPTO_FUNCTION uint32_t distance(T a, T b) {
    return a < b ? (uint32_t)b - (uint32_t)a : (uint32_t)a - (uint32_t)b;
}

template <typename T>
PYPTO_FUNCTION T mul24(T a, T b) {
    return (T)((uint32_t)((T)((uint32_t)a << 8) >> 8) * (uint32_t)((T)((uint32_t)b << 8) >> 8));
}

template <typename T>
PYPTO_FUNCTION T mean_down(T a, T b) {
    return (a & b) + ((a ^ b) >> 1);
}

template <typename T>
PYPTO_FUNCTION T mean_up(T a, T b) {
    return (a | b) - ((a ^ b) >> 1);
}

}  // namespace pypto_simt

#undef PYPTO_FUNCTION
