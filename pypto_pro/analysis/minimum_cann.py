"""The oldest CANN that has each feature. What is not in this table works from 9.0 on.

The facts are from include/pto/npu/a5 on the release branches of pto-isa. An older release
refuses most of these with a static_assert. Those marked "silently" it compiles, to wrong code.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.core.cann import Cann, Need
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import BF16, E4M3, E5M2, E8M0, FLOATS, FP4S, HF8, I32, INT8S, INT64S, U8, U16, U32
from pypto_pro.core.enums import CrossCoreSyncMode, MemorySpace, TensorLayout
from pypto_pro.schema import OPS
from pypto_pro.schema.op import Rule
from pypto_pro.staging.values import Tile

VEC, ACC = MemorySpace.Vec, MemorySpace.Acc
ND, NZ, ZN = TensorLayout.ND, TensorLayout.NZ, TensorLayout.ZN

_8_BIT_FLOATS = (E4M3, E5M2, E8M0, HF8)
_COLUMNS_IN_ONE_PASS = 64
_COMPARISONS = "eq ne lt le gt ge"
_BROADCASTS = "expand_add expand_sub expand_mul expand_div expand_max expand_min"
_AS_BYTES = "pl.reinterpret the tiles as INT8"


class Feature(NamedTuple):
    name: str
    operations: str
    """Their names without `pl.`, separated by spaces."""
    is_used: Rule | bool = True
    """Whether a call of one of them uses the feature."""
    instead: str = ""


def _is_64_bit(tile: Tile) -> bool:
    return tile.dtype in INT64S


def _is_wide_64_bit(tile: Tile) -> bool:
    columns = tile.type.valid_shape[1]
    if columns == -1:
        columns = tile.shape[1]
    return _is_64_bit(tile) and columns > _COLUMNS_IN_ONE_PASS


def _within_vec(dst: Tile, src: Tile) -> bool:
    return src.space is VEC and dst.space is VEC


def _makes_boxes(dst: Tile, src: Tile, layout: TensorLayout) -> bool:
    return _within_vec(dst, src) and src.layout is ND and dst.layout is layout


def _64_bit(operations: str, is_used: Rule) -> Feature:
    return Feature("this operation on 64-bit tiles", operations, is_used, "use 32-bit tiles")


def _wide_64_bit(operations: str, is_used: Rule) -> Feature:
    name = f"this operation on 64-bit tiles of more than {_COLUMNS_IN_ONE_PASS} columns"
    return Feature(name, operations, is_used, "use narrower tiles")


FEATURES = {
    Cann.V9_1: [
        Feature("the remainder of tiles", "rem"),
        Feature("the magnitude of integer tiles", "abs", lambda out: out.dtype not in FLOATS),
        Feature("negating unsigned tiles", "neg", lambda out: out.dtype in (U16, U32)),
        Feature(
            "multiplying unsigned tiles by a scalar",
            "mul",
            lambda out, rhs: out.dtype in (U16, U32) and not isinstance(rhs, Tile),
            "pl.reinterpret the tiles as signed",
        ),
        # Silently: it first fills the result with the scalar.
        Feature(
            "xor with a scalar in place",
            "xor",
            lambda out, lhs, rhs: out.expr == lhs.expr and not isinstance(rhs, Tile),
            "give the result a tile of its own",
        ),
        # Silently, with a tile on the right: it writes nothing.
        Feature("comparing BF16 tiles", _COMPARISONS, lambda lhs: lhs.dtype is BF16, "cast them to FP32"),
        Feature("a broadcast of integers or BF16", _BROADCASTS, lambda out: out.dtype not in FLOATS),
        Feature(
            "reducing the rows of 8-bit tiles",
            "maximum minimum",
            lambda lhs, dim: dim == 0 and lhs.dtype in INT8S,
        ),
        Feature("an index for each column", "argmax argmin", lambda dim: dim == 1),
        Feature("an INT32 index for each row", "argmax argmin", lambda out: out.dtype is I32, "make out UINT32"),
        Feature("a histogram of tiles", "histogram"),
        Feature("gathering by comparison", "_find"),
        Feature("gathering this 8-bit dtype", "_gather", lambda out: out.dtype in (*INT8S, E5M2, HF8)),
        # Silently: it does not zero the destination.
        Feature("scattering tiles", "scatter"),
        # Silently, in transpose: it writes nothing.
        Feature(
            "rearranging 8-bit floats",
            "transpose fillpad gatherb gathermask",
            lambda out: out.space is VEC and out.dtype in _8_BIT_FLOATS,
            _AS_BYTES,
        ),
        Feature(
            "moving 8-bit floats within Vec",
            "_move",
            lambda dst, src: _within_vec(dst, src) and src.dtype in _8_BIT_FLOATS,
            _AS_BYTES,
        ),
        Feature(
            "moving UINT8 from ND to NZ",
            "_move",
            lambda dst, src: _makes_boxes(dst, src, NZ) and src.dtype is U8,
            _AS_BYTES,
        ),
        Feature("moving an NZ tile within Vec", "_move", lambda dst, src: _within_vec(dst, src) and src.layout is NZ),
        Feature("inserting 4-bit values", "_move", lambda src, call: call == "TINSERT" and src.dtype in FP4S),
        # Silently, without a scale or relu: it writes nothing.
        Feature(
            "a move from Acc to Vec with an offset",
            "_move",
            lambda dst, src, call: src.space is ACC and dst.space is VEC and call != "TMOV",
            "move the whole tile",
        ),
        Feature("a move with a phase", "_move", lambda phase: phase is not None, "leave out the phases"),
        Feature("sync_all", "system._sync_all"),
        Feature(
            "a signal between blocks or subblocks",
            "system._signal",
            lambda sync_mode: sync_mode in (CrossCoreSyncMode.INTER_BLOCK, CrossCoreSyncMode.INTER_SUBBLOCK),
        ),
    ],
    Cann.V9_2_BETA_2: [
        _64_bit(f"add sub mul div rem shl shr maximum minimum select {_COMPARISONS}", lambda lhs: _is_64_bit(lhs)),
        _64_bit("neg expands partadd partmax partmin sum _gather gathermask scatter", lambda out: _is_64_bit(out)),
        # Silently: it copies the rows as they are.
        Feature("a move from ND to ZN within Vec", "_move", lambda dst, src: _makes_boxes(dst, src, ZN)),
        # Older releases have another protocol, which needs scratch tiles and a slot for each core.
        Feature(
            "sync_all with mode=SOFT",
            "system._sync_all",
            lambda counters: counters is not None,
            "use the HARD mode",
        ),
    ],
    # All silently: 9.2.0-beta.2 stops after one register of each row.
    Cann.AFTER_9_2_BETA_2: [
        _wide_64_bit(
            "add sub mul shl shr maximum minimum",
            lambda out, rhs: _is_wide_64_bit(out) and not isinstance(rhs, Tile),
        ),
        _wide_64_bit("maximum minimum", lambda lhs, dim: _is_wide_64_bit(lhs) and dim is not None),
        _wide_64_bit("div rem neg expands partadd partmax partmin select _gather", lambda out: _is_wide_64_bit(out)),
        _wide_64_bit(_COMPARISONS, lambda lhs: _is_wide_64_bit(lhs)),
        _wide_64_bit("sum gathermask scatter", lambda src: _is_wide_64_bit(src)),
    ],
    Cann.LATEST: [
        Feature("l2_cache_mode", "_load _store", lambda hint: hint is not None, "leave it out"),
        Feature(
            "a load along three axes",
            "_load",
            lambda matrices: matrices is not None,
            "merge the axes in a view from pl.make_tensor, if their strides allow",
        ),
    ],
}


def _by_operation() -> dict[str, list[tuple[Cann, Feature]]]:
    """The newest first."""
    index = defaultdict(list)
    for release in sorted(FEATURES, reverse=True):
        for feature in FEATURES[release]:
            for name in feature.operations.split():
                index[f"pl.{name}"].append((release, feature))
    return dict(index)


BY_OPERATION = _by_operation()


def cann_needs(kernel: ir.Kernel) -> tuple[Need, ...]:
    """For each place in the source, the newest release that it needs."""
    needs: dict[Span, Need] = {}
    for function in kernel.functions:
        for call in function.calls():
            need = _need_of(call)
            if need and (call.span not in needs or needs[call.span].release < need.release):
                needs[call.span] = need
    return tuple(needs.values())


def _need_of(call: ir.Call) -> Need | None:
    for release, feature in BY_OPERATION.get(call.op, ()):
        if OPS[call.op].ask(feature.is_used, call):
            return Need(release, feature.name, call.span, feature.instead)
    return None
