"""Operations that the language calls fused. Each is a sequence of others, so every step rounds.

Most keep their intermediate result in their first source.
"""

from __future__ import annotations

from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import RoundMode
from pypto_pro.ops.tile.conversion import cast
from pypto_pro.ops.tile.elementwise import add, mul, relu, sub
from pypto_pro.schema import macro
from pypto_pro.staging.builder import fail, site, warn
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import Tile

__all__ = [
    "add_relu", "add_relu_cast", "addc", "addsc", "fused_mul_add", "fused_mul_add_relu", "mul_add_dst", "mul_cast",
    "sub_relu", "sub_relu_cast", "subc", "subsc",
]  # fmt: skip

_AWAY = RoundMode.CAST_ROUND


@macro()
def add_relu(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`relu(lhs + rhs)` of INT32, FP16 or FP32. `lhs` is left holding the sum."""
    add(lhs, lhs, rhs)
    relu(out, lhs)


@macro()
def sub_relu(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`relu(lhs - rhs)` of INT32, FP16 or FP32. `lhs` is left holding the difference."""
    sub(lhs, lhs, rhs)
    relu(out, lhs)


@macro()
def add_relu_cast(
    out: Tile, lhs: Tile, rhs: Tile, *, target_type: DataType | None = None, mode: RoundMode = _AWAY
) -> None:
    """`add_relu` into `lhs`, and then `cast` into `out`."""
    add_relu(lhs, lhs, rhs)
    _cast(out, lhs, target_type, mode)


@macro()
def sub_relu_cast(
    out: Tile, lhs: Tile, rhs: Tile, *, target_type: DataType | None = None, mode: RoundMode = _AWAY
) -> None:
    """`sub_relu` into `lhs`, and then `cast` into `out`."""
    sub_relu(lhs, lhs, rhs)
    _cast(out, lhs, target_type, mode)


@macro()
def mul_cast(out: Tile, lhs: Tile, rhs: Tile, *, target_type: DataType | None = None, mode: RoundMode = _AWAY) -> None:
    """`mul` into `lhs`, and then `cast` into `out`."""
    mul(lhs, lhs, rhs)
    _cast(out, lhs, target_type, mode)


@macro()
def mul_add_dst(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`lhs * rhs + out`, for the dtypes of `mul`. `lhs` is left holding the product."""
    _check_kept(out, "out", written=lhs, at="lhs")
    mul(lhs, lhs, rhs)
    add(out, lhs, out)


@macro()
def fused_mul_add(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`lhs * out + rhs`, for the dtypes of `mul`. `lhs` is left holding the product."""
    _check_kept(rhs, "rhs", written=lhs, at="lhs")
    mul(lhs, lhs, out)
    add(out, lhs, rhs)


@macro(aliases={"a": "lhs", "b": "rhs"})
def fused_mul_add_relu(out: Tile, lhs: Tile, rhs: Tile) -> None:
    """`relu(lhs * out + rhs)` of INT32, FP16 or FP32. `lhs` is left holding the sum."""
    _check_kept(rhs, "rhs", written=lhs, at="lhs")
    mul(lhs, lhs, out)
    add_relu(out, lhs, rhs)


@macro()
def addc(out: Tile, a: Tile, b: Tile | Number, c: Tile) -> None:
    """`a + b + c`, for the dtypes of `add`. `out` cannot be `c`."""
    _check_kept(c, "c", written=out, at="out")
    add(out, a, b)
    add(out, out, c)


@macro()
def subc(out: Tile, a: Tile, b: Tile | Number, c: Tile) -> None:
    """`a - b + c`, for the dtypes of `sub`. `out` cannot be `c`."""
    _check_kept(c, "c", written=out, at="out")
    sub(out, a, b)
    add(out, out, c)


addsc, subsc = addc, subc


def _check_kept(tile: Tile, name: str, written: Tile, at: str) -> None:
    """The first step writes the argument `at`, and a later step reads `tile`."""
    if written == tile:
        message = f"{site().name} would overwrite {name} before it reads it"
        fail("bad-call", message, f"use another tile as {at}", at=name)


def _cast(out: Tile, src: Tile, target_type: DataType | None, mode: RoundMode) -> None:
    if target_type not in (None, out.dtype):
        message = f"target_type has no effect: the result has the dtype of out, {out.dtype.name}"
        warn("ignored-argument", message, "leave it out", at="target_type", is_mild=True)
    cast(out, src, mode=mode)
