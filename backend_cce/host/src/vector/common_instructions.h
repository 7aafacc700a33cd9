// The instructions that kernels spend most of their time in.
//
// This one text is compiled twice: into the model, and into the optimised build of a kernel. There the operation, the
// type and the options are constants, so little is left of an instruction but its arithmetic. Whatever is not the
// common case is a call into the model. No system header may be included, as its names could clash with the kernel's.
#pragma once

#include "vector/lane_basics.h"

#ifdef MODEL_INLINE_INSTRUCTIONS
#define MODEL_INSTRUCTION extern inline __attribute__((gnu_inline, always_inline))
#else
#define MODEL_INSTRUCTION
#endif

namespace model::vec {

// In the model, a call through the table is as quick as a switch would be.
MODEL_INLINE void compute_fp32(Math op, void* out, const void* a, const void* b, const void* c) {
#ifdef MODEL_INLINE_INSTRUCTIONS
    if (is_basic(op)) {
#pragma GCC unroll 16
        for (int i = 0; i < kBlock / kFloatLanes; ++i) {
            set_element(out, i, basic(op, element<Floats>(a, i), element<Floats>(b, i)));
        }
        return;
    }
#endif
    kFp32Functions.of[int(op)](out, a, b, c);
}

// Where a whole register lies on the host, if the access needs no further check; it then counts as done.
MODEL_INLINE uint8_t* open_register(Address address, Line line) {
    CoreState& state = core();
    if (state.checking) return nullptr;
    uint8_t* open = state.open_ub.find(address, kBytes);
    if (!open || address % kBlockBytes) return nullptr;
    state.line = line;
    ++state.instructions;
    return open;
}

MODEL_INSTRUCTION void load(Spread spread, int width, Register& out, Address from, Line line) {
    if (spread != Spread::Plain) return load_spread(spread, width, out, from, line);
    const uint8_t* open = open_register(from, line);
    if (!open) return load_whole(out, from, line);
    copy_bytes<kBytes>(out.bytes, open);
    out.marked = false;
    out.newest_load = 0;
}

MODEL_INSTRUCTION void store(Spread spread, int width, const Register& a, Address to, const Mask& mask, Line line) {
    if (spread != Spread::Lanes || MODEL_UNLIKELY(!all_active(mask, width))) {
        return store_some(spread, width, a, to, mask, line);
    }
    uint8_t* open = open_register(to, line);
    if (!open) return store_whole(a, to, newer(a.newest_load, mask.newest_load), line);
    copy_bytes<kBytes>(open, a.bytes);
}

MODEL_INSTRUCTION void lanewise(Math op, Type type, Register& out, const Register& a, const Register& b,
                                const Register& c, const Mask& mask, Line line) {
    if (type != Type::F32 || is_bitwise(op)) return lanewise_any(op, type, out, a, b, c, mask, line);
    compute_fp32(op, out.bytes, a.bytes, b.bytes, c.bytes);
    propagate_undefined(out, 4, a, b, c);
    apply_mask(out, 4, mask);
}

MODEL_INSTRUCTION void lanewise_scalar(Math op, Type type, Register& out, const Register& a, const void* scalar,
                                       const Mask& mask) {
    Register b;
    repeat(size_of(type), b.bytes, scalar);
    b.marked = false;
    b.newest_load = 0;
    // No lane of a scalar is blamed for anything, so the line is not needed.
    lanewise(op, type, out, a, b, op == Math::MulAdd ? out : b, mask, Line::Unknown);
}

MODEL_INSTRUCTION void exp_of_difference(Type from, Register& out, const Register& a, const Register& b,
                                         const Mask& mask, int slot, Line line) {
    if (from != Type::F32) return exp_of_narrow_difference(from, out, a, b, mask, slot, line);
    lanewise(Math::ExpDiff, from, out, a, b, b, mask, line);
}

MODEL_INSTRUCTION void assign(Register& out, const Register& a) { copy(out, a); }

MODEL_INSTRUCTION void fill_lanes(int width, Register& out, const void* scalar, const Mask* mask, bool merging) {
    if (mask && merging) return fill_merging(width, out, scalar, *mask);
    repeat(width, out.bytes, scalar);
    out.marked = false;
    out.newest_load = 0;
    if (mask) apply_mask(out, width, *mask);
}

MODEL_INSTRUCTION void fill_from_lane(int width, Register& out, const Register& a, bool highest, const Mask& mask,
                                      bool merging) {
    if (merging || MODEL_UNLIKELY(a.marked)) return fill_from_any_lane(width, out, a, highest, mask, merging);
    repeat(width, out.bytes, a.bytes + (highest ? kBytes - width : 0));
    out.marked = false;
    out.newest_load = a.newest_load;
    apply_mask(out, width, mask);
}

MODEL_INSTRUCTION void set_lanes(int width, Mask& out, uint32_t count, int every) {
    const int end = count < uint32_t(lanes_of(width)) ? count * width : kBytes;
    out = {};
    if (every > 1) {
        for (int byte = 0; byte < end; byte += every * width) out.bits[byte / 64] |= uint64_t{1} << byte % 64;
        return;
    }
#pragma GCC unroll 4
    for (int word = 0; word < kMaskWords; ++word) {
        const int left = end - 64 * word;
        if (left > 0) out.bits[word] = left < 64 ? leaders(width) & ((uint64_t{1} << left) - 1) : leaders(width);
    }
}

MODEL_INSTRUCTION void first_lanes(int width, Mask& out, uint32_t count, Line line) {
    set_lanes(width, out, count, 1);
    if (MODEL_UNLIKELY(int32_t(count) < 0)) mark_negative_count(out, line);
}

}  // namespace model::vec
