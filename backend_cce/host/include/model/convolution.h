// PTO's convolution tiles, and the instructions that fill and read them.
#pragma once

#include "model/cube.h"

namespace model {

// What PTO keeps in a tile for TIMG2COL.
struct WindowSettings {
    uint16_t map_height = 0, map_width = 0, channels = 0;
    uint16_t filter_height = 1, filter_width = 1;
    uint8_t stride_down = 1, stride_across = 1, dilation_down = 1, dilation_across = 1;
    uint8_t padding[4] = {};  // left, right, top, bottom
    uint64_t pad_bits = 0;
    uint16_t target_boxes = 0;  // from one panel of the target to the next
};

// As a matrix, it is a stack of 32-byte lines.
struct ConvData : TileData {
    pto::Layout order;
    int rank;
    int64_t shape[6];
    WindowSettings settings;
};

void img2col(const TileData& left, const ConvData& map, int64_t first_row, int64_t first_column, Line line);
void move_weights(const TileData& right, const ConvData& weights, uint16_t row, uint16_t col, Line line);

}  // namespace model

namespace pto {

enum class SetFmatrixMode { FMATRIX_A_AUTO };

template <int... extents>
struct ConvTileShape {
    static constexpr int kRank = sizeof...(extents), kDynamic = ((extents == DYNAMIC) + ...);
    static constexpr int64_t kExtents[] = {extents...};
};

template <TileType kSpace, typename T, int kElements, Layout kLayout, typename ShapeType>
struct ConvTile : model::ConvData {
    static_assert(kSpace == TileType::Mat);
    static constexpr int kC0 = 32 / sizeof(T);

    template <typename... Given>
    explicit ConvTile(Given... given)
        : ConvData{Tile<kSpace, T, kElements / kC0, kC0>(), kLayout, ShapeType::kRank, {}, {}} {
        SetDynamicShape(given...);
    }

    template <typename... Given>
    void SetDynamicShape(Given... given) {
        static_assert(sizeof...(given) == ShapeType::kDynamic);
        const int64_t dynamic[] = {given...};
        const int64_t* next = dynamic;
        for (int axis = 0; axis < ShapeType::kRank; ++axis)
            shape[axis] = ShapeType::kExtents[axis] == DYNAMIC ? *next++ : ShapeType::kExtents[axis];
        valid_rows = 1;
        for (int axis = 0; axis < ShapeType::kRank - 1; ++axis) valid_rows *= uint32_t(shape[axis]);
    }
    int64_t GetShape(int axis) const { return shape[axis]; }

    void SetFmapH(uint16_t value) { settings.map_height = value; }
    void SetFmapW(uint16_t value) { settings.map_width = value; }
    void SetChannelSize(uint16_t value) { settings.channels = value; }
    void SetFilterH(uint16_t value) { settings.filter_height = value; }
    void SetFilterW(uint16_t value) { settings.filter_width = value; }
    void SetStrideH(uint8_t value) { settings.stride_down = value; }
    void SetStrideW(uint8_t value) { settings.stride_across = value; }
    void SetDilationH(uint8_t value) { settings.dilation_down = value; }
    void SetDilationW(uint8_t value) { settings.dilation_across = value; }
    void SetPadList(uint8_t side, uint8_t value) { settings.padding[side] = value; }
    void SetPadValue(T value) { settings.pad_bits = model::to_word(value); }
    void SetDstStride(uint16_t value) { settings.target_boxes = value; }
};

void TLOAD(model::ConvData& tile, model::TensorData& tensor, MODEL_LINE);

template <typename Right, TileType kSpace, typename T, int kElements, Layout kLayout, typename ShapeType>
void TEXTRACT(Right& right, ConvTile<kSpace, T, kElements, kLayout, ShapeType>& weights, uint16_t row, uint16_t col,
              MODEL_LINE) {
    static_assert(kLayout == Layout::FRACTAL_Z || kLayout == Layout::FRACTAL_Z_3D);
    model::move_weights(right, weights, row, col, line);
}

template <typename Left, typename Map, SetFmatrixMode>
void TIMG2COL(Left& left, Map& map, uint16_t first_row, uint16_t first_column, MODEL_LINE) {
    model::img2col(left, map, first_row, first_column, line);
}

}  // namespace pto
