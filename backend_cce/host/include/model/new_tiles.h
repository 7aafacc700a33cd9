// Markers that say where a tile's bytes stop holding anything of use. On the device they are nothing (pypto_pro.h).
#pragma once

#include "model/tile.h"

#define PYPTO_BEGIN_PIECE(tile, is_loaded) ::model::begin_piece(tile, is_loaded, ::model::Line(__LINE__))
#define PYPTO_BEGIN_LIFETIME(tile) ::model::begin_lifetime(tile)

namespace model {

// A trip of a stream takes this buffer. If `is_loaded`, a load is about to fill its valid part.
void begin_piece(const TileData& tile, bool is_loaded, Line line);

// The tile takes over bytes that the compiler gave to other tiles too.
void begin_lifetime(const TileData& tile);

}  // namespace model
