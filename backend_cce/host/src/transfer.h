// What all transfers between tiles and global memory have in common.
#pragma once

#include "core.h"
#include "model/tile.h"

namespace model {

// The extents and strides of tiles and tensors count single 4-bit values.
inline int64_t bytes_of(Type type, int64_t elements) {
    const bool is_packed = type == Type::E2M1x2 || type == Type::E1M2x2 || type == Type::S4x2 || type == Type::U4x2;
    return is_packed ? (elements + 1) >> 1 : elements * size_of(type);
}

// The bits of one element of padding.
uint64_t pad_bits(Type type, pto::PadValue pad);

// Makes the writes of a store add, or take the maximum or minimum, if CTRL says so.
void apply_atomic_mode(Op& op);

}  // namespace model
