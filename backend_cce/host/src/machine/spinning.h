// Loops that wait for memory to change.
#pragma once

#include "machine/chip.h"

namespace model {

// All that such a loop can see, apart from its own variables.
struct Surroundings {
    uint64_t changes = 0;   // Launch::changes
    uint64_t memories = 0;  // a digest of the core group's

    static Surroundings of(const Core& core);
    bool operator==(const Surroundings& other) const { return changes == other.changes && memories == other.memories; }
};

// Stops the running core, which spins at `line`, until they differ from `seen`.
void wait_for_change(const Surroundings& seen, Line line);

}  // namespace model
