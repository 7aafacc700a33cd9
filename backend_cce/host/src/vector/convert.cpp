// Instructions that change a lane's type. There is one conversion for each wide lane, and the mask is read at the
// source.
#include "vector/lanes.h"

namespace model::vec {
namespace {

// The lane sizes of a conversion. A byte of two 4-bit elements goes with two 16-bit lanes.
struct Widths {
    int to, from;

    Widths(Type to_type, Type from_type)
        : to(bits_of(from_type) == 4 ? 4 : size_of(to_type)), from(bits_of(to_type) == 4 ? 4 : size_of(from_type)) {}

    int wide() const { return std::max(to, from); }
};

// Moves the bit of each wide lane's narrow `slot` to where the wide lane's own is.
Mask seen_from(Mask mask, int narrow, int slot) {
    for (uint64_t& word : mask.bits) word >>= narrow * slot;
    for (uint64_t& word : mask.undefined) word >>= narrow * slot;
    return mask;
}

// Leaves only `slot` of each wide lane marked.
void keep_slot_marks(Register& reg, int narrow, int wide, int slot) {
    if (!reg.marked) return;
    take_slot(narrow, wide, slot, reg.marks, reg.marks);
    put_slot(narrow, wide, slot, reg.marks, reg.marks);
    settle(reg);
}

void run(Type to, Register& out, Type from, const Register& a, const Mask& mask, Round round, Overflow overflow,
         int slot) {
    const Widths widths(to, from);
    const int wide = widths.wide(), count = 8 * kBytes / std::max(bits_of(to), bits_of(from));
    Register source;
    copy(source, a);
    if (widths.from < wide) {
        take_slot(widths.from, wide, slot, source.bytes, source.bytes);
        keep_slot_marks(source, widths.from, wide, slot);
    }
    convert(to, out.bytes, from, source.bytes, count, round, overflow);
    if (widths.to < wide) put_slot(widths.to, wide, slot, out.bytes, out.bytes);
    propagate_undefined(out, wide, source, source, source);
    apply_mask(out, wide, widths.from < wide ? seen_from(mask, widths.from, slot) : mask);
    if (widths.to < wide) keep_slot_marks(out, widths.to, wide, slot);
}

bool differ_where_defined(const Register& a, const Register& b) {
    const Mark* marks = marks_of(a);
    uint8_t difference = 0;
    for (int i = 0; i < kBytes; ++i) difference |= (a.bytes[i] ^ b.bytes[i]) & (marks[i] ? 0 : 0xFF);
    return difference;
}

void report_overridden(Type to, bool asked_to_saturate, Line line) {
    warn("ignored-saturate", line, [&] {
        const int rule = is_integer(to) ? 59 : 48;
        if (!asked_to_saturate) {
            return Details{format("this conversion asks not to saturate but does, because CTRL bit 60 is set and bit "
                                  "%d is clear",
                                  rule),
                           "call pl.set_ctrl_spr(60, 60, 0) first to let saturate= decide"};
        }
        return Details{
            format("this conversion asks to saturate but does not, because CTRL bits 60 and %d are both set", rule),
            format("call pl.set_ctrl_spr(60, 60, 0) first to let saturate= decide, or "
                   "pl.set_ctrl_spr(%d, %d, 0) to saturate every such conversion",
                   rule, rule)};
    });
}

}  // namespace

void convert_lanes(Type to, Register& out, Type from, const Register& a, const Mask& mask, Round round, Flag saturate,
                   int slot, Line line) {
    const Overflow overflow = control().conversion(to, saturate == Flag::On);
    const Overflow asked = control().overflow(to, saturate == Flag::On);
    if (saturate == Flag::Off || overflow == asked || !checking()) {
        return run(to, out, from, a, mask, round, overflow, slot);
    }
    Register wanted;
    run(to, wanted, from, a, mask, round, asked, slot);
    run(to, out, from, a, mask, round, overflow, slot);
    if (differ_where_defined(out, wanted)) report_overridden(to, saturate == Flag::On, line);
}

void exp_of_narrow_difference(Type from, Register& out, const Register& a, const Register& b, const Mask& mask,
                              int slot, Line line) {
    Register x, y;
    run(Type::F32, x, from, a, mask, Round::Nearest, Overflow::Keep, slot);
    run(Type::F32, y, from, b, mask, Round::Nearest, Overflow::Keep, slot);
    lanewise(Math::ExpDiff, Type::F32, out, x, y, y, seen_from(mask, size_of(from), slot), line);
}

// Guess: the product is rounded to FP32 first.
void scale_to_half(Register& out, const Register& a, float scale, const Mask& mask, int slot) {
    Register product;
    lanewise_scalar(Math::Mul, Type::F32, product, a, &scale, mask);
    run(Type::F16, out, Type::F32, product, mask, Round::Away, control().conversion(Type::F16, false), slot);
}

}  // namespace model::vec
