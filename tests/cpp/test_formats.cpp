// Number formats and lane arithmetic, against values that the vendor prints and references in long double.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "numbers/formats.h"

using namespace model;

namespace {

using Real = long double;
constexpr float kInf = INFINITY, kMax = 3.4028235e38f;
constexpr Round kModes[] = {Round::Nearest, Round::Floor, Round::Ceil, Round::Away, Round::Zero};

uint32_t bits(float value) { return __builtin_bit_cast(uint32_t, value); }
float from_bits(uint32_t code) { return __builtin_bit_cast(float, code); }

// Signed zeros differ, and all NaNs are alike.
bool same(Real a, Real b) { return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b); }

template <typename T>
std::vector<float> as_floats(Type type, const std::vector<T>& codes, size_t count) {
    std::vector<float> values(count);
    convert(Type::F32, values.data(), type, codes.data(), count);
    return values;
}

std::vector<float> through(Type type, const std::vector<float>& values, Round round, Overflow overflow) {
    std::vector<uint64_t> codes(values.size());
    convert(type, codes.data(), Type::F32, values.data(), values.size(), round, overflow);
    return as_floats(type, codes, values.size());
}

void check_same(const std::vector<float>& actual, const std::vector<float>& expected) {
    REQUIRE(actual.size() == expected.size());
    const size_t i = std::mismatch(actual.begin(), actual.end(), expected.begin(), same).first - actual.begin();
    if (i < actual.size()) FAIL_CHECK("element " << i << " is " << actual[i] << ", not " << expected[i]);
}

struct Format {
    Type type;
    int mantissa, bias, finite_codes;

    float value(int code) const {
        const int exponent = code >> mantissa, fraction = code & ((1 << mantissa) - 1);
        return std::ldexp(float(exponent ? fraction + (1 << mantissa) : fraction),
                          std::max(exponent, 1) - bias - mantissa);
    }

    // To nearest even, by the host's own rounding.
    Real round(Real exact) const {
        if (!std::isfinite(exact) || exact == 0) return exact;
        const int step = std::max(std::ilogb(exact), 1 - bias) - mantissa;
        const Real nearest = std::ldexp(std::nearbyint(std::ldexp(exact, -step)), step);
        return std::fabs(nearest) > value(finite_codes - 1) ? std::copysign(Real(kInf), exact) : nearest;
    }

    Real flush(Real x) const { return std::fabs(x) < value(1 << mantissa) ? std::copysign(0.0L, x) : x; }
};
constexpr Format kF16 = {Type::F16, 10, 15, 0x7C00}, kBF16 = {Type::BF16, 7, 127, 0x7F80};
constexpr Format kF32 = {Type::F32, 23, 127, 0x7F800000};
constexpr Format kNarrow[] = {
    kF16, kBF16, {Type::E4M3, 3, 7, 0x7F}, {Type::E5M2, 2, 15, 0x7C}, {Type::E2M1x2, 1, 1, 8}, {Type::E1M2x2, 2, 1, 8}};

// Which of the magnitudes on either side of `x` a mode picks.
float pick(float x, float low, float high, bool low_is_even, Round round) {
    const Real below = std::fabs(Real(x)) - low, above = high - std::fabs(Real(x));
    bool up = round == (x > 0 ? Round::Ceil : Round::Floor) || (round == Round::Odd && low_is_even);
    if (round == Round::Away) up = below >= above;
    if (round == Round::Nearest) up = below > above || (below == above && !low_is_even);
    return std::copysign(up && below > 0 ? high : low, x);
}

std::vector<uint16_t> every_code(int stride = 1, int first = 0) {
    std::vector<uint16_t> codes(65536);
    for (uint32_t i = 0; i < codes.size(); ++i) codes[i] = first + i * stride;
    return codes;
}

Real exact(Math op, Real a, Real b, Real c) {
    switch (op) {
        case Math::Add:
            return a + b;
        case Math::Sub:
            return a - b;
        case Math::Mul:
            return a * b;
        case Math::Div:
            return a / b;
        case Math::AbsDiff:
            return std::fabs(a - b);
        case Math::Exp:
            return std::exp(a);
        case Math::Ln:
            return std::log(a);
        case Math::Sqrt:
            return std::sqrt(a);
        default:
            return a * b + c;
    }
}

template <typename Code>
void check_rounds_once(const Format& format, Math op, const std::vector<Code>& a, const std::vector<Code>& b,
                       const std::vector<Code>& c) {
    CAPTURE(int(op));
    const bool flushes = op == Math::Exp || op == Math::Ln || op == Math::Sqrt || op == Math::Div;
    const auto flush = [&](Real x) { return flushes ? format.flush(x) : x; };
    const size_t count = a.size();
    std::vector<Code> out(count);
    compute(op, format.type, false, count, out.data(), a.data(), b.data(), c.data());
    const auto x = as_floats(format.type, a, count), y = as_floats(format.type, b, count),
               z = as_floats(format.type, c, count);
    std::vector<float> expected(count);
    for (size_t i = 0; i < count; ++i) expected[i] = flush(format.round(exact(op, flush(x[i]), flush(y[i]), z[i])));
    check_same(as_floats(format.type, out, count), expected);
}

template <typename T>
std::vector<T> computed(Math op, std::vector<T> a, const std::vector<T>& b, bool saturate = false,
                        Type type = type_of<T>) {
    compute(op, type, saturate, a.size(), a.data(), a.data(), b.data());
    return a;
}

template <typename To, typename From>
std::vector<To> converted(const std::vector<From>& in, Round round, Overflow overflow) {
    std::vector<To> out(in.size());
    convert(type_of<To>, out.data(), type_of<From>, in.data(), in.size(), round, overflow);
    return out;
}

}  // namespace

TEST_CASE("every narrow float rounds to the right neighbour in every mode") {
    for (const Format& format : kNarrow) {
        for (const Round round : {Round::Nearest, Round::Away, Round::Floor, Round::Ceil, Round::Zero, Round::Odd}) {
            std::vector<float> inputs, expected;
            // The wide formats are sampled, except at both ends of their range.
            for (int code = 0; code + 1 < format.finite_codes; code += code > 1100 && code < 0x7B00 ? 37 : 1) {
                const float low = format.value(code), high = format.value(code + 1), middle = low + (high - low) / 2;
                for (const uint32_t near :
                     {bits(low), bits(low) + 1, bits(middle) - 1, bits(middle), bits(middle) + 1, bits(high) - 1}) {
                    for (const float x : {from_bits(near), -from_bits(near)}) {
                        inputs.push_back(x);
                        expected.push_back(pick(x, low, high, code % 2 == 0, round));
                    }
                }
            }
            CAPTURE(int(format.type));
            CAPTURE(int(round));
            check_same(through(format.type, inputs, round, Overflow::Keep), expected);
            check_same(through(format.type, inputs, round, Overflow::Saturate), expected);
        }
    }
}

TEST_CASE("overflow gives what the vendor's boundary tables print") {
    const std::vector<float> edges = {-kMax, kMax, kInf, -kInf, NAN, 0};
    const auto check = [&](Type type, float kept, float largest, float nan = NAN) {
        CAPTURE(int(type));
        const Round round = type == Type::HiF8 ? Round::Away : Round::Nearest;
        check_same(through(type, edges, round, Overflow::Keep), {-kept, kept, kept, -kept, nan, 0});
        check_same(through(type, edges, round, Overflow::Saturate), {-largest, largest, largest, -largest, 0, 0});
    };
    check(Type::F16, kInf, 65504);
    check(Type::BF16, kInf, 0x1.fep127f);
    check(Type::E4M3, NAN, 448);
    check(Type::E5M2, kInf, 57344);
    check(Type::HiF8, kInf, 32768);
    check(Type::E2M1x2, 6, 6, 0);
    check(Type::E1M2x2, 1.75, 1.75, 0);
    check_same(through(Type::E4M3, {464, 465}, Round::Nearest, Overflow::Keep), {448, NAN});
    check_same(through(Type::E5M2, {NAN, kInf}, Round::Nearest, Overflow::SaturateKeepingNan), {NAN, 57344});
    check_same(through(Type::F16, {1e6, -1e6, kInf}, Round::Floor, Overflow::Keep), {65504, -kInf, kInf});
}

TEST_CASE("HiF8 has the printed codes and rounds ties away") {
    check_same(as_floats<uint8_t>(Type::HiF8, {0x6F, 0xEF, 0x80, 0x00, 0x01, 0x81, 0x6E, 0x08, 0x10, 0x18}, 10),
               {kInf, -kInf, NAN, 0, 0x1p-22f, -0x1p-22f, 32768, 1, 2, 0.5});
    std::vector<float> values;
    for (uint32_t code = 0; code < 256; ++code) {
        CHECK(encode(Type::HiF8, decode(Type::HiF8, code), Round::Away) == code);
        if (code < 128 && code != 0x6F) values.push_back(decode(Type::HiF8, code));
    }
    std::sort(values.begin(), values.end());
    for (size_t i = 1; i < values.size(); ++i) {
        const float middle = (values[i - 1] + values[i]) / 2;
        check_same(through(Type::HiF8, {from_bits(bits(middle) - 1), -middle}, Round::Away, Overflow::Keep),
                   {values[i - 1], -values[i]});
    }
    check_same(through(Type::HiF8, {40959, 40960, -0.0f}, Round::Away, Overflow::Keep), {32768, kInf, 0});
    // 17 drops a quarter of a step, 0x1000 in 14 bits, which is compared with the input's low 14 bits.
    check_same(through(Type::HiF8, {from_bits(bits(17) + 0x1000), from_bits(bits(17) + 0x1100), 1.05f}, Round::Hybrid,
                       Overflow::Keep),
               {20, 16, 1});
}

TEST_CASE("E8M0 is the exponent alone") {
    check_same(through(Type::E8M0, {1.99f, 0x1p127f, 0, kInf}, Round::Nearest, Overflow::Keep),
               {1, 0x1p127f, 0x1p-127f, NAN});
}

TEST_CASE("integers and floats convert as the vendor's examples do") {
    const int64_t up_if[][3] = {{1, 1, 0}, {0, 0, 0}, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    for (int i = 0; i < 5; ++i) {
        const Round round = kModes[i];
        CHECK(converted<float, int32_t>({33554435}, round, Overflow::Keep)[0] == 33554432 + 4 * up_if[i][0]);
        CHECK(converted<float, int64_t>({34359744512}, round, Overflow::Keep)[0] == 34359742464 + 4096 * up_if[i][1]);
        CHECK(converted<half, int16_t>({4098}, round, Overflow::Keep)[0] == 4096 + 4 * up_if[i][2]);
        CHECK(converted<int32_t, float>({4194304.5}, round, Overflow::Keep)[0] == 4194304 + up_if[i][2]);
    }
    const std::vector<half> edges = {257, -65504, 65504, kInf, -kInf, NAN};
    CHECK(converted<uint8_t>(edges, Round::Nearest, Overflow::Keep) == std::vector<uint8_t>{1, 32, 224, 255, 0, 0});
    CHECK(converted<uint8_t>(edges, Round::Nearest, Overflow::Saturate) ==
          std::vector<uint8_t>{255, 0, 255, 255, 0, 0});
    const std::vector<float> large = {kMax, -kInf, 3e9f, -0x1.000002p63f};
    CHECK(converted<int32_t>(large, Round::Zero, Overflow::Keep) == std::vector<int32_t>{0, INT32_MIN, -1294967296, 0});
    CHECK(converted<int64_t>(large, Round::Zero, Overflow::Keep) ==
          std::vector<int64_t>{0, INT64_MIN, 3000000000, 0x7FFFFF0000000000});
    CHECK(converted<int64_t>(large, Round::Zero, Overflow::Saturate) ==
          std::vector<int64_t>{INT64_MAX, INT64_MIN, 3000000000, INT64_MIN});
    CHECK(converted<uint32_t, int16_t>({-32768, 32767}, Round::Nearest, Overflow::Keep) ==
          std::vector<uint32_t>{0, 32767});
    check_same(through(Type::S4x2, {-32768, 32767}, Round::Nearest, Overflow::Keep), {0, -1});
    check_same(through(Type::S4x2, {-32768, 32767}, Round::Nearest, Overflow::Saturate), {-8, 7});
}

TEST_CASE("rounding to a whole number agrees with the C library on every 16-bit float") {
    float (*const references[])(float) = {nearbyintf, floorf, ceilf, roundf, truncf};
    for (const Type type : {Type::F16, Type::BF16}) {
        for (int i = 0; i < 5; ++i) {
            std::vector<uint16_t> codes = every_code();
            std::vector<float> expected = as_floats(type, codes, codes.size());
            for (float& value : expected) value = references[i](value);
            round_to_whole(type, codes.data(), codes.data(), codes.size(), kModes[i]);
            check_same(as_floats(type, codes, codes.size()), expected);
        }
    }
}

TEST_CASE("16-bit arithmetic rounds once") {
    const auto a = every_code(), b = every_code(40503, 7), c = every_code(30011, 99);
    for (const Math op :
         {Math::Exp, Math::Ln, Math::Sqrt, Math::Div, Math::Add, Math::Mul, Math::AbsDiff, Math::MulAdd}) {
        check_rounds_once(kF16, op, a, b, c);
    }
    for (const Math op : {Math::Sub, Math::Mul}) check_rounds_once(kBF16, op, a, b, c);
    // 17 * 17 lies halfway between two BF16 values, and an addend too small for double precision decides.
    const uint16_t x[] = {0x4188, 0x4188}, tiny[] = {0x0001, 0x8001};
    std::vector<uint16_t> out(2);
    compute(Math::MulAdd, Type::BF16, false, 2, out.data(), x, x, tiny);
    check_same(as_floats(Type::BF16, out, 2), {290, 288});
}

TEST_CASE("FP32 functions round once, then flush") {
    // The first five logarithms are rounded wrongly if they are rounded to double first.
    std::vector<float> a = {0x1.827a74p-7f,
                            0x1.2f1fd6p+3f,
                            0x1.bacb4ap+25f,
                            0x1.b121a6p+76f,
                            0x1.6351d8p+95f,
                            -0x1.d2259ap+3f,
                            -87.33654f,
                            -87.33655f,
                            88.72283f,
                            88.72284f,
                            0,
                            -0.0f,
                            1e-40f,
                            -1e-40f,
                            kInf,
                            -kInf,
                            NAN};
    std::mt19937 random(1);
    for (int i = 0; i < 10000; ++i) a.insert(a.end(), {from_bits(random()), int32_t(random()) * 0x1.8p-25f});
    std::vector<float> b = a, c = a;
    std::shuffle(b.begin(), b.end(), random);
    for (size_t i = 0; i < a.size(); ++i) c[i] = -a[i] * b[i];  // so that only a fused result is not 0
    for (const Math op : {Math::Exp, Math::Ln, Math::Sqrt, Math::Div, Math::MulAdd})
        check_rounds_once(kF32, op, a, b, c);
}

TEST_CASE("NaN and signed zero follow the vendor's tables") {
    CHECK(bits(computed<float>(Math::Div, {1e-39f}, {-1e-39f})[0]) == 0x7FFFFFFF);
    check_same(computed<float>(Math::Max, {0, -0.0f, kMax, NAN}, {-0.0f, -kInf, NAN, 1}), {0, -0.0f, NAN, NAN});
    check_same(computed<float>(Math::Min, {0, -0.0f, 1}, {-0.0f, 0, NAN}), {-0.0f, -0.0f, NAN});
    check_same(computed<float>(Math::Relu, {-0.0f, NAN, -kInf}, {}), {0, NAN, 0});
    check_same(computed<float>(Math::Prelu, {0, -0.0f, -0.0f, -0.0f}, {NAN, kMax, -kMax, kInf}), {0, -0.0f, 0, NAN});
    const auto sums = computed<half>(Math::Add, {-65504, 65504, -0.0, kInf}, {-65504, 65504, -0.0, -kInf}, true);
    check_same(as_floats(Type::F16, sums, 4), {-65504, 65504, -0.0f, 0});
}

TEST_CASE("integers wrap, saturate and shift as the vendor's tables say") {
    using Shorts = std::vector<int16_t>;
    const Shorts a = {-32768, -32768, 32767}, b = {-32768, 32767, 32767}, pattern(4, int16_t(0xAAAA));
    CHECK(computed(Math::Add, a, b) == Shorts{0, -1, -2});
    CHECK(computed(Math::Add, a, b, true) == Shorts{-32768, -1, 32767});
    CHECK(computed(Math::Mul, a, b) == Shorts{0, -32768, 1});
    CHECK(computed(Math::Mul, a, b, true) == Shorts{32767, -32768, 32767});
    CHECK(computed(Math::Abs, a, b) == a);
    CHECK(computed<int16_t>(Math::Div, {-7, 7, 5}, {2, -2, 0}) == Shorts{-3, -3, -1});
    CHECK(computed(Math::ShiftLeft, pattern, {1, 3, 16, 33}) == Shorts{0x5554, 0x5550, 0, 0});
    CHECK(computed(Math::ShiftRight, pattern, {1, 3, 16, 33}) == Shorts{int16_t(0xD555), int16_t(0xF555), -1, -1});
    CHECK(computed(Math::ShiftRight, pattern, {1, 3, 16, 33}, false, Type::U16) == Shorts{0x5555, 0x1555, 0, 0});
}
