"""Other names for tile operations. Upstream passes the names that its backend uses straight through to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pypto_pro.core.dtypes import INT64S
from pypto_pro.ops.tile import comparisons as c
from pypto_pro.ops.tile import elementwise as e
from pypto_pro.ops.tile import reductions as r
from pypto_pro.ops.tile.moves import move
from pypto_pro.ops.tile.vector_pipe import MOVABLE, tile_op
from pypto_pro.schema import Form, Out, macro
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import Tile

__all__ = [
    "adds", "ands", "cmp", "cmps", "col_argmax", "col_argmin", "col_expand", "col_expand_add", "col_expand_binop",
    "col_expand_div", "col_expand_expdif", "col_expand_max", "col_expand_min", "col_expand_mul", "col_expand_sub",
    "col_max", "col_min", "col_prod", "col_reduce", "col_sum", "divs", "full", "maxs", "mins", "muls", "ors", "rems",
    "row_argmax", "row_argmin", "row_expand", "row_expand_add", "row_expand_binop", "row_expand_div",
    "row_expand_expdif", "row_expand_max", "row_expand_min", "row_expand_mul", "row_expand_sub", "row_max", "row_min",
    "row_prod", "row_reduce", "row_sum", "sel", "sels", "shls", "shrs", "subs", "ub_copy", "xors",
]  # fmt: skip

Operation = Callable[..., None]

# The public operations take a scalar too.
adds, subs, muls, divs, rems, ands, ors, xors = e.add, e.sub, e.mul, e.div, e.rem, e.and_, e.or_, e.xor
shls, shrs, maxs, mins, sel, full = e.shl, e.shr, r.maximum, r.minimum, c.select, e.expands
ub_copy = move


def _choose(operations: Sequence[Operation], option: str, number: int) -> Operation:
    if not 0 <= number < len(operations):
        fail("bad-value", f"{option} must be in [0, {len(operations) - 1}], got {number}", at=option)
    return operations[number]


def _by_axis(name: str, *operations: Any) -> list[Operation]:
    """`row_<name>` and `col_<name>`. Among several operations, `op_type=` chooses."""

    def declare(axis: str, dim: int) -> Operation:
        def fixed(out: Tile, src: Tile, tmp: Tile) -> None:
            operations[0](out, src, tmp, dim=dim)

        def chosen(out: Tile, src: Tile, tmp: Tile, *, op_type: int) -> None:
            _choose(operations, "op_type", op_type)(out, src, tmp, dim=dim)

        function: Operation = chosen if operations[1:] else fixed
        function.__name__ = f"{axis}_{name}"
        names = ", ".join(f"`{operation.__name__}`" for operation in operations)
        function.__doc__ = f"{names} with `dim={dim}`{', as `op_type` counts them from 0' * (function is chosen)}."
        return macro(aliases={"scalar": "tmp"})(function)

    return [declare("row", 0), declare("col", 1)]


row_sum, col_sum = _by_axis("sum", r.sum)
row_prod, col_prod = _by_axis("prod", r.prod)
row_max, col_max = _by_axis("max", r.maximum)
row_min, col_min = _by_axis("min", r.minimum)
row_argmax, col_argmax = _by_axis("argmax", r.argmax)
row_argmin, col_argmin = _by_axis("argmin", r.argmin)
row_reduce, col_reduce = _by_axis("reduce", r.sum, r.maximum, r.minimum, r.prod)
row_expand_add, col_expand_add = _by_axis("expand_add", r.expand_add)
row_expand_sub, col_expand_sub = _by_axis("expand_sub", r.expand_sub)
row_expand_mul, col_expand_mul = _by_axis("expand_mul", r.expand_mul)
row_expand_div, col_expand_div = _by_axis("expand_div", r.expand_div)
row_expand_max, col_expand_max = _by_axis("expand_max", r.expand_max)
row_expand_min, col_expand_min = _by_axis("expand_min", r.expand_min)
row_expand_expdif, col_expand_expdif = _by_axis("expand_expdif", r.expand_expdif)
row_expand_binop, col_expand_binop = _by_axis(
    "expand_binop", r.expand_add, r.expand_sub, r.expand_mul, r.expand_div, r.expand_max, r.expand_min
)


def _check_first_column() -> None:
    if r.check_line("src", "out", 0).type.valid_shape[1] not in (1, -1):
        fail("bad-shape", "src must have one valid column", at="src")


@tile_op(Form("TROWEXPAND({out}, {src})", (*MOVABLE, *INT64S)), check=_check_first_column)
def row_expand(out: Out[Tile], src: Tile) -> None:
    """`out[r, c] = src[r, 0]`."""


@tile_op(Form("TCOLEXPAND({out}, {src})", (*MOVABLE, *INT64S)), check=lambda: r.check_line("src", "out", 1))
def col_expand(out: Out[Tile], src: Tile) -> None:
    """`out[r, c] = src[0, c]`."""


@macro()
def cmp(out: Tile, lhs: Tile, rhs: Tile | Number, *, cmp_mode: int = 0) -> None:
    """`eq`, `ne`, `lt`, `le`, `gt` or `ge`, as `cmp_mode` counts them from 0."""
    _choose((c.eq, c.ne, c.lt, c.le, c.gt, c.ge), "cmp_mode", cmp_mode)(out, lhs, rhs)


cmps = cmp


@macro()
def sels(out: Tile, mask: Tile, src: Tile, tmp: Tile, scalar: Number) -> None:
    """`select` with a scalar, which comes last here."""
    c.select(out, mask, src, scalar, tmp)
