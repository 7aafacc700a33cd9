#include "tile/transpose.h"

#include <cstring>
#include <utility>

#include "model/registers.h"

namespace model {
namespace {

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

}  // namespace

void transpose(uint8_t* to, int64_t to_pitch, const uint8_t* from, int64_t from_pitch, int64_t rows, int64_t cols,
               int bits, bool is_marks) {
    if (bits == 64) return transpose_as<uint64_t>(to, to_pitch, from, from_pitch, rows, cols);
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

}  // namespace model
