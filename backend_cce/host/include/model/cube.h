// PTO's moves between tiles, the matmul family, and the ways out of the accumulator.
#pragma once

#include "model/tile.h"

namespace pto {

enum class AccPhase : uint8_t { Unspecified, Partial = 2, Final };
enum class STPhase : uint8_t { Unspecified, Partial = 2, Final };
enum class AccToVecMode : uint8_t { SingleModeVec0, SingleModeVec1, DualModeSplitM, DualModeSplitN };
enum class ReluPreMode : uint8_t { NoRelu, NormalRelu };
enum class AtomicType : uint8_t { AtomicNone };

}  // namespace pto

namespace model {

// What the fixpipe does to values on their way out of the accumulator.
struct Fixpipe {
    pto::STPhase phase = pto::STPhase::Unspecified;
    pto::AccToVecMode mode = pto::AccToVecMode::SingleModeVec0;
    bool relu = false;
    bool is_scaled = false;
    uint64_t word = 0;
    const TileData* words = nullptr;  // one for each column, in place of `word`

    Fixpipe() = default;
    template <typename... Options>
    explicit Fixpipe(Options... options) {
        (set(options), ...);
    }

private:
    void set(pto::STPhase given) { phase = given; }
    void set(pto::AccToVecMode given) { mode = given; }
    void set(pto::ReluPreMode given) { relu = given == pto::ReluPreMode::NormalRelu; }
    void set(pto::AtomicType) {}
    void set(uint64_t given) { is_scaled = true, word = given; }
    void set(const TileData* given) { is_scaled = true, words = given; }
};

// The whole source goes to the whole target, a window of it does, or it goes to a window of the target.
struct Placement {
    enum Kind { kWhole, kExtract, kInsert };
    Kind kind;
    uint16_t row, col;
};

void move_tile(TileData& to, const TileData& from, Placement placement, const Fixpipe& fixpipe, Line line);
void store_accumulator(const TensorData& tensor, const TileData& acc, const Fixpipe& fixpipe, Line line);

struct Product {
    const TileData &acc, &left, &right;
    pto::AccPhase phase;
    const TileData* input;  // given if the product is added to the accumulator
    bool is_gemv = false;
    const TileData* bias = nullptr;
    const TileData *left_scale = nullptr, *right_scale = nullptr;
};

void multiply(const Product& product, Line line);

}  // namespace model

namespace pto {

// The shape of MX scales. A load takes its extents from the tile.
template <typename T, int kRows, int kCols, Layout kLayout>
struct TileShape2D : Shape<1, 1, DYNAMIC, DYNAMIC, 2> {
    static_assert(kLayout >= Layout::MX_A_ND && kRows == DYNAMIC && kCols == DYNAMIC);
    using Shape::Shape;
};

template <typename Tile, typename Global, auto... options>
void TSTORE(Global& tensor, Tile& acc, uint64_t scale, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(options..., scale), line);
}

template <typename Tile, typename Global, AtomicType, ReluPreMode relu>
void TSTORE(Global& tensor, Tile& acc, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(relu), line);
}

template <STPhase phase, typename Tile, typename Global, auto... options>
void TSTORE(Global& tensor, Tile& acc, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(phase, options...), line);
}

template <STPhase phase, typename Tile, typename Global, auto... options>
void TSTORE(Global& tensor, Tile& acc, uint64_t scale, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(phase, options..., scale), line);
}

inline void TSTORE_FP(model::TensorData& tensor, model::TileData& acc, model::TileData& scales, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(&scales), line);
}

// The same after a hint for the L2 cache.
template <TStoreL2Hint, typename Tile, typename Global, AtomicType, ReluPreMode relu>
void TSTORE(Global& tensor, Tile& acc, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(relu), line);
}

template <TStoreL2Hint, typename Tile, typename Global, AtomicType, ReluPreMode relu>
void TSTORE(Global& tensor, Tile& acc, uint64_t scale, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(relu, scale), line);
}

template <TStoreL2Hint, STPhase phase, typename Tile, typename Global, AtomicType, ReluPreMode relu>
void TSTORE(Global& tensor, Tile& acc, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(phase, relu), line);
}

template <TStoreL2Hint, STPhase phase, typename Tile, typename Global, AtomicType, ReluPreMode relu>
void TSTORE(Global& tensor, Tile& acc, uint64_t scale, MODEL_LINE) {
    model::store_accumulator(tensor, acc, model::Fixpipe(phase, relu, scale), line);
}

template <TStoreL2Hint>
void TSTORE(model::TensorData& tensor, model::TileData& acc, model::TileData& scales, MODEL_LINE) {
    TSTORE_FP(tensor, acc, scales, line);
}

// Each kind of move comes plain, with one scale and with a tile of scales. The last has another name without a mode.
#define MODEL_MOVE(NAME, HEAD, PHASE, PLACE, ...)                                                       \
    template <HEAD typename To, typename From, auto... options>                                         \
    void NAME(To& to, From& from, __VA_ARGS__) {                                                        \
        model::move_tile(to, from, PLACE, model::Fixpipe(PHASE, options...), line);                     \
    }                                                                                                   \
    template <HEAD typename To, typename From, auto... options>                                         \
    void NAME(To& to, From& from, uint64_t scale, __VA_ARGS__) {                                        \
        model::move_tile(to, from, PLACE, model::Fixpipe(PHASE, options..., scale), line);              \
    }                                                                                                   \
    template <HEAD typename To, typename From, typename Scales, AccToVecMode mode, auto... options>     \
    void NAME(To& to, From& from, Scales& scales, __VA_ARGS__) {                                        \
        model::move_tile(to, from, PLACE, model::Fixpipe(PHASE, mode, options..., &scales), line);      \
    }                                                                                                   \
    template <HEAD typename To, typename From, typename Scales, ReluPreMode relu = ReluPreMode::NoRelu> \
    void NAME##_FP(To& to, From& from, Scales& scales, __VA_ARGS__) {                                   \
        model::move_tile(to, from, PLACE, model::Fixpipe(PHASE, relu, &scales), line);                  \
    }
#define MODEL_PHASE STPhase phase,
#define MODEL_AT(kind, row, col) (model::Placement{model::Placement::kind, row, col})
MODEL_MOVE(TMOV, , STPhase::Unspecified, MODEL_AT(kWhole, 0, 0), MODEL_LINE)
MODEL_MOVE(TMOV, MODEL_PHASE, phase, MODEL_AT(kWhole, 0, 0), MODEL_LINE)
MODEL_MOVE(TEXTRACT, , STPhase::Unspecified, MODEL_AT(kExtract, row, col), uint16_t row, uint16_t col, MODEL_LINE)
MODEL_MOVE(TINSERT, , STPhase::Unspecified, MODEL_AT(kInsert, row, col), uint16_t row, uint16_t col, MODEL_LINE)
#undef MODEL_AT
#undef MODEL_PHASE
#undef MODEL_MOVE

#define MODEL_MATMUL(NAME, IS_GEMV)                                                                                   \
    template <AccPhase phase = AccPhase::Unspecified>                                                                 \
    void NAME(model::TileData& c, model::TileData& a, model::TileData& b, MODEL_LINE) {                               \
        model::multiply({c, a, b, phase, nullptr, IS_GEMV}, line);                                                    \
    }                                                                                                                 \
    template <AccPhase phase = AccPhase::Unspecified>                                                                 \
    void NAME##_ACC(model::TileData& c, model::TileData& in, model::TileData& a, model::TileData& b, MODEL_LINE) {    \
        model::multiply({c, a, b, phase, &in, IS_GEMV}, line);                                                        \
    }                                                                                                                 \
    template <AccPhase phase = AccPhase::Unspecified>                                                                 \
    void NAME##_BIAS(model::TileData& c, model::TileData& a, model::TileData& b, model::TileData& bias, MODEL_LINE) { \
        model::multiply({c, a, b, phase, nullptr, IS_GEMV, &bias}, line);                                             \
    }
MODEL_MATMUL(TMATMUL, false)
MODEL_MATMUL(TGEMV, true)
#undef MODEL_MATMUL

template <AccPhase phase = AccPhase::Unspecified>
void TMATMUL_MX_IMPL(model::TileData& c, model::TileData& a, model::TileData& a_scale, model::TileData& b,
                     model::TileData& b_scale, MODEL_LINE) {
    model::multiply({c, a, b, phase, nullptr, false, nullptr, &a_scale, &b_scale}, line);
}

// (c, c, a, a's scale, b, b's scale), or (c, a, a's scale, b, b's scale, bias).
template <AccPhase phase = AccPhase::Unspecified>
void TMATMUL_MX_IMPL(model::TileData& c, model::TileData& p, model::TileData& q, model::TileData& r, model::TileData& s,
                     model::TileData& t, MODEL_LINE) {
    if (p.space == model::Space::L0C) return model::multiply({c, q, s, phase, &p, false, nullptr, &r, &t}, line);
    model::multiply({c, p, r, phase, nullptr, false, &t, &q, &s}, line);
}

}  // namespace pto
