#include "tile/matrix.h"

#include <algorithm>

#include "transfer.h"
#include "transpose.h"

namespace model::tile {
namespace {

constexpr int64_t kLargestTile = 512 << 10;

int64_t pitch_of(const TileData& tile) { return bytes_of(tile.type, is_row_major(tile) ? tile.cols : tile.rows); }

// PTO takes every extent from one operand, and does not compare it with the others.
void check_fit(const Op& op, const TileData& tile, Extent extent) {
    if (!checking() || (extent.rows <= tile.rows && extent.cols <= tile.cols)) return;
    warn("shape-mismatch", op.line, [&] {
        return Details{format("this %s works on [%ld, %ld] elements of a tile that is declared [%d, %d]", op.name,
                              extent.rows, extent.cols, tile.rows, tile.cols),
                       "give the operands matching valid shapes; only the pl.expand_* operations broadcast"};
    });
}

}  // namespace

Matrix::Matrix(Type type, Extent extent)
    : type(type), width(size_of(type)), rows(extent.rows), cols(extent.cols), data_(new uint8_t[size() * width]) {}

Matrix::Matrix(Type type, Extent extent, const void* value) : Matrix(type, extent) {
    broadcast(width == 1 ? Type::U8 : type, at(0), value, size());
}

int64_t Matrix::bits(int64_t index) const {
    uint64_t word = 0;
    std::memcpy(&word, at(index), width);
    const int unused = 64 - 8 * width;
    return is_signed_integer(type) ? int64_t(word << unused) >> unused : word;
}

void Matrix::set_bits(int64_t index, int64_t bits) { std::memcpy(at(index), &bits, width); }

Mark Matrix::find_mark(int64_t index, int64_t count) const { return any_mark(&marks_[index], count); }

void Matrix::add_mark(int64_t index, Mark mark, int64_t count) {
    if (!mark) return;
    if (!marks_) marks_.reset(new Mark[size()]());
    std::memset(&marks_[index], mark, count);
}

void Matrix::add_marks(const Matrix& other) {
    if (!other.marks_) return;
    if (!marks_) marks_.reset(new Mark[size()]());
    for (int64_t i = 0, count = size(); i < count; ++i) marks_[i] = std::max(marks_[i], other.marks_[i]);
}

void Matrix::copy(int64_t to, const Matrix& source, int64_t from, int64_t count) {
    std::memcpy(at(to), source.at(from), count * width);
    if (source.marks_ && !marks_) marks_.reset(new Mark[size()]());
    if (source.marks_) std::memcpy(marks_.get() + to, source.marks_.get() + from, count);
    if (marks_ && !source.marks_) std::memset(marks_.get() + to, 0, count);
}

Matrix Matrix::part(int64_t row, int64_t col, Extent extent) const {
    Matrix result(type, extent);
    for (int64_t r = 0; r < extent.rows; ++r) result.copy(r * extent.cols, *this, (row + r) * cols + col, extent.cols);
    return result;
}

Matrix Matrix::transposed() const {
    Matrix result(type, {cols, rows});
    if (rows == 1 || cols == 1) {
        result.copy(0, *this, 0, size());
        return result;
    }
    transpose(result.at(0), rows * width, at(0), cols * width, rows, cols, 8 * width);
    if (!marks_) return result;
    result.marks_.reset(new Mark[size()]);
    transpose(result.marks_.get(), rows, marks_.get(), cols, rows, cols, 8);
    return result;
}

Matrix Matrix::converted(Type to, Round round, Overflow overflow) const {
    const int unpack = bits_of(type) == 4 ? 2 : 1, pack = bits_of(to) == 4 ? 2 : 1;
    Matrix result(to, {rows, cols * unpack / pack});
    convert(to, result.at(0), type, at(0), size() * unpack, round, overflow);
    for (int64_t i = 0; marks_ && i < result.size(); ++i) result.add_mark(i, mark(i * pack / unpack, pack));
    return result;
}

Matrix& Matrix::apply(Math math, const Matrix* b, const Matrix* c) {
    const bool saturate = Control{core().ctrl}.saturates_arithmetic(type);
    compute(math, type, saturate, size(), at(0), at(0), b ? b->at(0) : nullptr, c ? c->at(0) : nullptr);
    if (b) add_marks(*b);
    if (c) add_marks(*c);
    return *this;
}

Matrix repeated(const Matrix& values, Extent extent) {
    Matrix result(values.type, extent);
    for (int64_t row = 0; row < extent.rows && extent.cols; ++row) {
        const int64_t from = row % values.rows * values.cols, to = row * extent.cols;
        if (values.cols == 1) {
            broadcast(values.type, result.at(to), values.at(from), extent.cols);
            result.add_mark(to, values.mark(from), extent.cols);
            continue;
        }
        for (int64_t col = 0; col < extent.cols; col += values.cols)
            result.copy(to + col, values, from, std::min(values.cols, extent.cols - col));
    }
    return result;
}

Matrix read_runs(const Op& op, Type type, Address address, int64_t pitch, Extent extent) {
    Matrix result(type, extent);
    const int width = result.width;
    const int64_t run = extent.cols * width == pitch ? result.size() : extent.cols;
    if (result.size()) op.align(address, kBlockBytes);
    for (int64_t first = 0; first < result.size(); first += run, address += pitch) {
        const Op::Bytes found = op.peek(address, run * width);
        std::memcpy(result.at(first), found.data, run * width);
        for (int64_t i = 0; found.marks && i < run; ++i)
            result.add_mark(first + i, *std::max_element(found.marks + i * width, found.marks + (i + 1) * width));
    }
    return result;
}

void write_runs(const Op& op, Address address, int64_t pitch, const Matrix& values) {
    const int width = values.width;
    const int64_t run = values.cols * width == pitch ? values.size() : values.cols;
    const std::unique_ptr<Mark[]> marks(values.is_marked() ? new Mark[run * width] : nullptr);
    if (values.size()) op.align(address, kBlockBytes);
    for (int64_t first = 0; first < values.size(); first += run, address += pitch) {
        for (int64_t i = 0; marks && i < run; ++i) std::fill_n(&marks[i * width], width, values.mark(first + i));
        op.write(address, run * width, values.at(first), marks.get());
    }
}

Matrix read(const Op& op, const TileData& tile, Extent extent) {
    check_fit(op, tile, extent);
    if (bits_of(tile.type) == 4) extent.cols = bytes_of(tile.type, extent.cols);
    if (is_row_major(tile)) return read_runs(op, tile.type, tile.address, pitch_of(tile), extent);
    return read_runs(op, tile.type, tile.address, pitch_of(tile), {extent.cols, extent.rows}).transposed();
}

Matrix read(const Op& op, Operand operand, Type type, Extent extent) {
    return operand.tile ? read(op, *operand.tile, extent) : Matrix(type, extent, operand.scalar);
}

void write(const Op& op, const TileData& tile, const Matrix& values) {
    check_fit(op, tile, values.extent());
    if (is_row_major(tile)) return write_runs(op, tile.address, pitch_of(tile), values);
    write_runs(op, tile.address, pitch_of(tile), values.transposed());
}

Extent window(const Op& op, const TileData& tile) {
    const Extent extent = valid(tile);
    if (std::max(extent.rows, extent.cols) <= kLargestTile && extent.rows * extent.cols <= kLargestTile) return extent;
    fault("outside-memory", op.line,
          {format("this %s works on a valid shape of [%d, %d], which leaves UB", op.name, int32_t(extent.rows),
                  int32_t(extent.cols)),
           "keep each extent between 0 and the tile's with pl.min and pl.max"});
}

void check_overlap(const Op& op, Matrix& result, const TileData& out, const TileData* source) {
    if (!checking() || !source || !result.size()) return;
    const int64_t lanes = kRegisterBytes / std::max(result.width, size_of(source->type));
    const int64_t out_row = result.cols * result.width, source_row = result.cols * size_of(source->type);
    const int64_t distance = offset_of(out.address) - offset_of(source->address), pitch = pitch_of(*source);
    const int64_t source_end = (result.rows - 1) * pitch + source_row;
    if (distance >= source_end || distance + (result.rows - 1) * pitch_of(out) + out_row <= 0) return;
    for (int64_t row = 0; row < result.rows; ++row) {
        for (int64_t col = 0; col < result.cols; col += lanes) {
            // One register's bytes, counted from the start of the source.
            const int64_t next = std::min(col + lanes, result.cols), start = distance + row * pitch_of(out);
            const int64_t unread = row * pitch + next * size_of(source->type);
            const int64_t begin = std::max(start + col * result.width, unread);
            const int64_t end = std::min(start + next * result.width, source_end);
            if (begin >= end || (begin % pitch >= source_row && (end - 1) / pitch == begin / pitch)) continue;
            const Mark mark = undefined(op.line, "an operation whose result overwrites an operand before reading it");
            return result.add_mark(0, mark, result.size());
        }
    }
}

void combine(const Op& op, Math math, Matrix& a, const Matrix& b) {
    if (math == Math::ExpDiff && a.type != Type::F32) return void(a.apply(Math::Sub, &b).apply(Math::Exp));
    const bool divides = math == Math::Div && is_integer(a.type);
    const bool shifts = (math == Math::ShiftLeft || math == Math::ShiftRight) && is_signed_integer(a.type);
    for (int64_t i = 0; (divides || shifts) && checking() && i < a.size(); ++i) {
        if (divides ? b.bits(i) != 0 : b.bits(i) >= 0) continue;
        a.add_mark(i, undefined(op.line, divides ? "an integer division by zero" : "a shift by a negative count"));
    }
    a.apply(math, &b);
}

}  // namespace model::tile
