// Rules for run-time values, which the compiler writes into a kernel. On the device they are nothing (pypto_pro.h).
#pragma once

#include "model/types.h"

// After the condition come the kind of finding, a format and its values.
#define PYPTO_REQUIRE(condition, ...) \
    ((condition) ? (void)0 : ::model::report_broken_rule(::model::Line(__LINE__), __VA_ARGS__))

namespace model {

void report_broken_rule(Line line, const char* kind, const char* pattern, ...);

// For conditions alone, so the device never needs them.
bool is_whole(float value);
// Whether a finite value is below `limit` in magnitude. Infinities and NaN pass.
bool stays_finite(float value, float limit);

}  // namespace model
