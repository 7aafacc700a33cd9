// Operations that move elements without computing on them.
#include <algorithm>

#include "tile/matrix.h"
#include "transfer.h"

namespace model::tile {
namespace {

constexpr uint64_t kZero = 0;

// The chip reads every index as unsigned. Those that are undefined are reported.
Matrix read_indices(const Op& op, const TileData& tile, Extent extent) {
    Matrix indices = read(op, tile, extent);
    indices.type = indices.width == 2 ? Type::U16 : Type::U32;
    if (const Mark mark = indices.mark(0, indices.size())) report_undefined(mark, op.line, "is used as an index");
    return indices;
}

// The source, from its start to the furthest of the runs that `indices` name, each `run` elements long. An index
// counts `1 / scale` elements.
Matrix read_reached(const Op& op, const TileData& src, const Matrix& indices, int64_t run, int64_t scale) {
    int64_t end = 0;
    for (int64_t i = 0; i < indices.size(); ++i) {
        if (!indices.mark(i)) end = std::max(end, indices.bits(i) / scale + run);
    }
    if (end) op.peek(src.address + end * size_of(src.type) - 1, 1);  // faults before a matrix is made
    return read_flat(op, src, end);
}

// Copies each run, or marks its place if its index is undefined.
void take(Matrix& result, int64_t to, const Matrix& source, const Matrix& indices, int64_t which, int64_t run,
          int64_t scale) {
    if (!indices.mark(which)) return result.copy(to, source, indices.bits(which) / scale, run);
    std::memset(result.at(to), 0xFF, run * result.width);
    result.add_mark(to, indices.mark(which), run);
}

// Zeroes what lies below the valid rows, and the boxes to the right of the valid columns, of an NZ tile in L1.
void pad_boxes(Ref out, Line line) {
    const Op op(Pipe::MTE2, line, "padding");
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
    if (out.space == Space::L1) return pad_boxes(out, line);
    const Op op(Pipe::V, line, "padding");
    const Extent kept = window(op, src);
    const int64_t pitch = int64_t(out.cols) * size_of(out.type), rows = window(op, out).rows;
    const uint64_t value = pad_bits(out.type, out.pad);
    if (!in_place) {
        Matrix values = read(op, src, kept);
        check_overlap(op, values, out, &src);
        write(op, out, values);
    }
    const Matrix tail(out.type, {1, std::max<int64_t>(out.cols - kept.cols, 0)}, &value);
    for (int64_t row = 0; row < kept.rows; ++row)
        op.write(out.address + row * pitch + kept.cols * tail.width, tail.size() * tail.width, tail.at(0), nullptr);
    write_runs(op, out.address + kept.rows * pitch, pitch,
               Matrix(out.type, {std::max<int64_t>(rows - kept.rows, 0), out.cols}, &value));
}

void gather_pattern(pto::MaskPattern pattern, Ref out, Ref src, Line line) {
    const Op op(Pipe::V, line, "gather");
    constexpr int kSteps[] = {2, 2, 4, 4, 4, 4, 1}, kFirsts[] = {0, 1, 0, 1, 2, 3, 0};
    const int step = kSteps[int(pattern)], first = kFirsts[int(pattern)];
    const Matrix source = read(op, src, window(op, src));
    const bool is_wide = source.width == 8;  // these have a routine of their own, which does not pack the rows
    Matrix result(out.type, {source.rows, (source.cols + (is_wide ? 0 : step - 1 - first)) / step});
    for (int64_t row = 0; row < result.rows; ++row) {
        for (int64_t col = 0; col < result.cols; ++col)
            result.copy(row * result.cols + col, source, row * source.cols + col * step + first);
    }
    write_runs(op, out.address, (is_wide ? out.cols / step : result.cols) * result.width, result);
}

// The chip takes 64 elements at a time. It counts on from row to row, and has no mask for the last 16-bit ones.
void gather_matches(pto::CmpMode mode, Ref out, Ref src, Ref keys, Ref counts, int offset, Line line) {
    const Op op(Pipe::V, line, "gather");
    const Extent extent = window(op, src);
    const int64_t whole = round_up(extent.cols, 64), cols = size_of(src.type) == 2 ? whole : extent.cols;
    const Matrix source =
        comparable(read_runs(op, src.type, src.address, int64_t(src.cols) * size_of(src.type), {extent.rows, cols}));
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
    const Op op(Pipe::V, line, "transposition");
    Matrix result = read(op, src, window(op, src)).transposed();
    if (offset_of(out.address) == offset_of(src.address))
        result.add_mark(0, undefined(line, "a transposition of a tile onto itself"), result.size());
    write(op, out, result);
}

void pto::TGATHER(TileRef out, TileRef src, TileRef idx, TileRef, Line line) {
    const Op op(Pipe::V, line, "gather");
    const Matrix indices = read_indices(op, idx, window(op, out)), source = read_reached(op, src, indices, 1, 1);
    Matrix result(out.type, indices.extent());
    for (int64_t i = 0; i < result.size(); ++i) take(result, i, source, indices, i, 1, 1);
    write(op, out, result);
}

void pto::TGATHERB(TileRef out, TileRef src, TileRef offsets, Line line) {
    const Op op(Pipe::V, line, "gather");
    const Extent extent = window(op, out);
    const int64_t width = size_of(out.type), run = kBlockBytes / width;
    const Matrix indices = read_indices(op, offsets, {extent.rows, round_up(extent.cols, run) / run});
    const Matrix source = read_reached(op, src, indices, run, width);
    Matrix result(out.type, {extent.rows, indices.cols * run});
    for (int64_t i = 0; i < indices.size(); ++i) {
        if (!indices.mark(i)) op.align(src.address + indices.bits(i), kBlockBytes);
        take(result, i * run, source, indices, i, run, width);
    }
    write(op, out, result.part(0, 0, extent));
}

void pto::TSCATTER(TileRef out, TileRef src, TileRef idx, Line line) {
    const Op op(Pipe::V, line, "scatter");
    const Matrix indices = read_indices(op, idx, window(op, idx)), source = read(op, src, valid(idx));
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
