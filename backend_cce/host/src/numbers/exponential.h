// The common case of a block's correctly rounded e^x. The others are in formats_precise.cpp.
// It needs no system header, since an optimised kernel includes it.
#pragma once

#include "numbers/floats.h"

namespace model {

// Below this the result would be subnormal, which is flushed here and slow to make on the host.
constexpr float kLowestExponent = -0x1.5d589ep6f;

// Whether any lane is a NaN, or so large that e^x or e^-x is not a normal number.
MODEL_INLINE bool has_extreme_exponent(const float* in) {
    Ints largest = {};  // the bits of a NaN are above those of any number
#pragma GCC unroll 16
    for (int i = 0; i < kBlockVectors; ++i) {
        const Ints magnitude = element<Ints>(in, i) & INT32_MAX;
        largest = magnitude > largest ? magnitude : largest;
    }
    return any(Longs(largest > int32_t(to_bits(-kLowestExponent))));
}

#ifdef MODEL_AVX512
// 2^(j/32) is kRoots[j] * e^kRootErrors[j].
alignas(Floats) inline constexpr float kRoots[32] = {
    0x1p0f,        0x1.059b0ep0f, 0x1.0b5586p0f, 0x1.11301ep0f, 0x1.172b84p0f, 0x1.1d4874p0f, 0x1.2387a6p0f,
    0x1.29e9ep0f,  0x1.306fep0f,  0x1.371a74p0f, 0x1.3dea64p0f, 0x1.44e086p0f, 0x1.4bfdaep0f, 0x1.5342b6p0f,
    0x1.5ab07ep0f, 0x1.6247ecp0f, 0x1.6a09e6p0f, 0x1.71f75ep0f, 0x1.7a1148p0f, 0x1.82589ap0f, 0x1.8ace54p0f,
    0x1.93737cp0f, 0x1.9c4918p0f, 0x1.a5503cp0f, 0x1.ae89fap0f, 0x1.b7f77p0f,  0x1.c199bep0f, 0x1.cb720ep0f,
    0x1.d5818ep0f, 0x1.dfc974p0f, 0x1.ea4afap0f, 0x1.f50766p0f};
alignas(Floats) inline constexpr float kRootErrors[32] = {
    0x0p0f,           -0x1.947416p-25f, 0x1.8d96d4p-25f,  -0x1.dda2fep-25f, -0x1.9c0c22p-27f, -0x1.a2fbb4p-25f,
    0x1.964902p-25f,  -0x1.2b0dbcp-25f, 0x1.125002p-25f,  -0x1.cde8cep-26f, 0x1.370be4p-25f,  0x1.336de2p-30f,
    -0x1.0a3552p-25f, -0x1.c541b6p-26f, -0x1.00d8acp-27f, -0x1.6cb284p-25f, 0x1.26055cp-26f,  0x1.8b2bb8p-26f,
    -0x1.05cb44p-25f, -0x1.1c2142p-26f, 0x1.67a1cap-28f,  -0x1.348e56p-25f, 0x1.a3b5e4p-28f,  -0x1.0b7ec8p-25f,
    -0x1.f9c306p-27f, -0x1.e4c886p-26f, -0x1.6961b4p-28f, -0x1.b5151ep-28f, -0x1.a5217cp-28f, -0x1.ab7132p-26f,
    0x1.61428ep-28f,  -0x1.2ad5f8p-27f};

// By the low five bits of each index.
MODEL_INLINE Floats look_up(const float* table, Floats indices) {
    asm("vpermi2ps %2, %1, %0" : "+v"(indices) : "v"(element<Floats>(table, 0)), "v"(element<Floats>(table, 1)));
    return indices;
}

// x * 2^floor(power)
MODEL_INLINE Floats scaled(Floats x, Floats power) {
    asm("vscalefps %2, %1, %0" : "=v"(x) : "v"(x), "v"(power));
    return x;
}

// Ziv's method in FP32, with twice the lanes and a table that fits in two registers: e^x = 2^k * e^r, where k is a
// multiple of 1/32. The estimate is a sum of two floats, good to kMargin. Returns false if that leaves the rounding
// of any lane open, as in about one block of 30.
MODEL_INLINE bool estimate_in_floats(void* out, const float* in) {
    constexpr float kShifter = 0x1.8p18f, kMargin = 0x1p-35f;
    constexpr float kLog2e = 0x1.715476p0f, kLn2 = 0x1.62e43p-1f, kLn2Error = -0x1.05c61p-29f;
    Ints open = {};
    fill_floats(out, [&](int i) MODEL_INLINE_LAMBDA {
        const Floats x = element<Floats>(in, i);
        const Floats shifted = fused(x, splat(kLog2e), splat(kShifter));
        const Floats k = shifted - kShifter;
        const Floats r_high = fused(k, splat(-kLn2), x);  // exact
        const Floats r_low = fused(k, splat(-kLn2Error), look_up(kRootErrors, shifted));
        const Floats r = r_high + r_low;
        const Floats series = fused(fused(r, splat(1.0f / 24), splat(1.0f / 6)), r, splat(0.5f));
        const Floats rest = fused(r * r, series, r_low);  // e^r - 1 - r_high

        const Floats root = look_up(kRoots, shifted);
        const Floats high = fused(root, r_high, root);
        const Floats low = fused(root, rest, fused(root, r_high, root - high));
        const Floats above = high + (low + kMargin), below = high + (low - kMargin);
        open |= Ints(above) ^ Ints(below);
        return scaled(above, k);
    });
    return !any(Longs(open));
}

#endif

}  // namespace model
