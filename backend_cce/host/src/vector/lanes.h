// What the vector unit's instructions share: reading masks, moving lanes, and carrying marks along.
#pragma once

#include <algorithm>

#include "machine/core.h"
#include "model/vector_calls.h"
#include "numbers/formats_blocks.h"
#include "vector/lane_basics.h"

namespace model::vec {

inline Control control() { return {core().ctrl}; }

inline bool bit(const uint64_t* bits, int position) { return bits[position / 64] >> position % 64 & 1; }

inline uint64_t undefined_word(const Mask& mask, int word) { return mask.mark ? mask.undefined[word] : 0; }

// The mark of the mask's bit for the lane that starts at `byte`.
inline Mark mark_at(const Mask& mask, int byte) { return mask.mark && bit(mask.undefined, byte) ? mask.mark : 0; }

inline bool surely_active(const Mask& mask, int byte) { return bit(mask.bits, byte) && !mark_at(mask, byte); }

// Sets what `out` knows of its history, as a value whose every lane is computed from that lane of a, b and c.
void merge_marks(Register& out, int width, const Register& a, const Register& b, const Register& c);
MODEL_INLINE void propagate_undefined(Register& out, int width, const Register& a, const Register& b,
                                      const Register& c) {
    out.newest_load = newest_load_of(a, b, c);
    if (MODEL_UNLIKELY(a.marked | b.marked | c.marked)) return merge_marks(out, width, a, b, c);
    out.marked = false;
}

// Turns the inactive lanes into defined zeros, and marks the lanes that the mask leaves in doubt.
void zero_inactive(Register& reg, int width, const Mask& mask);
MODEL_INLINE void apply_mask(Register& reg, int width, const Mask& mask) {
    reg.newest_load = newest_load_of(reg, mask);
    if (MODEL_UNLIKELY(!all_active(mask, width))) zero_inactive(reg, width, mask);
}

// The mask's mark, if it leaves any lane of `width` bytes in doubt.
Mark undefined_lanes_mark(const Mask& mask, int width);

// a AND b. A bit that is surely 0 on one side is defined.
Mask both(const Mask& a, const Mask& b);

// 256 bits as bytes of 0 or 0xFF, and back: a byte that is not 0 gives a 1.
void bits_to_bytes(uint8_t* bytes, const uint64_t* bits);
void bytes_to_bits(uint64_t* bits, const uint8_t* bytes);

// Takes each lane from a if its governing bit is set, and otherwise from b. `out` may be either.
void blend(int width, uint8_t* out, const uint8_t* a, const uint8_t* b, const uint64_t* choose_a);

// The governing bits of the lanes of `flags` that are not 0.
Mask mask_of(const Register& flags, int width);

inline constexpr Mark kNoMarks[kBytes] = {};
inline const Mark* marks_of(const Register& reg) { return reg.marked ? reg.marks : kNoMarks; }

inline Mark mark_at(const Register& reg, int byte, int width) {
    return reg.marked ? any_mark(reg.marks + byte, width) : 0;
}

// Clears `marked` if no mark is left, which puts the register back on the fast path.
inline void settle(Register& reg) {
    if (!reg.marked) return;
    Longs marks = {};
    for (int i = 0; i < kBytes / kVectorBytes; ++i) marks |= element<Longs>(reg.marks, i);
    reg.marked = any(marks);
}

// Marks `count` bytes, whatever the register's state. A mark of 0 does nothing.
void set_mark(Register& reg, int byte, int count, Mark mark);

inline void clear(Register& reg, uint32_t newest_load = 0) {
    set_bytes<kBytes>(reg.bytes, 0);
    reg.marked = false;
    reg.newest_load = newest_load;
}

// Lane `lane` as an unsigned number.
inline uint32_t unsigned_lane(const Register& reg, int width, int lane) {
    return with_width(width, [&](auto word) -> uint32_t { return element<decltype(word)>(reg.bytes, lane); });
}

// Gives a whole lane the mark of any of its bytes.
void mark_whole_lanes(Mark* marks, int width);

// Calls move(out, a, b) on the data, and again on the marks if there are any. `move` must allow `out` to be an operand.
template <class Move>
void rearrange(Register& out, const Register& a, const Register& b, Move move) {
    const bool marked = a.marked | b.marked;
    for (int pass = 0; pass <= marked; ++pass) {
        move(pass ? out.marks : out.bytes, pass ? marks_of(a) : a.bytes, pass ? marks_of(b) : b.bytes);
    }
    out.newest_load = std::max(a.newest_load, b.newest_load);
    out.marked = marked;
    settle(out);
}

// The shuffles that the others are made of. `out` may overlap `in`.
// Takes narrow lane `slot` of each wide lane of 256 bytes, and packs them together.
void take_slot(int narrow, int wide, int slot, uint8_t* out, const uint8_t* in);
// The reverse: fills 256 bytes, with zeros in the other slots.
void put_slot(int narrow, int wide, int slot, uint8_t* out, const uint8_t* in);
// Alternates the lanes of 128 bytes of a and of b.
void zip(int width, uint8_t* out, const uint8_t* a, const uint8_t* b);

// Reports a mask that leaves it in doubt which lanes of `width` bytes are stored.
void check_store_mask(const Mask& mask, int width, Line line);

// The bits of a mask as the first 32 bytes of a register, which is how memory holds them.
Register mask_as_bytes(const Mask& mask);
Mask mask_from_bytes(const Register& reg, int first_byte);

}  // namespace model::vec
