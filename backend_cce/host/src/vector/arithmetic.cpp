// Instructions that work lane by lane.
#include "checker/causes.h"
#include "vector/lanes.h"

namespace model::vec {
namespace {

int64_t integer_lane(const Register& reg, Type type, int lane) {
    return with_integer(type, [&](auto zero) -> int64_t { return element<decltype(zero)>(reg.bytes, lane); });
}

// Marks the lanes of `operand` that are defined and meet `condition`. Whatever is computed from them is undefined.
template <class Condition>
void mark_lanes(Register& operand, int width, Mark (*mark_of)(Line), Line line, Condition condition) {
    for (int lane = 0; lane < lanes_of(width); ++lane) {
        if (!condition(lane) || mark_at(operand, lane * width, width)) continue;
        set_mark(operand, lane * width, width, mark_of(line));
    }
}

void mark_negative_counts(int width, Register& counts, Line line) {
    const Type type = width == 1 ? Type::S8 : width == 2 ? Type::S16 : Type::S32;
    uint64_t any_bits = 0;
    for (int i = 0; i < kBytes / 8; ++i) any_bits |= element<uint64_t>(counts.bytes, i);
    const uint64_t sign_bits = width == 1 ? 0x8080808080808080 : width == 2 ? 0x8000800080008000 : 0x8000000080000000;
    if (!(any_bits & sign_bits)) return;
    mark_lanes(counts, width, negative_shift_mark, line, [&](int i) { return integer_lane(counts, type, i) < 0; });
}

void mark_bad_divisors(Type type, const Register& a, Register& b, Line line) {
    const int width = size_of(type);
    const int64_t lowest = -(int64_t{1} << (8 * width - 1));
    mark_lanes(b, width, zero_divisor_mark, line, [&](int i) { return integer_lane(b, type, i) == 0; });
    mark_lanes(b, width, division_overflow_mark, line, [&](int i) {
        return integer_lane(b, type, i) == -1 && integer_lane(a, type, i) == lowest && !mark_at(a, i * width, width);
    });
}

// Bit operations keep bytes apart, and one defined byte can decide the result.
[[gnu::noinline]] void derive_bitwise(Math op, Register& out, const Register& a, const Register& b) {
    const Mark *x = marks_of(a), *y = marks_of(b);
    const int decisive = op == Math::And ? 0 : op == Math::Or ? 0xFF : -1;
    fill<Mark, kBytes>(out.marks, [&](int i) {
        const bool decided = (!x[i] & (a.bytes[i] == decisive)) | (!y[i] & (b.bytes[i] == decisive));
        const Mark mark = std::max(x[i], y[i]);
        return decided ? 0 : mark;
    });
    out.newest_load = std::max(a.newest_load, b.newest_load);
    out.marked = op != Math::Xor || &a != &b;
    settle(out);
}

[[gnu::noinline]] void run_any(Math op, Type type, Register& out, const Register& a, const Register& b,
                               const Register& c, const Mask& mask) {
    const int width = size_of(type);
    if ((a.marked | b.marked) && is_bitwise(op)) {
        derive_bitwise(op, out, a, b);
    } else {
        propagate_undefined(out, width, a, b, c);
    }
    compute(op, type, control().saturates_arithmetic(type), lanes_of(width), out.bytes, a.bytes, b.bytes, c.bytes);
    apply_mask(out, width, mask);
}

[[gnu::noinline]] void check_and_run(Math op, Type type, Register& out, const Register& a, const Register& b,
                                     const Register& c, const Mask& mask, Line line) {
    const bool shifts = op == Math::ShiftLeft || op == Math::ShiftRight;
    if (!shifts && op != Math::Div) return run_any(op, type, out, a, b, c, mask);
    Register checked;
    copy(checked, b);
    if (shifts) {
        mark_negative_counts(size_of(type), checked, line);
    } else {
        mark_bad_divisors(type, a, checked, line);
    }
    run_any(op, type, out, a, checked, c, mask);
}

bool has_active_marks(const Register& reg, const Mask& mask) {
    if (!reg.marked) return false;
    Longs marks = {};
#pragma GCC unroll 16
    for (int i = 0; i < kBlockVectors; ++i)
        marks |= Longs(blend_words(mask, i, element<Floats>(reg.marks, i), Floats{}));
    return any(marks);
}

}  // namespace

// For FP32. The undefined lanes are nearly always the inactive ones of a tail.
void lanewise_marked(Math op, Register& out, const Register& a, const Register& b, const Register& c,
                     const Mask& mask) {
    if (mask.mark || has_active_marks(a, mask) || has_active_marks(b, mask) || has_active_marks(c, mask)) {
        return run_any(op, Type::F32, out, a, b, c, mask);
    }
    // Garbage would send an exponential the slow way.
    alignas(Floats) float x[kBlock];
    fill_floats(x, [&](int i) { return blend_words(mask, i, element<Floats>(a.bytes, i), Floats{}); });
    out.newest_load = newest_load_of(a, b, c, mask);
    out.marked = false;
    kFp32Functions.of[int(op)](out.bytes, x, b.bytes, c.bytes);
    zero_inactive_words(out.bytes, mask);
}

void lanewise_any(Math op, Type type, Register& out, const Register& a, const Register& b, const Register& c,
                  const Mask& mask, Line line) {
    if (is_integer(type) && checking()) return check_and_run(op, type, out, a, b, c, mask, line);
    run_any(op, type, out, a, b, c, mask);
}

void shift_by_scalar(Math op, Type type, Register& out, const Register& a, int count, const Mask& mask, Line line) {
    const uint32_t clamped = std::min<uint32_t>(count, 64);  // so that a byte holds it
    if (count >= 0 || !checking()) return lanewise_scalar(op, type, out, a, &clamped, mask);
    Register counts;
    fill_lanes(size_of(type), counts, &clamped, nullptr, false);
    set_mark(counts, 0, kBytes, negative_shift_mark(line));
    run_any(op, type, out, a, counts, counts, mask);
}

void check_wide_divisors(Register& low, const Register& high, Line line) {
    if (!checking()) return;
    const auto is_zero = [&](int lane) { return !unsigned_lane(low, 4, lane) && !unsigned_lane(high, 4, lane); };
    mark_lanes(low, 4, zero_divisor_mark, line, is_zero);
}

void compare(Math op, Type type, Mask& out, const Register& a, const Register& b, const Mask& mask) {
    const int width = size_of(type);
    Register flags;
    propagate_undefined(flags, width, a, b, b);
    compute(op, type, false, lanes_of(width), flags.bytes, a.bytes, b.bytes);
    out = both(mask_of(flags, width), mask);
}

void compare_scalar(Math op, Type type, Mask& out, const Register& a, const void* scalar, const Mask& mask) {
    Register b;
    fill_lanes(size_of(type), b, scalar, nullptr, false);
    compare(op, type, out, a, b, mask);
}

// A subtraction is a + ~b + carry, so a carry of 1 means that nothing is borrowed.
void add_with_carry(bool subtract, Mask& carry_out, Register& out, const Register& a, const Register& b,
                    const Mask* carry_in, const Mask& mask) {
    const uint32_t first = carry_in || subtract, flip = subtract ? ~0u : 0;
    Register carry;
    fill_lanes(4, carry, &first, carry_in, false);
    uint64_t sums[kBlock];
    fill<uint64_t>(sums, [&](int i) {
        return uint64_t{element<uint32_t>(a.bytes, i)} + (element<uint32_t>(b.bytes, i) ^ flip) +
               element<uint32_t>(carry.bytes, i);
    });
    propagate_undefined(carry, 4, a, b, carry);
    propagate_undefined(out, 4, carry, carry, carry);
    fill<uint32_t>(out.bytes, [&](int i) { return sums[i]; });
    fill<uint32_t>(carry.bytes, [&](int i) { return sums[i] >> 32; });
    apply_mask(out, 4, mask);
    carry_out = both(mask_of(carry, 4), mask);
}

void multiply_long(Type type, Register& low, Register& high, const Register& a, const Register& b, const Mask& mask) {
    uint64_t products[kBlock];
    if (type == Type::S32) {
        fill<uint64_t>(products,
                       [&](int i) { return int64_t{element<int32_t>(a.bytes, i)} * element<int32_t>(b.bytes, i); });
    } else {
        fill<uint64_t>(products,
                       [&](int i) { return uint64_t{element<uint32_t>(a.bytes, i)} * element<uint32_t>(b.bytes, i); });
    }
    propagate_undefined(low, 4, a, b, b);
    propagate_undefined(high, 4, low, low, low);
    fill<uint32_t>(low.bytes, [&](int i) { return products[i]; });
    fill<uint32_t>(high.bytes, [&](int i) { return products[i] >> 32; });
    apply_mask(low, 4, mask);
    apply_mask(high, 4, mask);
}

void round_lanes(Type type, Register& out, const Register& a, Round round, const Mask& mask) {
    const int width = size_of(type);
    propagate_undefined(out, width, a, a, a);
    round_to_whole(type, out.bytes, a.bytes, lanes_of(width), round, control().truncation(type));
    apply_mask(out, width, mask);
}

// Integers wrap whatever CTRL says. Guess: an FP16 tie rounds to even.
void count_up(Type type, Register& out, const void* start, bool decreasing) {
    const int lanes = lanes_of(size_of(type));
    int16_t steps[kBytes];
    uint8_t ramp[kBytes];
    fill<int16_t, kBytes>(steps, [&](int i) { return decreasing ? lanes - 1 - i : i; });
    convert(type, ramp, Type::S16, steps, lanes);
    fill_lanes(size_of(type), out, start, nullptr, false);
    compute(Math::Add, type, !is_integer(type) && control().saturates_arithmetic(type), lanes, out.bytes, out.bytes,
            ramp);
}

}  // namespace model::vec
