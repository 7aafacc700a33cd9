"""The part of a tile that operations work on: valid shapes, slices and other views of its bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.dtypes import I64, DataType
from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.core.machine import per_block
from pypto_pro.ops.elements import offset_of
from pypto_pro.ops.tile import conv_tiles
from pypto_pro.ops.tile.tile_type import TileType, box, check_whole_boxes
from pypto_pro.schema import Code, Effect, Form, Handle, Operand, OutHandle, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Group, Tile, describe

__all__ = ["reinterpret", "set_validshape"]

NARROW, VALID_EXTENT = "pl._narrow", "pl._valid_extent"
_AXES = ("rows", "columns")
_FRACTAL_LAYOUTS = (TensorLayout.NZ, TensorLayout.ZN)
_SLICEABLE = {
    MemorySpace.Vec: (TensorLayout.ND, TensorLayout.DN, TensorLayout.NZ),
    MemorySpace.Mat: _FRACTAL_LAYOUTS,
    MemorySpace.Acc: (TensorLayout.NZ,),
}


@macro(aliases={"valid_shape": "shape"}, takes_conv_tiles=True, takes_fractal_slices=True)
def set_validshape(tile: Tile | Group, shape: Sequence[Integer]) -> None:
    """Set the top-left `[rows, columns]` that later operations work on, for a tile or for every slot of a group.

    It stays until it is set again, and every name of the tile sees it. A convolution tile takes one extent for each
    of its axes.
    """
    slots = tile.slots if isinstance(tile, Group) else (tile,)
    if slots[0].is_for_convolution:
        for slot in slots:
            conv_tiles.set_valid_shape(slot, shape)
        return
    if len(shape) != 2:
        fail("bad-shape", f"a valid shape is [rows, columns], not a list of {len(shape)}", at="shape")
    extents = [scalars.known(extent) for extent in shape]
    for slot in slots:
        _check_valid_shape(slot, extents)
        changeable = [new if fixed == -1 else None for new, fixed in zip(extents, slot.type.valid_shape, strict=True)]
        if changeable != [None, None]:
            _narrow(slot, *changeable)


@macro(takes_fractal_slices=True)
def reinterpret(
    tile: Tile | Group,
    /,
    *,
    dtype: DataType | None = None,
    shape: Sequence[int] | None = None,
    layout: TensorLayout | None = None,
) -> Any:
    """The same bytes as another tile, or group. It keeps the mutex ids and a group's cursor; nothing moves.

    Its valid shape is its own, and starts full. The rows of a slice of columns do not follow one another in memory, so
    there the new shape must keep each row's bytes in a row.
    """
    if isinstance(tile, Group):
        slots = tuple(reinterpret(slot, dtype=dtype, shape=shape, layout=layout) for slot in tile.slots)
        return replace(tile, slots=slots)
    if (dtype, shape, layout) == (None, None, None):
        fail("wrong-type", "pl.reinterpret needs dtype=, shape= or layout=")
    if dtype and dtype.bits != tile.dtype.bits and not shape:
        fail("bad-shape", "a dtype of another size needs shape= too", at="dtype")
    old = tile.type
    is_slice = tile.extents != tile.shape
    if is_slice and not shape and layout in (None, old.layout):
        return _window(tile, replace(old, dtype=dtype or old.dtype), [extent_of(tile, axis) for axis in (0, 1)])
    new = TileType(
        shape or [extent or full for extent, full in zip(tile.extents, old.shape, strict=True)],
        dtype or old.dtype,
        tile.space,
        None,
        layout or old.layout,
        old.fractal,
        old.pad,
        old.compact,
    )
    check_whole_boxes(new, at="shape")
    if (needed := new.packed_size) > old.size:
        fail("bad-shape", f"the new tile needs {needed} bytes, but the old one has {old.size}", at="shape")
    if tile.is_fractal_slice:
        return _reinterpret_panels(tile, new)
    return _reinterpret_slice(tile, new) if is_slice else alias(tile, new)


def _reinterpret_panels(tile: Tile, new: types.TileType) -> Tile:
    """Only whole panels of an NZ or ZN tile follow one another in memory."""
    across, along = (0, 1) if tile.layout is TensorLayout.NZ else (1, 0)
    if tile.extents[across] != tile.shape[across]:
        message = f"this slice of a tile in layout {tile.layout.name} has gaps, so it cannot take another shape"
        fail("bad-shape", message, f"slice all of the tile's {_AXES[across]}", at="tile")
    room = extent_of(tile, along) * tile.shape[across] * tile.dtype.bits // 8
    message = "the new tile needs {} bytes, but this slice has {}"
    is_enough = scalars.is_between(room, new.packed_size, None)
    scalars.require(is_enough, "bad-shape", message, new.packed_size, room, at="shape")
    return alias(tile, new)


def _reinterpret_slice(tile: Tile, new: types.TileType) -> Tile:
    """A line is a row of an ND tile or a column of a DN tile. A slice has gaps unless it takes whole lines."""
    across, along = (1, 0) if tile.layout is TensorLayout.DN else (0, 1)
    bits, pitch = tile.dtype.bits, tile.shape[along]
    lines, length = tile.extents[across], tile.extents[along]
    has_gaps = length is not None and length < pitch
    keeps_lines = new.layout is tile.layout and new.shape[along] * new.dtype.bits == (length or 0) * bits
    if has_gaps and keeps_lines and new.shape[across] <= (lines or tile.shape[across]):
        shape = list(tile.shape)
        shape[along] = pitch * bits // new.dtype.bits
        return _window(tile, replace(new, shape=(shape[0], shape[1])), new.shape)
    elements = extent_of(tile, across) * pitch if length == pitch else extent_of(tile, along)
    room = elements * bits // 8
    message = "the new tile needs {} bytes, but only {} of this slice follow one another in memory"
    help = "keep the bytes of each row in a row, or copy the slice to a tile of its own"
    is_enough = scalars.is_between(room, new.packed_size, None)
    scalars.require(is_enough, "bad-shape", message, new.packed_size, room, help=help, at="shape")
    return _window(tile, new, new.shape) if new.layout in (TensorLayout.ND, TensorLayout.DN) else alias(tile, new)


def alias(tile: Tile, type: types.TileType, offset: Integer = 0) -> Tile:
    """A fully valid tile of `type` that starts `offset` bytes into `tile`, and has its mutex ids."""
    return replace(_view(tile, offset, *type.shape, type=type), extents=type.shape)


def _window(tile: Tile, type: types.TileType, extents: Sequence[Integer]) -> Tile:
    """The top-left `extents` of a tile of `type` that starts where `tile` does."""
    rows, columns = (extent if isinstance(extent, int) else None for extent in extents)
    return replace(_view(tile, 0, *extents, type=type, bounds=extents), extents=(rows, columns))


def extent_of(tile: Tile, axis: int) -> Integer:
    """Where a tile or slice ends. For a slice with run-time bounds, only its valid shape tells."""
    return tile.extents[axis] or valid_shape(tile)[axis]


def valid_shape(tile: Tile) -> tuple[Integer, Integer]:
    with builder().before_scope():
        rows, columns = (
            scalars.bounded(_valid_extent(tile, axis=axis).expr, tile.shape[axis]) if fixed == -1 else fixed
            for axis, fixed in enumerate(tile.type.valid_shape)
        )
    return rows, columns


def slice_of(tile: Tile, starts: Sequence[Integer], stops: Sequence[Integer]) -> Tile:
    """A view with the tile's pitch and mutex ids. Its valid shape is the slice, cut to the tile's valid shape."""
    if tile.layout not in _SLICEABLE.get(tile.space, ()):
        help = "a slice is of a Vec tile in ND, DN or NZ, of a Mat tile in NZ or ZN, or of an Acc tile"
        fail("wrong-place", f"{describe(tile)} in {tile.layout.name} cannot be sliced", help)
    extents = []
    for start, stop, valid in zip(starts, stops, valid_shape(tile), strict=True):
        if isinstance(start, int) and isinstance(stop, int) and stop <= start:
            fail("wrong-place", f"the slice {start}:{stop} is empty")
        extents.append(scalars.binary("max", scalars.binary("min", stop, valid) - start, 0))
    bounds = [scalars.binary("min", stops[axis], extent_of(tile, axis)) - starts[axis] for axis in (0, 1)]
    offset, type = offset_of(tile, starts), tile.type
    if tile.layout in _FRACTAL_LAYOUTS:
        # A compact tile would take its pitch from the slice's valid shape.
        offset, type = _fractal_offset(tile, starts), replace(type, compact=0)
    view = _view(tile, offset * tile.dtype.bits // 8, *extents, type=type, bounds=bounds)
    rows, columns = map(_length, starts, stops, tile.extents)
    return replace(view, extents=(rows, columns))


def _fractal_offset(tile: Tile, starts: Sequence[Integer]) -> Integer:
    """The elements before a box. An NZ tile is a run of panels, each one box wide; a ZN tile is its transpose."""
    across, along = (0, 1) if tile.layout is TensorLayout.NZ else (1, 0)
    width = per_block(tile.dtype) if tile.dtype.bits < 8 else box(tile.type)[along]
    for axis, unit in ((across, box(tile.type)[across]), (along, width)):
        message = f"this slice starts at {{}}, inside a box of a tile in layout {tile.layout.name}"
        help = f"start its {_AXES[axis]} at a multiple of {unit}"
        is_aligned = scalars.is_multiple(starts[axis], unit)
        scalars.require(is_aligned, "bad-value", message, starts[axis], help=help, finding="misaligned-offset")
    offset: Integer = starts[along] * tile.shape[across] + starts[across] * width
    return offset


def is_slicing(statement: ir.Statement) -> bool:
    call = ir.call_in(statement)
    return call is not None and call.op == "pl._view" and isinstance(call.options.get("bounds"), ir.Pack)


def _length(start: Integer, stop: Integer, end: int | None) -> int | None:
    if isinstance(start, int) and isinstance(stop, int) and end is not None:
        return min(stop, end) - start
    return None


def _check_valid_shape(tile: Tile, extents: Sequence[Integer]) -> None:
    for axis, new, full, fixed in zip(_AXES, extents, tile.shape, tile.type.valid_shape, strict=True):
        if isinstance(new, int) and not 0 <= new <= full:
            kind = "bad-valid-shape" if builder().sanitizes else "bad-value"
            fail(kind, f"the valid {axis} must be in [0, {full}], got {new}", at="shape")
        if fixed not in (-1, new):
            help = "declare it with valid_shape=[-1, -1]"
            fail("wrong-place", f"this tile's type fixes its valid {axis} at {fixed}", help, at="tile")
    # The model checks the slices whose bounds are not known here.
    for axis, new, full, end in zip(_AXES, extents, tile.shape, tile.extents, strict=True):
        if end is not None and end < full:
            message = f"this slice has {end} {axis}, so {{}} cannot be valid"
            is_inside = scalars.is_between(new, None, end)
            scalars.require(is_inside, "bad-value", message, new, at="shape", finding="bad-valid-shape")


@kernel_op(
    Form("{tile:()}.SetValidShape({rows}, {columns})"),
    Form("{tile:()}.SetValidRow({rows})"),
    Form("{tile:()}.SetValidCol({columns})"),
    takes_fractal_slices=True,
)
def _narrow(tile: OutHandle[Tile], rows: Integer | None, columns: Integer | None) -> None: ...


@kernel_op(
    Form("(int64_t){tile:()}.GetValidRow()", dst=I64, axis=0),
    Form("(int64_t){tile:()}.GetValidCol()", dst=I64, axis=1),
    effect=Effect.READS,
    takes_fractal_slices=True,
)
def _valid_extent(tile: Handle[Tile], *, axis: int) -> Scalar: ...


def _aim_view(
    code: Code, dst: Operand, tile: Operand, offset: Operand, rows: Operand, columns: Operand, bounds: Operand
) -> None:
    code(f"TASSIGN({dst}, (uint64_t){tile:()}.data() + {offset:()})")
    if bounds.items:  # first, or the valid shape is held to those of a loop's last trip
        code(f"PYPTO_SLICE({dst}, {bounds:*})")
    code(f"{dst}.SetValidShape({rows}, {columns})")


@kernel_op(
    Form(_aim_view),
    result=lambda type: replace(type, valid_shape=(-1, -1)),
    effect=Effect.CREATES,
    takes_fractal_slices=True,
)
def _view(
    tile: Handle[Tile],
    offset: Integer,
    rows: Integer,
    columns: Integer,
    *,
    type: types.TileType,
    bounds: Sequence[Integer] | None = None,
) -> Tile:
    """`bounds` are the rows and columns that a slice covers, however few of them are valid."""
