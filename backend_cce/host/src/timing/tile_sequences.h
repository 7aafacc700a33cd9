// PTO's operations on Vec tiles are vector functions. This gives the instructions that each one executes.
#pragma once

#include "timing/vector_unit.h"

namespace model::timing {

// Adds them to the trace. Returns what is not modelled about the operation, or null.
const char* trace_tile_operation(const events::Instruction& instruction, VectorTrace& trace);

// Whether those instructions depend on what the tiles hold.
bool depends_on_data(const events::Instruction& instruction);

}  // namespace model::timing
