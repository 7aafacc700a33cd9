// Moves between tiles, other than those out of the accumulator. The extents and pitches of each are those that PTO
// gives the instruction, in pto-isa's include/pto/npu/a5/{TMov,TExtract,TInsert}.hpp.
#include <algorithm>
#include <cstring>

#include "cube/fractal.h"
#include "numbers/formats.h"

namespace model {
namespace {

using pto::CompactMode;

constexpr int kBoxBytes = kBoxLines * kLineBytes;

class Move : BlockOp {
public:
    Move(Pipe pipe, const TileData& to, const TileData& from, Placement placement, Line line)
        : BlockOp(pipe, line, placement.kind == Placement::kInsert ? "insert" : "move"),
          to_(to),
          from_(from),
          target_(to, line),
          source_(from, line),
          kind_(placement.kind),
          offset_(source_.at(placement.row, placement.col)) {
        align(to.address, kLineBytes);
        align(from.address, kLineBytes);
    }

    void run() {
        if (to_.space == Space::Bias || to_.space == Space::Scaling) return to_table();
        if (from_.space == Space::L1) return is_boxed(from_) ? to_operand() : to_gemv_operand();
        if (kind_ == Placement::kInsert) return is_boxed(from_) ? insert_panels() : insert_rows();
        if (to_.space == Space::L1) return to_l1();
        if (is_boxed(from_)) return extract_panels();
        if (!is_boxed(to_)) return extract_rows();
        target_.is_turned ? rows_to_zn() : rows_to_nz();
    }

private:
    static Address inside(const TileData& tile, const Frame& frame, Extent at) {
        if (!is_boxed(tile)) return tile.address + frame.bytes(at.lines * frame.declared.depth + at.depth);
        const int64_t lines = at.depth / frame.per_line() * frame.declared.lines + at.lines;
        return tile.address + lines * kLineBytes + frame.bytes(at.depth % frame.per_line());
    }

    // Within UB, the target may lie on the source.
    Mark overwrite_mark(const Runs& to, const Runs& from, Reads order) const {
        if (to_.space != from_.space) return 0;
        return model::overwrite_mark(to, 1, {from, 1, order}, line);
    }

    void spoil(const Runs& runs, Mark mark) {
        if (!mark) return;
        uint8_t *garbage = buffer(runs.bytes), *marks = buffer(runs.bytes);
        std::memset(garbage, 0xFF, runs.bytes);
        std::memset(marks, mark, runs.bytes);
        for (int64_t run = 0; run < runs.count; ++run) write(runs.start + run * runs.step, runs.bytes, garbage, marks);
    }

    // Rows go through registers. Panels go as one burst, in an order that is not published.
    void copy_window(const Runs& to, Address from, int64_t step) {
        const bool is_in_place = offset_of(to.start) == offset_of(from) && to.step == step;
        const Reads order = is_boxed(from_) && !is_in_place ? Reads::Throughout : Reads::InStep;
        copy_runs(to, from, step);
        spoil(to, overwrite_mark(to, {from, to.count, to.bytes, step}, order));
    }

    // PTO asserts this only in a build for debugging. Otherwise the window runs on into the next row or panel.
    void check_window(const Frame& whole, Extent size) const {
        if (!size.lines || !size.depth) return;
        const Extent end = {offset_.lines + size.lines, offset_.depth + size.depth};
        const bool wraps = is_boxed(from_) ? end.lines > whole.declared.lines : end.depth > whole.declared.depth;
        if (!wraps) return;
        warn("shape-mismatch", line, [&] {
            const bool is_columns = !is_boxed(from_) || source_.is_turned;
            const int64_t reached = is_boxed(from_) ? end.lines : end.depth;
            const int64_t room = is_boxed(from_) ? whole.declared.lines : whole.declared.depth;
            return Details{format("the window of this %s needs %ld %s, but the larger tile has %ld", name, reached,
                                  is_columns ? "columns" : "rows", room),
                           "check the offset, or narrow the smaller tile with pl.set_validshape"};
        });
    }

    // The whole declared row moves, whatever is valid.
    void to_table() {
        const int64_t count = from_.cols, size = size_of(from_.type);
        const Bytes row = gather({from_.address, 1, count * size, 0});
        if (size != 2) return write(to_.address, count * size, row.data, row.marks);
        const Bytes wide = rearranged(row, count * 4, [&](uint8_t* to, const uint8_t* from, bool is_marks) {
            if (!is_marks) return convert(Type::F32, to, from_.type, from, count);
            for (int64_t at = 0; at < count * 4; ++at) to[at] = from[at / 2];
        });
        write(to_.address, count * 4, wide.data, wide.marks);
    }

    // The instruction counts its start in whole boxes.
    Extent start_in_boxes(int64_t box_lines, int64_t box_depth) const {
        const Extent start = {offset_.lines / box_lines * box_lines, offset_.depth / box_depth * box_depth};
        if (start.lines != offset_.lines || start.depth != offset_.depth) {
            warn("misaligned-offset", line, [&] {
                const int64_t across = box_lines * source_.pairing;
                return Details{"this move starts inside a box of its source, and the chip rounds the offset down",
                               format("make it a multiple of [%ld, %ld]", source_.is_turned ? box_depth : across,
                                      source_.is_turned ? across : box_depth)};
            });
        }
        return start;
    }

    void to_gemv_operand() {
        const Address start = inside(from_, source_, start_in_boxes(1, kBoxLines * source_.per_line()));
        copy(to_.address, start, round_up(target_.bytes(target_.valid.depth), kBoxBytes));
        note_pitch(*this, to_, 1);
    }

    void to_operand() {
        const bool turns = source_.is_turned != target_.is_turned;
        const int64_t box_lines = source_.pairing == 2 ? 1 : kBoxLines;
        // Bytes are packed when they turn, with compact=1 or without.
        const bool packs = to_.compact == CompactMode::Normal || (turns && source_.bits <= 8);
        const Extent extent = packs ? target_.valid : target_.declared;
        const int64_t lines = round_up(extent.lines, box_lines), bytes = lines * kLineBytes;
        const Address start = inside(from_, source_, start_in_boxes(box_lines, source_.per_line()));
        check_pitch(*this, from_, source_.declared.lines, source_.panels(turns ? lines : extent.depth));
        note_pitch(*this, to_, lines);
        if (turns) return turn_panels(start, lines, extent.depth);
        copy_runs({to_.address, target_.panels(extent.depth), bytes, bytes}, start,
                  source_.declared.lines * kLineBytes);
    }

    // The source's lines become the target's depth, one square at a time.
    void turn_panels(Address start, int64_t lines, int64_t depth) {
        const int64_t side = source_.per_line(), square = side * kLineBytes;
        const int64_t across = source_.panels(lines);
        const int64_t along = round_up(depth, std::max<int64_t>(side, kBoxLines)) / side;
        const Bytes read = gather({start, across, along * square, source_.declared.lines * kLineBytes});
        const auto turn = [&](uint8_t* to, const uint8_t* from, bool is_marks) {
            for (int64_t i = 0; i < across; ++i) {
                for (int64_t j = 0; j < along; ++j) {
                    transpose(to + (j * across + i) * square, kLineBytes, from + (i * along + j) * square, kLineBytes,
                              side, side, source_.bits, is_marks);
                }
            }
        };
        scatter({to_.address, along, lines * kLineBytes, lines * kLineBytes},
                rearranged(read, across * along * square, turn), across * square);
    }

    // The offset is in the source's terms, so an NZ source fills a ZN target with its transpose. An NZ source's pitch
    // follows `compact` as in pto-isa's 29dc4a95 and its tests; a later merge on GitHub lost those lines.
    void insert_panels() {
        const auto [lines, depth] = source_.valid;
        const int64_t pitch = from_.compact == CompactMode::Null ? source_.declared.lines : packed(lines, from_);
        const Address start = inside(to_, target_, offset_);
        align(start, kLineBytes);
        if (lines) check_pitch(*this, from_, pitch, source_.panels(depth));
        check_window(target_, source_.valid);
        note_pitch(*this, to_, target_.declared.lines);
        copy_window({start, source_.panels(depth), lines * kLineBytes, target_.declared.lines * kLineBytes},
                    from_.address, pitch * kLineBytes);
    }

    void extract_panels() {
        const auto [lines, depth] = target_.valid;
        const Address start = inside(from_, source_, offset_);
        align(start, kLineBytes);
        check_pitch(*this, from_, source_.declared.lines, target_.panels(depth));
        check_window(source_, target_.valid);
        note_pitch(*this, to_, target_.declared.lines);
        copy_window({to_.address, target_.panels(depth), lines * kLineBytes, target_.declared.lines * kLineBytes},
                    start, source_.declared.lines * kLineBytes);
    }

    // The target counts as row-major whatever its layout.
    void insert_rows() {
        const int64_t pitch = source_.bytes(to_.cols), rows = source_.valid.lines;
        const Address start = to_.address + offset_.lines * pitch + source_.bytes(offset_.depth);
        int64_t bytes = source_.bytes(source_.valid.depth);
        if (to_.space == Space::L1) {
            align(start, kLineBytes);
            bytes = whole_lines(rows, bytes);
        } else if (offset_of(start) % kLineBytes == 0) {
            check_counted_extent(*this, rows, bytes, "columns");
        }
        if (!is_boxed(to_)) check_window(target_, source_.valid);
        copy_window({start, rows, bytes, pitch}, from_.address, source_.bytes(from_.cols));
    }

    // L1 takes whole lines only. PTO rounds a lone short row up. It rounds any other row down, and the pitch with it.
    int64_t whole_lines(int64_t rows, int64_t bytes) const {
        if (!rows || bytes % kLineBytes == 0) return bytes;
        if (rows == 1 && bytes < kLineBytes) return kLineBytes;
        warn("shape-mismatch", line, [&] {
            return Details{
                format("this %s garbles rows of %ld valid bytes: L1 takes only multiples of 32", name, bytes),
                "round the valid columns of the source up, after pl.fillpad if the rest is used"};
        });
        return bytes / kLineBytes * kLineBytes;
    }

    void note_result(Extent extent) const {
        TileData written = to_;
        written.valid_rows = extent.lines;
        written.valid_cols = extent.depth;
        const Source source = {{from_.address, extent.lines, source_.bytes(extent.depth), source_.bytes(from_.cols)},
                               size_of(from_.type),
                               Reads::InStep};
        check_result_window(*this, written, &source, 1);
    }

    void extract_rows() {
        Extent extent = target_.valid;
        if (kind_ == Placement::kWhole) {
            extent = {std::min(extent.lines, source_.valid.lines), std::min(extent.depth, source_.valid.depth)};
            if (checking() && extent.lines && extent.depth && !target_.is_turned) note_result(extent);
        } else {
            check_counted_extent(*this, extent.lines, extent.depth, "columns");
            check_window(source_, extent);
        }
        copy_window({to_.address, extent.lines, target_.bytes(extent.depth), target_.bytes(to_.cols)},
                    inside(from_, source_, offset_), source_.bytes(from_.cols));
    }

    void to_l1() {
        const int64_t rows = to_.valid_rows, cols = to_.valid_cols;
        if (!is_boxed(from_)) {
            const Address start = from_.address + source_.bytes(offset_.lines * from_.valid_cols + offset_.depth);
            align(start, kLineBytes);
            return copy(to_.address, start, source_.bytes(rows * cols) / kLineBytes * kLineBytes);
        }
        const int64_t lines = round_up(rows, kBoxLines), pitch = lines + from_.rows - to_.rows;
        const Address start = inside(from_, source_, offset_);
        align(start, kLineBytes);
        check_pitch(*this, from_, pitch, source_.panels(cols));
        note_pitch(*this, to_, lines);
        copy_runs({to_.address, source_.panels(cols), lines * kLineBytes, lines * kLineBytes}, start,
                  pitch * kLineBytes);
    }

    static int64_t packed(int64_t lines, const TileData& tile) {
        return round_up(lines, kBoxLines) + (tile.compact == CompactMode::RowPlusOne);
    }

    void rows_to_nz() {
        const int64_t lines = source_.valid.lines, panels = target_.panels(target_.valid.depth);
        const int64_t pitch = packed(target_.valid.lines, to_), bytes = panels * kLineBytes;
        const Runs to = {to_.address, panels, lines * kLineBytes, pitch * kLineBytes};
        const Runs from = {from_.address, lines, bytes, source_.bytes(from_.cols)};
        check_counted_extent(*this, panels, lines, "rows");
        if (panels > 1 && lines > pitch) {
            warn("shape-mismatch", line, [&] {
                return Details{format("this move takes all %ld valid rows of its source, but packs them for the %ld of "
                                      "its target",
                                      lines, target_.valid.lines),
                               "give both tiles the same valid shape with pl.set_validshape"};
            });
        }
        note_pitch(*this, to_, pitch);
        scatter_panels(to, kLineBytes, gather(from), bytes);
        // A single panel is the same rows, packed.
        if (panels == 1) {
            spoil(to, overwrite_mark({to_.address, lines, kLineBytes, kLineBytes}, from, Reads::InStep));
        } else {
            spoil(to, overwrite_mark(to, from, Reads::Throughout));
        }
    }

    // Only whole boxes move, and the source's rows are taken to be as long as the target's valid ones.
    void rows_to_zn() {
        const int64_t lines = target_.valid.lines / kBoxLines * kBoxLines;
        const int64_t panels = target_.valid.depth / target_.per_line(), depth = panels * target_.per_line();
        const int64_t row_bytes = source_.bytes(target_.valid.lines), pitch = panels * kLineBytes;
        if (lines != from_.cols || depth != target_.valid.depth) {
            warn("compact-mismatch", line, [&] {
                return Details{
                    "a move from ND to ZN garbles a tile unless its valid shape has the source's full width "
                    "and whole boxes",
                    "move the whole tile, and narrow it afterwards"};
            });
        }
        const Runs to = {to_.address, panels, lines * kLineBytes, lines * kLineBytes};
        const Runs from = {from_.address, depth, row_bytes, row_bytes};
        note_pitch(*this, to_, lines);
        scatter_panels(to, kLineBytes, transposed(gather(from), row_bytes, depth, lines, source_.bits, pitch), pitch);
        spoil(to, overwrite_mark(to, from, Reads::Throughout));
    }

    const TileData &to_, &from_;
    const Frame target_, source_;
    const Placement::Kind kind_;
    const Extent offset_;
};

Pipe pipe_between(Space to, Space from) {
    if (from == Space::UB) return to == Space::UB ? Pipe::V : Pipe::MTE3;
    return from == Space::L0C || to == Space::Scaling ? Pipe::FIX : Pipe::MTE1;
}

void report_move(const TileData& to, const TileData& from, Placement placement, const Fixpipe& fixpipe, Line line) {
    using namespace events;
    static constexpr const char* kOpcodes[] = {"TMOV", "TEXTRACT", "TINSERT"};  // by Placement::Kind
    const TileData& moved = placement.kind == Placement::kExtract ? to : from;
    report(Category::Transfer, pipe_between(to.space, from.space), kOpcodes[placement.kind], line, writes(to), from,
           fixpipe.words, number("rows", moved.valid_rows), number("row_bytes", bytes_of(to.type, moved.valid_cols)),
           number("phase", int(fixpipe.phase)), number("mode", int(fixpipe.mode)));
}

}  // namespace

void move_tile(TileData& to, const TileData& from, Placement placement, const Fixpipe& fixpipe, Line line) {
    MODEL_ISSUE(pipe_between(to.space, from.space));
    if (events::is_listening) report_move(to, from, placement, fixpipe, line);
    if (from.space == Space::L0C) return move_accumulator(to, from, placement, fixpipe, line);
    Move(pipe_between(to.space, from.space), to, from, placement, line).run();
}

}  // namespace model
