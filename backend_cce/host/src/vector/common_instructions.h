// The instructions that kernels spend most of their time in.
//
// This one text is compiled twice: into the model, and into the optimised build of a kernel. There the operation, the
// type, the options and the mode are constants, so little is left of an instruction but its arithmetic. Whatever is not
// the common case is a call into the model. No system header may be included, as its names could clash with the
// kernel's.
//
// A compiler can keep a kernel's register in the host's registers only if no call ever gets its address. So in fast
// mode's build a call that is rarely made works on copies, through lent() and receive(). The other modes do without:
// with marks to copy too, the time to compile would grow as the square of a vector function's length.
#pragma once

#include "numbers/exponential.h"
#include "numbers/folds.h"
#include "vector/lane_basics.h"

#ifdef MODEL_INLINE_INSTRUCTIONS
#define MODEL_INSTRUCTION extern inline __attribute__((gnu_inline, always_inline))
#else
#define MODEL_INSTRUCTION
#endif

namespace model::vec {

constexpr uint8_t kGarbage = 0xFF;  // NaN in most float formats

#ifdef MODEL_FAST_MODE
MODEL_INLINE Register lent(const Register& reg) {
    Register lent_copy;
    copy(lent_copy, reg);
    return lent_copy;
}

MODEL_INLINE Mask lent(const Mask& mask) { return mask; }
#else
MODEL_INLINE const Register& lent(const Register& reg) { return reg; }
MODEL_INLINE const Mask& lent(const Mask& mask) { return mask; }
#endif

template <class Call>
MODEL_INLINE void receive(Register& out, Call call) {
    if (kMayCheck) return call(out);
    Register result;
    call(result);
    copy(out, result);
}

#ifdef MODEL_INLINE_INSTRUCTIONS
MODEL_INLINE void compute_in_model(Math op, void* out, const void* a, const void* b, const void* c) {
    alignas(Floats) float x[kBlock], y[kBlock], z[kBlock];
    copy_bytes<kBytes>(x, a);
    if (op >= Math::Div) copy_bytes<kBytes>(y, b);
    if (op == Math::MulAdd) copy_bytes<kBytes>(z, c);
    kFp32Functions.of[int(op)](x, x, y, z);
    copy_bytes<kBytes>(out, x);
}

MODEL_INLINE void compute_fp32(Math op, void* out, const void* a, const void* b, const void* c, const Mask& mask) {
    if (is_basic(op)) {
        return fill_floats(out, [&](int i) MODEL_INLINE_LAMBDA {
            return basic(op, element<Floats>(a, i), element<Floats>(b, i), element<Floats>(c, i));
        });
    }
    if (op != Math::Exp && op != Math::ExpDiff) return compute_in_model(op, out, a, b, c);

    alignas(Floats) float x[kBlock];
    fill_floats(x, [&](int i) MODEL_INLINE_LAMBDA {
        return op == Math::Exp ? element<Floats>(a, i) : element<Floats>(a, i) - element<Floats>(b, i);
    });
    // Garbage in the inactive lanes would send all of them the slow way.
    if (!all_active(mask, 4)) zero_inactive_words(x, mask);
#ifdef MODEL_AVX512
    if (MODEL_LIKELY(!has_extreme_exponent(x)) && MODEL_LIKELY(estimate_in_floats(out, x))) return;
#endif
    compute_in_model(Math::Exp, out, x, x, x);
}
#else
// In the model, a call through the table is as quick as a switch would be.
MODEL_INLINE void compute_fp32(Math op, void* out, const void* a, const void* b, const void* c, const Mask&) {
    kFp32Functions.of[int(op)](out, a, b, c);
}
#endif

// Ends an instruction on 32-bit lanes whose operands were all defined.
MODEL_INLINE void finish_words(Register& out, const Mask& mask, uint32_t newest_load) {
    if (!all_active(mask, 4)) zero_inactive_words(out.bytes, mask);
    out.marked = false;
    out.newest_load = newest_load;
}

// In fast mode: where a whole register lies on the host, if the access needs no further check. It then counts as done.
MODEL_INLINE PlainAccess open_register(Address address, Line line) {
    CoreState& state = core();
    if (MODEL_UNLIKELY(!state.open_ub.has_register(address))) return {};
    state.line = line;
    ++state.instructions;
    uint8_t* data = state.open_ub.data + uint32_t(address);
    if (!data) __builtin_unreachable();  // which spares the caller a second test
    return {data};
}

MODEL_INSTRUCTION void declare(Register& reg, Line line) {
    set_bytes<kBytes>(reg.bytes, kGarbage);
    reg.marked = is_checking();
    reg.newest_load = 0;
    if (reg.marked) set_bytes<kBytes>(reg.marks, unwritten_register_mark(line));
}

MODEL_INSTRUCTION void declare(Mask& mask, Line line) {
    constexpr uint64_t kAll = ~uint64_t{0};
    mask = {{}, {kAll, kAll, kAll, kAll}, is_checking() ? unwritten_mask_mark(line) : Mark{0}, 0};
}

MODEL_INSTRUCTION void load(Spread spread, int width, Register& out, Address from, Line line) {
    if (spread != Spread::Plain) return load_spread(spread, width, out, from, line);
    const PlainAccess plain = is_checking() ? begin_plain_load(from, line) : open_register(from, line);
    if (MODEL_UNLIKELY(!plain.data || !plain.is_defined)) {
        return receive(out, [&](Register& result) MODEL_INLINE_LAMBDA { load_whole(result, from, plain, line); });
    }
    copy_bytes<kBytes>(out.bytes, plain.data);
    out.marked = false;
    out.newest_load = plain.time;
}

MODEL_INSTRUCTION void store(Spread spread, int width, const Register& a, Address to, const Mask& mask, Line line) {
    if (spread != Spread::Lanes) return store_some(spread, width, a, to, mask, line);
    if (!all_active(mask, width)) {
        uint8_t* data = is_checking() || width != 4 ? nullptr : open_register(to, line).data;
        if (!data) return store_some(spread, width, lent(a), to, lent(mask), line);
        return fill_floats(data, [&](int i) MODEL_INLINE_LAMBDA {
            return blend_words(mask, i, element<Floats>(a.bytes, i), element<Floats>(data, i));
        });
    }
    const uint32_t newest_load = newest_load_of(a, mask);
    if (MODEL_LIKELY(!is_marked(a))) {
        const PlainAccess plain = is_checking() ? begin_plain_store(to, newest_load, line) : open_register(to, line);
        if (MODEL_LIKELY(plain.data)) return copy_bytes<kBytes>(plain.data, a.bytes);
    }
    store_whole(lent(a), to, newest_load, line);
}

MODEL_INSTRUCTION void lanewise(Math op, Type type, Register& out, const Register& a, const Register& b,
                                const Register& c, const Mask& mask, Line line) {
    if (type != Type::F32 || is_bitwise(op)) return lanewise_any(op, type, out, a, b, c, mask, line);
    if (MODEL_UNLIKELY(is_marked(a) || is_marked(b) || is_marked(c) || is_marked(mask))) {
        return lanewise_marked(op, out, a, b, c, mask);
    }
    const uint32_t newest_load = newest_load_of(a, b, c, mask);
    compute_fp32(op, out.bytes, a.bytes, b.bytes, c.bytes, mask);
    finish_words(out, mask, newest_load);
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

MODEL_INSTRUCTION void reduce(Math op, Type to, Register& out, Type from, const Register& a, const Mask& mask,
                              int bytes) {
    if (from != Type::F32 || bytes != kBytes) return reduce_any(op, to, out, from, a, mask, bytes);
    if (MODEL_UNLIKELY(is_marked(a) || !all_active(mask, 4))) {
        return receive(out, [&](Register& result)
                                MODEL_INLINE_LAMBDA { reduce_any(op, to, result, from, lent(a), lent(mask), bytes); });
    }
    // Lane 0 gets the value, and lane 1 the place of a maximum or minimum.
    const Floats value = fold_block(op, a.bytes);
    const Ints place = op == Math::Add ? Ints{} : place_in_block(value, a.bytes);
    const Ints first = (Ints(value) & (lane_numbers() == 0)) | (place & (lane_numbers() == 1));
    out.newest_load = newest_load_of(a, mask);
    out.marked = false;
    fill_floats(out.bytes, [&](int i) MODEL_INLINE_LAMBDA { return i == 0 ? Floats(first) : Floats{}; });
}

MODEL_INSTRUCTION void assign(Register& out, const Register& a) { copy(out, a); }

MODEL_INSTRUCTION void select(int width, Register& out, const Register& a, const Register& b, const Mask& mask) {
    if (width != 4) return select_any(width, out, a, b, mask);
    if (MODEL_UNLIKELY(is_marked(a) || is_marked(b) || is_marked(mask))) {
        return select_any(width, out, a, b, mask);
    }
    fill_floats(out.bytes, [&](int i) MODEL_INLINE_LAMBDA {
        return blend_words(mask, i, element<Floats>(a.bytes, i), element<Floats>(b.bytes, i));
    });
    out.newest_load = newest_load_of(a, b, mask);
    out.marked = false;
}

MODEL_INSTRUCTION void fill_lanes(int width, Register& out, const void* scalar, const Mask* mask, bool merging) {
    if (mask && (merging || width != 4)) return fill_masked(width, out, scalar, *mask, merging);
    if (mask && MODEL_UNLIKELY(is_marked(*mask))) {
        return fill_masked(width, out, scalar, *mask, false);
    }
    repeat(width, out.bytes, scalar);
    if (mask) return finish_words(out, *mask, newest_load_of(*mask));
    out.marked = false;
    out.newest_load = 0;
}

MODEL_INSTRUCTION void fill_from_lane(int width, Register& out, const Register& a, bool highest, const Mask& mask,
                                      bool merging) {
    if (merging || width != 4) return fill_from_any_lane(width, out, a, highest, mask, merging);
    if (MODEL_UNLIKELY(is_marked(a) || is_marked(mask))) {
        return fill_from_any_lane(width, out, a, highest, mask, false);
    }
    const int32_t lane =
        highest ? element<Ints>(a.bytes, kBlockVectors - 1)[kFloatLanes - 1] : element<Ints>(a.bytes, 0)[0];
    repeat(width, out.bytes, &lane);
    finish_words(out, mask, newest_load_of(a, mask));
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
    if (kMayCheck && MODEL_UNLIKELY(int32_t(count) < 0)) {
        Mask marked = out;
        mark_negative_count(marked, line);
        out = marked;
    }
}

}  // namespace model::vec
