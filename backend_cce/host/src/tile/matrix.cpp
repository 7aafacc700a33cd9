#include "tile/matrix.h"

#include <algorithm>

#include "checker/causes.h"
#include "tile/transfer.h"
#include "tile/transpose.h"

namespace model::tile {
namespace {

constexpr int64_t kLargestTile = 512 << 10;

int64_t pitch_of(const TileData& tile) { return bytes_of(tile.type, is_row_major(tile) ? tile.cols : tile.rows); }

Matrix load_runs(const Op& op, Type type, Address address, int64_t pitch, Extent extent) {
    Matrix result(type, extent);
    const int width = result.width;
    const int64_t run = extent.cols * width == pitch ? result.size() : extent.cols;
    if (result.size()) op.align(address, kBlockBytes);
    for (int64_t first = 0; first < result.size(); first += run, address += pitch)
        result.load(first, run, op.peek(address, run * width));
    return result;
}

// `spoilt`, unless it is 0, is the mark of every element.
void store_runs(const Op& op, Address address, int64_t pitch, const Matrix& values, Mark spoilt) {
    const int width = values.width;
    const int64_t run = values.cols * width == pitch ? values.size() : values.cols;
    const std::unique_ptr<Mark[]> marks(spoilt || values.is_marked() ? new Mark[run * width] : nullptr);
    if (values.size()) op.align(address, kBlockBytes);
    for (int64_t first = 0; first < values.size(); first += run, address += pitch) {
        for (int64_t i = 0; marks && i < run; ++i)
            std::fill_n(&marks[i * width], width, spoilt ? spoilt : values.mark(first + i));
        op.write(address, run * width, values.at(first), marks.get());
    }
}

void mark_overflowing_quotients(const Op& op, Matrix& dividends, const Matrix& divisors) {
    const int64_t lowest = INT64_MIN >> (64 - 8 * dividends.width);
    for (int64_t i = 0; i < dividends.size(); ++i) {
        if (divisors.bits(i) == -1 && dividends.bits(i) == lowest)
            dividends.add_mark(i, division_overflow_mark(op.line));
    }
}

void mark_negative_counts(const Op& op, Matrix& values, const Matrix& counts) {
    for (int64_t i = 0; i < values.size(); ++i) {
        if (counts.bits(i) < 0) values.add_mark(i, negative_shift_mark(op.line));
    }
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
    if (width > 1) {
        for (int64_t i = 0, count = size(); i < count; ++i) marks_[i] = std::max(marks_[i], other.marks_[i]);
        return;
    }
    // Bytes may be those of two masks.
    for (int64_t i = 0, count = size(); i < count; ++i) {
        if (defined_bits(other.marks_[i]) < defined_bits(marks_[i])) marks_[i] = other.marks_[i];
    }
}

void Matrix::load(int64_t to, int64_t count, Op::Bytes found) {
    std::memcpy(at(to), found.data, count * width);
    for (int64_t i = 0; found.marks && i < count; ++i) add_mark(to + i, any_mark(found.marks + i * width, width));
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

// PTO takes every extent from one operand, and does not compare it with the others.
void check_fit(const Op& op, const TileData& tile, Extent extent) {
    if (extent.rows <= tile.rows && extent.cols <= tile.cols) return;
    warn("shape-mismatch", op.line, [&] {
        return Details{format("this %s works on [%ld, %ld] elements of a tile that is declared [%d, %d]", op.name,
                              extent.rows, extent.cols, tile.rows, tile.cols),
                       "give the operands matching valid shapes; only the pl.expand_* operations broadcast"};
    });
}

void Routine::note_source(const Source& source) {
    if (checking() && source.order != Reads::First) sources_[source_count_++] = source;
}

Mark Routine::overwrite_mark(const Runs& result, int width) const {
    for (int i = 0; i < source_count_; ++i) {
        if (const Mark mark = model::overwrite_mark(result, width, sources_[i], line)) return mark;
    }
    return 0;
}

void Routine::note_result(const TileData& tile, Extent extent) const {
    if (!checking() || extent.is_empty()) return;
    TileData written = tile;
    written.valid_rows = extent.rows;
    written.valid_cols = bits_of(tile.type) == 4 ? 2 * extent.cols : extent.cols;
    check_result_window(*this, written, sources_, source_count_);
}

void Routine::note_flat_result(const TileData& tile, int64_t bytes) const {
    TileData flat = tile;
    flat.cols = tile.rows * tile.cols;
    flat.rows = 1;
    note_result(flat, {1, bytes / size_of(tile.type)});
}

Matrix read_runs(Routine& op, Type type, Address address, int64_t pitch, Extent extent, Reads order) {
    const int width = size_of(type);
    op.note_source({{address, extent.rows, extent.cols * width, pitch}, width, order});
    return load_runs(op, type, address, pitch, extent);
}

void write_runs(const Routine& op, Address address, int64_t pitch, const Matrix& values) {
    const Runs rows = {address, values.rows, values.cols * values.width, pitch};
    store_runs(op, address, pitch, values, op.overwrite_mark(rows, values.width));
}

Runs rows_of(const TileData& tile, Extent extent) {
    const int64_t width = size_of(tile.type);
    if (is_row_major(tile)) return {tile.address, extent.rows, extent.cols * width, pitch_of(tile)};
    if (extent.cols == 1) return {tile.address, extent.rows, width, width};
    return {tile.address, extent.cols, extent.rows * width, pitch_of(tile)};
}

Matrix read(Routine& op, const TileData& tile, Extent extent, Reads order) {
    check_fit(op, tile, extent);
    if (bits_of(tile.type) == 4) extent.cols = bytes_of(tile.type, extent.cols);
    op.note_source({rows_of(tile, extent), size_of(tile.type), order});
    if (is_row_major(tile)) return load_runs(op, tile.type, tile.address, pitch_of(tile), extent);
    return load_runs(op, tile.type, tile.address, pitch_of(tile), {extent.cols, extent.rows}).transposed();
}

void write(const Routine& op, const TileData& tile, const Matrix& values) {
    check_fit(op, tile, values.extent());
    op.note_result(tile, values.extent());
    const Mark spoilt = op.overwrite_mark(rows_of(tile, values.extent()), values.width);
    if (is_row_major(tile)) return store_runs(op, tile.address, pitch_of(tile), values, spoilt);
    store_runs(op, tile.address, pitch_of(tile), values.transposed(), spoilt);
}

// PTO asserts that the valid shapes match, but only in a build for debugging. Otherwise it reads on.
void mark_past_valid_shape(const Op& op, Matrix& values, const TileData& tile) {
    const int64_t valid_rows = tile.valid_rows;
    const int64_t valid_cols = bits_of(tile.type) == 4 ? bytes_of(tile.type, tile.valid_cols) : tile.valid_cols;
    if (!checking() || (values.rows <= valid_rows && values.cols <= valid_cols)) return;
    const Mark mark = undefined(op.line, "an operand with a smaller valid shape than the result", "shape-mismatch",
                                "give the result and its operands the same valid shape with pl.set_validshape");
    for (int64_t row = 0; row < values.rows; ++row) {
        const int64_t kept = row < valid_rows ? std::min(valid_cols, values.cols) : 0;
        values.add_mark(row * values.cols + kept, mark, values.cols - kept);
    }
}

Matrix read_matching(Routine& op, const TileData& tile, Extent extent, Reads order) {
    Matrix values = read(op, tile, extent, order);
    mark_past_valid_shape(op, values, tile);
    return values;
}

Matrix read_matching(Routine& op, Operand operand, Type type, Extent extent) {
    return operand.tile ? read_matching(op, *operand.tile, extent) : Matrix(type, extent, operand.scalar);
}

Extent window(const Op& op, const TileData& tile) {
    const Extent extent = valid(tile);
    if (!extent.is_empty()) check_valid_shape(tile, op.line);
    if (std::max(extent.rows, extent.cols) <= kLargestTile && extent.rows * extent.cols <= kLargestTile) return extent;
    fault("outside-memory", op.line,
          {format("this %s works on a valid shape of [%d, %d], which leaves UB", op.name, int32_t(extent.rows),
                  int32_t(extent.cols)),
           "keep each extent between 0 and the tile's with pl.min and pl.max"});
}

void mark_zero_divisors(const Op& op, Matrix& result, const Matrix& divisors) {
    for (int64_t i = 0; checking() && i < result.size(); ++i) {
        if (!divisors.bits(i)) result.add_mark(i, zero_divisor_mark(op.line));
    }
}

void combine(const Op& op, Math math, Matrix& a, const Matrix& b) {
    if (math == Math::ExpDiff && a.type != Type::F32) {
        a.apply(Math::Sub, &b).apply(Math::Exp);
        return;
    }
    if (math == Math::Div && is_integer(a.type)) mark_zero_divisors(op, a, b);
    if (checking() && is_signed_integer(a.type)) {
        if (math == Math::Div) mark_overflowing_quotients(op, a, b);
        if (math == Math::ShiftLeft || math == Math::ShiftRight) mark_negative_counts(op, a, b);
    }
    a.apply(math, &b);
}

}  // namespace model::tile
