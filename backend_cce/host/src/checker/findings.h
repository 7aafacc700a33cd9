// What the model has to say about a kernel. Python turns each finding into a diagnostic on the user's lines.
#pragma once

#include <cstdarg>
#include <string>
#include <vector>

#include "model/registers.h"

namespace model {

struct Note {
    Line line;
    std::string message;
};

struct Details {
    std::string message;
    std::string help = {};
    std::vector<Note> notes = {};
};

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);
std::string format_list(const char* pattern, va_list arguments);

// Ends the launch, in every mode: the chip would fault or hang here. It unwinds the stack as an exception does.
[[noreturn]] void fault(const char* kind, Line line, Details details);

// Counts one more of a finding. Returns its details to be filled in if it is the first, and null for a repeat.
Details* count_finding(const char* kind, Line line, Line other, bool is_mild);

// Once a new finding has its details: pauses the launch, if a debugger has asked for that.
void announce_finding();

// Records that the chip would carry on and go wrong; pypto_pro/core/kinds.py says whether that raises. `describe`
// returns Details, and is not called for repeats. A check that costs time tests checking() first; one that is free does
// not.
template <typename Describe>
void warn(const char* kind, Line line, Describe describe, Line other = Line::Unknown) {
    if (Details* details = count_finding(kind, line, other, false)) {
        *details = describe();
        announce_finding();
    }
}

// The same for the harmless case of a split kind, such as a read outside a tensor, which is only advice.
template <typename Describe>
void warn_mildly(const char* kind, Line line, Describe describe, Line other = Line::Unknown) {
    if (Details* details = count_finding(kind, line, other, true)) {
        *details = describe();
        announce_finding();
    }
}

// A mark for garbage that arises at `line`; 0 in fast mode. `cause` is a string literal that completes "it comes
// from ...", such as "a register that was never written".
Mark undefined(Line line, const char* cause);

// The same for the result of a mistake that does no harm unless the result is used, such as a shift by a negative
// count. Its use is reported under `kind`, with `help`. All three are string literals.
Mark undefined(Line line, const char* cause, const char* kind, const char* help);

// Reports that marked data mattered. `use` completes "undefined data ...", such as "is used as an address".
void report_undefined(Mark mark, Line line, const char* use);

}  // namespace model
