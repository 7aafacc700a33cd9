// PTO's tiles and global tensors. Each template only fills in a plain base class, so an operation on tiles can be one
// ordinary function that takes TileData.
#pragma once

#include "model/scalar.h"

namespace pto {

inline constexpr int DYNAMIC = -1;

// In the order of model::Space.
enum class TileType { Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class PadValue { Null, Zero, Max, Min };
enum class CompactMode { Null, Normal, RowPlusOne };
enum class TLoadL2Hint {
    NormalFirstVictim,
    NormalLastVictim,
    NormalPersistent,
    NotAllocKeep = 4,
    NotAllocClean,
    NotAllocDrop
};
enum class TStoreL2Hint { NormalFirstVictim, NormalLastVictim, NormalPersistent, NotAllocClean = 4 };
enum class Layout {
    ND,
    DN,
    NZ,
    MX_A_ND,
    MX_A_DN,
    MX_A_ZZ,
    MX_B_ND,
    MX_B_DN,
    MX_B_NN,
    NCHW,
    NCDHW,
    NC1HWC0,
    NDC1HWC0,
    FRACTAL_Z,
    FRACTAL_Z_3D
};

}  // namespace pto

namespace model {

struct TileData {
    Space space;
    Type type;
    int32_t rows, cols;
    pto::BLayout blocks;
    pto::SLayout boxes;
    int32_t fractal;
    pto::PadValue pad;
    pto::CompactMode compact;
    bool fixed_rows;  // the number of valid rows is part of the type
    uint32_t valid_rows, valid_cols;
    Address address;
    bool is_view = false;                      // of another tile
    Line narrowed = Line::Unknown;             // where the valid shape was last set
    int32_t slice_rows = -1, slice_cols = -1;  // what it covers, if it is a slice
};

MODEL_INLINE void note_slice(TileData& tile, int64_t rows, int64_t cols) {
    tile.slice_rows = rows > 0 ? int32_t(rows) : 0;
    tile.slice_cols = cols > 0 ? int32_t(cols) : 0;
}

// For a slice, whose bounds may be known only now.
void check_valid_shape_in_slice(const TileData& tile, Line line);
void check_element_in_slice(const TileData& tile, int64_t offset, Line line);

// Comes after a vector or SIMT function, with all the tiles that it writes through.
void check_slices(const TileData* const* tiles, int count);

template <typename... Tiles>
MODEL_INLINE void check_slices_of(const Tiles&... given) {
    const TileData* tiles[] = {&given...};
    check_slices(tiles, sizeof...(given));
}

// Where a window starts on an axis of its tensor, and how long that axis is. By default it has no end.
struct AxisPosition {
    int64_t offset = 0, extent = __INT64_MAX__;
};

// `other` is any further axis whose offset lies outside it.
struct WindowPlace {
    AxisPosition row = {}, col = {}, other = {};
};

struct TensorData {
    Type type;
    pto::Layout order;
    int64_t shape[5];
    int64_t stride[5];  // in elements
    Address address;
    WindowPlace place = {};
    bool bypasses_l2 = false;  // it matters only to estimates of time
};

// `numbers` has an offset and an extent for the axis of the tile's rows, for that of its columns, and for any others.
// A last odd number says along how many of those others, in their order, the matrices lie back to back.
void place_window(TensorData& window, const int64_t* numbers, int count);

template <typename... Numbers>
MODEL_INLINE void place_window_at(TensorData& window, Numbers... given) {
    const int64_t numbers[] = {(int64_t)given...};
    place_window(window, numbers, sizeof...(given));
}

// Accessors of pypto_pro.h.
#define PYPTO_SLICE(...) ::model::note_slice(__VA_ARGS__)
#define PYPTO_CHECK_SLICES(...) ::model::check_slices_of(__VA_ARGS__)
#define PYPTO_CHECK_AXES(...) ::model::place_window_at(__VA_ARGS__)

// A valid shape that does not fit is only advice here: an idle block may set one and then skip its work.
void set_valid_shape(TileData& tile, uint32_t rows, uint32_t cols, Line line);

// The chip keeps 32 bits of an extent. One that has more must not pass for the small one that is left.
MODEL_INLINE uint32_t kept_extent(int64_t extent) { return extent == int32_t(extent) ? uint32_t(extent) : INT32_MAX; }

MODEL_INLINE void narrow_tile(TileData& tile, uint32_t rows, uint32_t cols, Line line) {
    set_valid_shape(tile, rows, cols, line);
    if (tile.slice_rows >= 0) check_valid_shape_in_slice(tile, line);
}

// Five extents. The constructor takes those that the type leaves dynamic.
template <int64_t... fixed>
struct Extents {
    int64_t values[5] = {fixed...};

    template <typename... Given>
    Extents(Given... given) {
        static_assert(sizeof...(given) == 0 || sizeof...(given) == ((fixed == pto::DYNAMIC) + ...));
        const int64_t dynamic[6] = {(int64_t)given...};
        const int64_t* next = dynamic;
        for (int64_t& value : values) {
            if (value == pto::DYNAMIC) value = sizeof...(given) ? *next++ : 1;
        }
    }
};

}  // namespace model

namespace pto {

template <int64_t a = DYNAMIC, int64_t b = DYNAMIC, int64_t c = DYNAMIC, int64_t d = DYNAMIC, int64_t e = DYNAMIC>
struct Shape : model::Extents<a, b, c, d, e> {
    using model::Extents<a, b, c, d, e>::Extents;
};

template <int64_t a = DYNAMIC, int64_t b = DYNAMIC, int64_t c = DYNAMIC, int64_t d = DYNAMIC, int64_t e = DYNAMIC>
struct Stride : model::Extents<a, b, c, d, e> {
    using model::Extents<a, b, c, d, e>::Extents;
};

template <typename T, typename ShapeType, typename StrideType, Layout kLayout = Layout::ND>
struct GlobalTensor : model::TensorData {
    GlobalTensor(T* start = nullptr, const ShapeType& extents = {}, const StrideType& steps = {})
        : TensorData{model::type_of<T>, kLayout, {}, {}, (model::Address)start} {
        __builtin_memcpy(shape, extents.values, sizeof shape);
        __builtin_memcpy(stride, steps.values, sizeof stride);
    }
};

template <TileType kSpace, typename T, int kRows, int kCols, BLayout kBlocks = BLayout::RowMajor,
          int kValidRows = kRows, int kValidCols = kCols, SLayout kBoxes = SLayout::NoneBox, int kFractal = 512,
          PadValue kPad = PadValue::Null, CompactMode kCompact = CompactMode::Null>
struct Tile : model::TileData {
    using DType = T;
    static_assert(kRows > 0 && kCols > 0 && kValidRows <= kRows && kValidCols <= kCols);
    static_assert(kBoxes != SLayout::NoneBox || (kBlocks == BLayout::RowMajor ? kCols : kRows) * sizeof(T) % 32 == 0,
                  "the contiguous axis of a tile must be a multiple of 32 bytes");

    // The arguments are the valid extents that the type leaves dynamic.
    template <typename... Given>
    explicit Tile(Given... given) : Tile() {
        static_assert(sizeof...(given) == (kValidRows == DYNAMIC) + (kValidCols == DYNAMIC));
        const uint32_t extents[] = {(uint32_t)given...};
        if (kValidRows == DYNAMIC) valid_rows = extents[0];
        if (kValidCols == DYNAMIC) valid_cols = extents[sizeof...(given) - 1];
    }
    Tile()
        : TileData{(model::Space)kSpace,
                   model::type_of<T>,
                   kRows,
                   kCols,
                   kBlocks,
                   kBoxes,
                   kFractal,
                   kPad,
                   kCompact,
                   kValidRows != DYNAMIC,
                   (uint32_t)kValidRows,
                   (uint32_t)kValidCols,
                   0} {}
    Tile(const Tile&) = default;
    Tile& operator=(const Tile&) = default;

    MODEL_INLINE T* data() const { return (T*)address; }
    MODEL_INLINE uint32_t GetValidRow() const { return valid_rows; }
    MODEL_INLINE uint32_t GetValidCol() const { return valid_cols; }

    void SetValidShape(int64_t new_rows, int64_t new_cols, MODEL_LINE) {
        static_assert(kValidRows == DYNAMIC && kValidCols == DYNAMIC);
        model::narrow_tile(*this, model::kept_extent(new_rows), model::kept_extent(new_cols), line);
    }
    void SetValidRow(int64_t new_rows, MODEL_LINE) {
        static_assert(kValidRows == DYNAMIC);
        model::narrow_tile(*this, model::kept_extent(new_rows), valid_cols, line);
    }
    void SetValidCol(int64_t new_cols, MODEL_LINE) {
        static_assert(kValidCols == DYNAMIC);
        model::narrow_tile(*this, valid_rows, model::kept_extent(new_cols), line);
    }

    T GetValue(uint32_t offset, MODEL_LINE) const {
        static_assert(kSpace == TileType::Vec);
        if (slice_rows >= 0) model::check_element_in_slice(*this, offset, line);
        return pypto::read(data() + offset, line);
    }
    void SetValue(uint32_t offset, T value, MODEL_LINE) {
        static_assert(kSpace == TileType::Vec);
        if (slice_rows >= 0) model::check_element_in_slice(*this, offset, line);
        pypto::write(data() + offset, value, line);
    }
};

// A plain number declares a new tile at this line. An address taken from a tile makes a view of that tile.
void TASSIGN(model::TileData& tile, uint64_t address, MODEL_LINE);

void TLOAD(model::TileData& tile, model::TensorData& tensor, MODEL_LINE);
void TSTORE(model::TensorData& tensor, model::TileData& tile, MODEL_LINE);

// A hint for the L2 cache changes no value.
template <TLoadL2Hint hint>
void TLOAD(model::TileData& tile, model::TensorData& tensor, MODEL_LINE) {
    tensor.bypasses_l2 = hint >= TLoadL2Hint::NotAllocKeep;
    TLOAD(tile, tensor, line);
}

template <TStoreL2Hint hint>
void TSTORE(model::TensorData& tensor, model::TileData& tile, MODEL_LINE) {
    tensor.bypasses_l2 = hint == TStoreL2Hint::NotAllocClean;
    TSTORE(tensor, tile, line);
}

}  // namespace pto
