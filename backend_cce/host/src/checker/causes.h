// Marks for lanes whose result the chip does not promise. Such a lane is a mistake only once it is used.
#pragma once

#include "checker/findings.h"

namespace model {

inline Mark negative_shift_mark(Line line) {
    return undefined(line, "a shift by a negative count", "negative-shift",
                     "clamp the count to 0 or more, or mask those lanes off");
}

inline Mark zero_divisor_mark(Line line) {
    return undefined(line, "an integer division by zero", "zero-divisor", "mask off the lanes whose divisor is 0");
}

inline Mark division_overflow_mark(Line line) {
    return undefined(line, "a division of the lowest integer by -1", "division-overflow",
                     "mask off those lanes, or divide in a wider dtype");
}

}  // namespace model
