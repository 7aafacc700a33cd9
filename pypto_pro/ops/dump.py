"""`pl.dump_data`, built from barriers, element reads and printing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pypto_pro.core.dtypes import F32, I32, SCALARS, U8
from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.core.machine import MEMORIES, per_block
from pypto_pro.core.types import TileType
from pypto_pro.ops import cross_core, elements, sync, tensors
from pypto_pro.ops.printing import literal, location, printf
from pypto_pro.ops.tile import transfer, views
from pypto_pro.schema import Effect, Form, kernel_op, macro
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail, site
from pypto_pro.staging.flow import repeat, when
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Tensor, Tile, describe

__all__ = ["dump_data"]

_MOST_DECADES = 2
"""Further below 1, `%f` shows fewer than five digits of a float."""


@macro()
def dump_data(
    data: Tensor | Tile,
    offsets: Sequence[Integer] | None = None,
    shapes: Sequence[Integer] | None = None,
    *,
    workspace: Tensor | None = None,
    loc: bool = False,
    flag: str | None = None,
) -> None:
    """Wait for all pipes, then print a tensor, a tile's valid shape, or the window `shapes` at `offsets`, row by row.

    An Acc tile is first stored into `workspace`. Dtypes that a scalar cannot have are printed as bytes. `flag` and
    `loc=True` add a marker and the source line to the heading. A float below 0.01 is printed with an exponent.
    """
    _check(data, offsets, shapes, workspace)
    if isinstance(data, Tile) and not runs_here(f"printing {describe(data)}", MEMORIES[data.space].core):
        return
    starts = offsets or [0] * len(data.shape)
    extents = shapes or (views.valid_shape(data) if isinstance(data, Tile) else data.shape)
    sync.bar_all()
    heading = f"{location() * loc}{literal(f'[{flag}] ') if flag else ''}{describe(data)}"
    fields = ", ".join(["%d"] * len(extents))
    printf(f"=== {heading}: [{fields}] at [{fields}] ===\n", *extents, *starts)
    if isinstance(data, Tile) and workspace:
        data = _stored(data, workspace)
    if isinstance(data, Tensor):
        cross_core.dcci(data)
    _print_rows(data, [], starts, extents)
    sync.bar_all()


def _check(
    data: Tensor | Tile, offsets: Sequence[Integer] | None, shapes: Sequence[Integer] | None, workspace: Tensor | None
) -> None:
    space = data.space if isinstance(data, Tile) else MemorySpace.DDR
    if space not in (MemorySpace.DDR, MemorySpace.Vec, MemorySpace.Acc):
        fail("wrong-place", f"{describe(data)} cannot be printed: only tensors, Vec tiles and Acc tiles", at="data")
    if (space is MemorySpace.Acc) != (workspace is not None):
        fail("bad-call", f"{site().name} takes workspace= for an Acc tile, and only then", at="workspace")
    if offsets is None and shapes is None:
        return
    if offsets is None or shapes is None or not len(offsets) == len(shapes) == len(data.shape):
        fail("bad-shape", f"a window needs both offsets and shapes, of {len(data.shape)} entries each", at="offsets")
    for start, extent, full in zip(offsets, shapes, data.shape, strict=True):
        if isinstance(end := start + extent, int) and isinstance(full, int) and end > full:
            fail("out-of-range", f"the window ends at {end}, outside an axis of {full}", at="shapes")


def _stored(accumulator: Tile, workspace: Tensor) -> Tensor:
    copy = tensors.make_tensor(workspace, accumulator.shape)
    transfer.store(copy, accumulator, [0, 0])
    sync.bar_all()
    return copy


def _print_rows(data: Tensor | Tile, at: list[Integer], starts: Sequence[Integer], extents: Sequence[Integer]) -> None:
    axis = len(at)
    if axis == len(extents):
        _print_element(data, _offset(data, at))
        return
    with repeat(extents[axis]) as step:
        _print_rows(data, [*at, starts[axis] + step], starts, extents)
    if axis == len(extents) - 1:
        printf("\n")


def _offset(data: Tensor | Tile, at: Sequence[Integer]) -> Integer:
    if data.layout not in (TensorLayout.NZ, TensorLayout.ZN) or len(at) != 2:
        return elements.offset_of(data, at)
    way = 1 if data.layout is TensorLayout.NZ else -1
    (row, column), rows, width = at[::way], data.shape[::way][0], per_block(data.dtype)
    return (column // width * rows + row) * width + column % width


def _print_number(value: Scalar) -> None:
    if not value.dtype.is_float():
        printf(" %d", value)
        return
    number = Scalar(builder().save(scalars.convert(value, F32).expr))
    is_small = scalars.binary("gt", _decades_below_one(number), _MOST_DECADES)
    with when(is_small):
        printf(" %.4fe-%02d", _significand(number), _decades_below_one(number))
    with when(scalars.negate(is_small)):
        printf(" %f", number)


@kernel_op(Form("pypto::decades_below_one({value})", value=F32, dst=I32), effect=Effect.PURE)
def _decades_below_one(value: Scalar) -> Scalar: ...


@kernel_op(Form("pypto::significand({value})", value=F32, dst=F32), effect=Effect.PURE)
def _significand(value: Scalar) -> Scalar: ...


def _print_element(data: Tensor | Tile, offset: Integer) -> None:
    if data.dtype in SCALARS:
        _print_number(elements.getval(data, offset))
        return
    if isinstance(data, Tile):
        raw: Tensor | Tile = views.alias(data, TileType((1, data.type.size), U8))
    else:
        raw = replace(data, pointer=data.pointer.cast(U8))
    printf(" %02x", elements.getval(raw, offset * data.dtype.bits // 8))
