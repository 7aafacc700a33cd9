"""Reductions, and the broadcasts that combine a tile with their results.

`dim` names the axis that is kept: 0 gives one value for each row, and 1 one for each column. torch has it the other
way round.
"""

from __future__ import annotations

from pypto_pro.core.dtypes import BF16, F16, F32, FLOATS, I16, I32, INT8S, INT16S, INT32S, INT64S, DTypes
from pypto_pro.core.machine import REGISTER_BYTES
from pypto_pro.ops.tile.vector_pipe import (
    DN,
    NATIVE_NUMBERS,
    ND,
    NUMBERS,
    check_covers,
    check_elementwise,
    check_same_width,
    has_full_rows,
    operand,
    tile_op,
    tile_or_scalar,
)
from pypto_pro.schema import Form, Out, Role, Scratch
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import Tile, describe

__all__ = [
    "argmax", "argmin", "expand_add", "expand_div", "expand_expdif", "expand_max", "expand_min", "expand_mul",
    "expand_sub", "maximum", "minimum", "prod", "sum",
]  # fmt: skip

_DIMS = (0, 1)
_ROW_NUMBERS: DTypes = (I16, I32, *FLOATS)
_MEANING = (
    "dim=0 has one value for each row, [rows, 1], and dim=1 one for each column, [1, columns]: the reverse of torch"
)


def check_line(name: str, matrix: str, dim: int) -> Tile:
    """The operand `name` must have room for one value for each row, or column, of the operand `matrix`."""
    whole, line = operand(matrix), operand(name, (ND, DN))
    if dim not in _DIMS:
        return line
    is_crosswise = line.shape[dim] == 1 < whole.shape[dim] and whole.type.valid_shape[dim] != 1
    if is_crosswise or (line.layout is DN and (dim == 1 or line.shape[1] != 1)):
        wanted = f"[1, {whole.shape[1]}]" if dim else f"[{whole.shape[0]}, 1]"
        message = f"{site().name} with dim={dim} needs {name} to be {wanted}, but it is {describe(line)}"
        fail("bad-shape", message, _MEANING, at=name)
    check_covers(name, (1, whole.type.valid_shape[1]) if dim else (whole.type.valid_shape[0], 1), _MEANING)
    return line


def _check_reduction(dim: int) -> None:
    check_line("out", "src", dim)


def _reduction(row: str, row_dtypes: DTypes, column: str, column_dtypes: DTypes) -> tuple[Form, Form]:
    return Form(row, row_dtypes, tmp=object, dim=0), Form(column, column_dtypes, tmp=object, dim=1)


@tile_op(
    *_reduction(
        "TROWSUM({out}, {src}, {tmp})", (*_ROW_NUMBERS, *INT64S), "TCOLSUM({out}, {src}, {tmp}, false)", NATIVE_NUMBERS
    ),
    Form("TCOLSUM({out}, {src})", INT64S, tmp=object, dim=1),  # only this overload has 64-bit code
    dim=_DIMS,
    check=_check_reduction,
)
def sum(out: Out[Tile], src: Tile, tmp: Scratch[Tile], *, dim: int = 0) -> None:
    """The sum of each valid row (`dim=0`) or column (`dim=1`), rounded to the dtype at every step.

    `out` is `[rows, 1]` or `[1, columns]`, and `tmp` a scratch tile like `src`.
    """


@tile_op(
    *_reduction(
        "TROWPROD({out}, {src}, {tmp})", _ROW_NUMBERS, "TCOLPROD({out}, {src})", (*INT16S, *INT32S, F16, BF16, F32)
    ),
    dim=_DIMS,
    check=_check_reduction,
)
def prod(out: Out[Tile], src: Tile, tmp: Scratch[Tile], *, dim: int = 0) -> None:
    """The product of each valid row (`dim=0`) or column (`dim=1`). The operands are as for `sum`."""


def _extreme(name: str) -> tuple[Form, ...]:
    return (
        *tile_or_scalar(f"T{name}", NUMBERS, dim=None),
        Form(f"TROW{name}({{out}}, {{lhs}}, {{rhs}})", (*INT8S, *_ROW_NUMBERS, *INT64S), rhs=object, dim=0),
        Form(f"TCOL{name}({{out}}, {{lhs}})", NUMBERS, rhs=object, dim=1),
    )


def _check_extreme(dim: int | None) -> None:
    if dim is None:
        return check_elementwise()
    operand("rhs", (ND, DN), "with dim=, the third operand is a scratch tile")
    check_line("out", "lhs", dim)


def _extreme_roles(dim: int | None) -> dict[str, Role]:
    return {} if dim is None else {"rhs": Role.SCRATCH}


@tile_op(*_extreme("MAX"), dim=(None, *_DIMS), check=_check_extreme, call_roles=_extreme_roles)
def maximum(out: Out[Tile], lhs: Tile, rhs: Tile | Number, *, dim: int | None = None) -> None:
    """The larger of `lhs` and `rhs`. A NaN wins.

    With `dim`, the largest of each valid row (0) or column (1) of `lhs`, and `rhs` is a scratch tile.
    """


@tile_op(*_extreme("MIN"), dim=(None, *_DIMS), check=_check_extreme, call_roles=_extreme_roles)
def minimum(out: Out[Tile], lhs: Tile, rhs: Tile | Number, *, dim: int | None = None) -> None:
    """The smaller of `lhs` and `rhs`. A NaN wins.

    With `dim`, the smallest of each valid row (0) or column (1) of `lhs`, and `rhs` is a scratch tile.
    """


def _position(name: str) -> list[Form]:
    return [
        Form(f"T{axis}ARG{name}({{out}}, {{src}}, {{{scratch}}})", dtypes, out=index, tmp=tmp, dim=dim)
        for dim, axis, dtypes in ((0, "ROW", FLOATS), (1, "COL", NATIVE_NUMBERS))
        for index in INT32S
        for scratch, tmp in (("src", None), ("tmp", object))
    ]


@tile_op(*_position("MAX"), dim=_DIMS, check=_check_reduction)
def argmax(out: Out[Tile], src: Tile, tmp: Scratch[Tile] | None = None, *, dim: int = 0) -> None:
    """The index of the first largest element of each valid row (`dim=0`) or column (`dim=1`)."""


@tile_op(*_position("MIN"), dim=_DIMS, check=_check_reduction)
def argmin(out: Out[Tile], src: Tile, tmp: Scratch[Tile] | None = None, *, dim: int = 0) -> None:
    """The index of the first smallest element of each valid row (`dim=0`) or column (`dim=1`)."""


def _broadcast(name: str, dtypes: DTypes = NATIVE_NUMBERS) -> list[Form]:
    axes = enumerate(("ROW", "COL"))
    return [Form(f"T{axis}EXPAND{name}({{out}}, {{src}}, {{scalar}})", dtypes, dim=dim) for dim, axis in axes]


def _check_broadcast(out: Tile, dim: int) -> None:
    check_line("scalar", "out", dim)
    operand("src")
    check_covers("src", out.type.valid_shape)
    if dim == 0 and has_full_rows(out) and out.shape[1] * out.dtype.size < REGISTER_BYTES:
        check_same_width("src")


@tile_op(*_broadcast("ADD"), dim=_DIMS, check=_check_broadcast)
def expand_add(out: Out[Tile], src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """`src[r, c] + scalar[r, 0]` (`dim=0`), or `src[r, c] + scalar[0, c]` (`dim=1`).

    `src` must have the valid shape of `out`. With `dim=0`, `scalar` may also be an ND tile of 32 bytes a row, which
    are repeated along the row; a slice of a wider tile will not do.
    """


@tile_op(*_broadcast("SUB"), dim=_DIMS, check=_check_broadcast)
def expand_sub(out: Out[Tile], src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """`src - scalar`, with `scalar` repeated as in `expand_add`."""


@tile_op(*_broadcast("MUL"), dim=_DIMS, check=_check_broadcast)
def expand_mul(out: Out[Tile], src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """`src * scalar`, with `scalar` repeated as in `expand_add`."""


@tile_op(*_broadcast("DIV"), dim=_DIMS, check=_check_broadcast)
def expand_div(out: Out[Tile], src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """`src / scalar`, with `scalar` repeated as in `expand_add`."""


@tile_op(*_broadcast("MAX"), dim=_DIMS, check=_check_broadcast)
def expand_max(out: Out[Tile], src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """The larger of `src` and `scalar`, with `scalar` repeated as in `expand_add`."""


@tile_op(*_broadcast("MIN"), dim=_DIMS, check=_check_broadcast)
def expand_min(out: Out[Tile], src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """The smaller of `src` and `scalar`, with `scalar` repeated as in `expand_add`."""


@tile_op(*_broadcast("EXPDIF", FLOATS), dim=_DIMS, check=_check_broadcast)
def expand_expdif(out: Out[Tile], src: Tile, scalar: Tile, *, dim: int = 0) -> None:
    """`exp(src - scalar)`, with `scalar` repeated as in `expand_add`."""
