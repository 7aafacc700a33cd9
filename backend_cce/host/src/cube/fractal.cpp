#include "cube/fractal.h"

#include <cstring>

#include "numbers/formats.h"

namespace model {
namespace {

constexpr int64_t kMaxBufferBytes = 16 << 20;
constexpr uint32_t kMaxExtent = 65535;
constexpr int kRunsAhead = 8;

template <int kWidth>
void cut_panels(uint8_t* to, const uint8_t* from, int64_t pitch, int64_t lines, int64_t panels) {
    for (int64_t panel = 0; panel < panels; ++panel) {
        for (int64_t line = 0; line < lines; ++line, to += kWidth)
            std::memcpy(to, from + line * pitch + panel * kWidth, kWidth);
    }
}

}  // namespace

Frame::Frame(const TileData& tile, Line line) {
    if (tile.valid_rows && tile.valid_cols) check_valid_shape(tile, line);
    if (tile.valid_rows > kMaxExtent || tile.valid_cols > kMaxExtent) {
        fault("outside-memory", line,
              {format("a tile of [%d, %d] has the valid shape [%d, %d] here", tile.rows, tile.cols,
                      int32_t(tile.valid_rows), int32_t(tile.valid_cols)),
               "keep each extent between 0 and the tile's with pl.min and pl.max"});
    }
    pairing = tile.fractal == 32 ? 2 : 1;
    bits = bits_of(tile.type) * pairing;
    is_turned = is_boxed(tile) == (tile.blocks == pto::BLayout::RowMajor);
    declared = at(tile.rows, tile.cols);
    valid = at(tile.valid_rows, tile.valid_cols);
}

void* BlockOp::allocate(int64_t bytes) {
    Buffers& pool = *core().buffers;
    if (bytes > kMaxBufferBytes) {
        fault("outside-memory", line,
              {format("this %s handles %ld bytes, more than any memory on the chip holds", name, bytes),
               "check the valid shapes of its tiles"});
    }
    if (pool.size() == buffers_) pool.emplace_back();
    std::vector<HostLine>& buffer = pool[buffers_++];
    buffer.resize(std::max<size_t>(buffer.size(), bytes / sizeof(HostLine) + 1));
    return buffer.data();
}

Op::Bytes BlockOp::gather(const Runs& given, int64_t pitch) {
    Runs runs = given;
    if (!pitch) pitch = runs.bytes;
    const int64_t total = runs.count * pitch;
    uint8_t* data = buffer(total);
    if (pitch == runs.bytes && (runs.step == pitch || runs.count == 1)) runs = {runs.start, 1, pitch = total, 0};
    if (pitch > runs.bytes) std::memset(data, 0, total);
    Mark* marks = nullptr;
    for (int64_t run = 0; run < runs.count; ++run) {
        const Bytes found = peek(runs.start + run * runs.step, runs.bytes);
        if (runs.bytes == total && !found.marks) return found;
        // Rows of a tensor lie too far apart for the host to see the next one coming.
        const uintptr_t ahead = uintptr_t(found.data) + kRunsAhead * uintptr_t(runs.step);
        for (int64_t at = 0; at < std::min<int64_t>(runs.bytes, 256); at += 64)
            __builtin_prefetch(reinterpret_cast<const void*>(ahead + at));
        std::memcpy(data + run * pitch, found.data, runs.bytes);
        if (!found.marks) continue;
        if (!marks) std::memset(marks = buffer(total), 0, total);
        std::memcpy(marks + run * pitch, found.marks, runs.bytes);
    }
    return {data, marks};
}

void BlockOp::scatter(const Runs& runs, Bytes from, int64_t pitch) const {
    if (runs.step == runs.bytes && pitch == runs.bytes)
        return write(runs.start, runs.count * pitch, from.data, from.marks);
    for (int64_t run = 0; run < runs.count; ++run) {
        const Bytes part = from + run * pitch;
        write(runs.start + run * runs.step, runs.bytes, part.data, part.marks);
    }
}

void BlockOp::copy_runs(const Runs& to, Address from, int64_t step) const {
    if (to.step == to.bytes && step == to.bytes) return copy(to.start, from, to.count * step);
    for (int64_t run = 0; run < to.count; ++run) copy(to.start + run * to.step, from + run * step, to.bytes);
}

void BlockOp::scatter_panels(const Runs& panels, int64_t width, Bytes rows, int64_t pitch) {
    const auto cut = width == kLineBytes ? cut_panels<kLineBytes> : cut_panels<kAccLineBytes>;
    const auto move = [&](uint8_t* to, const uint8_t* from, bool) {
        cut(to, from, pitch, panels.bytes / width, panels.count);
    };
    scatter(panels, rearranged(rows, panels.count * panels.bytes, move), panels.bytes);
}

Op::Bytes BlockOp::transposed(Bytes from, int64_t from_pitch, int64_t rows, int64_t cols, int bits, int64_t pitch) {
    return rearranged(from, cols * pitch, [&](uint8_t* to, const uint8_t* source, bool is_marks) {
        if (pitch * 8 > rows * bits) std::memset(to, 0, cols * pitch);
        transpose(to, pitch, source, from_pitch, rows, cols, bits, is_marks);
    });
}

}  // namespace model
