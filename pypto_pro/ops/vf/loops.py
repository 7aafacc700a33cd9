"""Loops that step by one register, and take care of the tail."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pypto_pro.core.dtypes import F32, DataType
from pypto_pro.ops.tile.views import valid_shape
from pypto_pro.schema import Form, vector_macro, vector_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Aggregate, Mask, Tile, describe

__all__ = ["lanes"]

LOOP_MASK = "vf._mask_of_trip"


@dataclass(frozen=True)
class Lanes(Aggregate):
    noun = "a vf.lanes"
    count: Integer
    dtype: DataType

    if TYPE_CHECKING:

        def __iter__(self) -> Iterator[Integer]: ...


@vector_macro()
def lanes(n: Integer | Tile, /, dtype: DataType = F32) -> Lanes:
    """In a `for` loop: the offset of each register of `dtype` in `n` elements, or in a one-row tile's valid columns.

    A mask that is left out in the loop, or in a function that it calls, selects the lanes before the end. In the last
    trip, a register that is carried round the loop keeps its old value in the others, unless it is given the same
    value in every lane. `n <= 0` makes no trip.
    """
    if dtype.bits < 8:
        message = f"vf.lanes cannot step by {dtype.name}, whose lanes hold two elements"
        fail("unsupported-dtype", message, "count bytes, with dtype=pl.DT_UINT8", at="dtype")
    return Lanes(_valid_columns(n) if isinstance(n, Tile) else scalars.widen(n), dtype)


def _valid_columns(tile: Tile) -> Integer:
    rows = tile.extents[0] or tile.shape[0]
    if rows != 1:
        help = "loop over the rows with pl.range, then over vf.lanes(tile.valid_shape[1]), and load from [row, at]"
        fail("bad-shape", f"vf.lanes needs a tile of one row, not {describe(tile)}", help, at="n")
    scope = builder().scope
    assert scope
    key = ("valid columns", tile)
    if key not in scope.shared:  # so that the loops over one tile share their counts and masks
        scope.shared[key] = scalars.widen(valid_shape(tile)[1])
    columns: Integer = scope.shared[key]
    return columns


@vector_op(Form(""))
def _mask_of_trip(
    tail_lanes: Integer, tail_trips: Integer, /, *, dtype: DataType, most_trips: int | None = None
) -> Mask:
    """The first statement of a `vf.lanes` loop, whose own bound counts only the full trips.

    `split_lane_loops` adds the last trip, and replaces this with a real mask in both. `most_trips` counts that one too,
    and is given if it is known that a run-time count is small.
    """
