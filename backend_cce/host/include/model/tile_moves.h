// PTO's calls that rearrange, sort or quantise Vec tiles.
#pragma once

#include "model/tile_math.h"

namespace pto {

enum class MaskPattern { P0101, P1010, P0001, P0010, P0100, P1000, P1111 };
enum class HistByte { BYTE_0, BYTE_1, BYTE_2, BYTE_3 };
enum class QuantType { INT8_SYM, INT8_ASYM };

// No operation of the language reads it, so it is never filled in.
struct MrgSortExecutedNumList {};

}  // namespace pto

namespace model::tile {

void pad(Ref out, Ref src, bool in_place, Line line);
void gather_pattern(pto::MaskPattern pattern, Ref out, Ref src, Line line);
void gather_matches(pto::CmpMode mode, Ref out, Ref src, Ref keys, Ref counts, int offset, Line line);
void sort(Ref out, Ref src, Ref indices, const TileData* tmp, Line line);
void merge(Ref out, Ref tmp, const TileData* const* lists, int count, bool until_one_ends, Line line);
void histogram(int byte, Ref out, Ref src, Ref prefix, Line line);
void quantise(Ref out, Ref src, Ref scale, const TileData* offset, Line line);

template <typename... Lists>
MODEL_INLINE void merge(Ref out, Ref tmp, bool until_one_ends, Line line, Lists&... each) {
    const TileData* lists[] = {&each...};
    merge(out, tmp, lists, sizeof...(each), until_one_ends, line);
}

}  // namespace model::tile

namespace pto {

void TTRANS(TileRef out, TileRef src, TileRef tmp, MODEL_LINE);
void TGATHER(TileRef out, TileRef src, TileRef indices, TileRef tmp, MODEL_LINE);
void TGATHERB(TileRef out, TileRef src, TileRef offsets, MODEL_LINE);
void TSCATTER(TileRef out, TileRef src, TileRef indices, MODEL_LINE);
void TMRGSORT(TileRef out, TileRef src, uint32_t run, MODEL_LINE);
void TDEQUANT(TileRef out, TileRef src, TileRef scale, TileRef offset, MODEL_LINE);

MODEL_INLINE void TRESHAPE(TileRef out, TileRef src) { out.address = src.address; }

MODEL_CALL(TFILLPAD, (TileRef out, TileRef src), (writes(out), src), pad(out, src, false, line))
MODEL_CALL(TFILLPAD_EXPAND, (TileRef out, TileRef src), (writes(out), src), pad(out, src, false, line))
MODEL_CALL(TFILLPAD_INPLACE, (TileRef out, TileRef src), (writes(out), src), pad(out, src, true, line))
MODEL_CALL(TSORT32, (TileRef out, TileRef src, TileRef indices), (writes(out), src, indices),
           sort(out, src, indices, nullptr, line))
MODEL_CALL(TSORT32, (TileRef out, TileRef src, TileRef indices, TileRef tmp), (writes(out), src, indices, writes(tmp)),
           sort(out, src, indices, &tmp, line))

template <typename Out, typename Src, MaskPattern pattern>
MODEL_CALL(TGATHER, (Out & out, Src& src), (writes(out), src), gather_pattern(pattern, out, src, line))

template <typename Out, typename Src, typename Keys, typename Counts, typename Tmp, CmpMode mode>
MODEL_CALL(TGATHER, (Out & out, Src& src, Keys& keys, Counts& counts, Tmp&, int offset),
           (writes(out), src, keys, writes(counts)), gather_matches(mode, out, src, keys, counts, offset, line))

template <typename Out, typename Tmp, typename A, typename B, bool exhausted>
MODEL_CALL(TMRGSORT_IMPL, (Out & out, MrgSortExecutedNumList&, Tmp& tmp, A& a, B& b), (writes(out), writes(tmp), a, b),
           merge(out, tmp, exhausted, line, a, b))

template <typename Out, typename Tmp, typename A, typename B, typename C, bool exhausted>
MODEL_CALL(TMRGSORT_IMPL, (Out & out, MrgSortExecutedNumList&, Tmp& tmp, A& a, B& b, C& c),
           (writes(out), writes(tmp), a, b, c), merge(out, tmp, exhausted, line, a, b, c))

template <typename Out, typename Tmp, typename A, typename B, typename C, typename D, bool exhausted>
MODEL_CALL(TMRGSORT_IMPL, (Out & out, MrgSortExecutedNumList&, Tmp& tmp, A& a, B& b, C& c, D& d),
           (writes(out), writes(tmp), a, b, c, d), merge(out, tmp, exhausted, line, a, b, c, d))

template <HistByte byte>
MODEL_CALL(THISTOGRAM, (TileRef out, TileRef src, TileRef prefix), (writes(out), src, prefix),
           histogram(int(byte), out, src, prefix, line))

template <QuantType>
MODEL_CALL(TQUANT, (TileRef out, TileRef src, TileRef scale, const model::TileData* offset = nullptr),
           (writes(out), src, scale, offset), quantise(out, src, scale, offset, line))

}  // namespace pto
