// Reports a run-time value that breaks a rule of its operation.
#include "model/requirements.h"

#include <cmath>
#include <cstdarg>
#include <cstring>

#include "machine/chip.h"

namespace model {
namespace {

const char* help_for(const char* kind) {
    if (!std::strcmp(kind, "failed-assertion")) return "on the device it is only printed, and the kernel goes on";
    if (!std::strcmp(kind, "undefined-name")) return "give it one on every path, or use it only where it has one";
    return "the device does not check this, and would go on with a wrong value. Keep it in range, or skip this under "
           "an `if`";
}

}  // namespace

void report_broken_rule(Line line, const char* kind, const char* pattern, ...) {
    reach(line);
    Details* details = count_finding(kind, line, Line::Unknown, false);
    if (!details) return;
    va_list arguments;
    va_start(arguments, pattern);
    *details = {format_list(pattern, arguments), help_for(kind)};
    va_end(arguments);
    announce_finding();
}

bool is_whole(float value) { return value == std::trunc(value); }

bool stays_finite(float value, float limit) { return !std::isfinite(value) || std::fabs(value) < limit; }

}  // namespace model
