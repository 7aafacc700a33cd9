// The FP32 functions that need double precision inside to round correctly: exp, ln and the fused multiply-add.
// None calls the host's math library, whose last bit differs from one host to the next.
#include "numbers/exponential.h"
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
    fill_floats(given, [&](int i) {
        return kOfDifference ? element<Floats>(a, i) - element<Floats>(b, i) : element<Floats>(a, i);
    });
    if (has_extreme_exponent(given)) return extreme_exponentials<kToOdd>(out, given);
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
