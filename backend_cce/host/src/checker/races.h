// Races, judged by happens-before: two accesses to a byte, one of them a write, that nothing orders.
#pragma once

#include "machine/chip.h"

namespace model {

// An access to on-chip memory.
struct Access {
    const Op& op;
    Memory& memory;
    Tag tag;
    int64_t begin, end;
    const uint8_t* written;  // the new bytes; null for a read
};

// The earlier party of a race.
struct Earlier {
    int pipe_id;
    int32_t block;
    Line line;
    bool wrote;
    Line other_tile = Line::Unknown;  // declares a second tile on the same bytes, if that one's data is there
};

// The time up to which the instructions of `pipe_id` precede `op`, mem_bar aside.
inline Time ordered_until(Core& core, const Op& op, int pipe_id) {
    // The scalar unit issues the other pipes' work, so it has done its reading by then.
    if (pipe_id == core.pipe_id(Pipe::S)) return ~Time(0);
    if (op.pipe == Pipe::S && pipe_id == core.scalar_store_id()) return ~Time(0);
    // Instructions on the other pipes start in order but may finish out of order.
    const bool keeps_order = op.pipe == Pipe::V || op.pipe == Pipe::M;
    if (keeps_order && pipe_id == core.pipe_id(op.pipe)) return ~Time(0);
    return core[op.pipe].seen[pipe_id];
}

// `place` is as in "bytes 0 to 255 of UB". `tile` is the line that declares it, if it is a tile.
void report_race(const Op& op, bool writes, const Earlier& earlier, const std::function<std::string()>& place,
                 Line tile);

// Checks an access against the earlier ones, and remembers it.
void trace(const Access& access);

// overlap.cpp: which tile's data each granule holds.
Tag owner_of(const Memory& memory, int64_t byte);
// Whether this tile wrote the byte's granule last, and that has been read since.
bool is_spent(const Memory& memory, int64_t byte, Tag tile);
// Whether a load wrote the byte's granule last.
bool is_loaded(const Memory& memory, int64_t byte);
void note_write(const Access& access);
// Returns whether the read may meet data that another tile has destroyed.
bool note_read(const Access& access);
void mark_destroyed(const Access& access, Mark* marks);

}  // namespace model
