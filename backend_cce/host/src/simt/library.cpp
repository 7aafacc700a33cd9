// The vendor's maths library: each result is worked out in double by the host's C library, and rounded once.
#include <algorithm>
#include <climits>
#include <cmath>

#include "simt_api/math_functions.h"

namespace model::simt::library {
namespace {

// Exact at the multiples of a half.
double sin_pi(double x) {
    const double turn = std::remainder(x, 2), size = std::abs(turn);
    return size == 0 || size == 1 ? std::copysign(0, x)
                                  : std::copysign(std::sin(M_PI * std::min(size, 1 - size)), turn);
}

double cos_pi(double x) { return std::sin(M_PI * (0.5 - std::abs(std::remainder(x, 2)))); }

// Where an increasing function reaches `y`, by halving [0, 16]; 210 steps resolve the least FP32 number to a double's
// bits.
template <typename Increasing>
double solve(Increasing function, double y) {
    double low = 0, high = 16;
    for (int step = 0; step < 210 && high - low > high * 0x1p-50; ++step) {
        const double middle = (low + high) / 2;
        (function(middle) < y ? low : high) = middle;
    }
    return high;
}

double erf_inverse(double y) {
    if (y == 0 || !(std::abs(y) < 1)) return y == 0 ? y : std::abs(y) == 1 ? y * INFINITY : NAN;
    return std::copysign(solve([](double x) { return std::erf(x); }, std::abs(y)), y);
}

// In the tail, 1 - y would lose y.
double erfc_inverse(double y) {
    return y > 0 && y < 0.5 ? solve([](double x) { return -std::erfc(x); }, -y) : y < 0 ? NAN : erf_inverse(1 - y);
}

// Beyond 25 the product would overflow, and three terms of its expansion are exact in FP32.
double scaled_erfc(double x) {
    if (x < 25) return std::exp(x * x) * std::erfc(x);
    const double step = 1 / (2 * x * x);
    return (1 - step * (1 - 3 * step * (1 - 5 * step))) / (x * std::sqrt(M_PI));
}

// By its power series, whose terms have one sign. FP32 overflows from 92 on.
double bessel_i(int order, double x) {
    x = std::clamp(x, -100.0, 100.0);
    double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; std::abs(term) > std::abs(sum) * 0x1p-53; ++k) sum += term *= x * x / (4.0 * k * (k + order));
    return order || x == x ? sum : x;
}

double length(double a, double b, double c, double d = 0) { return std::hypot(std::hypot(a, b), std::hypot(c, d)); }

}  // namespace

#define MODEL_UNARY(name, result) \
    float name##f(float given) {  \
        const double x = given;   \
        return float(result);     \
    }
#define MODEL_SAME(name) MODEL_UNARY(name, ::name(x))
#define MODEL_BINARY(name) \
    float name##f(float x, float y) { return float(::name(double(x), double(y))); }

MODEL_SAME(exp2)
MODEL_SAME(expm1)
MODEL_SAME(log2)
MODEL_SAME(log10)
MODEL_SAME(log1p)
MODEL_SAME(logb)
MODEL_SAME(sin)
MODEL_SAME(cos)
MODEL_SAME(tan)
MODEL_SAME(asin)
MODEL_SAME(acos)
MODEL_SAME(atan)
MODEL_SAME(sinh)
MODEL_SAME(cosh)
MODEL_SAME(tanh)
MODEL_SAME(asinh)
MODEL_SAME(acosh)
MODEL_SAME(atanh)
MODEL_SAME(cbrt)
MODEL_SAME(erf)
MODEL_SAME(erfc)
MODEL_SAME(tgamma)
MODEL_SAME(lgamma)
MODEL_SAME(j0)
MODEL_SAME(j1)
MODEL_SAME(y0)
MODEL_SAME(y1)

MODEL_BINARY(pow)
MODEL_BINARY(hypot)
MODEL_BINARY(atan2)
MODEL_BINARY(fmod)
MODEL_BINARY(remainder)
MODEL_BINARY(fdim)
MODEL_BINARY(copysign)

MODEL_UNARY(exp10, std::pow(10.0, x))
MODEL_UNARY(rcbrt, 1 / std::cbrt(x))
MODEL_UNARY(sinpi, sin_pi(x))
MODEL_UNARY(cospi, cos_pi(x))
MODEL_UNARY(tanpi, sin_pi(x) / cos_pi(x))
MODEL_UNARY(erfinv, erf_inverse(x))
MODEL_UNARY(erfcinv, erfc_inverse(x))
MODEL_UNARY(erfcx, scaled_erfc(x))
MODEL_UNARY(normcdf, std::erfc(-x / M_SQRT2) / 2)
MODEL_UNARY(normcdfinv, 0 - M_SQRT2 * erfc_inverse(2 * x))
MODEL_UNARY(cyl_bessel_i0, bessel_i(0, x))
MODEL_UNARY(cyl_bessel_i1, bessel_i(1, x))

float rhypotf(float a, float b) { return float(1 / length(a, b, 0)); }
float norm3df(float a, float b, float c) { return float(length(a, b, c)); }
float rnorm3df(float a, float b, float c) { return float(1 / length(a, b, c)); }
float norm4df(float a, float b, float c, float d) { return float(length(a, b, c, d)); }
float rnorm4df(float a, float b, float c, float d) { return float(1 / length(a, b, c, d)); }
float jnf(int order, float x) { return order < 0 ? NAN : float(::jn(order, x)); }
float ynf(int order, float x) { return order < 0 ? NAN : float(::yn(order, x)); }

// As in asc-devkit's math_functions_impl.h. Unlike C's, it keeps the sign of `x` between two zeros, and has one NaN.
float nextafterf(float x, float direction) {
    if (std::isnan(x) || std::isnan(direction)) return __builtin_bit_cast(float, 0x7FFFFFFF);
    return x == direction ? x : std::nextafter(x, direction);
}

float ldexpf(float x, int exponent) { return std::ldexp(x, exponent); }
float scalbnf(float x, int32_t exponent) { return std::ldexp(x, exponent); }
float scalblnf(float x, int64_t exponent) { return std::scalbln(x, exponent); }
int ilogbf(float x) { return x == 0 || x != x ? INT_MIN : std::isinf(x) ? INT_MAX : std::ilogb(x); }
int signbit(float x) { return std::signbit(x); }

}  // namespace model::simt::library
