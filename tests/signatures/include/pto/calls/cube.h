// Moves between tiles, matmuls, and the ways out of the accumulator: pto-isa's common/pto_instr.hpp for the overloads,
// and npu/a5/{TMov,TExtract,TInsert,TMatmul,TStore,common}.hpp for the rules.
#pragma once

// npu/a5/TStore.hpp, SetAtomicAdd
void set_atomic_f32();
void set_atomic_f16();
void set_atomic_bf16();
void set_atomic_s8();
void set_atomic_s16();
void set_atomic_s32();
void set_atomic_add();
void set_atomic_none();

namespace rule {

using pto::TileType;

template <typename Tile>
using Of = typename Tile::Element;

template <typename T>
constexpr bool is_fp8 = one_of<T, float8_e4m3_t, float8_e5m2_t>;

template <typename T>
constexpr bool is_cube_type =
    is_fp8<T> || is_fp4<T> || one_of<T, int8_t, hifloat8_t, half, bfloat16_t, float, float8_e8m0_t>;

template <typename Acc, typename To, bool is_scaled>
void convert() {
    static_assert(Acc::space == TileType::Acc && Acc::format == Format::NZ, "the source must be an NZ Acc tile");
    constexpr bool is_float = one_of<Of<Acc>, float>;
    static_assert(is_float || one_of<Of<Acc>, int32_t>, "Acc holds FP32 or INT32");
    if constexpr (is_scaled) {
        static_assert(
            one_of<To, int8_t, uint8_t, half, bfloat16_t> || (is_float && one_of<To, hifloat8_t, float8_e4m3_t, float>),
            "no such conversion with a scale");
    } else {
        static_assert(is_float ? one_of<To, float, half, bfloat16_t> : one_of<To, int32_t>,
                      "no such conversion without a scale");
    }
}

template <typename To, typename Acc, bool is_scaled>
void drain() {
    convert<Acc, Of<To>, is_scaled>();
    static_assert(among(To::space, TileType::Vec, TileType::Mat), "Acc goes to Vec or Mat");
    static_assert(among(To::format, Format::ND, Format::DN, Format::NZ), "Acc goes to ND, DN or NZ");
}

template <typename To, typename Acc, bool is_scaled, pto::AccToVecMode mode>
void drain_to_vec() {
    drain<To, Acc, is_scaled>();
    static_assert(To::space == TileType::Vec, "a mode needs a Vec target");
    static_assert(
        mode < pto::AccToVecMode::DualModeSplitM || (!is_scaled && one_of<Of<To>, Of<Acc>> && To::format != Format::DN),
        "a dual mode neither converts nor transposes");
}

template <typename To, typename From>
void to_operand() {
    static_assert(is_cube_type<Of<To>> && one_of<Of<To>, Of<From>>, "the dtypes differ, or the cube lacks them");
    constexpr bool is_boxed = among(From::format, Format::NZ, Format::ZN);
    constexpr bool is_vector = From::rows == 1 && From::format == Format::ND;
    static_assert((To::space == TileType::Left && To::format == Format::NZ && (is_boxed || is_vector)) ||
                      (To::space == TileType::Right && To::format == Format::ZN && is_boxed) ||
                      (To::space == TileType::ScaleLeft && To::format == Format::ZZ && From::format == Format::ZZ) ||
                      (To::space == TileType::ScaleRight && To::format == Format::NN && From::format == Format::NN),
                  "no such move out of Mat");
    static_assert(!is_vector || (To::cols * sizeof(Of<To>) % 512 == 0 && From::cols * sizeof(Of<To>) % 512 == 0),
                  "a vector is whole boxes");
}

template <typename To, typename From>
void to_table() {
    constexpr int bytes = To::cols * sizeof(Of<To>);
    static_assert(From::rows == 1 && bytes <= 4096, "a table is one row of at most 4096 bytes");
    if constexpr (To::space == TileType::Scaling) {
        static_assert(one_of<Of<To>, int64_t, uint64_t> && bytes % 128 == 0, "scales are 64-bit words, in sixteens");
    } else {
        static_assert(one_of<Of<To>, float> ? one_of<Of<From>, float, half, bfloat16_t>
                                            : one_of<Of<To>, int32_t> && one_of<Of<From>, int32_t>,
                      "no such bias");
        static_assert(bytes % 64 == 0, "a bias is a multiple of 64 bytes");
    }
}

template <typename Inner, typename Outer>
void window_in_ub() {
    static_assert(one_of<Of<Inner>, Of<Outer>> && (is_cube_type<Of<Inner>> || one_of<Of<Inner>, int32_t>),
                  "the dtypes differ, or have no such move");
    if constexpr (Inner::space == Outer::space) {
        static_assert(Inner::format == Outer::format && among(Inner::format, Format::ND, Format::NZ),
                      "both tiles are ND, or both NZ");
        static_assert(Inner::cols <= Outer::cols && (Inner::format == Format::NZ || Inner::rows <= Outer::rows),
                      "the window must fit");
    }
}

template <typename C, typename A, typename B>
void operands() {
    static_assert(C::space == TileType::Acc && A::space == TileType::Left && B::space == TileType::Right,
                  "a matmul takes Acc, Left and Right");
    static_assert(C::format == Format::NZ && A::format == Format::NZ && B::format == Format::ZN,
                  "a matmul takes NZ, NZ and ZN");
}

template <typename C, typename A, typename B>
void product() {
    operands<C, A, B>();
    constexpr bool are_equal = one_of<Of<A>, Of<B>>;
    static_assert(one_of<Of<C>, int32_t>
                      ? are_equal && one_of<Of<A>, int8_t>
                      : one_of<Of<C>, float> && ((are_equal && one_of<Of<A>, half, bfloat16_t, float, hifloat8_t>) ||
                                                 (is_fp8<Of<A>> && is_fp8<Of<B>>)),
                  "no matmul of these dtypes");
}

template <typename C, typename A, typename AScale, typename B, typename BScale>
void scaled_product() {
    operands<C, A, B>();
    static_assert(one_of<Of<C>, float> && ((is_fp8<Of<A>> && is_fp8<Of<B>>) || (is_fp4<Of<A>> && is_fp4<Of<B>>)),
                  "no MX matmul of these dtypes");
    static_assert(AScale::space == TileType::ScaleLeft && BScale::space == TileType::ScaleRight && A::cols % 64 == 0,
                  "an MX matmul takes ScaleLeft and ScaleRight, and k in multiples of 64");
}

template <typename C, typename Bias>
void bias() {
    static_assert(Bias::space == TileType::Bias && Bias::rows == 1 && one_of<Of<Bias>, Of<C>>,
                  "the bias is one row of the accumulator's dtype");
}

}  // namespace rule

namespace pto {

template <typename T, int rows, int cols, Layout layout>
struct TileShape2D : Shape<1, 1, -1, -1, 2> {
    static_assert(rows == -1 && cols == -1 && layout >= Layout::MX_A_ND, "only the run-time MX shapes are declared");
    TileShape2D(int64_t, int64_t);
};

// The overloads that come with a phase in front, or without.
#define RULE_STORES(PHASE)                                                                   \
    template <PHASE typename Acc, typename Global, AtomicType, ReluPreMode>                  \
    void TSTORE(Global& tensor, Acc& acc) {                                                  \
        rule::convert<Acc, rule::Of<Global>, false>();                                       \
        TSTORE(tensor, acc);                                                                 \
    }                                                                                        \
    template <PHASE typename Acc, typename Global, AtomicType, ReluPreMode>                  \
    void TSTORE(Global&, Acc&, uint64_t&&) {                                                 \
        rule::convert<Acc, rule::Of<Global>, true>();                                        \
        static_assert(rule::among(Global::layout, Layout::ND, Layout::NZ), "ND or NZ only"); \
    }
#define RULE_DRAINS(NAME, PHASE, ...)                                                           \
    template <PHASE typename To, typename Acc, ReluPreMode>                                     \
    void NAME(To&, Acc&, ##__VA_ARGS__) {                                                       \
        rule::drain<To, Acc, false>();                                                          \
    }                                                                                           \
    template <PHASE typename To, typename Acc, ReluPreMode>                                     \
    void NAME(To&, Acc&, uint64_t&&, ##__VA_ARGS__) {                                           \
        rule::drain<To, Acc, true>();                                                           \
    }                                                                                           \
    template <PHASE typename To, typename Acc, typename Scales, ReluPreMode>                    \
    void NAME##_FP(To&, Acc&, Scales&, ##__VA_ARGS__) {                                         \
        static_assert(Scales::space == TileType::Scaling, "the scales must be a Scaling tile"); \
        rule::drain<To, Acc, true>();                                                           \
    }                                                                                           \
    template <PHASE typename To, typename Acc, AccToVecMode mode, ReluPreMode>                  \
    void NAME(To&, Acc&, ##__VA_ARGS__) {                                                       \
        rule::drain_to_vec<To, Acc, false, mode>();                                             \
    }                                                                                           \
    template <PHASE typename To, typename Acc, AccToVecMode mode, ReluPreMode>                  \
    void NAME(To&, Acc&, uint64_t&&, ##__VA_ARGS__) {                                           \
        rule::drain_to_vec<To, Acc, true, mode>();                                              \
    }                                                                                           \
    template <PHASE typename To, typename Acc, typename Scales, AccToVecMode mode, ReluPreMode> \
    void NAME(To&, Acc&, Scales&, ##__VA_ARGS__) {                                              \
        static_assert(Scales::space == TileType::Scaling, "the scales must be a Scaling tile"); \
        rule::drain_to_vec<To, Acc, true, mode>();                                              \
    }
#define RULE_PHASE STPhase,
#define RULE_HINT TStoreL2Hint,
RULE_STORES()
RULE_STORES(RULE_PHASE)
RULE_STORES(RULE_HINT)
RULE_STORES(RULE_HINT RULE_PHASE)
RULE_DRAINS(TMOV, )
RULE_DRAINS(TMOV, RULE_PHASE)
RULE_DRAINS(TEXTRACT, , uint16_t, uint16_t)
RULE_DRAINS(TINSERT, , uint16_t, uint16_t)
#undef RULE_HINT
#undef RULE_PHASE
#undef RULE_DRAINS
#undef RULE_STORES

template <typename Acc, typename Global, typename Scales>
void TSTORE_FP(Global&, Acc&, Scales&) {
    static_assert(Scales::space == TileType::Scaling, "the scales must be a Scaling tile");
    rule::convert<Acc, rule::Of<Global>, true>();
}

template <TStoreL2Hint, typename Acc, typename Global, typename Scales>
void TSTORE(Global& tensor, Acc& acc, Scales& scales) {
    TSTORE_FP(tensor, acc, scales);
}

template <typename To, typename From>
void TMOV(To&, From&) {
    using rule::Format;
    using T = rule::Of<To>;
    if constexpr (From::space == TileType::Acc) {
        rule::drain<To, From, false>();
    } else if constexpr (From::space == TileType::Mat) {
        static_assert(To::rows == From::rows && To::cols == From::cols, "TMOV: the shapes differ");
        if constexpr (rule::among(To::space, TileType::Bias, TileType::Scaling)) {
            rule::to_table<To, From>();
        } else {
            rule::to_operand<To, From>();
        }
    } else if constexpr (To::space == TileType::Mat) {
        static_assert(rule::is_cube_type<T> && rule::one_of<T, rule::Of<From>>, "TMOV: no such move to Mat");
    } else {
        static_assert(From::space == TileType::Vec && To::space == TileType::Vec, "TMOV: no such path");
        static_assert(To::format == Format::ND || rule::is_cube_type<T> || rule::one_of<T, int32_t, uint8_t>,
                      "TMOV: that dtype cannot be boxed");
        static_assert(To::format != Format::ZN || (From::rows * sizeof(T) % 32 == 0 && From::cols % 16 == 0),
                      "TMOV: ZN is made of whole boxes");
    }
}

template <typename To, typename From>
void TEXTRACT(To&, From&, uint16_t, uint16_t) {
    if constexpr (From::space == TileType::Acc) {
        static_assert(rule::is_cube_type<rule::Of<To>> && To::format != rule::Format::DN, "TEXTRACT: no such target");
        rule::drain<To, From, false>();
    } else if constexpr (From::space == TileType::Mat) {
        rule::to_operand<To, From>();
    } else {
        rule::window_in_ub<To, From>();
    }
}

template <typename To, typename From>
void TINSERT(To&, From&, uint16_t, uint16_t) {
    if constexpr (From::space == TileType::Acc) {
        rule::drain<To, From, false>();
    } else {
        static_assert(From::space == TileType::Vec && rule::among(To::space, TileType::Vec, TileType::Mat),
                      "TINSERT: no such path");
        static_assert(From::format != rule::Format::ZN || To::format == rule::Format::ZN, "TINSERT: ZN goes to ZN");
        rule::window_in_ub<From, To>();
    }
}

#define RULE_PRODUCTS(NAME)                                                                        \
    template <AccPhase = AccPhase::Unspecified, typename C, typename A, typename B>                \
    void NAME(C&, A&, B&) {                                                                        \
        rule::product<C, A, B>();                                                                  \
    }                                                                                              \
    template <AccPhase = AccPhase::Unspecified, typename C, typename A, typename B>                \
    void NAME##_ACC(C&, C&, A&, B&) {                                                              \
        rule::product<C, A, B>();                                                                  \
    }                                                                                              \
    template <AccPhase = AccPhase::Unspecified, typename C, typename A, typename B, typename Bias> \
    void NAME##_BIAS(C&, A&, B&, Bias&) {                                                          \
        rule::product<C, A, B>();                                                                  \
        rule::bias<C, Bias>();                                                                     \
    }
RULE_PRODUCTS(TMATMUL)
RULE_PRODUCTS(TGEMV)
#undef RULE_PRODUCTS

template <AccPhase = AccPhase::Unspecified, typename C, typename A, typename AScale, typename B, typename BScale>
void TMATMUL_MX_IMPL(C&, A&, AScale&, B&, BScale&) {
    rule::scaled_product<C, A, AScale, B, BScale>();
}

template <AccPhase = AccPhase::Unspecified, typename C, typename A, typename AScale, typename B, typename BScale>
void TMATMUL_MX_IMPL(C&, C&, A&, AScale&, B&, BScale&) {
    rule::scaled_product<C, A, AScale, B, BScale>();
}

template <AccPhase = AccPhase::Unspecified, typename C, typename A, typename AScale, typename B, typename BScale,
          typename Bias>
void TMATMUL_MX_IMPL(C&, A&, AScale&, B&, BScale&, Bias&) {
    rule::scaled_product<C, A, AScale, B, BScale>();
    rule::bias<C, Bias>();
}

}  // namespace pto
