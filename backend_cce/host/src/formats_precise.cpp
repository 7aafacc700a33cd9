// The FP32 functions that need double precision inside to round correctly: exp, ln and the fused multiply-add.
// None calls the host's math library, whose last bit differs from one host to the next.
#include "formats_blocks.h"

namespace model {
namespace {

#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
constexpr bool kHostFuses = true;
#else
constexpr bool kHostFuses = false;
#endif

// The high part has 32 bits, so its product with an exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

// For sums whose last bit cannot change the rounded result.
MODEL_INLINE double mul_add(double a, double b, double c) { return kHostFuses ? __builtin_fma(a, b, c) : a * b + c; }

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

template <bool kToOdd>
void exp_block(void* out, const void* a, const void*, const void*) {
    // Lanes that will be flushed compute e^0 instead, since hosts are slow to make subnormals.
    constexpr float kFlushed = -87.5f, kOverflows = 89.0f;
    float powers[kBlock];
    fill<float>(powers, [&](int i) {
        const float x = element<float>(a, i);
        return x > kOverflows ? kOverflows : x > kFlushed ? x : 0.0f;
    });
    for (float& power : powers) power = rounded<kToOdd>(exponential(power));
    fill<float>(out, [&](int i) {
        const float x = element<float>(a, i), power = flushed(powers[i]);
        return x != x ? to_float(kNan) : x > kFlushed ? power : 0.0f;
    });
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
    if (op == Math::Exp) return to_odd ? exp_block<true> : exp_block<false>;
    if (op == Math::Ln) return to_odd ? ln_block<true> : ln_block<false>;
    return to_odd ? mul_add_block<true> : mul_add_block<false>;
}

}  // namespace model
