// The registers and options of the vector unit, under the device compiler's names.
#pragma once

#include "model/instruction.h"
#include "model/vector_calls.h"

// A kernel declares one register on a line, so that is its number. The masks that intrinsics return share the default.
#ifdef MODEL_NUMBERS_REGISTERS
#define MODEL_NUMBERED int number = -1;
#define MODEL_NUMBER(line) number = int(line)
#else
#define MODEL_NUMBERED
#define MODEL_NUMBER(line) (void)line
#endif

// A listener knows a register by its address or its number, so it has to hear of copies too: `mask = plt_b32(...)`
// makes one.
#ifdef MODEL_REPORTS
#define MODEL_REPORTED_COPIES(Class, Storage)                           \
    MODEL_REPORTING Class(const Class& other, MODEL_LINE) : Storage() { \
        MODEL_NUMBER(line);                                             \
        *this = other;                                                  \
    }                                                                   \
    MODEL_REPORTING Class& operator=(const Class& other) {              \
        const model::Line line = model::Line::Unknown;                  \
        MODEL_REPORT(Assignment, assign, writes(*this), other);         \
        Storage::operator=(other);                                      \
        return *this;                                                   \
    }
#else
#define MODEL_REPORTED_COPIES(Class, Storage)
#endif

template <typename T>
struct RegTensor : model::Register {
    using Lane = T;
    MODEL_INLINE explicit RegTensor(MODEL_LINE) {
        MODEL_NUMBER(line);
        model::vec::declare(*this, line);
    }
    MODEL_REPORTED_COPIES(RegTensor, model::Register)
    MODEL_NUMBERED
};

struct MaskReg : model::Mask {
    MODEL_INLINE explicit MaskReg(MODEL_LINE) {
        MODEL_NUMBER(line);
        model::vec::declare(*this, line);
    }
    MODEL_INLINE explicit MaskReg(decltype(nullptr)) {}  // for intrinsics, which fill it at once
    MODEL_REPORTED_COPIES(MaskReg, model::Mask)
    MODEL_NUMBERED
};

#ifdef MODEL_NUMBERS_REGISTERS
MODEL_INLINE model::events::Operand model::events::operand(const MaskReg& mask) {
    return numbered(Operand::kMask, kNoType, mask.number);
}
#endif

struct UnalignReg : model::vec::Unaligned {
    MODEL_INLINE UnalignReg() { model::vec::declare(*this); }
    MODEL_INLINE ~UnalignReg() { model::vec::retire(*this); }
    UnalignReg(const UnalignReg&) = delete;
};

struct AddrReg {
    int64_t bytes = 0;
};

using vector_s8 = RegTensor<int8_t>;
using vector_u8 = RegTensor<uint8_t>;
using vector_s16 = RegTensor<int16_t>;
using vector_u16 = RegTensor<uint16_t>;
using vector_s32 = RegTensor<int32_t>;
using vector_u32 = RegTensor<uint32_t>;
using vector_f16 = RegTensor<half>;
using vector_f32 = RegTensor<float>;
using vector_s4x2 = RegTensor<int4x2_t>;

namespace model::vec {

// A scalar operand. It converts to the lane type and plays no part in choosing it.
template <typename T>
using Scalar = typename RegTensor<T>::Lane;

// Sets of lane types, one bit for each.
template <typename... T>
inline constexpr uint32_t kSet = (0u | ... | (1u << static_cast<int>(type_of<T>)));
template <typename T>
constexpr bool is_in(uint32_t set) {
    return set & kSet<T>;
}

inline constexpr uint32_t kWords = kSet<int32_t, uint32_t>;
inline constexpr uint32_t kWideInts = kSet<int16_t, uint16_t> | kWords;
inline constexpr uint32_t kInts = kSet<int8_t, uint8_t> | kWideInts;
inline constexpr uint32_t kSigned = kSet<int8_t, int16_t, int32_t>;
inline constexpr uint32_t kFloats = kSet<half, float>;
inline constexpr uint32_t kAllFloats = kFloats | kSet<bfloat16_t>;
inline constexpr uint32_t kNumbers = kInts | kAllFloats;
inline constexpr uint32_t kMovable = kNumbers | kSet<float8_e4m3_t, float8_e5m2_t, float8_e8m0_t>;
inline constexpr uint32_t kFp4 = kSet<float4_e2m1x2_t, float4_e1m2x2_t>;
inline constexpr uint32_t kMemory = kMovable | kFp4 | kSet<int64_t>;

// Each option is an empty value whose type says what it is, so one in the wrong place does not compile.
#define MODEL_OPTION(Name, ...) \
    template <__VA_ARGS__>      \
    struct Name {}
MODEL_OPTION(Merging, bool);
MODEL_OPTION(Rounding, Round);
MODEL_OPTION(Saturation, Flag);
MODEL_OPTION(Part, int ratio, int slot);
MODEL_OPTION(Half, int);
MODEL_OPTION(Highest, bool);
MODEL_OPTION(Decreasing, bool);
MODEL_OPTION(Recording, bool);
MODEL_OPTION(Bins, int);
MODEL_OPTION(Pattern, int count, int every, int fraction);
MODEL_OPTION(Distribution, Spread, int width);
MODEL_OPTION(Barrier, int earlier, int later);
#undef MODEL_OPTION
struct NoMode {};
struct PostUpdate {};
struct SqueezeCursor {};
using Zeroing = Merging<false>;

}  // namespace model::vec

#define MODEL_REQUIRE(name, ...) \
    static_assert(__VA_ARGS__, "the vector unit has no " #name " for these types or options")

// The accessors of pypto_pro.h for vector functions.
#define PYPTO_ON_PURPOSE(off) (::model::vec::Saturation<::model::vec::Flag::AskedOff>{})
#define PYPTO_CHECK_DIVISORS(low, high) ::model::vec::check_wide_divisors(low, high, ::model::Line(__LINE__))

// clang-format off
#define MODEL_TAG(name, ...) inline constexpr model::vec::__VA_ARGS__ name{};
MODEL_TAG(MODE_ZEROING, Zeroing)  MODEL_TAG(MODE_MERGING, Merging<true>)  MODEL_TAG(MODE_UNKNOWN, NoMode)
MODEL_TAG(POST_UPDATE, PostUpdate)  MODEL_TAG(SPR_AR, SqueezeCursor)
MODEL_TAG(RS_DISABLE, Saturation<model::vec::Flag::Off>)  MODEL_TAG(RS_ENABLE, Saturation<model::vec::Flag::On>)
MODEL_TAG(PART_EVEN, Part<2, 0>)  MODEL_TAG(PART_ODD, Part<2, 1>)
MODEL_TAG(PART_P0, Part<4, 0>)  MODEL_TAG(PART_P1, Part<4, 1>)  MODEL_TAG(PART_P2, Part<4, 2>)  MODEL_TAG(PART_P3, Part<4, 3>)
MODEL_TAG(LOWER, Half<0>)  MODEL_TAG(HIGHER, Half<1>)
MODEL_TAG(POS_LOWEST, Highest<false>)  MODEL_TAG(POS_HIGHEST, Highest<true>)
MODEL_TAG(INC_ORDER, Decreasing<false>)  MODEL_TAG(DEC_ORDER, Decreasing<true>)
MODEL_TAG(MODE_NO_STORED, Recording<false>)  MODEL_TAG(MODE_STORED, Recording<true>)
MODEL_TAG(Bin_N0, Bins<0>)  MODEL_TAG(Bin_N1, Bins<1>)

#define MODEL_ROUND(letter, mode) MODEL_TAG(ROUND_##letter, Rounding<model::Round::mode>)
MODEL_ROUND(R, Nearest)  MODEL_ROUND(A, Away)  MODEL_ROUND(F, Floor)  MODEL_ROUND(C, Ceil)  MODEL_ROUND(Z, Zero)
MODEL_ROUND(O, Odd)  MODEL_ROUND(H, Hybrid)

#define MODEL_PREFIX(n) MODEL_TAG(PAT_VL##n, Pattern<n, 1, 1>)
MODEL_PREFIX(1)  MODEL_PREFIX(2)  MODEL_PREFIX(3)  MODEL_PREFIX(4)  MODEL_PREFIX(8)
MODEL_PREFIX(16)  MODEL_PREFIX(32)  MODEL_PREFIX(64)  MODEL_PREFIX(128)
MODEL_TAG(PAT_ALL, Pattern<256, 1, 1>)  MODEL_TAG(PAT_ALLF, Pattern<0, 1, 1>)
MODEL_TAG(PAT_M3, Pattern<256, 3, 1>)  MODEL_TAG(PAT_M4, Pattern<256, 4, 1>)
MODEL_TAG(PAT_H, Pattern<256, 1, 2>)  MODEL_TAG(PAT_Q, Pattern<256, 1, 4>)

#define MODEL_DIST(name, spread, width) MODEL_TAG(name, Distribution<model::vec::Spread::spread, width>)
#define MODEL_DIST_8_16(name, spread) MODEL_DIST(name##_B8, spread, 1) MODEL_DIST(name##_B16, spread, 2)
#define MODEL_DIST_8_16_32(name, spread) MODEL_DIST_8_16(name, spread) MODEL_DIST(name##_B32, spread, 4)
MODEL_DIST(NORM, Plain, 1)  MODEL_DIST(BLK, Block, 1)  MODEL_DIST_8_16_32(BRC, Broadcast)
MODEL_DIST_8_16(US, Upsample)  MODEL_DIST_8_16(DS, Downsample)
MODEL_DIST_8_16_32(UNPK, Unpack)  MODEL_DIST(UNPK4_B8, Unpack4, 1)
MODEL_DIST(E2B_B16, ElementToBlock, 2)  MODEL_DIST(E2B_B32, ElementToBlock, 4)
MODEL_DIST_8_16_32(NORM, Lanes)  MODEL_DIST_8_16_32(ONEPT, First)
MODEL_DIST(PK_B16, Pack, 2)  MODEL_DIST(PK_B32, Pack, 4)  MODEL_DIST(PK_B64, Pack, 8)  MODEL_DIST(PK4_B32, Pack4, 4)
MODEL_DIST_8_16_32(DINTLV, Deinterleave)  MODEL_DIST_8_16_32(INTLV, Interleave)
MODEL_DIST(US, MaskUpsample, 1)  MODEL_DIST(DS, MaskDownsample, 1)  MODEL_DIST(PK, MaskPack, 1)

// The bits are vector loads (1), vector stores (2), scalar loads (4) and scalar stores (8).
MODEL_TAG(VV_ALL, Barrier<3, 3>)  MODEL_TAG(VST_VLD, Barrier<2, 1>)  MODEL_TAG(VLD_VST, Barrier<1, 2>)  MODEL_TAG(VST_VST, Barrier<2, 2>)
MODEL_TAG(VS_ALL, Barrier<3, 12>)  MODEL_TAG(VST_LD, Barrier<2, 4>)  MODEL_TAG(VLD_ST, Barrier<1, 8>)  MODEL_TAG(VST_ST, Barrier<2, 8>)
MODEL_TAG(SV_ALL, Barrier<12, 3>)  MODEL_TAG(ST_VLD, Barrier<8, 1>)  MODEL_TAG(LD_VST, Barrier<4, 2>)  MODEL_TAG(ST_VST, Barrier<8, 2>)
    // clang-format on
