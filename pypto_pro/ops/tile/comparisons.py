"""Comparisons, which give a mask tile with one bit for each element, and the selection that reads one."""

from __future__ import annotations

from pypto_pro.core.dtypes import FLOATS, INTS
from pypto_pro.ops.tile.vector_pipe import (
    NUMBERS,
    check_covers,
    check_plain,
    check_same_type,
    check_within,
    operand,
    tile_op,
)
from pypto_pro.schema import Form, Out, Scratch
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import Tile

__all__ = ["eq", "ge", "gt", "le", "lt", "ne", "select"]


def _comparison(mode: str) -> tuple[Form, Form]:
    operands = f"({{out}}, {{lhs}}, {{rhs}}, CmpMode::{mode})"
    return Form("TCMP" + operands, NUMBERS, out=object), Form("TCMPS" + operands, NUMBERS, out=object, rhs=Scalar)


def _check_mask(name: str, values: Tile) -> None:
    check_plain()
    if (dtype := operand(name).dtype).bits != 8 or dtype.is_float():
        message = f"unsupported dtype: {site().name} cannot take {dtype.name} as {name}"
        fail("unsupported-dtype", message, "a mask tile is UINT8", at=name)
    rows, columns = values.type.valid_shape
    check_covers(name, (rows, -(-columns // 8)), "a mask has one bit for each element")


def _check_comparison(lhs: Tile, rhs: Tile | Number) -> None:
    _check_mask("out", lhs)
    if not isinstance(rhs, Tile):
        return
    check_within(["lhs", "rhs"])
    if lhs.dtype.size == 4 and lhs.shape[1] != rhs.shape[1] and lhs.shape[0] > 1:
        message = f"{site().name} needs tiles of one width here, not {lhs.shape[1]} and {rhs.shape[1]} columns"
        fail("bad-shape", message, "PTO mixes up the pitches of 32-bit operands", at="rhs")


@tile_op(*_comparison("EQ"), check=_check_comparison)
def eq(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """Set bit `c % 8` of `out[r, c // 8]`, a UINT8 tile, where `lhs[r, c] == rhs`, over the valid shape of `lhs`."""


@tile_op(*_comparison("NE"), check=_check_comparison)
def ne(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs != rhs`, as bits like those of `eq`. It is the only comparison that holds for a NaN."""


@tile_op(*_comparison("LT"), check=_check_comparison)
def lt(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs < rhs`, as bits like those of `eq`."""


@tile_op(*_comparison("LE"), check=_check_comparison)
def le(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs <= rhs`, as bits like those of `eq`."""


@tile_op(*_comparison("GT"), check=_check_comparison)
def gt(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs > rhs`, as bits like those of `eq`."""


@tile_op(*_comparison("GE"), check=_check_comparison)
def ge(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs >= rhs`, as bits like those of `eq`."""


def _check_selection(out: Tile, rhs: Tile | Number) -> None:
    _check_mask("mask", out)
    check_within(["out", "lhs"])
    if isinstance(rhs, Tile):
        check_same_type("out", "lhs", "rhs")


@tile_op(
    Form("TSEL({out}, {mask}, {lhs}, {rhs}, {tmp})", NUMBERS, mask=object, tmp=object),
    Form("TSELS({out}, {mask}, {lhs}, {tmp}, {rhs})", (*INTS, *FLOATS), mask=object, tmp=object, rhs=Scalar),
    check=_check_selection,
)
def select(out: Out[Tile], mask: Tile, lhs: Tile, rhs: Tile | Number, tmp: Scratch[Tile]) -> None:
    """`lhs` where the bit of a comparison's `mask` is set, and `rhs` elsewhere. `tmp` is a scratch tile."""
