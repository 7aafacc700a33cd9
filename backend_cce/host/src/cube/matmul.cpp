// The matmul instruction. It is given m, k and n and no pitch, so it takes all three tiles as packed to those.
//
// Guess: the order and the rounding of the sums are ours (dot.h). The chip's are not published.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "cube/dot.h"
#include "cube/fractal.h"
#include "machine/chip.h"
#include "numbers/formats.h"

namespace model {
namespace {

constexpr int64_t kMaxSide = 4095;
constexpr int kMxGroup = 32;
// This many products of INT8 add up exactly in FP32.
constexpr int kExactDepth = 1024;
constexpr int kHf32Bit = 46, kHf32TiesAwayBit = 47;  // of CTRL

// HF32 is FP32 with 10 bits of fraction. Guess: subnormals round like the rest, and the largest numbers to infinity.
float to_hf32(float value, bool ties_away) {
    if (std::isnan(value)) return value;
    constexpr uint32_t ulp = 1 << 13;
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    const bool tie_goes_up = ties_away || (bits & ulp);
    bits = (bits + ulp / 2 - (tie_goes_up ? 0 : 1)) & ~(ulp - 1);
    std::memcpy(&value, &bits, sizeof bits);
    return value;
}

int64_t m_of(const Product& product) { return product.is_gemv ? 1 : product.left.valid_rows; }
int64_t k_of(const Product& product) { return product.is_gemv ? product.right.valid_rows : product.left.valid_cols; }
int64_t n_of(const Product& product) { return product.right.valid_cols; }

void report_product(const Product& product, Line line) {
    using namespace events;
    const char* opcode = product.is_gemv ? "TGEMV" : "TMATMUL";
    if (product.left_scale) opcode = "TMATMUL_MX";
    const Operand acc = product.input ? updates(product.acc) : writes(product.acc);
    report(Category::Matmul, Pipe::M, opcode, line, acc, product.left, product.right, product.bias, product.left_scale,
           product.right_scale, number("m", m_of(product)), number("k", k_of(product)), number("n", n_of(product)),
           number("phase", int(product.phase)), number("ctrl", core().ctrl));
}

class Matmul : BlockOp {
public:
    Matmul(const Product& product, Line line)
        : BlockOp(Pipe::M, line, "matmul"),
          product_(product),
          m_(m_of(product)),
          k_(k_of(product)),
          n_(n_of(product)),
          bits_(bits_of(product.left.type)),
          width_(kLineBytes * 8 / bits_),
          rows_(round_up(m_, kBoxLines)),
          cols_(round_up(n_, kBoxLines)),
          depth_(round_up(k_, width_)) {}

    void run() {
        if (!m_ || !n_) return;
        if (!k_) return check_empty_sum();
        check_valid_shape(product_.left, line);
        check_valid_shape(product_.right, line);
        check_sizes();
        check_room(product_.acc, "Acc", m_, n_);
        check_room(product_.left, "Left", m_, k_);
        check_room(product_.right, "Right", k_, n_);
        if (product_.bias) check_room(*product_.bias, "Bias", 1, n_);
        const Runs panels = {product_.acc.address, cols_ / kBoxLines, rows_ * kAccLineBytes, rows_ * kAccLineBytes};
        align(panels.start, kAccLineBytes);
        if (product_.phase != pto::AccPhase::Unspecified) await_unit_flags(*this, panels);
        if (this_launch().request.skips_products && !checking()) return flip_if_final(panels);
        if (checking()) {
            std::memset(row_marks_ = buffer(rows_ + cols_), 0, rows_ + cols_);
            col_marks_ = row_marks_ + rows_;
        }
        const Bytes start = read_start(panels);
        // Summing in place spares a copy of the accumulator. Only this pipe writes it, so no check needs the old bytes.
        float* old = reinterpret_cast<float*>(const_cast<uint8_t*>(start.data));
        float* sums = old ? old : buffer<float>(rows_ * cols_);
        const bool exact = product_.left.type == Type::F16 || bits_ <= 8;
        const Dot work = {rows_, panels.count, k_, read_left(), width_, read_right(), depth_, old, sums, exact};
        if (product_.left_scale) {
            sum_scaled(work);
        } else {
            product_.acc.type == Type::S32 ? sum_integers(work) : dot(work);
        }
        if (product_.acc.type == Type::F32 && Control{core().ctrl}.saturates_floats()) saturate(work.sums);
        write(panels.start, rows_ * cols_ * 4, work.sums, result_marks(start.marks));
        note_pitch(*this, product_.acc, rows_);
        flip_if_final(panels);
    }

    void flip_if_final(const Runs& panels) {
        if (product_.phase == pto::AccPhase::Final) flip_unit_flags(*this, panels);
    }

private:
    // The chip skips the instruction, which is right only if it would have added to the accumulator.
    void check_empty_sum() const {
        if (product_.input) return;
        warn("shape-mismatch", line, [] {
            return Details{"this matmul has k = 0, so the chip skips it, and the accumulator keeps what it held",
                           "skip it, and the store of its result, when k is 0"};
        });
    }

    void check_room(const TileData& tile, const char* memory, int64_t rows, int64_t cols) const {
        if (rows <= tile.rows && cols <= tile.cols) return;
        warn("small-operand", line, [&] {
            return Details{format("this matmul needs [%ld, %ld] elements of its %s tile, which is declared [%d, %d]",
                                  rows, cols, memory, tile.rows, tile.cols),
                           "make it larger, or narrow the operands with pl.set_validshape"};
        });
    }

    void check_sizes() const {
        if (std::max({m_, k_, n_}) > kMaxSide) {
            fault("bad-matmul", line,
                  {format("this matmul has m = %d, k = %d and n = %d, but each must be 0 to %ld", int32_t(m_),
                          int32_t(k_), int32_t(n_), kMaxSide),
                   "m and k are the left tile's valid shape, and n is the right tile's valid columns"});
        }
        if (product_.left_scale && k_ % (2 * kMxGroup)) {
            fault("bad-matmul", line,
                  {format("this MX matmul has k = %ld, which is not a multiple of 64", k_),
                   "pad both operands with zeros along k"});
        }
    }

    Bytes read_start(const Runs& panels) {
        if (product_.input) {
            if (offset_of(product_.input->address) != offset_of(panels.start)) {
                warn("two-accumulators", line, [] {
                    return Details{
                        "this matmul is given one accumulator to read and another to write, but the chip "
                        "adds to the one that it writes",
                        "pass the same tile twice"};
                });
            }
            check_pitch(*this, product_.acc, rows_, panels.count);
            return gather(panels);
        }
        if (!product_.bias) return {nullptr, nullptr};
        const Bytes bias = gather({product_.bias->address, 1, cols_ * 4, 0});
        return rearranged(bias, rows_ * cols_ * 4, [&](uint8_t* to, const uint8_t* from, bool) {
            for (int64_t at = 0; at < panels.count * rows_; ++at)
                std::memcpy(to + at * kAccLineBytes, from + at / rows_ * kAccLineBytes, kAccLineBytes);
        });
    }

    // Notes in `line_marks` which lines hold garbage within k.
    const uint8_t* read_operand(const TileData& tile, int64_t lines, Mark* line_marks) {
        const int64_t panels = depth_ / width_;
        align(tile.address, kBoxLines * kLineBytes);
        check_pitch(*this, tile, lines, panels);
        const Bytes found = peek(tile.address, panels * lines * kLineBytes);
        for (int64_t panel = 0; found.marks && panel < panels; ++panel) {
            const int64_t used = bytes_of(tile.type, std::min(width_, k_ - panel * width_));
            for (int64_t i = 0; i < lines; ++i) {
                const Mark* marks = found.marks + (panel * lines + i) * kLineBytes;
                if (!line_marks[i]) line_marks[i] = *std::max_element(marks, marks + used);
            }
        }
        return found.data;
    }

    const float* rounded_if_hf32(const float* values, int64_t count) {
        if (!core().ctrl_bit(kHf32Bit)) return values;
        const bool ties_away = core().ctrl_bit(kHf32TiesAwayBit);
        float* rounded = buffer<float>(count);
        for (int64_t i = 0; i < count; ++i) rounded[i] = to_hf32(values[i], ties_away);
        return rounded;
    }

    const float* widened(Type type, const uint8_t* codes, int64_t count) {
        if (type == Type::F32) return rounded_if_hf32(reinterpret_cast<const float*>(codes), count);
        const bool both_e4m3 = product_.left.type == Type::E4M3 && product_.right.type == Type::E4M3;
        float* values = buffer<float>(count);
        convert(Type::F32, values, both_e4m3 && core().ctrl_bit(45) ? Type::HiF8 : type, codes, count);
        return values;
    }

    const float* read_left() {
        const uint8_t* codes = read_operand(product_.left, product_.is_gemv ? 1 : rows_, row_marks_);
        if (product_.is_gemv) {
            uint8_t* spread = buffer(rows_ * depth_ * bits_ / 8);
            for (int64_t at = 0; at < rows_ * depth_ / width_; ++at)
                std::memcpy(spread + at * kLineBytes, codes + at / rows_ * kLineBytes, kLineBytes);
            if (row_marks_) std::memset(row_marks_ + 1, undefined(line, "the rows below a gemv's result"), rows_ - 1);
            codes = spread;
        }
        return widened(product_.left.type, codes, rows_ * depth_);
    }

    const float* read_right() {
        const uint8_t* codes = read_operand(product_.right, cols_, col_marks_);
        uint8_t* turned = buffer(cols_ * depth_ * bits_ / 8);
        const int64_t box = kBoxLines * kLineBytes, across = cols_ / kBoxLines, along = depth_ / width_;
        for (int64_t i = 0; i < along; ++i) {
            for (int64_t j = 0; j < across; ++j) {
                transpose(turned + (j * along + i) * box, kBoxLines * bits_ / 8, codes + (i * across + j) * box,
                          kLineBytes, kBoxLines, width_, bits_);
            }
        }
        return widened(product_.right.type, turned, cols_ * depth_);
    }

    // Calls `add(k, sums)` with the sums of each `group` products, to be added to the result.
    template <typename Add>
    void in_groups(const Dot& work, int64_t group, Add add) {
        if (!work.start) std::memset(work.sums, 0, rows_ * cols_ * sizeof(float));
        Dot part = work;
        part.start = nullptr;
        part.sums = buffer<float>(rows_ * cols_);
        for (int64_t k = 0; k < k_; k += group) {
            part.depth = std::min(group, k_ - k);
            part.a = work.a + k / width_ * width_ * rows_ + k % width_;
            part.b = work.b + k * kBoxLines;
            dot(part);
            add(k, part.sums);
        }
    }

    // Guess: only the instruction's result saturates, not each partial sum.
    void saturate(float* sums) const {
        const float largest = std::numeric_limits<float>::max();
        for (int64_t i = 0; i < rows_ * cols_; ++i) {
            sums[i] = std::isnan(sums[i]) ? 0.0f : std::clamp(sums[i], -largest, largest);
        }
    }

    // Integers always saturate, whatever CTRL says. Guess: they do so after each kExactDepth products.
    void sum_integers(const Dot& work) {
        int32_t* whole = buffer<int32_t>(rows_ * cols_);
        in_groups(work, kExactDepth, [&](int64_t, const float* sums) {
            convert(Type::S32, whole, Type::F32, sums, rows_ * cols_);
            compute(Math::Add, Type::S32, true, rows_ * cols_, work.sums, work.sums, whole);
        });
    }

    // [group][line]. The instruction is not given their address: it is the operand's, over 16.
    const double* read_scales(const TileData& scales, const TileData& operand, int64_t lines, Mark* line_marks) {
        const int64_t offset = offset_of(operand.address) >> 4, groups = k_ / kMxGroup;
        if (offset != offset_of(scales.address)) {
            warn("misplaced-scale", line, [&] {
                return Details{format("this matmul reads the scales of its operand at %#lx from address %#lx, but the "
                                      "scale tile is at %#lx",
                                      offset_of(operand.address), offset, offset_of(scales.address)),
                               "put each scale tile at its operand's address >> 4"};
            });
        }
        check_pitch(*this, scales, groups / 2, lines / kBoxLines);
        const Bytes found = peek(scales.address - offset_of(scales.address) + offset, lines * groups);
        double* values = buffer<double>(lines * groups);
        for (int64_t group = 0; group < groups; ++group) {
            for (int64_t i = 0; i < lines; ++i) {
                const int64_t at =
                    (i / kBoxLines * groups / 2 + group / 2) * kLineBytes + i % kBoxLines * 2 + group % 2;
                values[group * lines + i] = found.data[at] == 0xFF ? NAN : std::ldexp(1.0, found.data[at] - 127);
                if (found.marks && found.marks[at]) line_marks[i] = found.marks[at];
            }
        }
        return values;
    }

    // The two scales meet in FP64, since either alone may take a sum out of FP32's range.
    void sum_scaled(const Dot& work) {
        const double* left = read_scales(*product_.left_scale, product_.left, rows_, row_marks_);
        const double* right = read_scales(*product_.right_scale, product_.right, cols_, col_marks_);
        float* scaled = buffer<float>(rows_ * cols_);
        in_groups(work, kMxGroup, [&](int64_t k, const float* sums) {
            for (int64_t at = 0; at < work.panels * rows_; ++at) {
                const double of_row = left[k / kMxGroup * rows_ + at % rows_];
                const double* of_cols = right + k / kMxGroup * cols_ + at / rows_ * kBoxLines;
                float values[kBoxLines];
                for (int i = 0; i < kBoxLines; ++i) values[i] = float(sums[at * kBoxLines + i] * of_row * of_cols[i]);
                std::memcpy(scaled + at * kBoxLines, values, sizeof values);
            }
            compute(Math::Add, Type::F32, false, rows_ * cols_, work.sums, work.sums, scaled);
        });
    }

    // Garbage spoils its whole row or column, even where it meets a zero: it may be a NaN.
    const Mark* result_marks(const Mark* start) {
        if (!row_marks_ || !*std::max_element(row_marks_, row_marks_ + rows_ + cols_)) return start;
        Mark* marks = buffer(rows_ * cols_ * 4);
        for (int64_t panel = 0, at = 0; panel < cols_ / kBoxLines; ++panel) {
            Mark of_cols[kAccLineBytes], line_marks[kAccLineBytes];
            for (int i = 0; i < kAccLineBytes; ++i) of_cols[i] = col_marks_[panel * kBoxLines + i / 4];
            for (int64_t row = 0; row < rows_; ++row, at += kAccLineBytes) {
                const Mark *old = start ? start + at : of_cols, of_row = row_marks_[row];
                for (int i = 0; i < kAccLineBytes; ++i) line_marks[i] = std::max(std::max(old[i], of_cols[i]), of_row);
                std::memcpy(marks + at, line_marks, kAccLineBytes);
            }
        }
        return marks;
    }

    const Product& product_;
    const int64_t m_, k_, n_;
    const int bits_;
    const int64_t width_;                // elements in a line of an operand
    const int64_t rows_, cols_, depth_;  // in whole boxes
    Mark *row_marks_ = nullptr, *col_marks_ = nullptr;
};

}  // namespace

void multiply(const Product& product, Line line) {
    MODEL_ISSUE(Pipe::M);
    if (events::is_listening) report_product(product, line);
    Matmul(product, line).run();
}

}  // namespace model
