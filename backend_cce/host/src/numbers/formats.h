// Every number format of the chip, and its arithmetic, on plain arrays. Nothing here knows about masks, memory or
// cores.
//
// Arrays need no alignment and may have any length. The result is the same bits on every host and instruction set,
// provided that the host rounds to nearest and keeps subnormals. Every NaN that is computed is the canonical one: sign
// 0, all other bits 1 (0x80 in HiF8).
#pragma once

#include <cstddef>
#include <cstdint>

#include "model/math_names.h"

namespace model {

constexpr bool is_integer(Type type) { return type <= Type::U64 || type >= Type::S4x2; }

constexpr bool is_signed_integer(Type type) {
    return type == Type::S8 || type == Type::S16 || type == Type::S32 || type == Type::S64 || type == Type::S4x2;
}

// What becomes of a value that its destination cannot hold.
//             to an integer                            to a float
//   Keep      the low bits; inf clamps, NaN gives 0    inf (NaN in E4M3); NaN stays
//   Saturate  clamps; NaN gives 0                      the largest finite value; NaN gives 0
// FP32 results never saturate. FP4 results, floats made from integers and INT16 to UINT32 always do.
enum class Overflow : uint8_t { Keep, Saturate, SaturateKeepingNan };

// The bits of the CTRL register that affect numbers.
struct Control {
    uint64_t bits;

    constexpr bool bit(int position) const { return bits >> position & 1; }

    // Whether CTRL decides if a conversion saturates. If not, the instruction's own flag does.
    constexpr bool overrides_flags() const { return bit(60); }

    constexpr Overflow overflow(Type to, bool saturate) const {
        if (!saturate) return Overflow::Keep;
        const bool can_keep_nan = to == Type::E4M3 || to == Type::E5M2 || to == Type::E8M0;
        return bit(50) && can_keep_nan ? Overflow::SaturateKeepingNan : Overflow::Saturate;
    }

    constexpr Overflow conversion(Type to, bool flag) const {
        return overflow(to, overrides_flags() ? !bit(is_integer(to) ? 59 : 48) : flag);
    }

    // Guess: with bit 60 clear, an instruction that has no flag of its own does not saturate.
    constexpr bool saturates_floats() const { return overrides_flags() && !bit(48); }

    // Guess: the vector unit follows the rule that is documented for a thread's FP16 to FP16 and BF16 to BF16. Its own
    // page says only that FP32 never saturates.
    constexpr Overflow truncation(Type type) const { return overflow(type, type != Type::F32 && saturates_floats()); }

    constexpr bool saturates_arithmetic(Type type) const {
        return is_integer(type) ? bit(53) : type == Type::F16 && saturates_floats();
    }
};

// Converts `count` elements with one rounding. 4-bit types lie two to a byte, the even element in the low nibble, and
// their count is even. The arrays do not overlap. The chip has no conversion of UINT64, and neither has this.
// HiF8 rounds by Away or Hybrid, and E8M0 keeps the exponent whatever the mode.
void convert(Type to, void* out, Type from, const void* in, size_t count, Round round = Round::Nearest,
             Overflow overflow = Overflow::Keep);

// One element of a type of up to 32 bits, as its code.
float decode(Type type, uint32_t code);
uint32_t encode(Type type, float value, Round round = Round::Nearest, Overflow overflow = Overflow::Keep);

// Rounds FP16, BF16 or FP32 to a whole number of the same type. `out` may be `in`.
void round_to_whole(Type type, void* out, const void* in, size_t count, Round round,
                    Overflow overflow = Overflow::Keep);

// out[i] = op(a[i], b[i], c[i]) for FP16, BF16, FP32 and the integers of 8 to 64 bits; the bit operations take any type
// of 8 bits or more. `out` may be one of the operands. Operands that `op` does not read may be null.
// `saturate` is Control::saturates_arithmetic(type).
void compute(Math op, Type type, bool saturate, size_t count, void* out, const void* a, const void* b = nullptr,
             const void* c = nullptr);

// out[i] = *element
void broadcast(Type type, void* out, const void* element, size_t count);

// Folds each run of `group` neighbours of one 256-byte register with Add, Max or Min, as a balanced tree of adjacent
// pairs that rounds at every level and never saturates. `group` is a power of two, and `out` receives lanes / group
// elements of `type`.
void fold(Math op, Type type, int group, void* out, const void* reg);

// The code of the element that changes no Add, Max or Min: zero, or an end of the type's range.
uint64_t neutral(Math op, Type type);

}  // namespace model
