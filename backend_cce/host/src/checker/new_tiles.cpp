// What an earlier trip or another tile has left in a tile's bytes is garbage, as fresh memory is.
#include "model/new_tiles.h"

#include "machine/chip.h"
#include "tile/transfer.h"

namespace model {
namespace {

Memory& memory_of(const TileData& tile) { return this_core().core_group.memory(tile.space, core().subblock); }

// An instruction that waits in a queue comes earlier in the program, and may have yet to read the old data.
bool may_discard() { return checking() && this_core().queued.empty(); }

// Where the tile's first `rows` rows end.
int64_t end_of(const TileData& tile, int64_t rows) {
    return offset_of(tile.address) + bytes_of(tile.type, rows * tile.cols);
}

}  // namespace

void begin_piece(const TileData& tile, bool is_loaded, Line line) {
    const bool is_whole = tile.valid_rows == uint32_t(tile.rows) && tile.valid_cols == uint32_t(tile.cols);
    if (!may_discard() || (is_loaded && is_whole)) return;
    Memory& memory = memory_of(tile);
    const int64_t begin = offset_of(tile.address);
    Mark mark;
    if (is_loaded) {
        mark = undefined(line, "a read past the valid shape of a stream's tile", "undefined-data",
                         "the last piece may be short: loop with vf.lanes, or keep the rest out with a mask");
    } else {
        mark = undefined(line, "leaving a part of a tile of `out` unwritten", "undefined-data",
                         "write all of the tile in each trip, or fill it first with pl.expands; to keep what the "
                         "tensor holds, walk that view as an input too, and copy it");
        // So that a buffer's first trip gets this explanation too.
        memory.touch(begin, end_of(tile, tile.valid_rows - 1) + bytes_of(tile.type, tile.valid_cols));
    }
    memory.discard(begin, end_of(tile, tile.rows), mark);
}

void begin_lifetime(const TileData& tile) {
    if (may_discard()) memory_of(tile).discard(offset_of(tile.address), end_of(tile, tile.rows), kNeverWritten);
}

}  // namespace model
