// What every vector instruction does to its registers' masks and marks.
// It needs no system header, since an optimised kernel includes it.
#pragma once

#include "machine/core_state.h"
#include "model/vector_calls.h"
#include "numbers/floats.h"

#define MODEL_UNLIKELY(condition) __builtin_expect(bool(condition), false)

namespace model::vec {

constexpr int kBytes = kRegisterBytes;
constexpr int kBlockBytes = 32;
constexpr int kMaskWords = 4;

constexpr int lanes_of(int width) { return kBytes >> __builtin_ctz(width); }

// The bits of a mask's word that govern lanes of `width` bytes.
inline constexpr uint64_t kLeaders[] = {~uint64_t{0}, 0x5555555555555555, 0x1111111111111111, 0x0101010101010101};
constexpr uint64_t leaders(int width) { return kLeaders[__builtin_ctz(width)]; }

MODEL_INLINE bool all_active(const Mask& mask, int width) {
    const uint64_t in_every_word = mask.bits[0] & mask.bits[1] & mask.bits[2] & mask.bits[3];
    return !mask.mark && (in_every_word & leaders(width)) == leaders(width);
}

MODEL_INLINE uint32_t newer(uint32_t a, uint32_t b) { return a > b ? a : b; }

MODEL_INLINE void copy(Register& out, const Register& in) {
    if (&out == &in) return;
    copy_bytes<kBytes>(out.bytes, in.bytes);
    if (in.marked) copy_bytes<kBytes>(out.marks, in.marks);
    out.marked = in.marked;
    out.newest_load = in.newest_load;
}

// Fills 256 bytes with one lane of up to 8 bytes.
MODEL_INLINE void repeat(int width, uint8_t* out, const void* value) {
    Longs lanes = {};
    if (width == 1) lanes += element<uint8_t>(value, 0) * uint64_t{0x0101010101010101};
    if (width == 2) lanes += element<uint16_t>(value, 0) * uint64_t{0x0001000100010001};
    if (width == 4) lanes = Longs(Ints{} + element<int32_t>(value, 0));
    if (width == 8) lanes += element<uint64_t>(value, 0);
    fill_floats(out, [&](int) { return Floats(lanes); });
}

// Sets what `out` knows of its history, as a value whose every lane is computed from that lane of a, b and c.
void merge_marks(Register& out, int width, const Register& a, const Register& b, const Register& c);
MODEL_INLINE void propagate_undefined(Register& out, int width, const Register& a, const Register& b,
                                      const Register& c) {
    out.newest_load = newer(a.newest_load, newer(b.newest_load, c.newest_load));
    if (MODEL_UNLIKELY(a.marked | b.marked | c.marked)) return merge_marks(out, width, a, b, c);
    out.marked = false;
}

// Turns the inactive lanes into defined zeros, and marks the lanes that the mask leaves in doubt.
void zero_inactive(Register& reg, int width, const Mask& mask);
MODEL_INLINE void apply_mask(Register& reg, int width, const Mask& mask) {
    reg.newest_load = newer(reg.newest_load, mask.newest_load);
    if (MODEL_UNLIKELY(!all_active(mask, width))) zero_inactive(reg, width, mask);
}

// The general forms of the instructions in common_instructions.h.
void lanewise_any(Math op, Type type, Register& out, const Register& a, const Register& b, const Register& c,
                  const Mask& mask, Line line);
void exp_of_narrow_difference(Type from, Register& out, const Register& a, const Register& b, const Mask& mask,
                              int slot, Line line);
void fill_merging(int width, Register& out, const void* scalar, const Mask& mask);
void fill_from_any_lane(int width, Register& out, const Register& a, bool highest, const Mask& mask, bool merging);
void mark_negative_count(Mask& mask, Line line);
void load_whole(Register& out, Address from, Line line);
void load_spread(Spread spread, int width, Register& out, Address from, Line line);
void store_whole(const Register& a, Address to, uint32_t newest_load, Line line);
void store_some(Spread spread, int width, const Register& a, Address to, const Mask& mask, Line line);

}  // namespace model::vec
