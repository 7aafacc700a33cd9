// HiF8, whose precision tapers: a sign, a prefix that gives the exponent's width, the exponent, and the mantissa.
// The rounding rules are those of Cast.md in cannmirror/asc-devkit.
#include <cmath>
#include <cstdlib>

#include "numbers/formats_blocks.h"

namespace model {
namespace {

constexpr uint8_t kHif8Nan = 0x80, kHif8Infinity = 0x6F, kHif8Largest = 0x6E;
constexpr int kZeroExponent = -23;  // the codes 1 to 7 are the powers of two just above this one

// By the number of exponent bits.
constexpr int kPrefix[] = {0x08, 0x10, 0x20, 0x40, 0x60};
constexpr int kMantissaBits[] = {3, 3, 3, 2, 1};

int exponent_bits(int exponent) { return exponent == 0 ? 0 : 32 - __builtin_clz(std::abs(exponent)); }

int mantissa_bits(int exponent) { return std::abs(exponent) > 15 ? 0 : kMantissaBits[exponent_bits(exponent)]; }

// The code of a positive value that HiF8 holds exactly, or that lies past its range.
uint8_t pack(uint32_t magnitude) {
    const int exponent = static_cast<int>(magnitude >> 23) - 127;
    if (exponent > 15) return kHif8Infinity;
    if (exponent < -15) return exponent - kZeroExponent;
    const int width = exponent_bits(exponent), kept = kMantissaBits[width];
    // The exponent's leading 1 is implied, and its sign takes that place.
    const int field = exponent > 0 ? exponent - (1 << (width - 1)) : -exponent;
    return kPrefix[width] | field << kept | (magnitude & 0x7FFFFF) >> (23 - kept);
}

// `dropped` holds the bits that do not fit, from bit 31 down. Guess: as the rule is printed, an exact FP32 input whose
// threshold is 0 rounds up too.
bool hybrid_rounds_up(uint32_t dropped, float value, bool from_half) {
    if (from_half) return dropped >> 30 >= (encode(Type::F16, value) & 1) * 2 + 1;
    return dropped >> 18 >= (to_bits(value) & 0x3FFF);
}

uint8_t round_magnitude(float value, Round round, bool from_half) {
    const uint32_t magnitude = to_bits(value) & ~kSign;
    const int exponent = static_cast<int>(magnitude >> 23) - 127;
    if (exponent < kZeroExponent) return 0;
    if (exponent > 15) return kHif8Infinity;
    const int shift = 23 - mantissa_bits(exponent);
    const uint32_t dropped = exponent == kZeroExponent ? kSign | magnitude << 9 >> 1 : magnitude << (32 - shift);
    const bool hybrid = round == Round::Hybrid && std::abs(exponent) > 3;
    const bool up = hybrid ? hybrid_rounds_up(dropped, value, from_half) : dropped >> 31;
    return pack(((magnitude >> shift) + up) << shift);
}

}  // namespace

uint8_t encode_hif8(float value, Round round, Overflow overflow, bool from_half) {
    if (value != value) return overflow == Overflow::Saturate ? 0 : kHif8Nan;
    uint8_t code = round_magnitude(value, round, from_half);
    if (code == kHif8Infinity && overflow != Overflow::Keep) code = kHif8Largest;
    return code != 0 && value < 0 ? code | 0x80 : code;
}

float decode_hif8(uint8_t code) {
    if (code == kHif8Nan) return to_float(kNan);
    const float sign = code & 0x80 ? -1.0f : 1.0f;
    const int body = code & 0x7F;
    if (body == kHif8Infinity) return sign * to_float(kInfinity);
    if (body < kPrefix[0]) return body == 0 ? 0.0f : std::ldexp(sign, body + kZeroExponent);
    int width = 4;
    while (body < kPrefix[width]) --width;
    const int kept = kMantissaBits[width], field = (body - kPrefix[width]) >> kept, lead = 1 << width >> 1;
    const int exponent = field & lead ? -field : field + lead;
    return std::ldexp(sign * ((1 << kept) + (body & ((1 << kept) - 1))), exponent - kept);
}

}  // namespace model
