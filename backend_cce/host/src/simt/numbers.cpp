// A thread's arithmetic, by the same rules as the vector unit's. Guess: CTRL has a say only in conversions.
#include "machine/chip.h"
#include "model/simt_calls.h"
#include "numbers/formats.h"

namespace model::simt {

uint64_t compute(Math op, Type type, uint64_t a, uint64_t b, uint64_t c) {
    uint64_t result = 0;
    model::compute(op, type, false, 1, &result, &a, &b, &c);
    return result;
}

float to_whole(float value, Round round) {
    round_to_whole(Type::F32, &value, &value, 1, round);
    return value;
}

uint64_t convert(Type to, Type from, uint64_t value, Round round, bool saturate) {
    // The vector unit has no UINT64, so these two go by way of the signed type.
    if (to == Type::U64) {
        const float whole = to_whole(decode(from, uint32_t(value)), round);
        return whole >= 0x1p64f ? ~0ULL : whole > 0 ? uint64_t(whole) : 0;
    }
    if (from == Type::U64) {
        if (value >> 63 == 0) return convert(to, Type::S64, value, round, saturate);
        const uint64_t halved = convert(to, Type::S64, value >> 1 | (value & 1), round, saturate);
        return compute(Math::Add, to, halved, halved);
    }
    // Unlike the vector unit's, a thread's integer can overflow FP16. Rounding to odd keeps this one rounding.
    if (is_integer(from) && to == Type::F16) {
        return convert(to, Type::F32, convert(Type::F32, from, value, Round::Odd, false), round, saturate);
    }
    const Control control{core().ctrl};
    const bool narrows_a_float = !is_integer(from) && !is_integer(to) && to != Type::F32;
    const Overflow overflow = narrows_a_float ? control.conversion(to, saturate) : control.overflow(to, saturate);
    uint64_t result = 0;
    model::convert(to, &result, from, &value, 1, round, overflow);
    return result;
}

}  // namespace model::simt
