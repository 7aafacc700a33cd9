// Tiles, and the shapes that PTO allows them.
#pragma once

namespace rule {

enum class Format { ND, DN, NZ, ZN, ZZ, NN };

constexpr Format format_of(pto::BLayout outer, pto::SLayout inner) {
    const bool by_rows = outer == pto::BLayout::RowMajor;
    if (inner == pto::SLayout::NoneBox) return by_rows ? Format::ND : Format::DN;
    if (inner == pto::SLayout::RowMajor) return by_rows ? Format::ZZ : Format::NZ;
    return by_rows ? Format::ZN : Format::NN;
}

template <pto::TileType space, typename T>
auto pointer_into() {
    using pto::TileType;
    if constexpr (space == TileType::Vec) return (__ubuf__ T*)0;
    if constexpr (space == TileType::Mat) return (__cbuf__ T*)0;
    if constexpr (among(space, TileType::Left, TileType::ScaleLeft)) return (__ca__ T*)0;
    if constexpr (among(space, TileType::Right, TileType::ScaleRight)) return (__cb__ T*)0;
    if constexpr (space == TileType::Acc) return (__cc__ T*)0;
    if constexpr (space == TileType::Bias) return (__biasbuf__ T*)0;
    if constexpr (space == TileType::Scaling) return (__fbuf__ T*)0;
}

}  // namespace rule

namespace pto {

// A valid extent of -1 is given at run time. The lower-case members are for the rules of calls; PTO has none of them.
template <TileType space_, typename T, int rows_, int cols_, BLayout outer = BLayout::RowMajor, int valid_rows_ = rows_,
          int valid_cols_ = cols_, SLayout inner = SLayout::NoneBox, int fractal_ = 512, PadValue pad_ = PadValue::Null,
          CompactMode compact = CompactMode::Null>
struct Tile {
    using Element = T;
    static constexpr TileType space = space_;
    static constexpr int rows = rows_, cols = cols_, valid_rows = valid_rows_, valid_cols = valid_cols_;
    static constexpr int fractal = fractal_;
    static constexpr PadValue pad = pad_;
    static constexpr rule::Format format = rule::format_of(outer, inner);

    Tile();
    Tile(unsigned) { static_assert((valid_rows == -1) != (valid_cols == -1), "give each run-time valid extent"); }
    Tile(unsigned, unsigned) { static_assert(is_dynamic, "give each run-time valid extent"); }

    decltype(rule::pointer_into<space, T>())& data();
    unsigned GetValidRow() const;
    unsigned GetValidCol() const;
    void SetValidShape(unsigned, unsigned) { static_assert(is_dynamic, "the valid shape is fixed in the type"); }
    void SetValue(uint32_t, T) { static_assert(space == TileType::Vec, "only a Vec tile has scalar access"); }
    T GetValue(uint32_t) {
        static_assert(space == TileType::Vec, "only a Vec tile has scalar access");
        return T();
    }

private:
    static constexpr bool is_dynamic = valid_rows == -1 && valid_cols == -1;
    // A box is 16 lines of this many elements.
    static constexpr int line = fractal == 1024 ? 16 : fractal == 32 ? 2 : 32 / sizeof(T);
    static constexpr int box_rows = inner == SLayout::RowMajor ? 16 : line;
    static constexpr int box_cols = inner == SLayout::RowMajor ? line : 16;
    static constexpr bool any_rows = space == TileType::Vec || fractal == 32 || rows == 1;

    static_assert(rows > 0 && cols > 0 && valid_rows <= rows && valid_cols <= cols, "the valid shape must fit");
    static_assert(rule::among(fractal, 32, 512, 1024), "a fractal has 32, 512 or 1024 bytes");
    static_assert(inner != SLayout::NoneBox || (outer == BLayout::RowMajor ? cols : rows) * sizeof(T) % 32 == 0,
                  "the contiguous axis must be a multiple of 32 bytes");
    static_assert((inner == SLayout::NoneBox && fractal == 512) ||
                      (cols % box_cols == 0 && (any_rows || rows % box_rows == 0)),
                  "the shape must be whole boxes");
};

}  // namespace pto
