// The way out of the accumulator: relu, a scale, a conversion, and the target's layout.
#include <algorithm>
#include <cstring>

#include "cube/fractal.h"
#include "numbers/formats_blocks.h"

namespace model {
namespace {

using pto::AccToVecMode;

constexpr int kLanes = kAccLineBytes / 4;

// What the 64-bit words of 16 columns say.
struct Scales {
    float factor[kLanes], offset[kLanes], lowest[kLanes];

    explicit Scales(const uint8_t* words) {
        for (int i = 0; i < kLanes; ++i) {
            uint64_t word;
            std::memcpy(&word, words + i * sizeof word, sizeof word);
            const uint32_t bits = uint32_t(word) & 0xFFFFE000;  // ten bits of fraction count
            std::memcpy(&factor[i], &bits, sizeof bits);
            offset[i] = float(int64_t(word << 18) >> 55);
            lowest[i] = word >> 46 & 1 ? -128 : 0;
        }
    }
};

// A window of the accumulator, read and converted to a row-major matrix.
class Drain : public BlockOp {
public:
    Drain(const TileData& acc, const Fixpipe& fixpipe, Type type, Line line, const char* name)
        : BlockOp(Pipe::FIX, line, name), valid(Frame(acc, line).valid), acc_(acc), fixpipe_(fixpipe), type_(type) {}

    Bytes read(Extent start, Extent extent, int64_t pitch) {
        lines_ = extent.lines;
        panels_ = divide_up(extent.depth, kLanes);
        const Address first = acc_.address + (start.depth / kLanes * pitch + start.lines) * kAccLineBytes;
        const Runs panels = {first + start.depth % kLanes * 4, panels_, lines_ * kAccLineBytes, pitch * kAccLineBytes};
        align(panels.start, kAccLineBytes);
        check_pitch(*this, acc_, pitch, start.depth / kLanes + panels_);
        if (fixpipe_.phase != pto::STPhase::Unspecified) await_unit_flags(*this, panels);
        const Bytes found = gather(panels);
        Bytes words = {};
        if (fixpipe_.words) words = gather({fixpipe_.words->address + start.depth * 8, 1, panels_ * kLanes * 8, 0});
        if (fixpipe_.phase == pto::STPhase::Final) flip_unit_flags(*this, panels);
        return {converted(as_rows(found.data, words.data)), marks_of(found.marks, words.marks)};
    }

    // Rows are padded to whole lines of any type.
    int64_t row_elements() const { return round_up(panels_ * kLanes, kLineBytes); }
    int64_t row_bytes() const { return row_elements() * size_of(type_); }

    // `pitch` counts lines of `width` bytes.
    void write_panels(Address to, Bytes rows, Extent extent, int64_t width, int64_t pitch) {
        const int64_t panels = divide_up(extent.depth * size_of(type_), width);
        scatter_panels({to, panels, extent.lines * width, pitch * width}, width, rows, row_bytes());
    }

    const Extent valid;

private:
    uint8_t* as_rows(const uint8_t* sums, const uint8_t* words) {
        uint8_t* rows = buffer(lines_ * row_elements() * 4);
        if (panels_ % 2) std::memset(rows, 0, lines_ * row_elements() * 4);
        if (!fixpipe_.relu && !fixpipe_.is_scaled) {
            for (int64_t row = 0; row < lines_; ++row) {
                for (int64_t panel = 0; panel < panels_; ++panel)
                    copy_bytes<kAccLineBytes>(rows + (row * row_elements() + panel * kLanes) * 4,
                                              sums + (panel * lines_ + row) * kAccLineBytes);
            }
            return rows;
        }
        uint8_t same[kLanes * 8];
        broadcast(Type::U64, same, &fixpipe_.word, kLanes);
        for (int64_t panel = 0; panel < panels_; ++panel) {
            const Scales scales(words ? words + panel * sizeof same : same);
            for (int64_t row = 0; row < lines_; ++row, sums += kAccLineBytes) {
                int32_t bits[kLanes];
                std::memcpy(bits, sums, sizeof bits);
                // A float is negative where the same bits are as an integer, and a computed NaN has no sign.
                if (fixpipe_.relu) {
                    for (int32_t& value : bits) value = std::max(value, 0);
                }
                if (fixpipe_.is_scaled) scale(bits, scales);
                std::memcpy(rows + (row * row_elements() + panel * kLanes) * 4, bits, sizeof bits);
            }
        }
        return rows;
    }

    // Leaves FP32, or for an 8-bit integer the INT32 whose low byte it is.
    void scale(int32_t (&bits)[kLanes], const Scales& scales) const {
        float values[kLanes];
        std::memcpy(values, bits, sizeof values);
        if (acc_.type == Type::S32) {
            for (int i = 0; i < kLanes; ++i) values[i] = float(bits[i]);
        }
        for (int i = 0; i < kLanes; ++i) values[i] *= scales.factor[i];
        std::memcpy(bits, values, sizeof values);
        if (!is_integer(type_)) return;
        for (int i = 0; i < kLanes; ++i) {
            const float value = values[i] == values[i] ? values[i] + scales.offset[i] : 0;
            const float low = scales.lowest[i], high = low + 255;
            bits[i] = int32_t(__builtin_rintf(value < low ? low : value > high ? high : value));
        }
    }

    const uint8_t* converted(const uint8_t* rows) {
        if (size_of(type_) == 4) return rows;
        const int64_t count = lines_ * row_elements();
        uint8_t* result = buffer(count * size_of(type_));
        if (is_integer(type_)) {
            convert(type_, result, Type::S32, rows, count);
            return result;
        }
        // Guess: CTRL rules as it does for the vector unit, except that a scaled FP16 always saturates.
        const bool saturates = fixpipe_.is_scaled && type_ == Type::F16;
        convert(type_, result, Type::F32, rows, count, type_ == Type::HiF8 ? Round::Away : Round::Nearest,
                saturates ? Overflow::Saturate : Control{core().ctrl}.conversion(type_, false));
        return result;
    }

    const Mark* marks_of(const Mark* sums, const Mark* words) {
        if (!sums && !words) return nullptr;
        const int64_t size = size_of(type_);
        Mark* marks = buffer(lines_ * row_bytes());
        std::memset(marks, 0, lines_ * row_bytes());
        for (int64_t row = 0; row < lines_; ++row) {
            for (int64_t col = 0; col < panels_ * kLanes; ++col) {
                Mark mark = sums ? sums[(col / kLanes * lines_ + row) * kAccLineBytes + col % kLanes * 4] : 0;
                if (words && !mark) mark = words[col * 8];
                if (mark) std::memset(marks + row * row_bytes() + col * size, mark, size);
            }
        }
        return marks;
    }

    const TileData& acc_;
    const Fixpipe& fixpipe_;
    const Type type_;
    int64_t lines_ = 0, panels_ = 0;
};

int64_t pitch_by_compact(const TileData& acc) {
    return acc.compact == pto::CompactMode::Normal ? round_up(acc.valid_rows, kBoxLines) : acc.rows;
}

// 32-bit integers are never split into lines of 32 bytes.
int64_t line_bytes(Type type, bool splits) {
    return size_of(type) < 4 || (type == Type::F32 && splits) ? kLineBytes : kAccLineBytes;
}

void write_tile(Drain& drain, const TileData& to, Extent at, Op::Bytes rows, Extent extent) {
    const int64_t size = size_of(to.type);
    if (is_boxed(to)) {
        const int64_t width = line_bytes(to.type, to.fractal == 512), depth = at.depth * size;
        const Address start = to.address + (depth / width * to.rows + at.lines) * width + depth % width;
        drain.align(start, kLineBytes);
        note_pitch(drain, to, to.rows);
        return drain.write_panels(start, rows, extent, width, to.rows);
    }
    int64_t pitch = drain.row_bytes(), step = to.cols * size;
    if (to.blocks == pto::BLayout::ColMajor) {
        rows = drain.transposed(rows, pitch, extent.lines, extent.depth, int(size) * 8, extent.lines * size);
        pitch = extent.lines * size;
        step = to.rows * size;
        std::swap(extent.lines, extent.depth);
        std::swap(at.lines, at.depth);
    }
    const Address start = to.address + at.lines * step + at.depth * size;
    drain.align(start, kLineBytes);
    drain.scatter({start, extent.lines, extent.depth * size, step}, rows, pitch);
}

// A column of the accumulator is a channel, whose positions are one run of memory.
TensorData as_columns(const TensorData& images, const TileData& acc) {
    const int64_t channel_stride = images.stride[images.order == pto::Layout::NCHW ? 2 : 1];
    return {images.type,    pto::Layout::DN, {1, 1, 1, acc.valid_rows, acc.valid_cols}, {0, 0, 0, 1, channel_stride},
            images.address, images.place};
}

}  // namespace

void store_accumulator(const TensorData& tensor, const TileData& acc, const Fixpipe& fixpipe, Line line) {
    if (tensor.order == pto::Layout::NCHW || tensor.order == pto::Layout::NCDHW)
        return store_accumulator(as_columns(tensor, acc), acc, fixpipe, line);
    MODEL_ISSUE(Pipe::FIX);
    if (events::is_listening) events::report_store(tensor, acc, int(fixpipe.phase), line);
    Drain drain(acc, fixpipe, tensor.type, line, "store");
    const Extent extent = drain.valid;
    if (!extent.lines || !extent.depth) return;
    const Op::Bytes rows = drain.read({0, 0}, extent, pitch_by_compact(acc));
    apply_atomic_mode(drain, tensor.type);
    if (tensor.order == pto::Layout::NZ) {
        drain.write_panels(tensor.address, rows, extent, line_bytes(tensor.type, tensor.shape[4] == 8),
                           tensor.shape[2] * tensor.shape[3]);
    } else if (tensor.order == pto::Layout::DN) {
        const int64_t size = size_of(tensor.type), bytes = extent.lines * size;
        const Op::Bytes columns =
            drain.transposed(rows, drain.row_bytes(), extent.lines, extent.depth, int(size) * 8, bytes);
        drain.scatter({tensor.address, extent.depth, bytes, tensor.stride[4] * size}, columns, bytes);
    } else {
        check_unit_stride(drain, tensor, 4);
        const int64_t size = size_of(tensor.type);
        drain.scatter({tensor.address, extent.lines, extent.depth * size, tensor.stride[3] * size}, rows,
                      drain.row_bytes());
    }
    check_stored_window(acc, tensor, line);
}

// Each call of PTO has its own rule for the extent and the pitch: see TMov.hpp, TExtract.hpp and TInsert.hpp.
void move_accumulator(const TileData& to, const TileData& acc, Placement placement, const Fixpipe& fixpipe, Line line) {
    Drain drain(acc, fixpipe, to.type, line, placement.kind == Placement::kInsert ? "insert" : "move");
    const bool is_dual = fixpipe.mode >= AccToVecMode::DualModeSplitM;
    Extent extent = drain.valid, from = {0, 0}, at = {placement.row, placement.col};
    if (placement.kind != Placement::kExtract && is_boxed(to)) extent.lines = acc.rows;
    if (placement.kind == Placement::kInsert && !is_boxed(to)) {
        // An insert writes whole blocks of each row, or of each column of a DN tile.
        int64_t& run = to.blocks == pto::BLayout::RowMajor ? extent.depth : extent.lines;
        run = round_up(run, kLineBytes / size_of(to.type));
    }
    int64_t pitch = round_up(extent.lines, kBoxLines);
    if (placement.kind == Placement::kWhole && acc.fixed_rows) pitch = acc.rows;
    if (placement.kind == Placement::kExtract) {
        std::swap(from, at);
        pitch = to.space == Space::UB ? pitch_by_compact(acc) : acc.rows;
        if (!is_dual) extent = Frame(to, line).valid;
        extent.depth = round_up(extent.depth, kLineBytes / size_of(to.type));
    }
    if (!extent.lines || !extent.depth) return;
    const Op::Bytes rows = drain.read(from, extent, pitch);

    int64_t second_half = 0;
    if (fixpipe.mode == AccToVecMode::DualModeSplitM) second_half = (extent.lines /= 2) * drain.row_bytes();
    if (fixpipe.mode == AccToVecMode::DualModeSplitN) second_half = (extent.depth /= 2) * size_of(to.type);
    drain.subblock = fixpipe.mode == AccToVecMode::SingleModeVec1;
    write_tile(drain, to, at, rows, extent);
    if (!is_dual) return;
    drain.subblock = 1;
    write_tile(drain, to, at, rows + second_half, extent);
}

}  // namespace model
