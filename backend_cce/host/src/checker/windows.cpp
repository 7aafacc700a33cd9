// The parts of a tile that are not what the kernel's author takes them for: elements past the end of an axis of the
// tensor, and elements that a load or an operation leaves over from a larger one before it.
#include <utility>

#include "checker/races.h"
#include "cube/fractal.h"

namespace model {
namespace {

// Rows or columns of a tile.
struct Interval {
    int64_t begin, end;
};

// Calls `visit(begin, end)` for the bytes of its memory that hold this part of a tile.
template <typename Visit>
void for_each_run(const TileData& tile, Interval rows, Interval cols, Line line, Visit visit) {
    if (rows.begin >= rows.end || cols.begin >= cols.end) return;
    const int64_t start = offset_of(tile.address);
    if (!is_boxed(tile)) {
        const bool by_rows = tile.blocks == pto::BLayout::RowMajor;
        const Interval across = by_rows ? rows : cols, along = by_rows ? cols : rows;
        const int64_t pitch = bytes_of(tile.type, by_rows ? tile.cols : tile.rows);
        for (int64_t run = across.begin; run < across.end; ++run) {
            const int64_t first = start + run * pitch;
            visit(first + bytes_of(tile.type, along.begin), first + bytes_of(tile.type, along.end));
        }
        return;
    }
    const Frame frame(tile, line);
    const Extent first = frame.at(rows.begin, cols.begin), last = frame.at(rows.end, cols.end);
    for (int64_t panel = first.depth / frame.per_line(); panel < frame.panels(last.depth); ++panel) {
        const int64_t begin = std::max<int64_t>(frame.bytes(first.depth) - panel * kLineBytes, 0);
        const int64_t end = std::min<int64_t>(frame.bytes(last.depth) - panel * kLineBytes, kLineBytes);
        for (int64_t index = first.lines; index < last.lines; ++index) {
            const int64_t line_start = start + (panel * frame.declared.lines + index) * kLineBytes;
            visit(line_start + begin, line_start + end);
        }
    }
}

Memory& memory_of(const TileData& tile) { return this_core().core_group.memory(tile.space, core().subblock); }

bool has_bad_shape(const TileData& tile) {
    return tile.valid_rows > uint32_t(tile.rows) || tile.valid_cols > uint32_t(tile.cols);
}

// Bytes that are undefined already keep their cause.
void mark_bytes(Memory& memory, int64_t begin, int64_t end, Mark mark) {
    Mark* marks = memory.marks_to_set(begin, end);
    std::replace(marks, marks + (end - begin), Mark{0}, mark);
}

// The positions of a window of `length` that lie on its axis.
Interval inside(const AxisPosition& axis, int64_t length) {
    if (axis.offset <= -length || axis.offset >= axis.extent) return {0, 0};
    return {std::max<int64_t>(-axis.offset, 0), std::min(axis.extent - axis.offset, length)};
}

bool fits(const AxisPosition& axis, int64_t length) { return axis.offset >= 0 && length <= axis.extent - axis.offset; }

// One row of a tile that takes several whole rows of the tensor, which lie back to back, does so on purpose.
bool is_flat(const TensorData& window) {
    const AxisPosition& col = window.place.col;
    const bool is_one_row = window.order == pto::Layout::ND && window.shape[2] * window.shape[3] == 1;
    return is_one_row && col.offset == 0 && col.extent > 0 && window.shape[4] % col.extent == 0 &&
           window.stride[3] == col.extent;
}

// Where the window lies, but for the axes that it may leave.
WindowPlace place_of(const TensorData& tensor) {
    WindowPlace place = tensor.place;
    if (tensor.order != pto::Layout::ND) return place;
    if (tensor.stride[3] == 0) place.row = {};  // every row is the same one
    return place;
}

bool stays_inside(const TileData& tile, const WindowPlace& place) {
    if (!tile.valid_rows || !tile.valid_cols) return true;
    return fits(place.row, tile.valid_rows) && fits(place.col, tile.valid_cols) && fits(place.other, 1);
}

void mark_outside_axes(const TileData& tile, const WindowPlace& place, Line line) {
    const Mark mark = undefined(line, "a load past the end of an axis of its tensor", "outside-tensor",
                                "a load moves the tile's whole valid shape: check the offsets and `order`, or narrow "
                                "the last tile with pl.set_validshape. To run across rows on purpose, load from a "
                                "flatter view made by pl.make_tensor");
    Memory& memory = memory_of(tile);
    const auto mark_part = [&](Interval rows, Interval cols) {
        for_each_run(tile, rows, cols, line, [&](int64_t begin, int64_t end) { mark_bytes(memory, begin, end, mark); });
    };
    const int64_t all_rows = tile.valid_rows, all_cols = tile.valid_cols;
    const Interval rows = fits(place.other, 1) ? inside(place.row, all_rows) : Interval{0, 0};
    const Interval cols = inside(place.col, all_cols);
    mark_part({0, rows.begin}, {0, all_cols});
    mark_part({rows.end, all_rows}, {0, all_cols});
    mark_part(rows, {0, cols.begin});
    mark_part(rows, {cols.end, all_cols});
}

// The earlier data is spent where it has been read. Data that is still unread is there on purpose: it is padding, or
// another part of the tile.
void mark_leftovers(const TileData& earlier, Line line, const char* cause) {
    Memory& memory = memory_of(earlier);
    Mark mark = 0;
    const auto mark_spent = [&](int64_t begin, int64_t end) {
        end = std::min(end, memory.size);
        for (int64_t start = begin / kGranule * kGranule; start < end; start += kGranule) {
            if (!is_spent(memory, start, tag_of(earlier.address))) continue;
            if (!mark) {
                mark = undefined(line, cause, "undefined-data",
                                 "keep them out with a mask or a smaller valid shape, or fill them first "
                                 "with pl.fillpad or pl.expands");
            }
            mark_bytes(memory, std::max(start, begin), std::min(start + kGranule, end), mark);
        }
    };
    for_each_run(earlier, {0, earlier.valid_rows}, {0, earlier.valid_cols}, line, mark_spent);
}

bool leaves_over(const TileData& tile, Line line, const TileData& earlier, Line earlier_line) {
    const bool is_smaller = tile.valid_rows < earlier.valid_rows || tile.valid_cols < earlier.valid_cols;
    // Writing to a slice says that only a part is meant.
    const bool is_comparable = earlier_line == line || !(tile.is_view || earlier.is_view);
    return is_smaller && is_comparable;
}

void check_for_leftovers(const TileData& tile, Line line) {
    const auto [entry, is_first] = memory_of(tile).loads.try_emplace(tile.address, Load{tile, line});
    if (is_first) return;
    const Load earlier = std::exchange(entry->second, {tile, line});
    if (leaves_over(tile, line, earlier.tile, earlier.line))
        mark_leftovers(earlier.tile, line, "elements that this load leaves over from a larger load before it");
}

// When the oldest result that went into this operand was written: never if it was loaded, and 0 if that is unknown.
Time oldest_result_in(const Memory& memory, Address operand) {
    const int64_t start = offset_of(operand);
    if (start < 0 || start >= memory.size) return 0;
    if (is_loaded(memory, start)) return ~Time(0);
    if (tag_of(operand) >= memory.results.size()) return 0;
    const TileResult& result = memory.results[tag_of(operand)];
    return result.tile.address == operand ? result.oldest : 0;
}

}  // namespace

void check_result_window(const Op& op, const TileData& tile, const Source* sources, int source_count) {
    const int64_t start = offset_of(tile.address);
    Memory& memory = memory_of(tile);
    if (has_bad_shape(tile) || start < 0 || start >= memory.size) return;

    Time oldest = op.time();
    for (int i = 0; i < source_count; ++i) oldest = std::min(oldest, oldest_result_in(memory, sources[i].rows.start));
    const bool is_fill = source_count == 0;

    const size_t tag = tag_of(tile.address);
    if (tag >= memory.results.size()) memory.results.resize(tag + 1);
    TileResult& earlier = memory.results[tag];
    // An accumulator keeps the rest on purpose, even if its old value comes back through other tiles.
    const bool may_accumulate = oldest <= earlier.written;
    const bool follows_a_result = earlier.tile.address == tile.address && !earlier.is_fill;
    if (follows_a_result && !may_accumulate && !is_fill && leaves_over(tile, op.line, earlier.tile, earlier.line) &&
        !is_loaded(memory, start)) {
        mark_leftovers(earlier.tile, op.line,
                       "elements that this operation leaves over from a larger result before it");
    }
    earlier = {tile, op.line, op.time(), oldest, is_fill};
}

void place_window(TensorData& window, const int64_t* numbers, int count) {
    window.place = {{numbers[0], numbers[1]}, {numbers[2], numbers[3]}};
    for (int i = 4; i + 1 < count; i += 2) {
        const AxisPosition axis = {numbers[i], numbers[i + 1]};
        if (!fits(axis, 1)) window.place.other = axis;
    }
    if (!is_flat(window)) return;

    // It may run on to the end of the next axis if it takes whole steps along that: rows, then matrices, and so on.
    AxisPosition& run = window.place.col;
    const int64_t outer_axes = count % 2 ? numbers[count - 1] : 0;
    AxisPosition axis = window.place.row;
    for (int64_t outer = 0; fits(axis, 1); ++outer) {
        if (__builtin_mul_overflow(run.extent, axis.extent - axis.offset, &run.extent)) run = {};
        if (outer == outer_axes || axis.offset || window.shape[4] % run.extent) return;
        axis = {numbers[4 + 2 * outer], numbers[5 + 2 * outer]};
    }
}

void check_loaded_window(const TileData& tile, const TensorData& tensor, Line line) {
    if (!checking() || has_bad_shape(tile)) return;
    const WindowPlace place = place_of(tensor);
    if (!stays_inside(tile, place)) mark_outside_axes(tile, place, line);
    check_for_leftovers(tile, line);
}

void check_stored_window(const TileData& tile, const TensorData& tensor, Line line) {
    const WindowPlace place = place_of(tensor);
    if (stays_inside(tile, place)) return;
    warn("outside-tensor", line, [&] {
        const auto span = [](const char* what, const AxisPosition& axis, int64_t length) {
            return format("this store writes %s %ld to %ld along an axis of %ld", what, axis.offset,
                          axis.offset + length - 1, axis.extent);
        };
        Details details = {
            format("this store has the offset %ld on an axis of %ld", place.other.offset, place.other.extent),
            "a store moves the tile's whole valid shape: check the offsets and `order`, or narrow the last tile with "
            "pl.set_validshape. To run across rows on purpose, store to a flatter view made by pl.make_tensor"};
        if (!fits(place.row, tile.valid_rows)) details.message = span("rows", place.row, tile.valid_rows);
        if (!fits(place.col, tile.valid_cols)) details.message = span("columns", place.col, tile.valid_cols);
        return details;
    });
}

}  // namespace model
