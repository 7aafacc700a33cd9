// Comparisons, which give one bit for each element, and the selection that reads those bits.
#include "machine/chip.h"
#include "tile/matrix.h"

namespace model::tile {
namespace {

// A mark covers a whole byte, but a tail can end inside a byte of a mask. Its origin then counts the defined bits.
Mark after_defined_bits(Mark mark, int count) {
    if (count == defined_bits(mark)) return mark;
    Origin origin = this_launch().origins.at(mark);
    origin.defined_bits = uint8_t(count);
    return mark_for(origin);
}

// 64-bit elements are compared 64 at a time with no mask, unless at most 32 are left.
bool has_unmasked_tail(int64_t cols, int width) { return width == 8 && (cols - 1) % 64 >= 32; }

// A row is stored in whole pieces. Those of 64-bit elements start 8 bytes apart, so the last reaches further.
int64_t mask_bytes(int64_t cols, int width) {
    if (!cols) return 0;
    if (width == 8) return (cols - 1) / 64 * 8 + (has_unmasked_tail(cols, width) ? 16 : 32);
    const int64_t piece = width == 1 ? 32 : 16;
    return (cols + 8 * piece - 1) / (8 * piece) * piece;
}

void mark_past_last_column(const Op& op, Matrix& packed, int64_t cols) {
    const Mark mark = undefined(op.line, "the bits of a 64-bit comparison past its valid columns");
    if (!mark) return;
    const int64_t whole = (cols + 7) / 8;
    for (int64_t row = 0; row < packed.rows; ++row) {
        const int64_t end = row * packed.cols + whole;
        packed.add_mark(end, mark, packed.cols - whole);
        if (cols % 8 && !packed.mark(end - 1)) packed.add_mark(end - 1, after_defined_bits(mark, cols % 8));
    }
}

// The bits past the last element are 0.
Matrix packed_bits(const Matrix& flags) {
    const int64_t zero = 0;
    Matrix packed(Type::U8, {flags.rows, mask_bytes(flags.cols, flags.width)}, &zero);
    for (int64_t row = 0; row < flags.rows; ++row) {
        for (int64_t col = 0; col < flags.cols; ++col) {
            const int64_t element = row * flags.cols + col, byte = row * packed.cols + col / 8;
            *packed.at(byte) |= (*flags.at(element) & 1) << col % 8;
            const Mark mark = flags.mark(element);
            if (mark && !packed.mark(byte)) packed.add_mark(byte, after_defined_bits(mark, col % 8));
        }
    }
    return packed;
}

int64_t pitch_of_mask(const TileData& mask) { return int64_t(mask.cols) * size_of(mask.type); }

// TSel.hpp moves on by 16 bytes of the mask for each register, but a register of bytes takes 32.
void spoil_later_registers(const Op& op, Matrix& result) {
    if (result.cols <= kRegisterBytes) return;
    const Mark mark = undefined(op.line, "a selection between two 8-bit tiles past column 256", "shape-mismatch",
                                "PTO reads the wrong bits of the mask there: select 256 columns at a time");
    for (int64_t row = 0; row < result.rows; ++row)
        result.add_mark(row * result.cols + kRegisterBytes, mark, result.cols - kRegisterBytes);
}

}  // namespace

int defined_bits(Mark mark) { return mark ? this_launch().origins[mark].defined_bits : 8; }

void compare(pto::CmpMode mode, Ref mask, Ref lhs, Operand rhs, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "comparison");
    const Extent extent = window(op, lhs);
    Matrix flags = read(op, lhs, extent, Reads::InStep);
    combine(op, Math(int(Math::Eq) + int(mode)), flags, read_matching(op, rhs, lhs.type, extent));
    Matrix packed = packed_bits(flags);
    if (has_unmasked_tail(flags.cols, flags.width)) mark_past_last_column(op, packed, flags.cols);
    op.note_result(mask, {packed.rows, std::min(packed.cols, pitch_of_mask(mask))});
    write_runs(op, mask.address, pitch_of_mask(mask), packed);
}

void select(Ref out, Ref mask, Ref lhs, Operand rhs, Line line) {
    MODEL_ISSUE(Pipe::V);
    Routine op(line, "selection");
    const Extent extent = window(op, out), mask_extent = {extent.rows, (extent.cols + 7) / 8};
    const Matrix packed = read_runs(op, Type::U8, mask.address, pitch_of_mask(mask), mask_extent, Reads::ByRow);
    const Matrix chosen = read_matching(op, lhs, extent);
    Matrix result = read_matching(op, rhs, out.type, extent);
    for (int64_t row = 0; row < extent.rows; ++row) {
        for (int64_t col = 0; col < extent.cols; ++col) {
            const int64_t element = row * extent.cols + col, byte = row * packed.cols + col / 8;
            if (*packed.at(byte) >> col % 8 & 1) result.copy(element, chosen, element);
            const Mark mark = packed.mark(byte);
            if (mark && col % 8 >= defined_bits(mark)) result.add_mark(element, mark);
        }
    }
    if (result.width == 1 && rhs.tile) spoil_later_registers(op, result);
    write(op, out, result);
}

}  // namespace model::tile
