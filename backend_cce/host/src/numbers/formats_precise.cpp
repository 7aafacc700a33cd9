// The FP32 functions that need double precision inside to round correctly: exp, ln and the fused multiply-add.
// None calls the host's math library, whose last bit differs from one host to the next.
#include "numbers/formats_blocks.h"

namespace model {
namespace {

// The high part has 32 bits, so its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

// The coefficients start at the constant term.
template <class... Higher>
MODEL_INLINE double polynomial(double x, double first, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
        return first;
    } else {
        return mul_add(polynomial(x, higher...), x, first);
    }
}

// a + b rounded to odd. Knuth's two-sum gives what the plain sum lost.
MODEL_INLINE double sum_to_odd(double a, double b) {
    const double sum = a + b, part = sum - a, lost = (a - (sum - part)) + (b - part);
    const uint64_t odd = (to_bits(sum) - ((to_bits(sum) ^ to_bits(lost)) >> 63)) | 1;
    return __builtin_fabs(lost) > 0 ? to_double(odd) : sum;
}

// e^x = 2^k * e^r, for x in [-88, 89].
MODEL_INLINE double exponential(double x) {
    const double shifted = mul_add(x, 0x1.71547652b82fep0, 0x1.8p52), k = shifted - 0x1.8p52;
    const double r = mul_add(k, -kLn2Low, mul_add(k, -kLn2High, x));
    // Two short chains of dependent operations run faster than one long one.
    const double square = r * r;
    const double even = polynomial(square, 1.0 / 2, 1.0 / 24, 1.0 / 720, 1.0 / 40320, 1.0 / 3628800, 1.0 / 479001600);
    const double odd = polynomial(square, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800);
    const double power = 1.0 + mul_add(mul_add(odd, r, even), square, r);
    return to_double(to_bits(power) + (to_bits(shifted) << 52));
}

// ln x = k ln 2 + ln(1 + f), for a positive normal x, with 1 + f in [sqrt(1/2), sqrt(2)). The large terms are exact.
MODEL_INLINE double logarithm(float x) {
    const int32_t exponent = static_cast<int32_t>(to_bits(x) - 0x3F3504F3) >> 23;
    const double k = exponent, f = to_float(to_bits(x) - (static_cast<uint32_t>(exponent) << 23)) - 1.0;
    const double s = f / (2 + f), z = s * s, half_square = f * f / 2;
    const double series = z * polynomial(z, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17,
                                         2.0 / 19, 2.0 / 21, 2.0 / 23);
    return sum_to_odd(k * kLn2High + f, (s * (half_square + series) + k * kLn2Low) - half_square);
}

// 2^r for |r| <= 1/2, to within 2^-40, highest power first: a Chebyshev fit, with 2^-39 added so that it is never low.
constexpr int kTerms = 9;
constexpr double kPowersOfTwo[kTerms] = {0x1.63d1523780311p-20, 0x1.00dc6396f4ca0p-16, 0x1.4308ac70a8e77p-13,
                                         0x1.5d874581411cbp-10, 0x1.3b2ab71824365p-7,  0x1.c6b08dd71cba5p-5,
                                         0x1.ebfbdff823cb5p-3,  0x1.62e42fef84c25p-1,  1 + 0x1p-39};
// So an estimate is too high by less than kSlack of its own steps, and FP32 drops kDropped of its bits.
constexpr uint64_t kSlack = 1 << 15, kDropped = (1 << 29) - 1;

// Ziv's method: a cheap estimate of e^x rounds as the exact value does, unless it is just above a point where rounding
// changes. Returns false if any lane's is, as in about one block of 250.
template <bool kToOdd>
MODEL_INLINE bool estimate_exponentials(void* out, const float* in) {
    constexpr int kChains = 8;  // of dependent operations, side by side
    const Doubles log2e = splat(0x1.71547652b82fep0), shifter = splat(0x1.8p52);
    Ints nearest = Ints{} + INT32_MAX;  // to such a point; only the lower half of each double's counts
    for (int first = 0; first < kBlock / kDoubleLanes; first += kChains) {
        Doubles shifted[kChains], r[kChains], power[kChains];
#pragma GCC unroll 8
        for (int i = 0; i < kChains; ++i) {
            const Doubles x = widened(element<HalfOfFloats>(in, first + i));
            shifted[i] = mul_add(x, log2e, shifter);
            r[i] = mul_add(x, log2e, shifter - shifted[i]);
            power[i] = splat(kPowersOfTwo[0]);
        }
#pragma GCC unroll 64
        for (int step = kChains; step < kChains * kTerms; ++step) {
            const int i = step % kChains;
            power[i] = mul_add(power[i], r[i], splat(kPowersOfTwo[step / kChains]));
        }
#pragma GCC unroll 8
        for (int i = 0; i < kChains; ++i) {
            Longs bits = Longs(power[i]) + (Longs(shifted[i]) << 52);
            // The dropped bits, as a signed number that is lowest at the point.
            const Ints above = Ints(bits << 3) ^ (kToOdd ? INT32_MIN : 0);
            nearest = above < nearest ? above : nearest;
            if (kToOdd) bits = (bits & ~kDropped) | (kDropped + 1);
            set_element(out, first + i, narrowed(Doubles(bits)));
        }
    }
    return !any(Longs(nearest < INT32_MIN + int32_t(kSlack << 3)) & UINT32_MAX);
}

template <bool kToOdd>
[[gnu::noinline]] void exact_exponentials(void* out, const float* in) {
    fill<float>(out, [&](int i) { return rounded<kToOdd>(exponential(in[i])); });
}

template <bool kToOdd>
MODEL_INLINE void exponentials_in_doubles(void* out, const float* in) {
    if (!estimate_exponentials<kToOdd>(out, in)) exact_exponentials<kToOdd>(out, in);
}

#ifdef MODEL_AVX512
// 2^(j/32) is kRoots[j] * e^kRootErrors[j].
alignas(Floats) constexpr float kRoots[32] = {
    0x1p0f,        0x1.059b0ep0f, 0x1.0b5586p0f, 0x1.11301ep0f, 0x1.172b84p0f, 0x1.1d4874p0f, 0x1.2387a6p0f,
    0x1.29e9ep0f,  0x1.306fep0f,  0x1.371a74p0f, 0x1.3dea64p0f, 0x1.44e086p0f, 0x1.4bfdaep0f, 0x1.5342b6p0f,
    0x1.5ab07ep0f, 0x1.6247ecp0f, 0x1.6a09e6p0f, 0x1.71f75ep0f, 0x1.7a1148p0f, 0x1.82589ap0f, 0x1.8ace54p0f,
    0x1.93737cp0f, 0x1.9c4918p0f, 0x1.a5503cp0f, 0x1.ae89fap0f, 0x1.b7f77p0f,  0x1.c199bep0f, 0x1.cb720ep0f,
    0x1.d5818ep0f, 0x1.dfc974p0f, 0x1.ea4afap0f, 0x1.f50766p0f};
alignas(Floats) constexpr float kRootErrors[32] = {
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
    fill_floats(out, [&](int i) {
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

[[gnu::noinline]] void settle_in_doubles(void* out, const float* in) { exponentials_in_doubles<false>(out, in); }
#endif

// For x in [kLowestExponent, 89]. The arrays do not overlap.
template <bool kToOdd>
MODEL_INLINE void exponentials(void* out, const float* in) {
#ifdef MODEL_AVX512
    if (!kToOdd) {
        if (!estimate_in_floats(out, in)) settle_in_doubles(out, in);
        return;
    }
#endif
    exponentials_in_doubles<kToOdd>(out, in);
}

// Below this the result would be subnormal, which is flushed here and slow to make on the host.
constexpr float kLowestExponent = -0x1.5d589ep6f;

template <bool kToOdd>
[[gnu::noinline]] void extreme_exponentials(void* out, const float* in) {
    const Floats lowest = splat(kLowestExponent), overflows = splat(89.0f);
    alignas(Floats) float clamped[kBlock], powers[kBlock];
    fill_floats(clamped, [&](int i) { return lesser(greater(element<Floats>(in, i), lowest), overflows); });
    exponentials<kToOdd>(powers, clamped);
    fill_floats(out, [&](int i) {
        const Floats x = element<Floats>(in, i);
        return Floats((element<Ints>(powers, i) & (x >= lowest)) | ((x != x) & kNan));
    });
}

template <bool kToOdd, bool kOfDifference>
void exp_block(void* out, const void* a, const void* b, const void*) {
    alignas(Floats) float given[kBlock];
    Ints largest = {};  // the bits of a NaN are above those of any number
    fill_floats(given, [&](int i) {
        const Floats x = kOfDifference ? element<Floats>(a, i) - element<Floats>(b, i) : element<Floats>(a, i);
        const Ints magnitude = Ints(x) & INT32_MAX;
        largest = magnitude > largest ? magnitude : largest;
        return x;
    });
    if (any(Longs(largest > int32_t(to_bits(-kLowestExponent))))) return extreme_exponentials<kToOdd>(out, given);
    exponentials<kToOdd>(out, given);
}

template <bool kToOdd>
void ln_block(void* out, const void* a, const void*, const void*) {
    float logs[kBlock];
    fill<float>(logs, [&](int i) { return rounded<kToOdd>(logarithm(element<float>(a, i))); });
    fill<float>(out, [&](int i) {
        const float x = flushed(element<float>(a, i)), infinity = to_float(kInfinity), log = logs[i];
        return x == 0 ? -infinity : x == infinity ? infinity : x > 0 ? log : to_float(kNan);
    });
}

template <bool kToOdd>
void mul_add_block(void* out, const void* a, const void* b, const void* c) {
    fill<float>(out, [&](int i) {
        const float x = element<float>(a, i), y = element<float>(b, i), z = element<float>(c, i);
        if (kHostFuses && !kToOdd) return canonical(__builtin_fmaf(x, y, z));
        return canonical(rounded<kToOdd>(sum_to_odd(static_cast<double>(x) * y, z)));  // the product is exact
    });
}

}  // namespace

BlockFunction precise_function(Math op, bool to_odd) {
    if (op == Math::Exp) return to_odd ? exp_block<true, false> : exp_block<false, false>;
    if (op == Math::ExpDiff) return exp_block<false, true>;
    if (op == Math::Ln) return to_odd ? ln_block<true> : ln_block<false>;
    return to_odd ? mul_add_block<true> : mul_add_block<false>;
}

}  // namespace model
