// Reductions, in the chip's order of operations, and the broadcasts that undo them.
#include <algorithm>
#include <cmath>

#include "tile/matrix.h"

namespace model::tile {
namespace {

constexpr const char* kReduction = "reduction";

void mark_rows(Matrix& result, const Matrix& source) {
    for (int64_t row = 0; row < source.rows; ++row) result.add_mark(row, source.mark(row * source.cols, source.cols));
}

// Each register of a row is folded as a tree, and the results are combined from left to right.
Matrix fold_rows(Math math, const Matrix& source) {
    const int lanes = kRegisterBytes / source.width;
    const uint64_t nothing = neutral(math, source.type);
    Matrix result(source.type, {source.rows, 1}, &nothing), folded(source.type, result.extent());
    for (int64_t col = 0; col < source.cols; col += lanes) {
        Matrix reg(source.type, {1, lanes}, &nothing);
        for (int64_t row = 0; row < source.rows; ++row) {
            const int64_t count = std::min<int64_t>(lanes, source.cols - col);
            std::memcpy(reg.at(0), source.at(row * source.cols + col), count * source.width);
            fold(math, source.type, lanes, folded.at(row), reg.at(0));
        }
        result.apply(math, &folded);
    }
    mark_rows(result, source);
    return result;
}

// The registers of a row are multiplied lane by lane, and then the upper half by the lower until one lane is left.
Matrix multiply_rows(const Matrix& source) {
    const int64_t lanes = kRegisterBytes / source.width, one = is_integer(source.type) ? 1 : encode(source.type, 1);
    Matrix result(source.type, {source.rows, lanes}, &one);
    for (int64_t col = 0; col < source.cols; col += lanes) {
        Matrix factors(source.type, result.extent(), &one);
        for (int64_t row = 0; row < source.rows; ++row)
            factors.copy(row * lanes, source, row * source.cols + col, std::min(lanes, source.cols - col));
        result.apply(Math::Mul, &factors);
    }
    for (int64_t half = lanes / 2; half; half /= 2) {
        const Matrix upper = result.part(0, half, {source.rows, half});
        result = result.part(0, 0, upper.extent());
        result.apply(Math::Mul, &upper);
    }
    return result;
}

// The first row, then the others two at a time.
Matrix fold_columns(Math math, const Matrix& source) {
    const Extent one_row = {1, source.cols};
    Matrix result = source.part(0, 0, one_row), pair(source.type, one_row), second(source.type, one_row);
    for (int64_t row = 1; row < source.rows; row += 2) {
        pair.copy(0, source, row * source.cols, source.cols);
        if (row + 1 < source.rows) {
            second.copy(0, source, (row + 1) * source.cols, source.cols);
            pair.apply(math, &second);
        }
        result.apply(math, &pair);
    }
    return result;
}

// The first of the largest of `count` keys. Of each `group`, only the largest competes: its first NaN if it has one,
// and a NaN then loses.
int64_t first_largest(const double* keys, int64_t count, int64_t group) {
    int64_t best = 0;
    double largest = -INFINITY;
    for (int64_t begin = 0; begin < count; begin += group) {
        int64_t local = begin;
        for (int64_t i = begin + 1; i < std::min(begin + group, count) && !std::isnan(keys[local]); ++i) {
            const bool zero_wins = keys[i] == keys[local] && std::signbit(keys[local]) && !std::signbit(keys[i]);
            if (!(keys[i] <= keys[local]) || zero_wins) local = i;
        }
        if (keys[local] > largest) largest = keys[best = local];
    }
    return best;
}

// A row-major operand of a row broadcast gives each row 32 bytes, whatever its own pitch is.
Matrix read_broadcast(const Op& op, Along along, const TileData& values, Extent extent) {
    if (along == Along::Column) return read(op, values, {extent.rows > 0, extent.cols});
    if (!is_row_major(values)) return read(op, values, {extent.rows, extent.cols > 0});
    const int64_t block = std::min<int64_t>(kBlockBytes / size_of(values.type), extent.cols);
    return read_runs(op, values.type, values.address, kBlockBytes, {extent.rows, block});
}

}  // namespace

void reduce(Math math, Along along, Ref out, Ref src, Line line) {
    const Op op(Pipe::V, line, kReduction);
    const Matrix source = read(op, src, window(op, src));
    if (along == Along::Row) return write(op, out, math == Math::Mul ? multiply_rows(source) : fold_rows(math, source));
    if (source.size()) write(op, out, fold_columns(math, source));
}

void find_extreme(Math math, Along along, Ref out, Ref src, Line line) {
    const Op op(Pipe::V, line, kReduction);
    Matrix source = read(op, src, window(op, src));
    if (along == Along::Column) source = source.transposed();
    Matrix result(out.type, {source.rows, 1});
    const std::unique_ptr<double[]> keys(new double[source.cols]);
    for (int64_t row = 0; row < source.rows; ++row) {
        for (int64_t col = 0; col < source.cols; ++col) {
            const int64_t bits = source.bits(row * source.cols + col);
            keys[col] = (is_integer(src.type) ? double(bits) : decode(src.type, bits)) * (math == Math::Max ? 1 : -1);
        }
        const int64_t group = along == Along::Row ? kRegisterBytes / source.width : 1;
        result.set_bits(row, first_largest(keys.get(), source.cols, group));
    }
    mark_rows(result, source);
    write(op, out, along == Along::Row ? std::move(result) : result.transposed());
}

void expand(Along along, Ref out, Ref values, Line line) {
    const Op op(Pipe::V, line, "broadcast");
    const Extent extent = window(op, out);
    write(op, out,
          repeated(read(op, values, along == Along::Row ? Extent{extent.rows, 1} : Extent{1, extent.cols}), extent));
}

void expand(Math math, Along along, Ref out, Ref src, Ref values, Line line) {
    const Op op(Pipe::V, line, "broadcast");
    Matrix result = read(op, src, window(op, out));
    combine(op, math, result, repeated(read_broadcast(op, along, values, valid(out)), valid(out)));
    check_overlap(op, result, out, &src);
    write(op, out, result);
}

}  // namespace model::tile
