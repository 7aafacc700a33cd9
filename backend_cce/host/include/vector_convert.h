// The intrinsics that round or change a lane's type.
#pragma once

#include "vector_types.h"

namespace model::vec {

// The options that a conversion takes, in order.
enum class Options { None, Round, RoundSat, SatRound, Part, RoundPart, SatPart, RoundSatPart };

template <typename To, typename From>
constexpr Options options_of() {
    constexpr uint32_t kFp8 = kSet<float8_e4m3_t, float8_e5m2_t, hifloat8_t>, kInt4 = kSet<int4x2_t>;
    constexpr uint32_t kF16 = kSet<half>, kBF16 = kSet<bfloat16_t>, kF32 = kSet<float>, kHiF8 = kSet<hifloat8_t>;
    constexpr uint32_t kS8 = kSet<int8_t>, kS16 = kSet<int16_t>, kS32 = kSet<int32_t>, kS64 = kSet<int64_t>;
    constexpr uint32_t kU8 = kSet<uint8_t>, kU16 = kSet<uint16_t>, kU32 = kSet<uint32_t>;
    constexpr struct {
        uint32_t from, to;
        Options options;
    } kPairs[] = {
        {kInt4, kF16 | kBF16 | kS16, Options::Part},
        {kS8, kS16 | kS32 | kF16, Options::Part},
        {kU8, kU16 | kU32 | kF16, Options::Part},
        {kS16, kS32 | kU32 | kF32, Options::Part},
        {kS16, kF16, Options::Round},
        {kS16, kU8 | kInt4, Options::SatPart},
        {kU16, kU32, Options::Part},
        {kU16, kU8, Options::SatPart},
        {kS32, kS64, Options::Part},
        {kS32, kF32, Options::Round},
        {kS32 | kU32, kS16 | kU16 | kU8, Options::SatPart},
        {kS64, kS32, Options::SatPart},
        {kS64, kF32, Options::RoundPart},
        {kF16 | kBF16 | kFp8, kF32, Options::Part},
        {kF16, kBF16, Options::Round},
        {kF16, kS16, Options::RoundSat},
        {kF16, kS32, Options::RoundPart},
        {kF16, kS8 | kU8 | kHiF8 | kInt4, Options::RoundSatPart},
        {kBF16, kF16, Options::SatRound},
        {kBF16, kS32, Options::RoundSatPart},
        {kBF16, kFp4, Options::RoundPart},
        {kF32, kS32, Options::RoundSat},
        {kF32, kF16 | kBF16 | kS16 | kS64 | kFp8, Options::RoundSatPart},
        {kHiF8, kF16, Options::Part},
        {kFp4, kBF16, Options::Part},
    };
    for (const auto& pair : kPairs) {
        if (is_in<From>(pair.from) && is_in<To>(pair.to)) return pair.options;
    }
    return Options::None;
}

constexpr bool can_round(Type to, Type from, Round round) {
    if (to == Type::HiF8) return round == Round::Away || round == Round::Hybrid;
    if (to == Type::E4M3 || to == Type::E5M2) return round == Round::Nearest;
    return round <= Round::Zero || (round == Round::Odd && to == Type::F16 && from == Type::F32);
}

// How many narrow lanes lie in a wide one. A 4-bit pair and two 16-bit lanes count as one lane each.
constexpr int ratio_of(Type a, Type b) {
    return bits_of(a) > bits_of(b) ? bits_of(a) / bits_of(b) : bits_of(b) / bits_of(a);
}

template <Options options, Round round, int ratio, typename To, typename From>
inline constexpr bool kConverts = options == options_of<To, From>() && can_round(type_of<To>, type_of<From>, round) &&
                                  ratio == ratio_of(type_of<To>, type_of<From>);

namespace intrinsics {

// An option that a form lacks has no argument to deduce it from, and keeps its default.
#define MODEL_CONVERT(name, form, allowed, ...)                                                                     \
    template <typename To, typename From, Round round = Round::Nearest, Flag flag = Flag::Off, int ratio = 1,       \
              int slot = 0>                                                                                         \
    MODEL_INLINE void name(RegTensor<To>& d, const RegTensor<From>& a, const MaskReg& m, __VA_ARGS__, Zeroing = {}, \
                           MODEL_LINE) {                                                                            \
        MODEL_REQUIRE(name, (allowed) && kConverts<Options::form, round, ratio, To, From>);                         \
        MODEL_REPORT(Vector, name, writes(d), a, m);                                                                \
        convert_lanes(type_of<To>, d, type_of<From>, a, m, round, flag, slot, line);                                \
    }
MODEL_CONVERT(vcvt, Round, true, Rounding<round>)
MODEL_CONVERT(vcvt, RoundSat, true, Rounding<round>, Saturation<flag>)
MODEL_CONVERT(vcvt, SatRound, true, Saturation<flag>, Rounding<round>)
MODEL_CONVERT(vcvt, Part, true, Part<ratio, slot>)
MODEL_CONVERT(vcvt, RoundPart, true, Rounding<round>, Part<ratio, slot>)
MODEL_CONVERT(vcvt, SatPart, true, Saturation<flag>, Part<ratio, slot>)
MODEL_CONVERT(vcvt, RoundSatPart, true, Rounding<round>, Saturation<flag>, Part<ratio, slot>)

#define MODEL_PAIR(to, from) __is_same(To, to) && __is_same(From, from)
MODEL_CONVERT(vcvt_f162s4, RoundSatPart, MODEL_PAIR(int4x2_t, half), Rounding<round>, Saturation<flag>,
              Part<ratio, slot>)
MODEL_CONVERT(vcvt_s162s4, SatPart, MODEL_PAIR(int4x2_t, int16_t), Saturation<flag>, Part<ratio, slot>)
MODEL_CONVERT(vcvt_s42f16, Part, MODEL_PAIR(half, int4x2_t), Part<ratio, slot>)
MODEL_CONVERT(vcvt_s42bf16, Part, MODEL_PAIR(bfloat16_t, int4x2_t), Part<ratio, slot>)
MODEL_CONVERT(vcvt_s42s16, Part, MODEL_PAIR(int16_t, int4x2_t), Part<ratio, slot>)

template <typename T, Round round>
MODEL_INLINE void vtrc(RegTensor<T>& d, const RegTensor<T>& a, Rounding<round>, const MaskReg& m, Zeroing = {},
                       MODEL_LINE) {
    MODEL_REQUIRE(vtrc, is_in<T>(kAllFloats) && round <= Round::Zero);
    MODEL_REPORT(Vector, vtrc, writes(d), a, m);
    round_lanes(type_of<T>, d, a, round, m);
}

template <typename T, int slot>
MODEL_INLINE void vexpdif(vector_f32& d, const RegTensor<T>& a, const RegTensor<T>& b, const MaskReg& m, Part<2, slot>,
                          MODEL_LINE) {
    MODEL_REQUIRE(vexpdif, is_in<T>(kFloats));
    MODEL_REPORT(Vector, vexpdif, writes(d), a, b, m);
    exp_of_difference(type_of<T>, d, a, b, m, slot, line);
}

template <int slot>
MODEL_INLINE void vmulscvt(vector_f16& d, const vector_f32& a, float s, const MaskReg& m, Part<2, slot>, MODEL_LINE) {
    MODEL_REPORT(Vector, vmulscvt, writes(d), a, m);
    scale_to_half(d, a, s, m, slot);
}

}  // namespace intrinsics
}  // namespace model::vec
