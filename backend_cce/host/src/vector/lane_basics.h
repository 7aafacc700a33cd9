// What every vector instruction does to its registers' masks and marks.
// It needs no system header, since an optimised kernel includes it.
#pragma once

#include "machine/core_state.h"
#include "model/vector_calls.h"
#include "numbers/floats.h"

#define MODEL_LIKELY(condition) __builtin_expect(bool(condition), true)
#define MODEL_UNLIKELY(condition) __builtin_expect(bool(condition), false)

namespace model::vec {

constexpr int kBytes = kRegisterBytes;
constexpr int kBlockBytes = 32;
constexpr int kMaskWords = 4;

constexpr int lanes_of(int width) { return kBytes >> __builtin_ctz(width); }

// The bits of a mask's word that govern lanes of `width` bytes.
inline constexpr uint64_t kLeaders[] = {~uint64_t{0}, 0x5555555555555555, 0x1111111111111111, 0x0101010101010101};
constexpr uint64_t leaders(int width) { return kLeaders[__builtin_ctz(width)]; }

// Copies each lane's governing bit over the lane's other bits.
constexpr uint64_t whole_lanes(uint64_t word, int width) { return (word & leaders(width)) * ((1u << width) - 1); }

// An optimised kernel is built for one mode. In fast mode's, nothing is left of the checks.
#ifdef MODEL_FAST_MODE
inline constexpr bool kMayCheck = false;
#else
inline constexpr bool kMayCheck = true;
#endif

MODEL_INLINE bool is_checking() {
#ifdef MODEL_INLINE_INSTRUCTIONS
    return kMayCheck;
#else
    return checking();
#endif
}

MODEL_INLINE bool is_marked(const Register& reg) { return kMayCheck && reg.marked; }
MODEL_INLINE bool is_marked(const Mask& mask) { return kMayCheck && mask.mark; }

// Of a value that depends on these registers and masks.
template <class... Operands>
MODEL_INLINE uint32_t newest_load_of(const Operands&... operands) {
    uint32_t newest = 0;
    if (kMayCheck) ((newest = operands.newest_load > newest ? operands.newest_load : newest), ...);
    return newest;
}

MODEL_INLINE bool all_active(const Mask& mask, int width) {
    const uint64_t in_every_word = mask.bits[0] & mask.bits[1] & mask.bits[2] & mask.bits[3];
    return !is_marked(mask) && (in_every_word & leaders(width)) == leaders(width);
}

MODEL_INLINE void copy(Register& out, const Register& in) {
    if (&out == &in) return;
    copy_bytes<kBytes>(out.bytes, in.bytes);
    if (MODEL_UNLIKELY(is_marked(in))) copy_bytes<kBytes>(out.marks, in.marks);
    out.marked = is_marked(in);
    out.newest_load = newest_load_of(in);
}

#ifdef MODEL_AVX512
MODEL_INLINE Floats blend_bytes(uint64_t bytes_of_a, Floats a, Floats b) {
    asm("vpblendmb %1, %2, %0%{%3%}" : "=v"(a) : "v"(a), "v"(b), "Yk"(bytes_of_a));
    return a;
}
#endif

// For vector `i` of a register of 32-bit lanes: the active lanes of a, and the others of b.
MODEL_INLINE Floats blend_words(const Mask& mask, int i, Floats a, Floats b) {
    const uint64_t bits = mask.bits[i * kVectorBytes / 64] >> i * kVectorBytes % 64;
#ifdef MODEL_AVX512
    return blend_bytes(whole_lanes(bits, 4), a, b);
#else
    const Ints governing_bits = (Ints{} + 1) << 4 * lane_numbers();
    return (governing_bits & int32_t(bits)) != 0 ? a : b;
#endif
}

MODEL_INLINE void zero_inactive_words(void* lanes, const Mask& mask) {
    fill_floats(lanes,
                [&](int i) MODEL_INLINE_LAMBDA { return blend_words(mask, i, element<Floats>(lanes, i), Floats{}); });
}

// Fills 256 bytes with one lane of up to 8 bytes.
MODEL_INLINE void repeat(int width, uint8_t* out, const void* value) {
    Longs lanes = {};
    if (width == 1) lanes += element<uint8_t>(value, 0) * uint64_t{0x0101010101010101};
    if (width == 2) lanes += element<uint16_t>(value, 0) * uint64_t{0x0001000100010001};
    if (width == 4) lanes = Longs(Ints{} + element<int32_t>(value, 0));
    if (width == 8) lanes += element<uint64_t>(value, 0);
    fill_floats(out, [&](int) MODEL_INLINE_LAMBDA { return Floats(lanes); });
}

Mark unwritten_register_mark(Line line);
Mark unwritten_mask_mark(Line line);

// See checker/plain_registers.h.
struct PlainAccess {
    uint8_t* data = nullptr;  // null if it is not plain
    uint32_t time = 0;
    bool is_defined = true;  // of a load: its marks are known to be 0
};
PlainAccess begin_plain_load(Address from, Line line);
PlainAccess begin_plain_store(Address to, uint32_t newest_load, Line line);

// The general forms of the instructions in common_instructions.h.
void lanewise_any(Math op, Type type, Register& out, const Register& a, const Register& b, const Register& c,
                  const Mask& mask, Line line);
void lanewise_marked(Math op, Register& out, const Register& a, const Register& b, const Register& c, const Mask& mask);
void exp_of_narrow_difference(Type from, Register& out, const Register& a, const Register& b, const Mask& mask,
                              int slot, Line line);
void reduce_any(Math op, Type to, Register& out, Type from, const Register& a, const Mask& mask, int bytes);
void select_any(int width, Register& out, const Register& a, const Register& b, const Mask& mask);
void fill_masked(int width, Register& out, const void* scalar, const Mask& mask, bool merging);
void fill_from_any_lane(int width, Register& out, const Register& a, bool highest, const Mask& mask, bool merging);
void mark_negative_count(Mask& mask, Line line);
void load_whole(Register& out, Address from, PlainAccess plain, Line line);
void load_spread(Spread spread, int width, Register& out, Address from, Line line);
void store_whole(const Register& a, Address to, uint32_t newest_load, Line line);
void store_some(Spread spread, int width, const Register& a, Address to, const Mask& mask, Line line);

}  // namespace model::vec
