// PTO's arithmetic on Vec tiles: element by element, reductions and broadcasts. Each call forwards to one of a few
// functions in src/tile, so that a kernel instantiates next to nothing.
#pragma once

#include "model/instruction.h"
#include "model/math_names.h"
#include "model/tile.h"

namespace pto {

enum class RoundMode { CAST_NONE, CAST_RINT, CAST_ROUND, CAST_FLOOR, CAST_CEIL, CAST_TRUNC, CAST_ODD };
enum class CmpMode { EQ, NE, LT, LE, GT, GE };  // in the order of model::Math

}  // namespace pto

namespace model::tile {

using Ref = TileData&;

// A second operand: a tile, or one element of the first operand's type.
struct Operand {
    const TileData* tile;
    const void* scalar;
};

// Along each row, which gives one value for each; or along each column.
enum class Along : uint8_t { Row, Column };

void unary(Math math, Ref out, Ref src, Line line);
void binary(Math math, Ref out, Ref lhs, Operand rhs, Line line);
void partial(Math math, Ref out, Ref lhs, Ref rhs, Line line);
void remainder(Ref out, Ref lhs, Operand rhs, Line line);
void axpy(Ref out, Ref src, const void* scalar, Line line);
void fill(Ref out, const void* scalar, Line line);
void count_up(Ref out, int64_t start, Line line);
void compare(pto::CmpMode mode, Ref mask, Ref lhs, Operand rhs, Line line);
void select(Ref out, Ref mask, Ref lhs, Operand rhs, Line line);

void reduce(Math math, Along along, Ref out, Ref src, Line line);
void find_extreme(Math math, Along along, Ref out, Ref src, Line line);
void expand(Along along, Ref out, Ref values, Line line);
void expand(Math math, Along along, Ref out, Ref src, Ref values, Line line);

}  // namespace model::tile

// A call whose parameters, and the operands that it reports, are given in brackets; and one whose scalar has the
// element type of its tile `T`.
#define MODEL_CALL(name, parameters, operands, ...)             \
    MODEL_INLINE void name(MODEL_OPEN parameters, MODEL_LINE) { \
        MODEL_REPORT(Tile, name, MODEL_OPEN operands);          \
        model::tile::__VA_ARGS__;                               \
    }
#define MODEL_TYPED_CALL(...) \
    template <typename T>     \
    MODEL_CALL(__VA_ARGS__)
#define MODEL_OPEN(...) __VA_ARGS__

namespace pto {

using TileRef = model::TileData&;

#define MODEL_UNARY(name, math) \
    MODEL_CALL(name, (TileRef out, TileRef src), (writes(out), src), unary(model::Math::math, out, src, line))
MODEL_UNARY(TABS, Abs)
MODEL_UNARY(TRELU, Relu)
MODEL_UNARY(TNOT, Not)
MODEL_UNARY(TEXP, Exp)
MODEL_UNARY(TLOG, Ln)
MODEL_UNARY(TSQRT, Sqrt)
#undef MODEL_UNARY
void TNEG(TileRef out, TileRef src, MODEL_LINE);
void TRECIP(TileRef out, TileRef src, MODEL_LINE);
void TRSQRT(TileRef out, TileRef src, MODEL_LINE);
void TCVT(TileRef out, TileRef src, RoundMode mode, MODEL_LINE);

#define MODEL_BINARY(name, math)                                                                 \
    MODEL_CALL(name, (TileRef out, TileRef lhs, TileRef rhs), (writes(out), lhs, rhs),           \
               binary(model::Math::math, out, lhs, {&rhs, nullptr}, line))                       \
    MODEL_TYPED_CALL(name##S, (TileRef out, T & lhs, typename T::DType rhs), (writes(out), lhs), \
                     binary(model::Math::math, out, lhs, {nullptr, &rhs}, line))
MODEL_BINARY(TADD, Add)
MODEL_BINARY(TSUB, Sub)
MODEL_BINARY(TMUL, Mul)
MODEL_BINARY(TDIV, Div)
MODEL_BINARY(TMAX, Max)
MODEL_BINARY(TMIN, Min)
MODEL_BINARY(TAND, And)
MODEL_BINARY(TOR, Or)
MODEL_BINARY(TSHL, ShiftLeft)
MODEL_BINARY(TSHR, ShiftRight)
#undef MODEL_BINARY

// This chip uses none of the scratch tiles, which are the parameters without a name.
MODEL_CALL(TXOR, (TileRef out, TileRef lhs, TileRef rhs, TileRef), (writes(out), lhs, rhs),
           binary(model::Math::Xor, out, lhs, {&rhs, nullptr}, line))
MODEL_TYPED_CALL(TXORS, (TileRef out, T& lhs, typename T::DType rhs, TileRef), (writes(out), lhs),
                 binary(model::Math::Xor, out, lhs, {nullptr, &rhs}, line))
MODEL_CALL(TREM, (TileRef out, TileRef lhs, TileRef rhs, TileRef), (writes(out), lhs, rhs),
           remainder(out, lhs, {&rhs, nullptr}, line))
MODEL_TYPED_CALL(TREMS, (TileRef out, T& lhs, typename T::DType rhs, TileRef), (writes(out), lhs),
                 remainder(out, lhs, {nullptr, &rhs}, line))
MODEL_TYPED_CALL(TAXPY, (TileRef out, T& src, typename T::DType alpha), (updates(out), src),
                 axpy(out, src, &alpha, line))
MODEL_TYPED_CALL(TEXPANDS, (T & out, typename T::DType value), (writes(out)), fill(out, &value, line))
MODEL_CALL(TCMP, (TileRef mask, TileRef lhs, TileRef rhs, CmpMode mode), (writes(mask), lhs, rhs),
           compare(mode, mask, lhs, {&rhs, nullptr}, line))
MODEL_TYPED_CALL(TCMPS, (TileRef mask, T& lhs, typename T::DType rhs, CmpMode mode), (writes(mask), lhs),
                 compare(mode, mask, lhs, {nullptr, &rhs}, line))
MODEL_CALL(TSEL, (TileRef out, TileRef mask, TileRef lhs, TileRef rhs, TileRef), (writes(out), mask, lhs, rhs),
           select(out, mask, lhs, {&rhs, nullptr}, line))
MODEL_TYPED_CALL(TSELS, (TileRef out, TileRef mask, T& lhs, TileRef, typename T::DType rhs), (writes(out), mask, lhs),
                 select(out, mask, lhs, {nullptr, &rhs}, line))

template <typename T, typename Element, int descending>
MODEL_INLINE void TCI(T& out, Element start, MODEL_LINE) {
    static_assert(!descending);
    MODEL_REPORT(Tile, TCI, writes(out));
    model::tile::count_up(out, start, line);
}

#define MODEL_PARTIAL(name, math)                                                      \
    MODEL_CALL(name, (TileRef out, TileRef lhs, TileRef rhs), (writes(out), lhs, rhs), \
               partial(model::Math::math, out, lhs, rhs, line))
MODEL_PARTIAL(TPARTADD, Add)
MODEL_PARTIAL(TPARTMUL, Mul)
MODEL_PARTIAL(TPARTMAX, Max)
MODEL_PARTIAL(TPARTMIN, Min)
#undef MODEL_PARTIAL

#define MODEL_REDUCE(name, function, math, along, ...)               \
    MODEL_CALL(name, (TileRef out, __VA_ARGS__), (writes(out), src), \
               function(model::Math::math, model::tile::Along::along, out, src, line))
MODEL_REDUCE(TROWSUM, reduce, Add, Row, TileRef src, TileRef)
MODEL_REDUCE(TROWPROD, reduce, Mul, Row, TileRef src, TileRef)
MODEL_REDUCE(TROWMAX, reduce, Max, Row, TileRef src, TileRef)
MODEL_REDUCE(TROWMIN, reduce, Min, Row, TileRef src, TileRef)
MODEL_REDUCE(TCOLSUM, reduce, Add, Column, TileRef src)
MODEL_REDUCE(TCOLSUM, reduce, Add, Column, TileRef src, TileRef, bool /* as a tree; never asked for */)
MODEL_REDUCE(TCOLPROD, reduce, Mul, Column, TileRef src)
MODEL_REDUCE(TCOLMAX, reduce, Max, Column, TileRef src)
MODEL_REDUCE(TCOLMIN, reduce, Min, Column, TileRef src)
MODEL_REDUCE(TROWARGMAX, find_extreme, Max, Row, TileRef src, TileRef)
MODEL_REDUCE(TROWARGMIN, find_extreme, Min, Row, TileRef src, TileRef)
MODEL_REDUCE(TCOLARGMAX, find_extreme, Max, Column, TileRef src, TileRef)
MODEL_REDUCE(TCOLARGMIN, find_extreme, Min, Column, TileRef src, TileRef)
#undef MODEL_REDUCE

MODEL_CALL(TROWEXPAND, (TileRef out, TileRef values), (writes(out), values),
           expand(model::tile::Along::Row, out, values, line))
MODEL_CALL(TCOLEXPAND, (TileRef out, TileRef values), (writes(out), values),
           expand(model::tile::Along::Column, out, values, line))
#define MODEL_EXPAND(name, math)                                                                         \
    MODEL_CALL(TROWEXPAND##name, (TileRef out, TileRef src, TileRef values), (writes(out), src, values), \
               expand(model::Math::math, model::tile::Along::Row, out, src, values, line))               \
    MODEL_CALL(TCOLEXPAND##name, (TileRef out, TileRef src, TileRef values), (writes(out), src, values), \
               expand(model::Math::math, model::tile::Along::Column, out, src, values, line))
MODEL_EXPAND(ADD, Add)
MODEL_EXPAND(SUB, Sub)
MODEL_EXPAND(MUL, Mul)
MODEL_EXPAND(DIV, Div)
MODEL_EXPAND(MAX, Max)
MODEL_EXPAND(MIN, Min)
MODEL_EXPAND(EXPDIF, ExpDiff)
#undef MODEL_EXPAND

}  // namespace pto
