// Operations that give each element from the same element of their operands. The destination's valid shape is the
// extent. The steps are those of pto-isa's include/pto/npu/a5.
#include <algorithm>

#include "tile/matrix.h"

namespace model::tile {
namespace {

constexpr const char* kName = "tile operation";

void finish(const Op& op, const TileData& out, Matrix& result, const TileData& lhs, const TileData* rhs = nullptr) {
    check_overlap(op, result, out, &lhs);
    check_overlap(op, result, out, rhs);
    write(op, out, result);
}

Matrix constant(Type type, Extent extent, int value) {
    const int64_t bits = is_integer(type) ? int64_t(value) : encode(type, value);
    return Matrix(type, extent, &bits);
}

void invert(const Op& op, Ref out, Ref src, const Matrix& divisor) {
    finish(op, out, constant(out.type, divisor.extent(), 1).apply(Math::Div, &divisor), src);
}

// a - floor(a / b) * b, each step rounded to FP32.
Matrix float_remainder(const Matrix& a, const Matrix& b) {
    if (a.type == Type::F16) {
        return float_remainder(a.converted(Type::F32), b.converted(Type::F32))
            .converted(a.type, Round::Zero, Control{core().ctrl}.conversion(a.type, true));
    }
    Matrix multiple = a.clone(), result = a.clone();
    multiple.apply(Math::Div, &b);
    round_to_whole(a.type, multiple.at(0), multiple.at(0), a.size(), Round::Floor);
    result.apply(Math::Sub, &multiple.apply(Math::Mul, &b));
    return result;
}

// Adds the divisor to each remainder of the other sign.
void match_sign(Matrix& rest, const Matrix& divisor) {
    Matrix opposite = rest.clone(), moved = rest.clone();
    const Matrix zero = constant(rest.type, rest.extent(), 0);
    opposite.apply(Math::Mul, &divisor).apply(Math::Lt, &zero);
    moved.apply(Math::Add, &divisor);
    for (int64_t i = 0; i < rest.size(); ++i) {
        if (opposite.bits(i)) rest.copy(i, moved, i);
    }
}

// Guess: the chip's remainder has the divisor's sign, as the manual says of every dtype.
Matrix integer_remainder(const Op& op, const Matrix& a, const Matrix& b) {
    Matrix result = a.clone();
    combine(op, Math::Div, result, b);  // for its marks
    for (int64_t i = 0; i < a.size(); ++i) {
        const int64_t x = a.bits(i), y = b.bits(i);
        if (!y) continue;
        const int64_t rest = !is_signed_integer(a.type) ? uint64_t(x) % uint64_t(y) : y == -1 ? 0 : x % y;
        result.set_bits(i, is_signed_integer(a.type) && rest && (rest < 0) != (y < 0) ? rest + y : rest);
    }
    return result;
}

}  // namespace

void unary(Math math, Ref out, Ref src, Line line) {
    const Op op(Pipe::V, line, kName);
    finish(op, out, read(op, src, window(op, out)).apply(math), src);
}

void binary(Math math, Ref out, Ref lhs, Operand rhs, Line line) {
    const Op op(Pipe::V, line, kName);
    Matrix result = read(op, lhs, window(op, out));
    combine(op, math, result, read(op, rhs, out.type, valid(out)));
    finish(op, out, result, lhs, rhs.tile);
}

void partial(Math math, Ref out, Ref lhs, Ref rhs, Line line) {
    const Op op(Pipe::V, line, kName);
    const auto within = [](Extent a, Extent b) { return Extent{std::min(a.rows, b.rows), std::min(a.cols, b.cols)}; };
    const Extent whole = window(op, out), both = within(whole, within(valid(lhs), valid(rhs)));
    Ref larger = lhs.valid_rows < rhs.valid_rows || lhs.valid_cols < rhs.valid_cols ? rhs : lhs;
    Matrix result = read(op, larger, both.rows && both.cols ? whole : within(whole, valid(larger)));
    Matrix common = read(op, lhs, both);
    combine(op, math, common, read(op, rhs, both));
    for (int64_t row = 0; row < both.rows; ++row) result.copy(row * result.cols, common, row * both.cols, both.cols);
    finish(op, out, result, larger);
}

void remainder(Ref out, Ref lhs, Operand rhs, Line line) {
    const Op op(Pipe::V, line, kName);
    const Matrix a = read(op, lhs, window(op, out)), b = read(op, rhs, out.type, valid(out));
    Matrix result = is_integer(a.type) ? integer_remainder(op, a, b) : float_remainder(a, b);
    if (!is_integer(a.type) && rhs.tile) match_sign(result, b);
    finish(op, out, result, lhs, rhs.tile);
}

void axpy(Ref out, Ref src, const void* scalar, Line line) {
    const Op op(Pipe::V, line, kName);
    Matrix x = read(op, src, window(op, out)), alpha(src.type, valid(out), scalar);
    if (src.type != out.type) x = x.converted(out.type), alpha = alpha.converted(out.type);
    const Matrix sum = read(op, out, valid(out));
    finish(op, out, x.apply(Math::MulAdd, &alpha, &sum), src);
}

void fill(Ref out, const void* scalar, Line line) {
    const bool in_l1 = out.space == Space::L1;
    const Op op(in_l1 ? Pipe::MTE2 : Pipe::V, line, "fill");
    if (!in_l1) return write(op, out, Matrix(out.type, window(op, out), scalar));
    write_runs(op, out.address, 0, Matrix(out.type, {1, int64_t(out.rows) * out.cols}, scalar));
}

void count_up(Ref out, int64_t start, Line line) {
    const Op op(Pipe::V, line, "fill");
    Matrix result(out.type, {1, window(op, out).cols});
    for (int64_t i = 0; i < result.size(); ++i) result.set_bits(i, start + i);
    write(op, out, result);
}

// A row of the mask is stored in whole pieces of 16 bytes (32 for 8-bit operands), with zeros past the last element.
void compare(pto::CmpMode mode, Ref mask, Ref lhs, Operand rhs, Line line) {
    const Op op(Pipe::V, line, "comparison");
    Matrix flags = read(op, lhs, window(op, lhs));
    combine(op, Math(int(Math::Eq) + int(mode)), flags, read(op, rhs, lhs.type, valid(lhs)));
    const int64_t piece = flags.width == 1 ? 32 : flags.width == 8 ? 1 : 16, zero = 0;
    Matrix packed(Type::U8, {flags.rows, (flags.cols + 8 * piece - 1) / (8 * piece) * piece}, &zero);
    for (int64_t row = 0; row < flags.rows; ++row) {
        for (int64_t col = 0; col < flags.cols; ++col) {
            const int64_t from = row * flags.cols + col, to = row * packed.cols + col / 8;
            *packed.at(to) |= (*flags.at(from) & 1) << col % 8;
            packed.add_mark(to, flags.mark(from));
        }
    }
    write_runs(op, mask.address, int64_t(mask.cols) * size_of(mask.type), packed);
}

void select(Ref out, Ref mask, Ref lhs, Operand rhs, Line line) {
    const Op op(Pipe::V, line, "selection");
    const Extent extent = window(op, out);
    const int64_t pitch = int64_t(mask.cols) * size_of(mask.type);
    const Matrix packed = read_runs(op, Type::U8, mask.address, pitch, {extent.rows, (extent.cols + 7) / 8});
    const Matrix chosen = read(op, lhs, extent);
    Matrix result = read(op, rhs, out.type, extent);
    for (int64_t row = 0; row < extent.rows; ++row) {
        for (int64_t col = 0; col < extent.cols; ++col) {
            const int64_t at = row * extent.cols + col, byte = row * packed.cols + col / 8;
            if (*packed.at(byte) >> col % 8 & 1) result.copy(at, chosen, at);
            result.add_mark(at, packed.mark(byte));
        }
    }
    finish(op, out, result, lhs, rhs.tile);
}

}  // namespace model::tile

using namespace model;
using namespace model::tile;

void pto::TNEG(TileRef out, TileRef src, Line line) {
    binary(Math::Mul, out, src, {nullptr, constant(out.type, {1, 1}, -1).at(0)}, line);
}

void pto::TRECIP(TileRef out, TileRef src, Line line) {
    const Op op(Pipe::V, line, kName);
    invert(op, out, src, read(op, src, window(op, out)));
}

void pto::TRSQRT(TileRef out, TileRef src, Line line) {
    const Op op(Pipe::V, line, kName);
    invert(op, out, src, read(op, src, window(op, out)).apply(Math::Sqrt));
}
