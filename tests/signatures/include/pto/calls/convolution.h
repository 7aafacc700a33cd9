// Convolution tiles and their calls: pto_tile.hpp, and TLoad.hpp, TExtract.hpp and TImg2col.hpp of the A5.
#pragma once

namespace pto {

enum class SetFmatrixMode { FMATRIX_A_AUTO, FMATRIX_B_AUTO, FMATRIX_A_MANUAL, FMATRIX_B_MANUAL };

template <int... extents>
struct ConvTileShape {
    static constexpr int rank = sizeof...(extents), dynamic = ((extents == -1) + ...);
    static constexpr int fixed[6] = {extents...};
    static_assert(rank <= 6, "a ConvTile has at most six axes");
};

template <TileType space, typename T, int elements, Layout layout, typename ShapeType>
struct ConvTile {
    template <typename... Given>
    explicit ConvTile(Given... given) {
        SetDynamicShape(given...);
    }
    template <typename... Given>
    void SetDynamicShape(Given...) {
        static_assert(sizeof...(Given) == ShapeType::dynamic, "give each run-time extent");
        static_assert((__is_same(Given, int64_t) && ...), "run-time extents are int64_t");
    }
    int64_t GetShape(int) const;

    void SetFmapH(uint16_t), SetFmapW(uint16_t), SetFilterH(uint16_t), SetFilterW(uint16_t);
    void SetStrideH(uint8_t), SetStrideW(uint8_t), SetDilationH(uint8_t), SetDilationW(uint8_t);
    void SetPadList(uint8_t, uint8_t), SetPadValue(T), SetChannelSize(uint16_t), SetDstStride(uint16_t);
};

#define RULE_CONV_PARAMETERS typename T, int elements, Layout layout, typename ShapeType
#define RULE_CONV_TILE ConvTile<TileType::Mat, T, elements, layout, ShapeType>

template <typename Address, RULE_CONV_PARAMETERS>
void TASSIGN(RULE_CONV_TILE&, Address) {
    static_assert(__is_integral(Address), "TASSIGN: a tile's address is an integer");
}

template <typename Global, RULE_CONV_PARAMETERS>
void TLOAD(RULE_CONV_TILE&, Global&) {
    static_assert(sizeof(T) == sizeof(typename Global::Element) && sizeof(T) < 8, "TLOAD: no such element sizes");
    static_assert((Global::layout == Layout::NCHW && rule::among(layout, Layout::NC1HWC0, Layout::FRACTAL_Z)) ||
                      (Global::layout == Layout::NCDHW && rule::among(layout, Layout::NDC1HWC0, Layout::FRACTAL_Z_3D)),
                  "TLOAD: no such change of layout");
}

template <typename To, RULE_CONV_PARAMETERS>
void TEXTRACT(To&, RULE_CONV_TILE&, uint16_t, uint16_t) {
    static_assert(rule::among(layout, Layout::FRACTAL_Z, Layout::FRACTAL_Z_3D),
                  "TEXTRACT: the source holds no weights");
    static_assert(To::space == TileType::Right && To::format == rule::Format::ZN, "TEXTRACT: weights go to Right");
    static_assert(sizeof(T) == sizeof(typename To::Element), "TEXTRACT: the element sizes differ");
    static_assert(ShapeType::rank != 4 || (ShapeType::fixed[2] == 16 && ShapeType::fixed[3] == 32 / sizeof(T)),
                  "TEXTRACT: the last two axes are one box");
}

template <typename To, RULE_CONV_PARAMETERS>
void check_img2col(To&, RULE_CONV_TILE&) {
    static_assert(rule::among(layout, Layout::NC1HWC0, Layout::NDC1HWC0), "TIMG2COL: the source holds no feature map");
    static_assert(To::space == TileType::Left && To::format == rule::Format::NZ, "TIMG2COL: the target is an NZ Left");
    static_assert(__is_same(T, typename To::Element), "TIMG2COL: the dtypes differ");
}

template <typename To, typename From, SetFmatrixMode>
void TIMG2COL(To& to, From& from, uint16_t, uint16_t) {
    check_img2col(to, from);
}

#undef RULE_CONV_TILE
#undef RULE_CONV_PARAMETERS

}  // namespace pto
