// What the cores of a block remember about boxed tiles, apart from their bytes.
#pragma once

#include <map>
#include <memory>

#include "machine/core.h"

namespace model {

class Clock;

struct CubeState {
    struct Pitch {
        int64_t lines;
        Line line;
        const char* writer;
    };
    struct Packing {
        std::pair<int64_t, int64_t> extents;
        Line line;
    };
    // The chip has a flag for each half of a box, and sets and clears them in pairs.
    struct UnitFlag {
        bool is_full = false;
        Line line = Line::Unknown;  // of the instruction that last flipped it
        std::shared_ptr<const Clock> clock;
        int64_t instruction = -1;
        bool is_left_over = false;  // a final store has taken another part of the same result
    };

    std::map<Address, Pitch> pitches;     // at which each tile was last written
    std::map<Address, Packing> packings;  // to which each convolution tile was last loaded
    std::vector<UnitFlag> unit_flags;     // by box of the accumulator; empty until a phase is used
};

// Reports a result that was handed over with a phase and never taken.
void report_full_accumulator();

}  // namespace model
