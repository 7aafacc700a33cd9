// Arithmetic on Vec tiles. The parameters are those of include/pto/common/pto_instr.hpp, and the rules those of the
// file of each call's name in include/pto/npu/a5.
#pragma once

namespace pto {

enum class RoundMode { CAST_NONE, CAST_RINT, CAST_ROUND, CAST_FLOOR, CAST_CEIL, CAST_TRUNC, CAST_ODD };
enum class CmpMode { EQ, NE, LT, LE, GT, GE };

}  // namespace pto

#define RULE_FLOATS half, float
#define RULE_INT8S int8_t, uint8_t
#define RULE_INT16S int16_t, uint16_t
#define RULE_INT32S int32_t, uint32_t
#define RULE_INT64S int64_t, uint64_t
#define RULE_NATIVE_INTS RULE_INT8S, RULE_INT16S, RULE_INT32S
#define RULE_NATIVE RULE_NATIVE_INTS, RULE_FLOATS, bfloat16_t
#define RULE_DIVISIBLE RULE_INT16S, RULE_INT32S, RULE_INT64S, RULE_FLOATS

namespace rule {

template <typename Tile>
using Element = typename Tile::Element;

template <typename... Tiles>
constexpr bool are_nd = ((Tiles::space == pto::TileType::Vec && Tiles::format == Format::ND) && ...);

// What a row reduction writes.
template <typename Tile>
constexpr bool is_column =
    are_nd<Tile> || (Tile::space == pto::TileType::Vec && Tile::format == Format::DN && Tile::cols == 1);

template <typename First, typename... Others>
constexpr bool same_dtype = (__is_same(Element<First>, Element<Others>) && ...);

template <typename To, typename From>
constexpr bool converts =
    (one_of<From, float> &&
     one_of<To, RULE_FLOATS, bfloat16_t, int16_t, int32_t, int64_t, float8_e4m3_t, float8_e5m2_t, hifloat8_t>) ||
    (one_of<From, half> && one_of<To, float, int32_t, int16_t, RULE_INT8S, hifloat8_t>) ||
    (one_of<From, bfloat16_t> && (one_of<To, RULE_FLOATS, int32_t> || is_fp4<To>)) ||
    (is_fp4<From> && one_of<To, bfloat16_t>) || (one_of<From, uint8_t> && one_of<To, half, uint16_t>) ||
    (one_of<From, int8_t> && one_of<To, half, int16_t, int32_t>) ||
    (one_of<From, int16_t> && one_of<To, uint8_t, RULE_FLOATS, RULE_INT32S>) ||
    (one_of<From, int32_t> && one_of<To, float, RULE_INT16S, int64_t, uint8_t>) ||
    (one_of<From, uint32_t> && one_of<To, uint8_t, RULE_INT16S>) ||
    (one_of<From, int64_t> && one_of<To, float, int32_t>) ||
    (one_of<From, float8_e4m3_t, float8_e5m2_t, hifloat8_t> && one_of<To, float>);

}  // namespace rule

// A call on the tile types D, A, B, C and E, of which the unused ones default to D.
#define RULE_CALL(name, parameters, layouts, dtypes)                                                       \
    template <typename D, typename A = D, typename B = D, typename C = D, typename E = D, auto = D::space> \
    void name parameters {                                                                                 \
        using namespace rule;                                                                              \
        static_assert(layouts, #name ": a tile has the wrong space, layout or shape");                     \
        static_assert(dtypes, #name ": a tile has the wrong dtype");                                       \
    }
// One whose D, A and B are ND tiles of one of the listed types.
#define RULE_PLAIN(name, parameters, ...) \
    RULE_CALL(name, parameters, (are_nd<D, A, B>), (same_dtype<D, A, B> && one_of<Element<D>, __VA_ARGS__>))

namespace pto {

RULE_PLAIN(TABS, (D&, A&), int8_t, int16_t, int32_t, RULE_FLOATS)
RULE_PLAIN(TRELU, (D&, A&), int32_t, RULE_FLOATS)
RULE_PLAIN(TNOT, (D&, A&), RULE_NATIVE_INTS)
RULE_PLAIN(TNEG, (D&, A&), RULE_DIVISIBLE, bfloat16_t)
RULE_PLAIN(TEXP, (D&, A&), RULE_FLOATS)
RULE_PLAIN(TLOG, (D&, A&), RULE_FLOATS)
RULE_PLAIN(TSQRT, (D&, A&), RULE_FLOATS)
RULE_PLAIN(TRSQRT, (D&, A&), RULE_FLOATS)
RULE_PLAIN(TRECIP, (D&, A&), RULE_DIVISIBLE)

#define RULE_BINARY(name, ...)                  \
    RULE_PLAIN(name, (D&, A&, B&), __VA_ARGS__) \
    RULE_PLAIN(name##S, (D&, A&, rule::Element<A>), __VA_ARGS__)
RULE_BINARY(TADD, RULE_NATIVE, RULE_INT64S)
RULE_BINARY(TSUB, RULE_NATIVE, RULE_INT64S)
RULE_BINARY(TMAX, RULE_NATIVE, RULE_INT64S)
RULE_BINARY(TMIN, RULE_NATIVE, RULE_INT64S)
RULE_BINARY(TMUL, RULE_DIVISIBLE, bfloat16_t)
RULE_BINARY(TDIV, RULE_DIVISIBLE)
RULE_BINARY(TAND, RULE_NATIVE)
RULE_BINARY(TOR, RULE_NATIVE)
RULE_BINARY(TSHL, RULE_NATIVE_INTS, RULE_INT64S)
RULE_BINARY(TSHR, RULE_NATIVE_INTS, RULE_INT64S)
RULE_PLAIN(TXOR, (D&, A&, B&, C&), RULE_NATIVE_INTS)
RULE_PLAIN(TXORS, (D&, A&, rule::Element<A>, C&), RULE_NATIVE_INTS)
RULE_PLAIN(TREM, (D&, A&, B&, C&), RULE_DIVISIBLE)
RULE_PLAIN(TREMS, (D&, A&, rule::Element<A>, C&), RULE_DIVISIBLE)
RULE_PLAIN(TPARTADD, (D&, A&, B&), RULE_NATIVE, RULE_INT64S)
RULE_PLAIN(TPARTMAX, (D&, A&, B&), RULE_NATIVE, RULE_INT64S)
RULE_PLAIN(TPARTMIN, (D&, A&, B&), RULE_NATIVE, RULE_INT64S)
RULE_PLAIN(TPARTMUL, (D&, A&, B&), RULE_NATIVE)
RULE_PLAIN(TSEL, (D&, C&, D&, D&, E&), RULE_NATIVE, RULE_INT64S)
RULE_PLAIN(TSELS, (D&, C&, A&, E&, rule::Element<A>), RULE_NATIVE_INTS, RULE_INT64S, RULE_FLOATS)

RULE_CALL(TCMP, (D&, A&, B&, CmpMode), (are_nd<D, A, B>),
          (same_dtype<A, B> && one_of<Element<A>, RULE_NATIVE, RULE_INT64S>))
RULE_CALL(TCMPS, (D&, A&, rule::Element<A>, CmpMode), (are_nd<D, A>), (one_of<Element<A>, RULE_NATIVE, RULE_INT64S>))
RULE_CALL(TCVT, (D&, A&, RoundMode), (are_nd<D, A>), (converts<Element<D>, Element<A>>))
RULE_CALL(TAXPY, (D&, A&, rule::Element<A>), (are_nd<D, A>),
          (one_of<Element<D>, RULE_FLOATS> && one_of<Element<A>, Element<D>, half>))
RULE_CALL(TEXPANDS, (D&, rule::Element<D>),
          (D::space == TileType::Mat || (D::space == TileType::Vec && (sizeof(Element<D>) < 8 || are_nd<D>))),
          (one_of<Element<D>, RULE_NATIVE, RULE_INT64S>))

template <typename D, typename T, int descending>
void TCI(D&, T) {
    static_assert(D::rows == 1, "TCI: the tile must have one row");
    static_assert(__is_same(T, rule::Element<D>) && rule::one_of<T, RULE_INT16S, RULE_INT32S>, "TCI: wrong dtype");
}

#define RULE_ROWS(name, ...) \
    RULE_CALL(name, (D&, A&, C&), (is_column<D> && are_nd<A>), (same_dtype<D, A> && one_of<Element<A>, __VA_ARGS__>))
RULE_ROWS(TROWSUM, int16_t, int32_t, RULE_INT64S, RULE_FLOATS)
RULE_ROWS(TROWPROD, int16_t, int32_t, RULE_FLOATS)
RULE_ROWS(TROWMAX, RULE_INT8S, int16_t, int32_t, RULE_INT64S, RULE_FLOATS)
RULE_ROWS(TROWMIN, RULE_INT8S, int16_t, int32_t, RULE_INT64S, RULE_FLOATS)
RULE_PLAIN(TCOLSUM, (D&, A&, C&, bool), RULE_NATIVE)
RULE_PLAIN(TCOLSUM, (D&, A&), RULE_NATIVE, RULE_INT64S)
RULE_PLAIN(TCOLMAX, (D&, A&), RULE_NATIVE, RULE_INT64S)
RULE_PLAIN(TCOLMIN, (D&, A&), RULE_NATIVE, RULE_INT64S)
RULE_PLAIN(TCOLPROD, (D&, A&), RULE_INT16S, RULE_INT32S, RULE_FLOATS, bfloat16_t)

#define RULE_POSITION(name)                                                \
    RULE_CALL(TROW##name, (D&, A&, C&), (is_column<D> && are_nd<A>),       \
              (one_of<Element<D>, RULE_INT32S> && sizeof(Element<A>) > 1)) \
    RULE_CALL(TCOL##name, (D&, A&, C&), (are_nd<D, A>), (one_of<Element<D>, RULE_INT32S> && sizeof(Element<A>) < 8))
RULE_POSITION(ARGMAX)
RULE_POSITION(ARGMIN)

RULE_CALL(TROWEXPAND, (D&, A&), (are_nd<D> && is_column<A> && among(A::valid_cols, 1, -1)), (same_dtype<D, A>))
RULE_CALL(TCOLEXPAND, (D&, A&), (are_nd<D, A>), (same_dtype<D, A>))
#define RULE_EXPAND(name, ...)                                                \
    RULE_CALL(TROWEXPAND##name, (D&, A&, B&), (are_nd<D, A> && is_column<B>), \
              (same_dtype<D, A, B> && one_of<Element<D>, __VA_ARGS__>))       \
    RULE_PLAIN(TCOLEXPAND##name, (D&, A&, B&), __VA_ARGS__)
RULE_EXPAND(ADD, RULE_NATIVE)
RULE_EXPAND(SUB, RULE_NATIVE)
RULE_EXPAND(MUL, RULE_NATIVE)
RULE_EXPAND(DIV, RULE_NATIVE)
RULE_EXPAND(MAX, RULE_NATIVE)
RULE_EXPAND(MIN, RULE_NATIVE)
RULE_EXPAND(EXPDIF, RULE_FLOATS)

}  // namespace pto
