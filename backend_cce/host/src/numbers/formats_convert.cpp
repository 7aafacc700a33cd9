// Conversions. Every float format goes through FP32, which holds all their values, and every integer through INT64.
#include <algorithm>

#include "numbers/formats_blocks.h"

namespace model {
namespace {

// A format with a sign, an exponent and a mantissa, laid out as in IEEE 754.
struct Layout {
    uint32_t bits, mantissa, bias;
    uint32_t largest;   // the code of the largest finite value
    uint32_t infinity;  // what an overflow gives, which is the NaN or the largest value where there is no infinity
    uint32_t nan;
};

constexpr Layout layout_of(Type type) {
    switch (type) {
        case Type::F16:
            return {16, 10, 15, 0x7BFF, 0x7C00, 0x7FFF};
        case Type::BF16:
            return {16, 7, 127, 0x7F7F, 0x7F80, 0x7FFF};
        case Type::E4M3:
            return {8, 3, 7, 0x7E, 0x7F, 0x7F};
        case Type::E5M2:
            return {8, 2, 15, 0x7B, 0x7C, 0x7F};
        case Type::E2M1x2:
            return {4, 1, 1, 7, 7, 0};
        default:
            return {4, 2, 1, 7, 7, 0};  // E1M2
    }
}

// A rounding mode as bit masks, so that one loop without branches serves them all.
template <class Word>
struct Rounder {
    Word nearest, to_even, up_if_positive, up_if_negative, to_odd;

    explicit Rounder(Round round)
        : nearest(-Word{round == Round::Nearest || round == Round::Away}),
          to_even(round == Round::Nearest),
          up_if_positive(-Word{round == Round::Ceil}),
          up_if_negative(-Word{round == Round::Floor}),
          to_odd(round == Round::Odd) {}

    MODEL_INLINE Word outward(bool negative) const { return negative ? up_if_negative : up_if_positive; }

    // magnitude / 2^shift, for a shift of at least 1.
    MODEL_INLINE Word divide(Word magnitude, Word shift, bool negative) const {
        const Word low = ~(~Word{0} << shift), half = (low >> 1) + 1;
        const Word bias = (nearest & (half - (to_even & ~(magnitude >> shift)))) | (outward(negative) & low);
        return (magnitude + bias) >> shift | (to_odd & ((magnitude & low) + low) >> shift);
    }
};

void round_to_layout(Layout layout, uint32_t* out, const void* in, Round round, Overflow overflow) {
    const Rounder<uint32_t> rounder(round);
    const uint32_t infinity = overflow == Overflow::Keep ? layout.infinity : layout.largest;
    const uint32_t nan = overflow == Overflow::Saturate ? 0 : layout.nan;
    const uint32_t unsigned_code = nan == 0 ? ~0u : nan;
    const int32_t lowest = 128 - layout.bias;  // the FP32 exponent field of the smallest normal value
    fill<uint32_t>(out, [&](int i) {
        const uint32_t bits = element<uint32_t>(in, i), magnitude = bits & ~kSign;
        const int32_t exponent = std::max<int32_t>(magnitude >> 23, 1);
        const uint32_t significand = magnitude - ((exponent - 1) << 23);
        const int32_t shift = std::min<int32_t>(23 - layout.mantissa + std::max(lowest - exponent, 0), 25);
        // A carry out of the mantissa raises the exponent, as it should.
        uint32_t code =
            (std::max(exponent - lowest, 0) << layout.mantissa) + rounder.divide(significand, shift, bits >> 31);
        // Guess: as in IEEE 754, a finite value that is rounded toward zero does not overflow.
        const uint32_t escapes = rounder.nearest | rounder.outward(bits >> 31) | -uint32_t{magnitude == kInfinity};
        code = std::min(code, escapes ? infinity : layout.largest);
        code |= code == unsigned_code ? 0 : bits >> 31 << (layout.bits - 1);
        return magnitude > kInfinity ? nan : code;
    });
}

MODEL_INLINE float decode_layout(Layout layout, uint32_t code) {
    const uint32_t magnitude = code & ((1u << (layout.bits - 1)) - 1);
    const float normal = to_float((magnitude << (23 - layout.mantissa)) + ((127 - layout.bias) << 23));
    const float step = to_float((128 - layout.bias - layout.mantissa) << 23);
    uint32_t bits = to_bits(magnitude >> layout.mantissa ? normal : static_cast<int32_t>(magnitude) * step);
    bits = magnitude > layout.largest ? kInfinity : bits;
    const bool is_nan = (magnitude > layout.infinity) | ((magnitude == layout.nan) & (layout.nan != 0));
    return to_float(is_nan ? kNan : bits | code >> (layout.bits - 1) << 31);
}

float decode_byte(Type type, uint8_t code) {
    if (type == Type::HiF8) return decode_hif8(code);
    if (type == Type::E8M0) return to_float(code == 0xFF ? kNan : code == 0 ? 1u << 22 : uint32_t{code} << 23);
    return decode_layout(layout_of(type), code & ((1 << bits_of(type)) - 1));
}

// The value of every code of the formats of 8 and 4 bits.
struct SmallFloats {
    static constexpr int kFirst = static_cast<int>(Type::E4M3), kCount = static_cast<int>(Type::E1M2x2) - kFirst + 1;
    float values[kCount][256];

    SmallFloats() {
        for (int i = 0; i < kCount * 256; ++i) values[i / 256][i % 256] = decode_byte(Type(kFirst + i / 256), i % 256);
    }
    const float* operator[](Type type) const { return values[static_cast<int>(type) - kFirst]; }
};
const SmallFloats kSmallFloats;

MODEL_INLINE int nibble(const void* in, int i) { return element<uint8_t>(in, i / 2) >> (i % 2 * 4) & 15; }

// Keeps the low `bits` of each code.
template <class Code>
void store_codes(int bits, void* out, const Code* codes) {
    if (bits == 4)
        return fill<uint8_t, kBlock / 2>(out,
                                         [&](int i) { return (codes[2 * i] & 15) | (codes[2 * i + 1] & 15) << 4; });
    with_width(bits / 8, [&](auto word) { fill<decltype(word)>(out, [&](int i) { return codes[i]; }); });
}

#if defined(MODEL_AVX) && defined(__F16C__)
typedef uint16_t Halves __attribute__((vector_size(kVectorBytes / 2)));

void widen_halves(void* out, const void* in) {
    fill_floats(out, [&](int i) {
        Floats wide;
        asm("vcvtph2ps %1, %0" : "=v"(wide) : MODEL_OPERAND(element<Halves>(in, i)));
        return canonical(wide);
    });
}

void narrow_halves(void* out, const void* in) {
#pragma GCC unroll 8
    for (int i = 0; i < kBlock / kFloatLanes; ++i) {
        Halves narrow;
        asm("vcvtps2ph $0, %1, %0" : "=v"(narrow) : "v"(canonical(element<Floats>(in, i))));
        set_element(out, i, narrow);
    }
}
#else
void widen_halves(void* out, const void* in) {
    fill<float>(out, [&](int i) { return decode_layout(layout_of(Type::F16), element<uint16_t>(in, i)); });
}

void narrow_halves(void* out, const void* in) {
    uint32_t codes[kBlock];
    round_to_layout(layout_of(Type::F16), codes, in, Round::Nearest, Overflow::Keep);
    store_codes(16, out, codes);
}
#endif

// Guess: a zero result keeps its sign, as in IEEE 754.
void round_block_to_whole(float* out, const float* in, Round round) {
    const Rounder<uint32_t> rounder(round);
    fill<float>(out, [&](int i) {
        const uint32_t bits = to_bits(in[i]), magnitude = bits & ~kSign;
        const int32_t exponent = magnitude >> 23, shift = std::min(std::max(150 - exponent, 1), 25);
        const uint32_t significand = (magnitude & 0x7FFFFF) | std::min(exponent, 1) << 23;
        const auto whole = static_cast<float>(static_cast<int32_t>(rounder.divide(significand, shift, bits >> 31)));
        return exponent >= 150 ? canonical(in[i]) : to_float(to_bits(whole) | (bits & kSign));
    });
}

struct Range {
    int64_t lowest, highest;
};

Range range_of(Type type) {
    const auto highest = static_cast<int64_t>(~uint64_t{0} >> (64 - bits_of(type) + is_signed_integer(type)));
    return {is_signed_integer(type) ? -highest - 1 : 0, highest};
}

void load_integers(Type from, int64_t* out, const void* in) {
    if (from == Type::S4x2) return fill<int64_t>(out, [&](int i) { return (nibble(in, i) ^ 8) - 8; });
    if (from == Type::U4x2) return fill<int64_t>(out, [&](int i) { return nibble(in, i); });
    with_integer(from, [&](auto zero) { fill<int64_t>(out, [&](int i) { return element<decltype(zero)>(in, i); }); });
}

void store_integers(Type to, void* out, int64_t* values, Overflow overflow) {
    if (overflow != Overflow::Keep) {
        const Range range = range_of(to);
        for (int i = 0; i < kBlock; ++i) values[i] = std::min(std::max(values[i], range.lowest), range.highest);
    }
    store_codes(bits_of(to), out, values);
}

int64_t whole_to_integer(float whole, Range range, Overflow overflow) {
    if (whole != whole) return 0;
    if (__builtin_fabsf(whole) < 0x1p63f) return static_cast<int64_t>(whole);
    const uint32_t magnitude = to_bits(whole) & ~kSign, shift = (magnitude >> 23) - 150;
    if (overflow != Overflow::Keep || magnitude == kInfinity) return whole < 0 ? range.lowest : range.highest;
    const uint64_t low_bits = shift < 64 ? uint64_t{(magnitude & 0x7FFFFF) | 0x800000} << shift : 0;
    return static_cast<int64_t>(whole < 0 ? -low_bits : low_bits);
}

void floats_to_integers(Type to, int64_t* out, float* values, Round round, Overflow overflow) {
    round_block_to_whole(values, values, round);
    uint32_t largest = 0;
    for (int i = 0; i < kBlock; ++i) largest = std::max(largest, to_bits(values[i]) & ~kSign);
    if (largest < to_bits(0x1p31f)) return fill<int64_t>(out, [&](int i) { return static_cast<int32_t>(values[i]); });
    for (int i = 0; i < kBlock; ++i) out[i] = whole_to_integer(values[i], range_of(to), overflow);
}

float integer_to_float(int64_t value, const Rounder<uint64_t>& rounder) {
    uint64_t magnitude = value < 0 ? -static_cast<uint64_t>(value) : value;
    const int excess = 40 - __builtin_clzll(magnitude | 1);
    if (excess > 0) magnitude = rounder.divide(magnitude, excess, value < 0) << excess;
    return value < 0 ? -static_cast<float>(magnitude) : static_cast<float>(magnitude);
}

void integers_to_floats(float* out, Type from, const int64_t* values, Round round) {
    if (bits_of(from) <= 16 || (from == Type::S32 && round == Round::Nearest)) {
        return fill<float>(out, [&](int i) { return static_cast<int32_t>(values[i]); });
    }
    const Rounder<uint64_t> rounder(round);
    for (int i = 0; i < kBlock; ++i) out[i] = integer_to_float(values[i], rounder);
}

void convert_block(Type to, void* out, Type from, const void* in, Round round, Overflow overflow) {
    int64_t integers[kBlock];
    float floats[kBlock];
    if (is_integer(from)) {
        load_integers(from, integers, in);
        if (!is_integer(to) || (from == Type::S16 && to == Type::U32)) overflow = Overflow::Saturate;
        if (!is_integer(to)) integers_to_floats(floats, from, integers, to == Type::F32 ? round : Round::Odd);
    } else {
        widen_block(from, floats, in);
        if (is_integer(to)) floats_to_integers(to, integers, floats, round, overflow);
        if (from == Type::F16 && to == Type::BF16) overflow = Overflow::Keep;
    }
    if (is_integer(to)) return store_integers(to, out, integers, overflow);
    if (to != Type::HiF8) return narrow_block(to, out, floats, round, overflow);
    fill<uint8_t>(out, [&](int i) { return encode_hif8(floats[i], round, overflow, from == Type::F16); });
}

// Calls block(out, in) over `count` elements. A last, partial block goes through padded copies.
template <class Block>
void for_blocks(Type to, void* out, Type from, const void* in, size_t count, Block block) {
    auto* target = static_cast<char*>(out);
    auto* source = static_cast<const char*>(in);
    const int written = kBlock / 8 * bits_of(to), read = kBlock / 8 * bits_of(from);
    for (; count >= kBlock; count -= kBlock, target += written, source += read) block(target, source);
    if (count == 0) return;
    uint64_t padded[kBlock] = {}, result[kBlock];
    std::memcpy(padded, source, (count * bits_of(from) + 7) / 8);
    block(result, padded);
    std::memcpy(target, result, (count * bits_of(to) + 7) / 8);
}

}  // namespace

void widen_block(Type from, void* out, const void* in) {
    if (from == Type::F32) return fill<float>(out, [&](int i) { return element<float>(in, i); });
    if (from == Type::F16) return widen_halves(out, in);
    if (from == Type::BF16) {
        return fill<float>(out, [&](int i) { return canonical(to_float(uint32_t{element<uint16_t>(in, i)} << 16)); });
    }
    const float* values = kSmallFloats[from];
    if (bits_of(from) == 4) return fill<float>(out, [&](int i) { return values[nibble(in, i)]; });
    fill<float>(out, [&](int i) { return values[element<uint8_t>(in, i)]; });
}

void narrow_block(Type to, void* out, const void* in, Round round, Overflow overflow) {
    if (to == Type::F32) return fill<float>(out, [&](int i) { return element<float>(in, i); });
    if (to == Type::E8M0) return fill<uint8_t>(out, [&](int i) { return element<uint32_t>(in, i) >> 23; });
    if (round == Round::Nearest && overflow == Overflow::Keep) {
        if (to == Type::F16) return narrow_halves(out, in);
        if (to == Type::BF16) {
            return fill<uint16_t>(out, [&](int i) {
                const auto bits = element<uint32_t>(in, i);
                return (to_float(bits) != to_float(bits) ? kNan : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
            });
        }
    }
    uint32_t codes[kBlock];
    round_to_layout(layout_of(to), codes, in, round, overflow);
    store_codes(bits_of(to), out, codes);
}

void convert(Type to, void* out, Type from, const void* in, size_t count, Round round, Overflow overflow) {
    if (to == Type::U64 || from == Type::U64) __builtin_trap();
    const bool widens = to == Type::F32 && !is_integer(from);
    const bool narrows = from == Type::F32 && !is_integer(to) && to != Type::HiF8;
    for_blocks(to, out, from, in, count, [&](void* target, const void* source) {
        if (widens) return widen_block(from, target, source);
        if (narrows) return narrow_block(to, target, source, round, overflow);
        convert_block(to, target, from, source, round, overflow);
    });
}

float decode(Type type, uint32_t code) {
    if (type == Type::F16) return decode_layout(layout_of(type), code & 0xFFFF);
    float value;
    convert(Type::F32, &value, type, &code, 1);
    return value;
}

uint32_t encode(Type type, float value, Round round, Overflow overflow) {
    uint32_t code = 0;
    convert(type, &code, Type::F32, &value, 1, round, overflow);
    return code & (~0u >> (32 - bits_of(type)));
}

float half_to_float(uint16_t bits) { return decode(Type::F16, bits); }

uint16_t half_from_double(double value) { return encode(Type::F16, rounded<true>(value)); }

void round_to_whole(Type type, void* out, const void* in, size_t count, Round round, Overflow overflow) {
    for_blocks(type, out, type, in, count, [&](void* target, const void* source) {
        float values[kBlock];
        widen_block(type, values, source);
        round_block_to_whole(values, values, round);
        narrow_block(type, target, values, Round::Nearest, overflow);
    });
}

}  // namespace model
