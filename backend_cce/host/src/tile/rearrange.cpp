// Operations that move elements without computing on them.
#include <algorithm>
#include <vector>

#include "tile/matrix.h"
#include "tile/transfer.h"

namespace model::tile {
namespace {

constexpr uint64_t kZero = 0;

// The chip reads every index as unsigned. Those that are undefined are reported.
Matrix read_indices(Routine& op, const TileData& tile, Extent extent, Reads order) {
    Matrix indices = read(op, tile, extent, order);
    indices.type = indices.width == 2 ? Type::U16 : Type::U32;
    if (const Mark mark = indices.mark(0, indices.size())) report_undefined(mark, op.line, "is used as an index");
    return indices;
}

// The elements of its source that a gather takes: for each index, a run of `run` elements.
struct Taken {
    static constexpr int64_t kUndefined = -1;

    // An index counts `1 / scale` elements.
    Taken(const Matrix& indices, int64_t run, int64_t scale) : run(run), starts(indices.size(), kUndefined) {
        for (int64_t i = 0; i < indices.size(); ++i) {
            if (indices.mark(i)) continue;
            starts[i] = scale == 1 ? indices.bits(i) : indices.bits(i) / scale;
            end = std::max(end, starts[i] + run);
        }
    }

    const int64_t run;
    std::vector<int64_t> starts;
    int64_t end = 0;  // of the furthest run
};

// The source up to the furthest element that is taken. Only the blocks that hold such elements are read, since another
// pipe may be writing the others.
Matrix read_reached(const Op& op, const TileData& src, const Taken& taken) {
    const int64_t width = size_of(src.type), per_block = kBlockBytes / width;
    if (taken.end) {
        op.align(src.address, kBlockBytes);
        op.peek(src.address + taken.end * width - 1, 1);  // faults before a matrix is made
    }
    std::vector<uint8_t> is_reached(divide_up(taken.end, per_block), !checking());
    for (const int64_t start : taken.starts) {
        if (start != Taken::kUndefined) is_reached[start * width / kBlockBytes] = true;
    }

    Matrix source(src.type, {1, taken.end});
    auto first = std::find(is_reached.begin(), is_reached.end(), true);
    while (first != is_reached.end()) {
        const auto last = std::find(first, is_reached.end(), false);
        const int64_t begin = (first - is_reached.begin()) * per_block;
        const int64_t count = std::min((last - first) * per_block, taken.end - begin);
        source.load(begin, count, op.peek(src.address + begin * width, count * width));
        first = std::find(last, is_reached.end(), true);
    }
    return source;
}

// The chip stores what one register of indices has gathered before it loads the next.
void mark_overwritten(const Op& op, Matrix& result, Ref out, Ref src, const Matrix& indices, const Taken& taken) {
    const int64_t width = result.width;
    const int64_t lanes = kRegisterBytes / std::max<int64_t>(indices.width, taken.run * width);
    for (int64_t i = 0; i < indices.size(); ++i) {
        if (indices.mark(i)) continue;
        const int64_t row = i / indices.cols, stored_cols = i % indices.cols / lanes * lanes * taken.run;
        const Runs earlier_rows = rows_of(out, {row, valid(out).cols});
        const Runs this_row = {out.address + row * earlier_rows.step, 1, stored_cols * width, 0};
        const Runs place = {src.address + taken.starts[i] * width, 1, taken.run * width, 0};
        if (meet(place, earlier_rows) || meet(place, this_row))
            result.add_mark(i * taken.run, overwritten(op.line), taken.run);
    }
}

Matrix gathered(const Op& op, Ref out, Ref src, const Matrix& indices, const Taken& taken) {
    const Matrix source = read_reached(op, src, taken);
    Matrix result(out.type, {indices.rows, indices.cols * taken.run});
    for (int64_t i = 0; i < indices.size(); ++i) {
        const int64_t to = i * taken.run;
        if (const Mark mark = indices.mark(i)) {
            std::memset(result.at(to), 0xFF, taken.run * result.width);
            result.add_mark(to, mark, taken.run);
        } else {
            result.copy(to, source, taken.starts[i], taken.run);
        }
    }
    if (checking() && meet(rows_of(out, valid(out)), rows_of(src, source.extent())))
        mark_overwritten(op, result, out, src, indices, taken);
    return result;
}

// Zeroes what lies below the valid rows, and the boxes to the right of the valid columns, of an NZ tile in L1.
void pad_boxes(Ref out, Line line) {
    const Routine op(line, "padding", Pipe::MTE2);
    const int64_t strip = int64_t(out.rows) * kBlockBytes, strips = bytes_of(out.type, out.cols) / kBlockBytes;
    const int64_t used = std::min(round_up(bytes_of(out.type, out.valid_cols), kBlockBytes) / kBlockBytes, strips);
    const int64_t filled = std::min<int64_t>(out.valid_rows, out.rows) * kBlockBytes;
    write_runs(op, out.address + filled, strip, Matrix(Type::U8, {used, strip - filled}, &kZero));
    write_runs(op, out.address + used * strip, strip, Matrix(Type::U8, {strips - used, strip}, &kZero));
}

// The comparing gather's view of an element: FP16 as it is, FP32 rounded to an integer, and integers without a sign.
Matrix comparable(const Matrix& values) {
    if (values.type == Type::F16) return values.converted(Type::F32);
    Matrix result = values.type == Type::F32
                        ? values.converted(Type::S32, Round::Nearest, Control{core().ctrl}.conversion(Type::S32, false))
                        : values.clone();
    result.type = result.width == 2 ? Type::U16 : Type::U32;
    return result;
}

}  // namespace

void pad(Ref out, Ref src, bool in_place, Line line) {
    MODEL_ISSUE(out.space == Space::L1 ? Pipe::MTE2 : Pipe::V);
    if (out.space == Space::L1) return pad_boxes(out, line);
    Routine op(line, "padding");
    const Extent kept = window(op, src);
    const int64_t pitch = int64_t(out.cols) * size_of(out.type), rows = window(op, out).rows;
    const uint64_t value = pad_bits(out.type, out.pad);
    if (rows < kept.rows) {
        warn("shape-mismatch", line, [&] {
            return Details{format("this padding has %ld valid rows in its source and %ld in its result, so PTO's count "
                                  "of the rows to fill wraps around",
                                  kept.rows, rows),
                           "give the result at least as many valid rows as the source"};
        });
    }
    if (!in_place) write(op, out, read(op, src, kept, Reads::InStep));
    op.release_sources();
    const Matrix tail(out.type, {1, std::max<int64_t>(out.cols - kept.cols, 0)}, &value);
    for (int64_t row = 0; row < kept.rows; ++row)
        op.write(out.address + row * pitch + kept.cols * tail.width, tail.size() * tail.width, tail.at(0), nullptr);
    write_runs(op, out.address + kept.rows * pitch, pitch,
               Matrix(out.type, {std::max<int64_t>(rows - kept.rows, 0), out.cols}, &value));
}

void gather_pattern(pto::MaskPattern pattern, Ref out, Ref src, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "gather");
    constexpr int kSteps[] = {2, 2, 4, 4, 4, 4, 1}, kFirsts[] = {0, 1, 0, 1, 2, 3, 0};
    const int step = kSteps[int(pattern)], first = kFirsts[int(pattern)];
    const Matrix source = read(op, src, window(op, src), Reads::InStep);
    const bool is_wide = source.width == 8;  // these have a routine of their own, which does not pack the rows
    Matrix result(out.type, {source.rows, (source.cols + (is_wide ? 0 : step - 1 - first)) / step});
    for (int64_t row = 0; row < result.rows; ++row) {
        for (int64_t col = 0; col < result.cols; ++col)
            result.copy(row * result.cols + col, source, row * source.cols + col * step + first);
    }
    if (!is_wide) op.note_flat_result(out, result.size() * result.width);
    write_runs(op, out.address, (is_wide ? out.cols / step : result.cols) * result.width, result);
}

// The chip takes 64 elements at a time. It counts on from row to row, and has no mask for the last 16-bit ones.
void gather_matches(pto::CmpMode mode, Ref out, Ref src, Ref keys, Ref counts, int offset, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "gather");
    const Extent extent = window(op, src);
    const int64_t whole = round_up(extent.cols, 64), cols = size_of(src.type) == 2 ? whole : extent.cols;
    const int64_t pitch = bytes_of(src.type, src.cols);
    const Matrix source =
        comparable(read_runs(op, src.type, src.address, pitch, {extent.rows, cols}, Reads::Throughout));
    const Matrix bounds = read_flat(op, keys, extent.rows);
    Matrix sizes(Type::U32, {1, extent.rows}), found(Type::U32, {1, cols});
    for (int64_t row = 0; row < extent.rows; ++row) {
        const double key = src.type == Type::F16 ? int16_t(bounds.bits(row)) : bounds.bits(row);
        int64_t count = 0;
        for (int64_t col = 0; col < cols; ++col) {
            const int64_t bits = source.bits(row * cols + col);
            const double value = source.type == Type::F32 ? double(decode(Type::F32, bits)) : double(bits);
            if (mode == pto::CmpMode::GT ? value > key : value == key)
                found.set_bits(count++, offset + row * whole + col);
        }
        const Mark mark = std::max(source.mark(row * cols, cols), bounds.mark(row));
        Matrix result = found.part(0, 0, {1, count});
        result.add_mark(0, mark, count);
        write_runs(op, out.address + row * out.cols * result.width, 0, result);
        sizes.set_bits(row, count * result.width);
        sizes.add_mark(row, mark);
    }
    write_runs(op, counts.address, 0, sizes);
}

}  // namespace model::tile

using namespace model;
using namespace model::tile;

void pto::TTRANS(TileRef out, TileRef src, TileRef, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TTRANS", line, out, src);
    Routine op(line, "transposition");
    const Extent extent = window(op, src);
    const bool goes_by_rows = src.rows < src.cols;
    if (goes_by_rows) {
        check_counted_extent(op, extent.rows, extent.cols, "columns");
    } else {
        check_counted_extent(op, extent.cols, extent.rows, "rows");
    }
    write(op, out, read(op, src, extent, Reads::Throughout).transposed());
}

void pto::TGATHER(TileRef out, TileRef src, TileRef idx, TileRef, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TGATHER", line, out, src, idx);
    Routine op(line, "gather");
    const Matrix indices = read_indices(op, idx, window(op, out), Reads::InStep);
    write(op, out, gathered(op, out, src, indices, Taken(indices, 1, 1)));
}

void pto::TGATHERB(TileRef out, TileRef src, TileRef offsets, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TGATHERB", line, out, src, offsets);
    Routine op(line, "gather");
    const Extent extent = window(op, out);
    check_counted_extent(op, extent.rows, extent.cols, "columns");
    const int64_t width = size_of(out.type), run = kBlockBytes / width;
    const Reads order = extent.cols * width <= kRegisterBytes ? Reads::ByRow : Reads::Throughout;
    const Matrix indices = read_indices(op, offsets, {extent.rows, divide_up(extent.cols, run)}, order);
    for (int64_t i = 0; i < indices.size(); ++i) {
        if (!indices.mark(i)) op.align(src.address + indices.bits(i), kBlockBytes);
    }
    write(op, out, gathered(op, out, src, indices, Taken(indices, run, width)).part(0, 0, extent));
}

// All of the result is zeroed before anything is read.
void pto::TSCATTER(TileRef out, TileRef src, TileRef idx, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TSCATTER", line, out, src, idx);
    Routine op(line, "scatter");
    const Matrix indices = read_indices(op, idx, window(op, idx), Reads::Throughout);
    const Matrix source = read(op, src, valid(idx), Reads::Throughout);
    Matrix result(out.type, declared(out), &kZero), taken(Type::U8, declared(out), &kZero);
    for (int64_t i = 0; i < indices.size(); ++i) {
        const int64_t to = indices.bits(i);
        if (indices.mark(i)) continue;
        if (to >= result.size()) {
            op.write(out.address + to * result.width, result.width, source.at(i), nullptr);
        } else if (!(*taken.at(to) && (result.bits(to) != source.bits(i) || result.mark(to)))) {
            result.copy(to, source, i);
            *taken.at(to) = true;
        } else {
            std::memcpy(result.at(to), source.at(i), result.width);
            result.add_mark(to, undefined(line, "a scatter of different values to one element"));
        }
    }
    write(op, out, result);
}
