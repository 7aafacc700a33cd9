// The intrinsics of the vector unit, with the types and options that the chip has. Each forwards to the runtime.
// Forms that the compiler never emits are left out; so is MODE_MERGING, except where the hardware has it.
#pragma once

#include "vector_convert.h"
#include "vector_memory.h"
#include "vector_types.h"

namespace model::vec::intrinsics {

// Masks.

#define MODEL_MASKS(suffix, width)                                                                                    \
    template <int count, int every, int fraction>                                                                     \
    MODEL_INLINE MaskReg pset_##suffix(Pattern<count, every, fraction>, MODEL_LINE) {                                 \
        MaskReg out(nullptr);                                                                                         \
        MODEL_REPORT(Vector, pset_##suffix, writes(out));                                                             \
        set_lanes(width, out, fraction == 1 ? count : count / width / fraction, every);                               \
        return out;                                                                                                   \
    }                                                                                                                 \
    MODEL_INLINE MaskReg plt_##suffix(uint32_t& count, PostUpdate, MODEL_LINE) {                                      \
        MaskReg out(nullptr);                                                                                         \
        MODEL_REPORT(Vector, plt_##suffix, writes(out), number("count", count));                                      \
        first_lanes(width, out, count, line);                                                                         \
        count = count > 256 / width ? count - 256 / width : 0;                                                        \
        return out;                                                                                                   \
    }                                                                                                                 \
    MODEL_INLINE void pintlv_##suffix(MaskReg& low, MaskReg& high, const MaskReg& a, const MaskReg& b, MODEL_LINE) {  \
        MODEL_REPORT(Vector, pintlv_##suffix, writes(low), writes(high), a, b);                                       \
        mask_interleave(width, low, high, a, b);                                                                      \
    }                                                                                                                 \
    MODEL_INLINE void pdintlv_##suffix(MaskReg& even, MaskReg& odd, const MaskReg& a, const MaskReg& b, MODEL_LINE) { \
        MODEL_REPORT(Vector, pdintlv_##suffix, writes(even), writes(odd), a, b);                                      \
        mask_deinterleave(width, even, odd, a, b);                                                                    \
    }
MODEL_MASKS(b8, 1)
MODEL_MASKS(b16, 2)
MODEL_MASKS(b32, 4)

#define MODEL_MASK_LOGIC(name, op)                                                                         \
    MODEL_INLINE void name(MaskReg& d, const MaskReg& a, const MaskReg& b, const MaskReg& m, MODEL_LINE) { \
        MODEL_REPORT(Vector, name, writes(d), a, b, m);                                                    \
        mask_logic(Logic::op, d, a, b, m);                                                                 \
    }
MODEL_MASK_LOGIC(pand, And)
MODEL_MASK_LOGIC(por, Or)
MODEL_MASK_LOGIC(pxor, Xor)

MODEL_INLINE void pnot(MaskReg& d, const MaskReg& a, const MaskReg& m, MODEL_LINE) {
    MODEL_REPORT(Vector, pnot, writes(d), a, m);
    mask_logic(Logic::Not, d, a, a, m);
}
MODEL_INLINE void pmov(MaskReg& d, const MaskReg& a, const MaskReg& m, MODEL_LINE) {
    MODEL_REPORT(Vector, pmov, writes(d), a, m);
    mask_logic(Logic::Move, d, a, a, m);
}
MODEL_INLINE void pmov(MaskReg& d, const MaskReg& a, MODEL_LINE) {
    MODEL_REPORT(Vector, pmov, writes(d), a);
    static_cast<Mask&>(d) = a;
}
MODEL_INLINE void psel(MaskReg& d, const MaskReg& a, const MaskReg& b, const MaskReg& m, MODEL_LINE) {
    MODEL_REPORT(Vector, psel, writes(d), a, b, m);
    mask_select(d, a, b, m);
}

template <int half>
MODEL_INLINE void ppack(MaskReg& d, const MaskReg& a, Half<half>, MODEL_LINE) {
    MODEL_REPORT(Vector, ppack, writes(d), a);
    mask_pack(d, a, half);
}

template <int half>
MODEL_INLINE void punpack(MaskReg& d, const MaskReg& a, Half<half>, MODEL_LINE) {
    MODEL_REPORT(Vector, punpack, writes(d), a);
    mask_unpack(d, a, half);
}

template <typename T>
MODEL_INLINE void movvp(MaskReg& d, const RegTensor<T>& a, int16_t chunk, MODEL_LINE) {
    MODEL_REQUIRE(movvp, is_in<T>(kSet<uint16_t, uint32_t>));
    MODEL_REPORT(Vector, movvp, writes(d), a);
    mask_from_register(sizeof(T), d, a, chunk, line);
}

#define MODEL_SPECIAL_MASK(name, width)          \
    MODEL_INLINE MaskReg name(MODEL_LINE) {      \
        MaskReg out(nullptr);                    \
        MODEL_REPORT(Vector, name, writes(out)); \
        mask_from_special_register(width, out);  \
        return out;                              \
    }
MODEL_SPECIAL_MASK(movp_b16, 2)
MODEL_SPECIAL_MASK(movp_b32, 4)

// Lane by lane.

#define MODEL_UNARY(name, op, types)                                                                             \
    template <typename T>                                                                                        \
    MODEL_INLINE void name(RegTensor<T>& d, const RegTensor<T>& a, const MaskReg& m, Zeroing = {}, MODEL_LINE) { \
        MODEL_REQUIRE(name, is_in<T>(types));                                                                    \
        MODEL_REPORT(Vector, name, writes(d), a, m);                                                             \
        lanewise(Math::op, type_of<T>, d, a, a, a, m, line);                                                     \
    }
MODEL_UNARY(vabs, Abs, kSigned | kFloats)
MODEL_UNARY(vneg, Neg, kSigned | kFloats)
MODEL_UNARY(vrelu, Relu, kSet<int32_t> | kFloats)
MODEL_UNARY(vnot, Not, kMovable)
MODEL_UNARY(vexp, Exp, kFloats)
MODEL_UNARY(vln, Ln, kFloats)
MODEL_UNARY(vsqrt, Sqrt, kFloats)

// The last arguments are the three operands of `op`.
#define MODEL_TWO_REGISTERS(name, op, types, ...)                                                           \
    template <typename T>                                                                                   \
    MODEL_INLINE void name(RegTensor<T>& d, const RegTensor<T>& a, const RegTensor<T>& b, const MaskReg& m, \
                           Zeroing = {}, MODEL_LINE) {                                                      \
        MODEL_REQUIRE(name, is_in<T>(types));                                                               \
        MODEL_REPORT(Vector, name, Math::op == Math::MulAdd ? updates(d) : writes(d), a, b, m);             \
        lanewise(Math::op, type_of<T>, d, __VA_ARGS__, m, line);                                            \
    }
#define MODEL_BINARY(name, op, types) MODEL_TWO_REGISTERS(name, op, types, a, b, b)
MODEL_BINARY(vadd, Add, kNumbers)
MODEL_BINARY(vsub, Sub, kNumbers)
MODEL_BINARY(vmul, Mul, kWideInts | kAllFloats)
MODEL_BINARY(vdiv, Div, kWideInts | kFloats)
MODEL_BINARY(vmax, Max, kNumbers)
MODEL_BINARY(vmin, Min, kNumbers)
MODEL_BINARY(vabsdif, AbsDiff, kFloats)
MODEL_BINARY(vprelu, Prelu, kFloats)
MODEL_BINARY(vand, And, kMovable)
MODEL_BINARY(vor, Or, kMovable)
MODEL_BINARY(vxor, Xor, kMovable)
MODEL_TWO_REGISTERS(vmula, MulAdd, kWideInts | kAllFloats, a, b, d)
MODEL_TWO_REGISTERS(vmadd, MulAdd, kAllFloats, d, a, b)

#define MODEL_WITH_SCALAR(name, op, types)                                                                      \
    template <typename T>                                                                                       \
    MODEL_INLINE void name(RegTensor<T>& d, const RegTensor<T>& a, Scalar<T> s, const MaskReg& m, Zeroing = {}, \
                           MODEL_LINE) {                                                                        \
        MODEL_REQUIRE(name, is_in<T>(types));                                                                   \
        MODEL_REPORT(Vector, name, Math::op == Math::MulAdd ? updates(d) : writes(d), a, m);                    \
        lanewise_scalar(Math::op, type_of<T>, d, a, &s, m);                                                     \
    }
MODEL_WITH_SCALAR(vadds, Add, kNumbers)
MODEL_WITH_SCALAR(vmuls, Mul, kWideInts | kAllFloats)
MODEL_WITH_SCALAR(vmaxs, Max, kNumbers)
MODEL_WITH_SCALAR(vmins, Min, kNumbers)
MODEL_WITH_SCALAR(vlrelu, Prelu, kFloats)
MODEL_WITH_SCALAR(vaxpy, MulAdd, kFloats)

#define MODEL_SHIFT(name, op)                                                                                    \
    template <typename T, typename Count>                                                                        \
    MODEL_INLINE void name(RegTensor<T>& d, const RegTensor<T>& a, const RegTensor<Count>& n, const MaskReg& m,  \
                           Zeroing = {}, MODEL_LINE) {                                                           \
        MODEL_REQUIRE(name, is_in<T>(kInts) && is_in<Count>(kSigned) && sizeof(Count) == sizeof(T));             \
        MODEL_REPORT(Vector, name, writes(d), a, n, m);                                                          \
        lanewise(Math::op, type_of<T>, d, a, n, n, m, line);                                                     \
    }                                                                                                            \
    template <typename T>                                                                                        \
    MODEL_INLINE void name##s(RegTensor<T>& d, const RegTensor<T>& a, int16_t n, const MaskReg& m, Zeroing = {}, \
                              MODEL_LINE) {                                                                      \
        MODEL_REQUIRE(name##s, is_in<T>(kInts));                                                                 \
        MODEL_REPORT(Vector, name##s, writes(d), a, m);                                                          \
        shift_by_scalar(Math::op, type_of<T>, d, a, n, m, line);                                                 \
    }
MODEL_SHIFT(vshl, ShiftLeft)
MODEL_SHIFT(vshr, ShiftRight)

#define MODEL_COMPARE(suffix, op)                                                                                    \
    template <typename T>                                                                                            \
    MODEL_INLINE void vcmp_##suffix(MaskReg& d, const RegTensor<T>& a, const RegTensor<T>& b, const MaskReg& m,      \
                                    MODEL_LINE) {                                                                    \
        MODEL_REQUIRE(vcmp, is_in<T>(kNumbers));                                                                     \
        MODEL_REPORT(Vector, vcmp_##suffix, writes(d), a, b, m);                                                     \
        compare(Math::op, type_of<T>, d, a, b, m);                                                                   \
    }                                                                                                                \
    template <typename T>                                                                                            \
    MODEL_INLINE void vcmps_##suffix(MaskReg& d, const RegTensor<T>& a, Scalar<T> s, const MaskReg& m, MODEL_LINE) { \
        MODEL_REQUIRE(vcmps, is_in<T>(kNumbers));                                                                    \
        MODEL_REPORT(Vector, vcmps_##suffix, writes(d), a, m);                                                       \
        compare_scalar(Math::op, type_of<T>, d, a, &s, m);                                                           \
    }
MODEL_COMPARE(eq, Eq)
MODEL_COMPARE(ne, Ne)
MODEL_COMPARE(lt, Lt)
MODEL_COMPARE(le, Le)
MODEL_COMPARE(gt, Gt)
MODEL_COMPARE(ge, Ge)

#define MODEL_CARRY(name, subtract)                                                                          \
    template <typename T>                                                                                    \
    MODEL_INLINE void name(MaskReg& carry, RegTensor<T>& d, const RegTensor<T>& a, const RegTensor<T>& b,    \
                           const MaskReg& m, MODEL_LINE) {                                                   \
        MODEL_REQUIRE(name, is_in<T>(kWords));                                                               \
        MODEL_REPORT(Vector, name, writes(d), writes(carry), a, b, m);                                       \
        add_with_carry(subtract, carry, d, a, b, nullptr, m);                                                \
    }                                                                                                        \
    template <typename T>                                                                                    \
    MODEL_INLINE void name##s(MaskReg& carry, RegTensor<T>& d, const RegTensor<T>& a, const RegTensor<T>& b, \
                              const MaskReg& carry_in, const MaskReg& m, MODEL_LINE) {                       \
        MODEL_REQUIRE(name##s, is_in<T>(kWords));                                                            \
        MODEL_REPORT(Vector, name##s, writes(d), writes(carry), a, b, carry_in, m);                          \
        add_with_carry(subtract, carry, d, a, b, &carry_in, m);                                              \
    }
MODEL_CARRY(vaddc, false)
MODEL_CARRY(vsubc, true)

template <typename T>
MODEL_INLINE void vmull(RegTensor<T>& low, RegTensor<T>& high, const RegTensor<T>& a, const RegTensor<T>& b,
                        const MaskReg& m, MODEL_LINE) {
    MODEL_REQUIRE(vmull, is_in<T>(kWords));
    MODEL_REPORT(Vector, vmull, writes(low), writes(high), a, b, m);
    multiply_long(type_of<T>, low, high, a, b, m);
}

// Reductions.

// Whether a sum of `From` is kept in `To`: 16-bit integers widen.
template <typename To, typename From>
inline constexpr bool kSumsInto =
    is_in<To>(kWords | kFloats) && (type_of<From> == Type::S16   ? type_of<To> == Type::S32
                                    : type_of<From> == Type::U16 ? type_of<To> == Type::U32
                                                                 : __is_same(To, From));

#define MODEL_REDUCE(name, op, bytes, ...)                                                                          \
    template <typename T, typename From>                                                                            \
    MODEL_INLINE void name(RegTensor<T>& d, const RegTensor<From>& a, const MaskReg& m, Zeroing = {}, MODEL_LINE) { \
        MODEL_REQUIRE(name, __VA_ARGS__);                                                                           \
        MODEL_REPORT(Vector, name, writes(d), a, m);                                                                \
        reduce(Math::op, type_of<T>, d, type_of<From>, a, m, bytes);                                                \
    }
#define MODEL_SAME(types) __is_same(T, From) && is_in<T>(types)
MODEL_REDUCE(vcadd, Add, 256, kSumsInto<T, From>)
MODEL_REDUCE(vcmax, Max, 256, MODEL_SAME(kWideInts | kFloats))
MODEL_REDUCE(vcmin, Min, 256, MODEL_SAME(kWideInts | kFloats))
MODEL_REDUCE(vcgadd, Add, 32, kSumsInto<T, From> || (MODEL_SAME(kWideInts)))
MODEL_REDUCE(vcgmax, Max, 32, MODEL_SAME(kWideInts | kFloats))
MODEL_REDUCE(vcgmin, Min, 32, MODEL_SAME(kWideInts | kFloats))
MODEL_REDUCE(vcpadd, Add, 2 * sizeof(T), MODEL_SAME(kFloats))

template <int half>
MODEL_INLINE void chistv2(vector_u16& d, const vector_u8& a, const MaskReg& m, Bins<half>, MODEL_LINE) {
    MODEL_REPORT(Vector, chistv2, updates(d), a, m);
    histogram(true, d, a, m, half);
}

template <int half>
MODEL_INLINE void dhistv2(vector_u16& d, const vector_u8& a, const MaskReg& m, Bins<half>, MODEL_LINE) {
    MODEL_REPORT(Vector, dhistv2, updates(d), a, m);
    histogram(false, d, a, m, half);
}

// Filling, moving and rearranging.

template <typename T>
MODEL_INLINE void vbr(RegTensor<T>& d, Scalar<T> s, MODEL_LINE) {
    MODEL_REQUIRE(vbr, is_in<T>(kMovable));
    MODEL_REPORT(Vector, vbr, writes(d));
    fill_lanes(sizeof(T), d, &s, nullptr, false);
}

template <typename T, bool merging>
MODEL_INLINE void vdup(RegTensor<T>& d, Scalar<T> s, const MaskReg& m, Merging<merging>, MODEL_LINE) {
    MODEL_REQUIRE(vdup, is_in<T>(kMovable));
    MODEL_REPORT(Vector, vdup, merging ? updates(d) : writes(d), m);
    fill_lanes(sizeof(T), d, &s, &m, merging);
}

template <typename T, bool highest, bool merging>
MODEL_INLINE void vdup(RegTensor<T>& d, const RegTensor<T>& a, const MaskReg& m, Highest<highest>, Merging<merging>,
                       MODEL_LINE) {
    MODEL_REQUIRE(vdup, is_in<T>(kMovable));
    MODEL_REPORT(Vector, vdup, merging ? updates(d) : writes(d), a, m);
    fill_from_lane(sizeof(T), d, a, highest, m, merging);
}

template <typename T, bool decreasing = false>
MODEL_INLINE void vci(RegTensor<T>& d, Scalar<T> start, Decreasing<decreasing> = {}, MODEL_LINE) {
    MODEL_REQUIRE(vci, is_in<T>(kSigned | kFloats));
    MODEL_REPORT(Vector, vci, writes(d));
    count_up(type_of<T>, d, &start, decreasing);
}

template <typename T>
MODEL_INLINE void vmov(RegTensor<T>& d, const RegTensor<T>& a, MODEL_LINE) {
    MODEL_REQUIRE(vmov, is_in<T>(kNumbers | kSet<int64_t>));
    MODEL_REPORT(Vector, vmov, writes(d), a);
    assign(d, a);
}

template <typename T>
MODEL_INLINE void vmov(RegTensor<T>& d, const RegTensor<T>& a, const MaskReg& m, Merging<true> = {}, MODEL_LINE) {
    MODEL_REQUIRE(vmov, is_in<T>(kNumbers));
    MODEL_REPORT(Vector, vmov, updates(d), a, m);
    select(sizeof(T), d, a, d, m);
}

template <typename T>
MODEL_INLINE void vsel(RegTensor<T>& d, const RegTensor<T>& a, const RegTensor<T>& b, const MaskReg& m, MODEL_LINE) {
    MODEL_REQUIRE(vsel, is_in<T>(kMovable));
    MODEL_REPORT(Vector, vsel, writes(d), a, b, m);
    select(sizeof(T), d, a, b, m);
}

template <typename T, typename Index>
MODEL_INLINE void vselr(RegTensor<T>& d, const RegTensor<T>& a, const RegTensor<Index>& index, MODEL_LINE) {
    MODEL_REQUIRE(vselr,
                  is_in<T>(kMovable & ~kSet<float>) && is_in<Index>(kInts & ~kSigned) && sizeof(Index) == sizeof(T));
    MODEL_REPORT(Vector, vselr, writes(d), a, index);
    permute(sizeof(T), d, a, index);
}

#define MODEL_ZIP(name, call)                                                                                \
    template <typename T>                                                                                    \
    MODEL_INLINE void name(RegTensor<T>& d0, RegTensor<T>& d1, const RegTensor<T>& a, const RegTensor<T>& b, \
                           MODEL_LINE) {                                                                     \
        MODEL_REQUIRE(name, is_in<T>(kMovable));                                                             \
        MODEL_REPORT(Vector, name, writes(d0), writes(d1), a, b);                                            \
        call(sizeof(T), d0, d1, a, b);                                                                       \
    }
MODEL_ZIP(vintlv, interleave)
MODEL_ZIP(vdintlv, deinterleave)

template <typename T, typename From, int half, typename Mode = NoMode>
MODEL_INLINE void vpack(RegTensor<T>& d, const RegTensor<From>& a, Half<half>, Mode = {}, MODEL_LINE) {
    MODEL_REQUIRE(vpack, is_in<T>(kInts & ~kSigned) && is_in<From>(kInts) && sizeof(From) == 2 * sizeof(T) &&
                             (__is_same(Mode, NoMode) || __is_same(Mode, Zeroing)));
    MODEL_REPORT(Vector, vpack, writes(d), a);
    pack(sizeof(T), d, a, half);
}

template <typename T, typename From, int half>
MODEL_INLINE void vunpack(RegTensor<T>& d, const RegTensor<From>& a, Half<half>, MODEL_LINE) {
    MODEL_REQUIRE(vunpack, is_in<T>(kInts) && is_in<From>(kInts) && sizeof(T) == 2 * sizeof(From) &&
                               is_in<T>(kSigned) == is_in<From>(kSigned));
    MODEL_REPORT(Vector, vunpack, writes(d), a);
    unpack(type_of<T>, d, type_of<From>, a, half);
}

template <typename T, bool record = true>
MODEL_INLINE void vsqz(RegTensor<T>& d, const RegTensor<T>& a, const MaskReg& m, Recording<record> = {}, MODEL_LINE) {
    MODEL_REQUIRE(vsqz, is_in<T>(kMovable | kSet<hifloat8_t>));
    MODEL_REPORT(Vector, vsqz, writes(d), a, m);
    squeeze(sizeof(T), d, a, m, record);
}

template <typename T>
MODEL_INLINE void vusqz(RegTensor<T>& d, const MaskReg& m, MODEL_LINE) {
    MODEL_REQUIRE(vusqz, is_in<T>(kInts));
    MODEL_REPORT(Vector, vusqz, writes(d), m);
    count_active(sizeof(T), d, m);
}

}  // namespace model::vec::intrinsics

using namespace model::vec::intrinsics;
