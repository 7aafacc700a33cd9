// What all transfers between tiles and global memory have in common.
#pragma once

#include "checker/runs.h"
#include "machine/core.h"
#include "model/tile.h"

namespace model {

constexpr int64_t divide_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
constexpr int64_t round_up(int64_t value, int64_t unit) { return divide_up(value, unit) * unit; }

// The extents and strides of tiles and tensors count single 4-bit values.
inline int64_t bytes_of(Type type, int64_t elements) {
    const bool is_packed = type == Type::E2M1x2 || type == Type::E1M2x2 || type == Type::S4x2 || type == Type::U4x2;
    return is_packed ? (elements + 1) >> 1 : elements * size_of(type);
}

// The bits of one element of padding.
uint64_t pad_bits(Type type, pto::PadValue pad);

// For an instruction that consults the valid shape. Reports one that does not fit the tile.
void check_valid_shape(const TileData& tile, Line line);

// The chip moves each row as one burst. Reports a stride along `axis` that it therefore ignores.
void check_unit_stride(const Op& op, const TensorData& tensor, int axis);

// windows.cpp. Each comes after its transfer.
void check_loaded_window(const TileData& tile, const TensorData& tensor, Line line);
void check_stored_window(const TileData& tile, const TensorData& tensor, Line line);
// Comes before an operation writes the valid shape of `tile`.
void check_result_window(const Op& op, const TileData& tile, const Source* sources, int source_count);

// cube/load.cpp
void load_boxed(const TileData& tile, const TensorData& tensor, Line line);
void store_boxed(const TensorData& tensor, const TileData& tile, Line line);

// Makes the writes of a store add, or take the maximum or minimum, if CTRL says so. `stored` is the tensor's type.
void apply_atomic_mode(Op& op, Type stored);

}  // namespace model
