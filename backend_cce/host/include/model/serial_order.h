// The markers of a pipelined loop, which say where its serial form would be. See src/serial_order.cpp.
#pragma once

#include "model/tile.h"

namespace pypto {

// An iteration has `positions` places for work, and no stage runs more than `max_delay` iterations late.
void begin_pipeline(int64_t positions, int64_t max_delay);
// Parts of the loop with different delays share the bytes of this tile. Other tiles are not checked.
void follow_tile(const model::TileData& tile);
void serial_position(int64_t iteration, int64_t position);
void end_pipeline();

// A use is marked before its statement, and a change after it.
void uses_shape(const model::TileData& tile, MODEL_LINE);
void sets_shape(const model::TileData& tile, MODEL_LINE);
void uses_ctrl(MODEL_LINE);
void sets_ctrl(uint64_t bits, MODEL_LINE);

}  // namespace pypto
