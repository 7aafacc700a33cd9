// Instructions that work lane by lane.
#include "vector/lanes.h"

namespace model::vec {
namespace {

int64_t integer_lane(const Register& reg, Type type, int lane) {
    return with_integer(type, [&](auto zero) -> int64_t { return element<decltype(zero)>(reg.bytes, lane); });
}

// The first active lane of `b` that is defined and meets `condition`, or -1.
template <class Condition>
int find_lane(const Register& b, int width, const Mask& mask, Condition condition) {
    for (int byte = 0; byte < kBytes; byte += width) {
        if (condition(byte / width) && surely_active(mask, byte) && !mark_at(b, byte, width)) return byte / width;
    }
    return -1;
}

void report_negative_shift(Line line, const std::string& count) {
    warn("negative-shift", line, [&] {
        return Details{"the shift count is " + count + ", and the result of a negative count is undefined",
                       "clamp the count to 0 or more, or mask those lanes off"};
    });
}

[[gnu::noinline]] void check_shift_counts(int width, const Register& counts, const Mask& mask, Line line) {
    const Type type = width == 1 ? Type::S8 : width == 2 ? Type::S16 : Type::S32;
    uint64_t signs = 0;
    for (int i = 0; i < kBytes / 8; ++i) signs |= element<uint64_t>(counts.bytes, i);
    if (!(signs & ~uint64_t{0} / (~uint64_t{0} >> (64 - 8 * width)) << (8 * width - 1))) return;
    const int lane = find_lane(counts, width, mask, [&](int i) { return integer_lane(counts, type, i) < 0; });
    if (lane >= 0) report_negative_shift(line, format("%d in lane %d", int(integer_lane(counts, type, lane)), lane));
}

[[gnu::noinline]] void check_divisors(Type type, const Register& a, const Register& b, const Mask& mask, Line line) {
    const int width = size_of(type);
    const int zero = find_lane(b, width, mask, [&](int i) { return integer_lane(b, type, i) == 0; });
    if (zero >= 0) {
        warn("zero-divisor", line, [&] {
            return Details{format("integer division by zero in lane %d, whose result on the chip is unknown", zero),
                           "mask off the lanes whose divisor is 0"};
        });
    }
    const int overflow = find_lane(b, width, mask, [&](int i) {
        return integer_lane(b, type, i) == -1 && integer_lane(a, type, i) == -(int64_t{1} << (8 * width - 1)) &&
               !mark_at(a, i * width, width);
    });
    if (overflow >= 0) {
        warn("division-overflow", line, [&] {
            return Details{
                format("lane %d divides the lowest integer by -1, whose result on the chip is unknown", overflow)};
        });
    }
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
        derive(out, width, a, b, c);
    }
    compute(op, type, control().saturates_arithmetic(type), lanes_of(width), out.bytes, a.bytes, b.bytes, c.bytes);
    govern(out, width, mask);
}

// Most instructions of most kernels work on every lane of defined FP32 values.
MODEL_INLINE void run(Math op, Type type, Register& out, const Register& a, const Register& b, const Register& c,
                      const Mask& mask) {
    if (type != Type::F32 || (a.marked | b.marked | c.marked) || !all_active(mask, 4))
        return run_any(op, type, out, a, b, c, mask);
    out.marked = false;
    out.newest_load = std::max(std::max(a.newest_load, b.newest_load), std::max(c.newest_load, mask.newest_load));
    kFp32Functions[int(op)](out.bytes, a.bytes, b.bytes, c.bytes);
}

[[gnu::noinline]] void check_and_run(Math op, Type type, Register& out, const Register& a, const Register& b,
                                     const Register& c, const Mask& mask, Line line) {
    if (op == Math::ShiftLeft || op == Math::ShiftRight) check_shift_counts(size_of(type), b, mask, line);
    if (op == Math::Div) check_divisors(type, a, b, mask, line);
    run_any(op, type, out, a, b, c, mask);
}

}  // namespace

void lanewise(Math op, Type type, Register& out, const Register& a, const Register& b, const Register& c,
              const Mask& mask, Line line) {
    if (is_integer(type) && checking()) return check_and_run(op, type, out, a, b, c, mask, line);
    run(op, type, out, a, b, c, mask);
}

void lanewise_scalar(Math op, Type type, Register& out, const Register& a, const void* scalar, const Mask& mask) {
    Register b;
    repeat(size_of(type), b.bytes, scalar);
    b.marked = false;
    b.newest_load = 0;
    run(op, type, out, a, b, op == Math::MulAdd ? out : b, mask);
}

void shift_by_scalar(Math op, Type type, Register& out, const Register& a, int count, const Mask& mask, Line line) {
    if (count < 0 && checking() && find_lane(a, size_of(type), mask, [](int) { return true; }) >= 0) {
        report_negative_shift(line, format("%d", count));
    }
    const uint32_t clamped = std::min<uint32_t>(count, 64);  // so that a byte holds it
    lanewise_scalar(op, type, out, a, &clamped, mask);
}

void compare(Math op, Type type, Mask& out, const Register& a, const Register& b, const Mask& mask) {
    const int width = size_of(type);
    Register flags;
    derive(flags, width, a, b, b);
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
    derive(carry, 4, a, b, carry);
    derive(out, 4, carry, carry, carry);
    fill<uint32_t>(out.bytes, [&](int i) { return sums[i]; });
    fill<uint32_t>(carry.bytes, [&](int i) { return sums[i] >> 32; });
    govern(out, 4, mask);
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
    derive(low, 4, a, b, b);
    derive(high, 4, low, low, low);
    fill<uint32_t>(low.bytes, [&](int i) { return products[i]; });
    fill<uint32_t>(high.bytes, [&](int i) { return products[i] >> 32; });
    govern(low, 4, mask);
    govern(high, 4, mask);
}

void round_lanes(Type type, Register& out, const Register& a, Round round, const Mask& mask) {
    const int width = size_of(type);
    derive(out, width, a, a, a);
    round_to_whole(type, out.bytes, a.bytes, lanes_of(width), round);
    govern(out, width, mask);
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
