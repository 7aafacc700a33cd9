// Equally spaced pieces of memory, and the one rule for an instruction whose result shares bytes with an operand.
//
// The model reads whole operands before it writes. PTO's routines store each register as soon as they have it, so on
// the chip a result can land on bytes that are still to be read. Nothing orders that store and the later load.
#pragma once

#include "machine/core.h"

namespace model {

struct Runs {
    Address start;
    int64_t count, bytes, step;
};

// Whether the two have a byte in common. Both lie in one memory.
bool meet(const Runs& a, const Runs& b);

// When a routine reads an operand, relative to the stores of its result.
enum class Reads {
    InStep,      // row by row, each register just before the same register of the result is stored
    ByRow,       // each row before that row of the result
    ByColumn,    // one register's columns of all rows before those columns of the result
    Throughout,  // at any time
    First,       // before anything is stored
};

// The rows of an operand, whose elements have `width` bytes. A step of 0 is one row that is read again and again.
struct Source {
    Runs rows;
    int width;
    Reads order;
};

// A mark for the result if storing it overwrites a part of `source` that is still to be read, and otherwise 0.
Mark overwrite_mark(const Runs& result, int width, const Source& source, Line line);
// The mark itself.
Mark overwritten(Line line);

// Some routines count their inner loop from `extent - 1` in 16 bits, so that an extent of 0 makes 65535 trips.
// Reports that, unless the outer loop has no trips. `axis` is "rows" or "columns".
void check_counted_extent(const Op& op, int64_t outer_trips, int64_t extent, const char* axis);

}  // namespace model
