// Rearranging, sorting and quantising Vec tiles, from the same sources as tile_math.h.
#pragma once

namespace pto {

enum class MaskPattern { P0101 = 1, P1010, P0001, P0010, P0100, P1000, P1111 };
enum class HistByte { BYTE_0, BYTE_1, BYTE_2, BYTE_3 };
enum class QuantType { INT8_SYM = 2, INT8_ASYM };

struct MrgSortExecutedNumList {
    uint16_t mrgSortList0, mrgSortList1, mrgSortList2, mrgSortList3;
};

}  // namespace pto

namespace rule {

template <typename Tile>
constexpr int width = sizeof(Element<Tile>);

template <typename Out, typename Src>
constexpr bool can_pad =
    are_nd<Out, Src> && Out::pad != pto::PadValue::Null && Out::rows >= Src::rows && Out::cols >= Src::cols;

template <typename Out, typename Src>
constexpr bool can_pad_in_place = can_pad<Out, Src> && Out::rows == Src::rows && Out::cols == Src::cols;

template <typename Out, typename Src>
constexpr bool can_pad_l1 = __is_same(Out, Src) && Out::space == pto::TileType::Mat && Out::format == Format::NZ &&
                            among(Out::pad, pto::PadValue::Null, pto::PadValue::Zero);

template <typename Out, typename... Others>
void merge() {
    static_assert(are_nd<Out, Others...> && Out::rows == 1 && ((Others::rows == 1) && ...),
                  "TMRGSORT: each is one row");
    static_assert(same_dtype<Out, Others...> && one_of<Element<Out>, RULE_FLOATS>, "TMRGSORT: wrong dtype");
}

}  // namespace rule

namespace pto {

RULE_CALL(TTRANS, (D&, A&, C&), (are_nd<D, A>), (width<D> == width<A> && width<D> < 8))
RULE_CALL(TFILLPAD, (D&, A&), (can_pad_in_place<D, A> || can_pad_l1<D, A>), (width<D> == width<A> && width<D> < 8))
RULE_CALL(TFILLPAD_INPLACE, (D&, A&), (can_pad_in_place<D, A>), (width<D> == width<A> && width<D> < 8))
RULE_CALL(TFILLPAD_EXPAND, (D&, A&), (can_pad<D, A>), (width<D> == width<A> && width<D> < 8))
RULE_CALL(TRESHAPE, (D&, A&), (D::space == A::space), (D::rows * D::cols * width<D> == A::rows * A::cols * width<A>))
RULE_CALL(TGATHER, (D&, A&, B&, C&), (are_nd<D, A, B>),
          (same_dtype<D, A> && (width<B> == 4 || (width<B> == 2 && width<D> < 8))))
RULE_CALL(TGATHERB, (D&, A&, B&), (are_nd<D, A, B>), (width<D> < 8))
RULE_CALL(TSCATTER, (D&, A&, B&), (are_nd<D, A, B>),
          (same_dtype<D, A> && one_of<Element<D>, RULE_NATIVE, RULE_INT64S> &&
           one_of<Element<B>, RULE_INT16S, RULE_INT32S> && width<B> == (width<D> < 4 ? 2 : 4)))
RULE_CALL(TSORT32, (D&, A&, B&), (are_nd<D, A, B>),
          (same_dtype<D, A> && one_of<Element<D>, RULE_FLOATS> && one_of<Element<B>, uint32_t>))
RULE_CALL(TDEQUANT, (D&, A&, B&, B&), (are_nd<D, A>),
          (same_dtype<D, B> && one_of<Element<D>, float> && one_of<Element<A>, int8_t, int16_t>))

template <typename D, typename A, typename B, typename Tmp>
void TSORT32(D& out, A& src, B& indices, Tmp&) {
    TSORT32(out, src, indices);
}

template <typename D, typename A, MaskPattern>
void TGATHER(D&, A&) {
    static_assert(rule::are_nd<D, A> && rule::width<D> == rule::width<A>, "TGATHER: the tiles do not match");
}

template <typename D, typename A, typename Keys, typename Counts, typename Tmp, CmpMode mode>
void TGATHER(D&, A&, Keys&, Counts&, Tmp&, int) {
    using namespace rule;
    static_assert(among(mode, CmpMode::EQ, CmpMode::GT), "TGATHER: no such comparison");
    static_assert(one_of<Element<D>, RULE_INT32S> && one_of<Element<A>, RULE_NATIVE_INTS, RULE_FLOATS> &&
                      one_of<Element<Keys>, uint16_t, uint32_t>,
                  "TGATHER: wrong dtype");
}

template <typename D, typename A>
void TMRGSORT(D&, A&, uint32_t) {
    rule::merge<D, A>();
}

template <typename D, typename Tmp, typename A, typename B, bool exhausted>
void TMRGSORT_IMPL(D&, MrgSortExecutedNumList&, Tmp&, A&, B&) {
    rule::merge<D, Tmp, A, B>();
}

template <typename D, typename Tmp, typename A, typename B, typename C, bool exhausted>
void TMRGSORT_IMPL(D&, MrgSortExecutedNumList&, Tmp&, A&, B&, C&) {
    rule::merge<D, Tmp, A, B, C>();
}

template <typename D, typename Tmp, typename A, typename B, typename C, typename E, bool exhausted>
void TMRGSORT_IMPL(D&, MrgSortExecutedNumList&, Tmp&, A&, B&, C&, E&) {
    rule::merge<D, Tmp, A, B, C, E>();
}

template <HistByte byte, typename D, typename A, typename Prefix>
void THISTOGRAM(D&, A&, Prefix&) {
    using namespace rule;
    static_assert(are_nd<D, A> && one_of<Element<D>, uint32_t> && one_of<Element<A>, uint16_t, uint32_t> &&
                      one_of<Element<Prefix>, uint8_t>,
                  "THISTOGRAM: wrong dtype or layout");
    static_assert(width<A> == 2
                      ? int(byte) < 2 && Prefix::format == Format::DN && Prefix::cols == 1
                      : int(byte) == 3 || (are_nd<Prefix> && Prefix::rows == 3 - int(byte) && Prefix::cols == A::cols),
                  "THISTOGRAM: the prefix has the wrong shape");
}

template <QuantType type, typename D, typename A, typename Factors>
void TQUANT(D&, A&, Factors&, Factors* = nullptr) {
    using namespace rule;
    static_assert(one_of<Element<A>, float> &&
                      (type == QuantType::INT8_SYM ? one_of<Element<D>, int8_t> : one_of<Element<D>, uint8_t>),
                  "TQUANT: wrong dtype");
}

}  // namespace pto
