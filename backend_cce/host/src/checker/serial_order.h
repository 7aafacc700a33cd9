// Checks, in checked mode, that a pipelined loop computes what its serial form does.
#pragma once

#include "machine/chip.h"

namespace model {

// Whether a pipelined loop has begun in the running block.
inline bool follows_serial_order() { return this_core().core_group.serial_order != nullptr; }

// `memory` is where byte 0 of the on-chip memory or of the tensor lies on the host.
// Returns `marks`, with a mark added for each lane of a register load that holds another iteration's data.
const Mark* check_serial_read(const Op& op, Tag tag, const uint8_t* memory, int64_t begin, int64_t bytes,
                              const Mark* marks);
// Call it before the bytes change.
void check_serial_write(const Op& op, Tag tag, const uint8_t* memory, int64_t begin, int64_t bytes,
                        const uint8_t* data);

}  // namespace model
