#include "cube/fractal.h"

#include <cstring>
#include <utility>

#include "formats.h"

namespace model {
namespace {

constexpr int64_t kMaxBufferBytes = 16 << 20;
constexpr uint32_t kMaxExtent = 65535;
constexpr int kRunsAhead = 8;

template <bool kHigh, typename Vector, size_t... kLane>
[[gnu::always_inline]] inline Vector interleave(Vector a, Vector b, std::index_sequence<kLane...>) {
    constexpr size_t kLanes = sizeof...(kLane);
#ifdef __clang__
    return __builtin_shufflevector(a, b, (kLane / 2 + kHigh * kLanes / 2 + kLane % 2 * kLanes)...);
#else
    return __builtin_shuffle(a, b, Vector{(kLane / 2 + kHigh * kLanes / 2 + kLane % 2 * kLanes)...});
#endif
}

// A square of 16 bytes a side. Interleaving its upper half with its lower, once for each bit of an index, transposes
// it.
template <typename T>
[[gnu::always_inline]] inline void transpose_square(uint8_t* to, int64_t to_pitch, const uint8_t* from,
                                                    int64_t from_pitch) {
    typedef T Vector __attribute__((vector_size(16)));
    constexpr int kSide = 16 / sizeof(T), kRounds = __builtin_ctz(kSide);
    constexpr auto kLanes = std::make_index_sequence<kSide>();
    Vector rows[kRounds + 1][kSide];
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) std::memcpy(&rows[0][i], from + i * from_pitch, 16);
#pragma GCC unroll 32
    for (int step = 0; step < kRounds * kSide / 2; ++step) {
        const int round = step / (kSide / 2), i = step % (kSide / 2);
        rows[round + 1][2 * i] = interleave<false>(rows[round][i], rows[round][i + kSide / 2], kLanes);
        rows[round + 1][2 * i + 1] = interleave<true>(rows[round][i], rows[round][i + kSide / 2], kLanes);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) std::memcpy(to + i * to_pitch, &rows[kRounds][i], 16);
}

template <typename T>
void transpose_as(uint8_t* to, int64_t to_pitch, const uint8_t* from, int64_t from_pitch, int64_t rows, int64_t cols) {
    constexpr int64_t kSize = sizeof(T), kSide = 16 / kSize;
    const int64_t whole_rows = rows / kSide * kSide, whole_cols = cols / kSide * kSide;
    for (int64_t r = 0; r < whole_rows; r += kSide) {
        for (int64_t c = 0; c < whole_cols; c += kSide)
            transpose_square<T>(to + c * to_pitch + r * kSize, to_pitch, from + r * from_pitch + c * kSize, from_pitch);
    }
    for (int64_t r = whole_cols < cols ? 0 : whole_rows; r < rows; ++r) {
        for (int64_t c = r < whole_rows ? whole_cols : 0; c < cols; ++c)
            std::memcpy(to + c * to_pitch + r * kSize, from + r * from_pitch + c * kSize, kSize);
    }
}

template <int kWidth>
void cut_panels(uint8_t* to, const uint8_t* from, int64_t pitch, int64_t lines, int64_t panels) {
    for (int64_t panel = 0; panel < panels; ++panel) {
        for (int64_t line = 0; line < lines; ++line, to += kWidth)
            std::memcpy(to, from + line * pitch + panel * kWidth, kWidth);
    }
}

}  // namespace

Frame::Frame(const TileData& tile, Line line) {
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

void transpose(uint8_t* to, int64_t to_pitch, const uint8_t* from, int64_t from_pitch, int64_t rows, int64_t cols,
               int bits, bool is_marks) {
    if (bits == 32) return transpose_as<uint32_t>(to, to_pitch, from, from_pitch, rows, cols);
    if (bits == 16) return transpose_as<uint16_t>(to, to_pitch, from, from_pitch, rows, cols);
    if (bits == 8) return transpose_as<uint8_t>(to, to_pitch, from, from_pitch, rows, cols);
    for (int64_t r = 0; r < rows / 2; ++r) {
        for (int64_t c = 0; c < cols / 2; ++c) {
            const uint8_t upper = from[2 * r * from_pitch + c], lower = from[(2 * r + 1) * from_pitch + c];
            const Mark mark = upper ? upper : lower;
            to[2 * c * to_pitch + r] = is_marks ? mark : uint8_t((upper & 15) | lower << 4);
            to[(2 * c + 1) * to_pitch + r] = is_marks ? mark : uint8_t(upper >> 4 | (lower & 0xF0));
        }
    }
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
