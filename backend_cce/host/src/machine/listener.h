// How the instructions that this library defines report themselves. See model/instruction.h.
#pragma once

#include "model/instruction.h"

namespace model::events {

// Whether the launch wants to hear of instructions. Test it before making any operand.
extern bool is_listening;

// A thread does this before it runs blocks, since a fault leaves a vector function without ending it.
inline void unmute() { is_muted = are_loops_muted = false; }

// A load into the tile, or a store from it.
void report_load(const TileData& tile, const TensorData& tensor, Line line);
void report_store(const TensorData& tensor, const TileData& tile, int phase, Line line);

template <typename... Given>
void report_tile(const char* opcode, Line line, const TileData& out, const Given&... given) {
    if (is_listening) report(Category::Tile, Pipe::V, opcode, line, writes(out), given...);
}

// A mutex or a cross-core signal.
inline void report_sync(const char* opcode, Pipe pipe, Line line, int64_t id, int64_t mode = 0) {
    if (is_listening) report(Category::Sync, pipe, opcode, line, number("id", id), number("mode", mode));
}

}  // namespace model::events
