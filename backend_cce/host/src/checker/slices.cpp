// Holds valid shapes, scalar accesses and vector functions to the slices that they are given.
//
// A vector function gets a slice as a bare address, so its stores are held against the slice once it has ended. What
// it has stored elsewhere in the parent is undefined: a register that spills over does no harm until that is used.
#include "checker/races.h"
#include "cube/fractal.h"
#include "tile/transfer.h"

namespace model {
namespace {

// The bytes of a slice: `count` runs of `length`.
struct Slice {
    explicit Slice(const TileData& tile) : start(offset_of(tile.address)) {
        if (is_boxed(tile)) {  // in UB, only NZ tiles are sliced
            count = divide_up(bytes_of(tile.type, tile.slice_cols), kLineBytes);
            length = tile.slice_rows * kLineBytes;
            pitch = tile.rows * kLineBytes;
            return;
        }
        const bool by_rows = tile.blocks == pto::BLayout::RowMajor;
        count = by_rows ? tile.slice_rows : tile.slice_cols;
        length = bytes_of(tile.type, by_rows ? tile.slice_cols : tile.slice_rows);
        pitch = bytes_of(tile.type, by_rows ? tile.cols : tile.rows);
    }

    // How many of the bytes from `byte` on lie in the same run.
    int64_t run_left(int64_t byte) const {
        if (byte < start || (byte - start) / pitch >= count) return 0;
        return std::max<int64_t>(length - (byte - start) % pitch, 0);
    }

    int64_t start, count, length, pitch;
};

// The tiles that one call has written.
struct Results {
    const TileData* const* tiles;
    int count;

    // A whole tile covers all of its own slices.
    int64_t run_left(Tag parent, int64_t byte) const {
        int64_t most = 0;
        for (int i = 0; i < count; ++i) {
            if (tag_of(tiles[i]->address) != parent) continue;
            most = std::max(most, tiles[i]->slice_rows < 0 ? INT32_MAX : Slice(*tiles[i]).run_left(byte));
        }
        return most;
    }
};

bool has_store_after(const Trace& stores, Time time, int64_t begin, int64_t end) {
    const int64_t first = begin / kGranule;
    return begin < end && any_later(stores.times + first, divide_up(end, kGranule) - first, time);
}

void mark_stores(Memory& memory, const Trace& stores, const Results& results, Tag parent, int64_t begin, int64_t end) {
    const Time began = this_core().vector_function_began;
    if (!has_store_after(stores, began, begin, end)) return;
    for (int64_t byte = begin; byte < end;) {
        if (stores.times[byte / kGranule] <= began) {
            byte = round_up(byte + 1, kGranule);
        } else if (const int64_t covered = results.run_left(parent, byte)) {
            byte += covered;
        } else {
            if (const Trace::Stamp store = stamp_of(stores, byte); store.time > began) {
                *memory.marks_to_set(byte, byte + 1) =
                    undefined(store.line, "a store outside the slice that its function was given", "outside-tile",
                              "narrow the mask or the loop, or pass a slice that covers all that is stored");
            }
            ++byte;
        }
    }
}

// A loop over the rows of a large tile cannot afford to search all of it each time. A function that overruns its slice
// stores just past it, and one with a wrong offset makes its last store elsewhere.
bool stays_near(const Trace& stores, const Slice& slice, int64_t begin, int64_t end) {
    const Time began = this_core().vector_function_began;
    const int64_t last = slice.start + (slice.count - 1) * slice.pitch + slice.length;
    if (slice.start < begin || last > end || !has_store_after(stores, stores.latest - 1, slice.start, last))
        return false;
    return !has_store_after(stores, began, std::max(begin, slice.start - slice.pitch), slice.start) &&
           !has_store_after(stores, began, last, std::min(end, last + slice.pitch));
}

void check_slice(Memory& memory, const Trace& stores, const Results& results, const TileData& tile) {
    const Tag tag = tag_of(tile.address);
    const Region& parent = this_launch().regions[tag];
    const Slice slice(tile);
    int64_t gap = std::max<int64_t>(parent.begin, 0);
    const int64_t end = std::min(parent.end, memory.size);
    const bool is_near = stays_near(stores, slice, gap, end);
    if (is_near) gap = slice.start;
    for (int64_t run = 0; run < slice.count && gap < end; ++run) {
        const int64_t start = slice.start + run * slice.pitch;
        mark_stores(memory, stores, results, tag, gap, std::min(start, end));
        gap = std::max(gap, start + slice.length);
    }
    if (!is_near) mark_stores(memory, stores, results, tag, gap, end);
}

}  // namespace

void check_valid_shape_in_slice(const TileData& tile, Line line) {
    // `set_valid_shape` has dealt with one that the parent cannot have either.
    if (tile.valid_rows > uint32_t(tile.rows) || tile.valid_cols > uint32_t(tile.cols)) return;
    if (tile.valid_rows == 0 || tile.valid_cols == 0) return;
    if (tile.valid_rows <= uint32_t(tile.slice_rows) && tile.valid_cols <= uint32_t(tile.slice_cols)) return;
    warn("bad-valid-shape", line, [&] {
        return Details{format("the valid shape [%u, %u] does not fit this slice, which covers [%d, %d]",
                              tile.valid_rows, tile.valid_cols, tile.slice_rows, tile.slice_cols),
                       "slice the parent again"};
    });
}

void check_element_in_slice(const TileData& tile, int64_t offset, Line line) {
    const bool by_rows = tile.blocks == pto::BLayout::RowMajor;
    const int64_t row = by_rows ? offset / tile.cols : offset % tile.rows;
    const int64_t col = by_rows ? offset % tile.cols : offset / tile.rows;
    if (row < tile.slice_rows && col < tile.slice_cols) return;
    reach(line);
    warn("outside-tile", line, [&] {
        return Details{format("element [%ld, %ld] lies outside this slice, which covers [%d, %d]", row, col,
                              tile.slice_rows, tile.slice_cols),
                       "index the parent instead; an offset in a slice counts whole rows of its parent"};
    });
}

void check_slices(const TileData* const* tiles, int count) {
    if (!checking()) return;
    Core& core = this_core();
    Memory& memory = core.core_group.memory(Space::UB, core.subblock);
    for (const auto& stores : memory.writers) {
        if (stores->pipe_id != core.pipe_id(Pipe::V) || stores->latest <= core.vector_function_began) continue;
        for (int i = 0; i < count; ++i) {
            const bool has_parent =
                tiles[i]->slice_rows >= 0 && tag_of(tiles[i]->address) < core.launch->regions.size();
            if (has_parent) check_slice(memory, *stores, {tiles, count}, *tiles[i]);
        }
    }
}

}  // namespace model
