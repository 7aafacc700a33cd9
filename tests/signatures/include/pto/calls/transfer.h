// Binding an address, and moving between a tile and global memory. Operands are lvalues, as PTO's are.
#pragma once

namespace rule {

template <typename Tile, typename Global>
constexpr bool is_pair(pto::Layout layout, Format format) {
    return Global::layout == layout && Tile::format == format;
}

template <typename Tile, typename Global>
constexpr bool same_layout =
    is_pair<Tile, Global>(pto::Layout::ND, Format::ND) || is_pair<Tile, Global>(pto::Layout::DN, Format::DN) ||
    is_pair<Tile, Global>(pto::Layout::NZ, Format::NZ);

template <typename Tile, typename Global>
constexpr bool same_size = sizeof(typename Tile::Element) == sizeof(typename Global::Element);

constexpr bool agree(int64_t a, int64_t b) { return a <= 0 || b <= 0 || a == b; }

template <typename Tile, typename Global>
void load_into_l1() {
    using pto::Layout;
    using T = typename Tile::Element;
    static_assert(Tile::rows <= 16384 && Tile::rows * Tile::cols <= 512 * 1024, "TLOAD: the tile is too large for L1");
    if constexpr (among(Tile::format, Format::ZZ, Format::NN)) {
        static_assert(one_of<T, float8_e8m0_t> && Tile::fractal == 32, "TLOAD: ZZ and NN are for E8M0 scales");
        static_assert(Tile::format == Format::ZZ
                          ? among(Global::layout, Layout::MX_A_ZZ, Layout::MX_A_ND, Layout::MX_A_DN, Layout::ND)
                          : among(Global::layout, Layout::MX_B_NN, Layout::MX_B_ND, Layout::MX_B_DN),
                      "TLOAD: the tensor holds the other operand's scales");
    } else if constexpr (!same_layout<Tile, Global>) {
        static_assert((Tile::format == Format::NZ && among(Global::layout, Layout::ND, Layout::DN)) ||
                          is_pair<Tile, Global>(Layout::DN, Format::ZN),
                      "TLOAD: no such change of layout");
        static_assert(Global::extent(2) == 1 ||
                          (Tile::fractal == 512 && !is_fp4<T> && !is_pair<Tile, Global>(Layout::DN, Format::NZ)),
                      "TLOAD: several matrices go only from ND to NZ, or from DN to ZN");
        static_assert(Tile::format != Format::NZ || (Tile::fractal == 512 && sizeof(T) < 8),
                      "TLOAD: cannot make NZ of this type");
    }
}

}  // namespace rule

namespace pto {

template <typename Tile, typename Address, auto = Tile::space>
void TASSIGN(Tile&, Address) {
    static_assert(__is_integral(Address), "TASSIGN: a tile's address is an integer");
}

template <typename Global, auto = Global::layout>
void TASSIGN(Global&, __gm__ typename Global::Element*);

template <typename Tile, typename Global, auto = Tile::space, auto = Global::layout>
void TLOAD(Tile&, Global&) {
    using T = typename Tile::Element;
    static_assert(rule::among(Tile::space, TileType::Vec, TileType::Mat), "TLOAD: the tile must be Vec or Mat");
    static_assert(rule::same_size<Tile, Global>, "TLOAD: the element sizes differ");
    static_assert(sizeof(T) < 8 || rule::among(Tile::pad, PadValue::Null, PadValue::Zero),
                  "TLOAD: 64-bit elements are padded only with zero");
    static_assert(Global::layout != Layout::NZ ||
                      (Global::extent(3) == 16 && Global::extent(4) == (rule::is_fp4<T> ? 64 : 32 / sizeof(T))),
                  "TLOAD: the last two axes of an NZ tensor are one box");
    if constexpr (Tile::space == TileType::Mat) {
        rule::load_into_l1<Tile, Global>();
    } else {
        static_assert(rule::same_layout<Tile, Global>, "TLOAD: the layouts differ");
        static_assert(Tile::format != rule::Format::ND || rule::agree(Tile::valid_cols, Global::extent(4)),
                      "TLOAD: the widths differ");
    }
}

template <typename Tile, typename Global, TileType = Tile::space, Layout = Global::layout>
void TSTORE(Global&, Tile&) {
    static_assert(rule::among(Tile::space, TileType::Vec, TileType::Acc), "TSTORE: the tile must be Vec or Acc");
    if constexpr (Tile::space == TileType::Acc) {
        static_assert(rule::one_of<typename Tile::Element, float, int32_t>, "TSTORE: Acc holds FP32 or INT32");
        static_assert(rule::one_of<typename Global::Element, float, int32_t, half, bfloat16_t>,
                      "TSTORE: that dtype needs a scale");
        static_assert(rule::among(Global::layout, Layout::ND, Layout::NZ, Layout::NCHW, Layout::NCDHW),
                      "TSTORE: Acc goes to ND, NZ, NCHW or NCDHW");
        static_assert(Tile::cols < 4096 && Tile::rows <= (Global::layout == Layout::ND ? 8192 : 65535),
                      "TSTORE: the tile is too large");
    } else {
        static_assert(rule::same_size<Tile, Global>, "TSTORE: the element sizes differ");
        static_assert(rule::same_layout<Tile, Global> ||
                          (Tile::format != rule::Format::NZ && (Tile::rows == 1 || Tile::cols == 1)),
                      "TSTORE: the layouts differ");
    }
}

template <TLoadL2Hint, typename Tile, typename Global>
void TLOAD(Tile& tile, Global& tensor) {
    TLOAD(tile, tensor);
}

template <TStoreL2Hint, typename Tile, typename Global>
void TSTORE(Global& tensor, Tile& tile) {
    TSTORE(tensor, tile);
}

}  // namespace pto
