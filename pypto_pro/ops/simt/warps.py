"""What the lanes of a warp do together. The active lanes are those that come to the call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pypto_pro.core.dtypes import BOOL, F16, F32, I32, INT32S, INT64S, U32, DataType
from pypto_pro.core.machine import WARP_SIZE
from pypto_pro.ops.simt.families import HALVES, declare, nullary, unary
from pypto_pro.schema import Effect, Form, simt_op
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import (
    Integer,
    Number,
    Scalar,
    is_between,
    known,
    require,
    require_32_bits,
    require_range,
)

__all__ = [
    "warp_active_mask", "warp_all", "warp_any", "warp_ballot", "warp_reduce_add", "warp_reduce_max", "warp_reduce_min",
    "warp_shfl", "warp_shfl_down", "warp_shfl_up", "warp_shfl_xor",
]  # fmt: skip

_TOGETHER: dict[str, Any] = {"effect": Effect.ACTS, "joins_warp": True}
_SHUFFLED = (F32, *HALVES, *INT32S, *INT64S)
_REDUCED = (*INT32S, F32, F16)
_WIDTHS = (1, 2, 4, 8, 16, 32)


def _vote(predicate: Number) -> Scalar: ...


def _voting(name: str, result: DataType) -> Form:
    return Form(f"__{name}({{predicate:int32}})", predicate=(BOOL, I32), dst=result)


warp_all = declare(_vote, "warp_all", "1 if it holds in every active lane, else 0.", _voting("all", I32), **_TOGETHER)
warp_any = declare(_vote, "warp_any", "1 if it holds in any active lane, else 0.", _voting("any", I32), **_TOGETHER)
warp_ballot = declare(
    _vote, "warp_ballot", "Bit i is set if lane i is active and it holds there.", _voting("ballot", U32), **_TOGETHER
)
warp_active_mask = declare(
    nullary, "warp_active_mask", "Bit i is set if lane i is active.", Form("__activemask()", dst=U32), **_TOGETHER
)


def _reduction(name: str, what: str) -> Callable[[Number], Scalar]:
    doc = f"Every active lane gets the {what} of their values."
    return declare(unary, f"warp_reduce_{name}", doc, Form(f"__reduce_{name}({{value}})", _REDUCED), **_TOGETHER)


warp_reduce_add = _reduction("add", "sum")
warp_reduce_max = _reduction("max", "largest")
warp_reduce_min = _reduction("min", "smallest")


def _check_shuffle(name: str, lane: Integer, width: Integer, *, within_group: bool = False) -> None:
    """The CPU target checks a run-time width itself."""
    width = known(width)
    if isinstance(width, int) and width not in _WIDTHS:
        fail("out-of-range", f"width must be a power of two up to {WARP_SIZE}, got {width}", at="width")
    require_32_bits("width", width, at="width")
    if name == "src_lane" and not isinstance(known(lane), int):
        # It is taken modulo the width, as `lane_id() + 1` relies on. The manual is silent on a negative one.
        message, help = "src_lane must not be negative, got {}", "take it modulo the width first"
        require(is_between(lane, 0, None), "out-of-range", message, lane, help=help, at=name)
    else:
        require_range(name, lane, 0, (width if within_group else WARP_SIZE) - 1, at=name)


@simt_op(
    Form("__shfl({value}, {src_lane:int32}, {width:int32})", _SHUFFLED),
    check=lambda src_lane, width: _check_shuffle("src_lane", src_lane, width),
    **_TOGETHER,
)
def warp_shfl(value: Number, src_lane: Integer, width: Integer = WARP_SIZE) -> Scalar:
    """The value of member `src_lane % width` of this lane's group of `width` lanes.

    In every shuffle, a lane that is not active gives garbage.
    """


@simt_op(
    Form("__shfl_up({value}, {delta:uint32}, {width:int32})", _SHUFFLED),
    check=lambda delta, width: _check_shuffle("delta", delta, width),
    **_TOGETHER,
)
def warp_shfl_up(value: Number, delta: Integer, width: Integer = WARP_SIZE) -> Scalar:
    """The value of the lane `delta` below, or this lane's own if that is outside its group of `width` lanes."""


@simt_op(
    Form("__shfl_down({value}, {delta:uint32}, {width:int32})", _SHUFFLED),
    check=lambda delta, width: _check_shuffle("delta", delta, width),
    **_TOGETHER,
)
def warp_shfl_down(value: Number, delta: Integer, width: Integer = WARP_SIZE) -> Scalar:
    """The value of the lane `delta` above, or this lane's own if that is outside its group of `width` lanes."""


@simt_op(
    Form("__shfl_xor({value}, {lane_mask:int32}, {width:int32})", _SHUFFLED),
    check=lambda lane_mask, width: _check_shuffle("lane_mask", lane_mask, width, within_group=True),
    **_TOGETHER,
)
def warp_shfl_xor(value: Number, lane_mask: Integer, width: Integer = WARP_SIZE) -> Scalar:
    """The value of lane `lane_id() ^ lane_mask`. `lane_mask` must be less than `width`."""
