// Operations that give each element from the same element of their operands. The destination's valid shape is the
// extent. The steps are those of pto-isa's include/pto/npu/a5.
#include <algorithm>

#include "tile/matrix.h"

namespace model::tile {
namespace {

constexpr const char* kName = "tile operation";

Matrix constant(Type type, Extent extent, int value) {
    const int64_t bits = is_integer(type) ? int64_t(value) : encode(type, value);
    return Matrix(type, extent, &bits);
}

void write_inverse(const Routine& op, Ref out, const Matrix& divisor) {
    write(op, out, constant(out.type, divisor.extent(), 1).apply(Math::Div, &divisor));
}

Extent common_part(Extent a, Extent b) { return {std::min(a.rows, b.rows), std::min(a.cols, b.cols)}; }

// The operand that fills the part of a partial operation's result where the other is not valid.
Ref larger_of(Ref lhs, Ref rhs) {
    if (valid(lhs).is_empty()) return rhs;
    if (valid(rhs).is_empty()) return lhs;
    return lhs.valid_rows < rhs.valid_rows || lhs.valid_cols < rhs.valid_cols ? rhs : lhs;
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
    result.add_marks(b);
    mark_zero_divisors(op, result, b);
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
    MODEL_ISSUE(Pipe::V);
    Routine op(line, kName);
    write(op, out, read_matching(op, src, window(op, out)).apply(math));
}

void binary(Math math, Ref out, Ref lhs, Operand rhs, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, kName);
    Matrix result = read_matching(op, lhs, window(op, out));
    combine(op, math, result, read_matching(op, rhs, out.type, valid(out)));
    write(op, out, result);
}

void partial(Math math, Ref out, Ref lhs, Ref rhs, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, kName);
    const Extent whole = window(op, out), operands = common_part(valid(lhs), valid(rhs));
    if (whole.is_empty()) return;
    Ref larger = larger_of(lhs, rhs);
    if (operands.is_empty()) return write(op, out, read(op, larger, common_part(whole, valid(larger)), Reads::InStep));
    if (operands.rows > whole.rows) {
        warn("shape-mismatch", line, [&] {
            return Details{format("this operation writes the %ld rows that both operands have, but its result has %ld",
                                  operands.rows, whole.rows),
                           "give the result the valid shape of the larger operand"};
        });
    }
    const Extent both = common_part(whole, operands);
    Matrix result = read_matching(op, larger, whole);
    Matrix common = read(op, lhs, both, Reads::InStep);
    combine(op, math, common, read(op, rhs, both, Reads::InStep));
    for (int64_t row = 0; row < both.rows; ++row) result.copy(row * result.cols, common, row * both.cols, both.cols);
    write(op, out, result);
}

void remainder(Ref out, Ref lhs, Operand rhs, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, kName);
    const Matrix a = read_matching(op, lhs, window(op, out));
    const Matrix b = read_matching(op, rhs, out.type, valid(out));
    Matrix result = is_integer(a.type) ? integer_remainder(op, a, b) : float_remainder(a, b);
    if (!is_integer(a.type) && rhs.tile) match_sign(result, b);
    write(op, out, result);
}

void axpy(Ref out, Ref src, const void* scalar, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, kName);
    Matrix x = read_matching(op, src, window(op, out));
    Matrix alpha(src.type, valid(out), scalar);
    if (src.type != out.type) {
        x = x.converted(out.type);
        alpha = alpha.converted(out.type);
    }
    const Matrix sum = read(op, out, valid(out), Reads::InStep);
    write(op, out, x.apply(Math::MulAdd, &alpha, &sum));
}

void fill(Ref out, const void* scalar, Line line) {
    MODEL_ISSUE(out.space == Space::L1 ? Pipe::MTE2 : Pipe::V);
    const bool in_l1 = out.space == Space::L1;
    const Routine op(line, "fill", in_l1 ? Pipe::MTE2 : Pipe::V);
    if (!in_l1) return write(op, out, Matrix(out.type, window(op, out), scalar));
    write_runs(op, out.address, 0, Matrix(out.type, {1, int64_t(out.rows) * out.cols}, scalar));
}

void count_up(Ref out, int64_t start, Line line) {
    MODEL_ISSUE(Pipe::V);
    const Routine op(line, "fill");
    Matrix result(out.type, {1, window(op, out).cols});
    for (int64_t i = 0; i < result.size(); ++i) result.set_bits(i, start + i);
    write(op, out, result);
}

}  // namespace model::tile

using namespace model;
using namespace model::tile;

void pto::TNEG(TileRef out, TileRef src, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TNEG", line, out, src);
    binary(Math::Mul, out, src, {nullptr, constant(out.type, {1, 1}, -1).at(0)}, line);
}

void pto::TRECIP(TileRef out, TileRef src, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TRECIP", line, out, src);
    Routine op(line, kName);
    write_inverse(op, out, read_matching(op, src, window(op, out)));
}

void pto::TRSQRT(TileRef out, TileRef src, Line line) {
    MODEL_ISSUE(Pipe::V);
    events::report_tile("TRSQRT", line, out, src);
    Routine op(line, kName);
    write_inverse(op, out, read_matching(op, src, window(op, out)).apply(Math::Sqrt));
}
