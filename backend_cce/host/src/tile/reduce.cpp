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

Reads order_of(Along along) { return along == Along::Row ? Reads::ByRow : Reads::ByColumn; }

// PTO asserts that there is something to reduce. Without its assertions, it stores the value that it starts from.
void mark_empty_reduction(const Op& op, Matrix& result) {
    const Mark mark =
        undefined(op.line, "a reduction of no elements", "shape-mismatch", "skip it when the valid extent is 0");
    result.add_mark(0, mark, result.size());
}

int64_t block_elements(const TileData& tile) { return kBlockBytes / size_of(tile.type); }

// PTO loads the row again for each row of the result.
Matrix read_row_to_repeat(Routine& op, const TileData& row, Extent extent) {
    const Extent one_row = {std::min<int64_t>(extent.rows, 1), extent.cols};
    op.note_source({{row.address, extent.rows, extent.cols * size_of(row.type), 0}, size_of(row.type), Reads::InStep});
    return read_matching(op, row, one_row, Reads::First);
}

// An ND operand gives each row 32 bytes, whatever its own pitch is.
Matrix read_column_to_repeat(Routine& op, const TileData& column, Extent extent) {
    if (!is_row_major(column)) return read_matching(op, column, {extent.rows, extent.cols > 0}, Reads::ByRow);
    const int64_t block = block_elements(column);
    if (column.cols != block && extent.rows > 1 && extent.cols) {
        warn("shape-mismatch", op.line, [&] {
            return Details{format("this broadcast takes 32 bytes for each row, one after another, but the rows of its "
                                  "ND operand are %d bytes apart",
                                  column.cols * size_of(column.type)),
                           "give it a tile of shape [rows, 1], or an ND tile whose rows have 32 bytes"};
        });
    }
    const Extent blocks = {extent.rows, std::min(block, extent.cols)};
    Matrix values = read_runs(op, column.type, column.address, kBlockBytes, blocks, Reads::ByRow);
    mark_past_valid_shape(op, values, column);
    return values;
}

Matrix read_repeated(Routine& op, Along along, const TileData& values, Extent extent) {
    if (along == Along::Column) return repeated(read_row_to_repeat(op, values, extent), extent);
    return repeated(read_column_to_repeat(op, values, extent), extent);
}

// Unless the first operand of a broadcast has the result's valid shape, PTO repeats it, and takes the second whole.
// That is meant only if their shapes suit those roles, or if there is one row, where the roles make no difference.
bool may_swap(Along along, Extent extent, const TileData& first, const TileData& second) {
    if (along == Along::Column && extent.rows == 1) return true;
    if (!(valid(second) == extent) || !is_row_major(second)) return false;
    return along == Along::Column ? first.valid_rows == 1 : first.valid_cols == block_elements(first);
}

void report_swap(const Op& op, Extent extent, const TileData& src) {
    warn("shape-mismatch", op.line, [&] {
        return Details{format("the source of this broadcast has the valid shape [%d, %d] and its result [%ld, %ld], "
                              "so PTO swaps the roles of the two operands",
                              int32_t(src.valid_rows), int32_t(src.valid_cols), extent.rows, extent.cols),
                       "give the source and the result the same valid shape with pl.set_validshape"};
    });
}

}  // namespace

void reduce(Math math, Along along, Ref out, Ref src, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, kReduction);
    const Matrix source = read(op, src, window(op, src), order_of(along));
    if (along == Along::Column) {
        if (source.size()) write(op, out, fold_columns(math, source));
        return;
    }
    Matrix result = math == Math::Mul ? multiply_rows(source) : fold_rows(math, source);
    if (!source.cols) mark_empty_reduction(op, result);
    write(op, out, result);
}

void find_extreme(Math math, Along along, Ref out, Ref src, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, kReduction);
    Matrix source = read(op, src, window(op, src), order_of(along));
    if (along == Along::Column) source = source.transposed();
    Matrix result(out.type, {source.rows, 1});
    const std::unique_ptr<double[]> keys(new double[source.cols]);
    const int64_t group = along == Along::Row ? kRegisterBytes / source.width : 1;
    for (int64_t row = 0; row < source.rows; ++row) {
        for (int64_t col = 0; col < source.cols; ++col) {
            const int64_t bits = source.bits(row * source.cols + col);
            keys[col] = (is_integer(src.type) ? double(bits) : decode(src.type, bits)) * (math == Math::Max ? 1 : -1);
        }
        // The search of a column starts from its first element, and nothing compares as greater than a NaN.
        const bool is_stuck = along == Along::Column && source.cols && std::isnan(keys[0]);
        result.set_bits(row, is_stuck ? 0 : first_largest(keys.get(), source.cols, group));
    }
    mark_rows(result, source);
    if (!source.cols) mark_empty_reduction(op, result);
    write(op, out, along == Along::Row ? std::move(result) : result.transposed());
}

void expand(Along along, Ref out, Ref values, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "broadcast");
    const Extent extent = window(op, out);
    const Extent line_of_values = along == Along::Row ? Extent{extent.rows, 1} : Extent{1, extent.cols};
    write(op, out, repeated(read_matching(op, values, line_of_values, order_of(along)), extent));
}

void expand(Math math, Along along, Ref out, Ref src, Ref values, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "broadcast");
    const Extent extent = window(op, out);
    if (extent.is_empty()) return;
    bool swaps = !(valid(src) == extent);
    if (swaps && !may_swap(along, extent, src, values)) {
        report_swap(op, extent, src);
        swaps = false;
    }
    Matrix result = swaps ? read_repeated(op, along, src, extent) : read(op, src, extent, Reads::InStep);
    const Matrix other = swaps ? read_matching(op, values, extent) : read_repeated(op, along, values, extent);
    combine(op, math, result, other);
    write(op, out, result);
}

}  // namespace model::tile
