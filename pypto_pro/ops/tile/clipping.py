"""Cuts the window of a transfer to its tensor, for `clip=True`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pypto_pro.core.enums import MemorySpace
from pypto_pro.ops.tile import filling, views, windows
from pypto_pro.staging import flow, scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer, Number, Scalar
from pypto_pro.staging.values import Tensor, Tile

Transfer = Callable[[Tile], None]
"""Moves the valid shape of the tile that it is given."""


class Cut(NamedTuple):
    rows: Integer
    columns: Integer
    overlaps: bool | Scalar
    """Whether the window starts inside the tensor."""


def load(
    tile: Tile, tensor: Tensor, offsets: Sequence[Integer], axes: list[int], fill: Number | None, transfer: Transfer
) -> None:
    rows, columns = tile.extents
    if rows is None or columns is None:
        help = "load the whole tile, or a slice with constant bounds"
        fail("bad-shape", "a clipped load starts from the tile's full shape, which is not known here", help, at="tile")
    cut = _cut(tile, tensor, offsets, axes, (rows, columns))
    if fill is None:
        views.set_validshape(tile, _as_valid_shape(tile, cut))
        _if_overlapping(cut, transfer, tile)
        return
    views.set_validshape(tile, [rows, columns])
    with filling.rest_filled(tile, (rows, columns), (cut.rows, cut.columns), fill):
        _if_overlapping(cut, transfer, _part(tile, cut))


def store(
    tile: Tile, tensor: Tensor, offsets: Sequence[Integer], axes: list[int], is_phased: bool, transfer: Transfer
) -> None:
    valid = views.valid_shape(tile)
    cut = _cut(tile, tensor, offsets, axes, valid)
    if is_phased:
        message = "a store with a phase must start inside its tensor, since a matmul waits for it"
        scalars.require(cut.overlaps, "out-of-range", message, at="offsets")
    if tile.space is MemorySpace.Acc and tile.type.compact:
        _require_same_packing(valid[0], cut)
    _if_overlapping(cut, transfer, _part(tile, cut))


def _cut(tile: Tile, tensor: Tensor, offsets: Sequence[Integer], axes: list[int], window: Sequence[Integer]) -> Cut:
    _check_can_be_cut(tile, tensor, offsets)
    room = [_room(axis, offset, tensor) for axis, offset in enumerate(offsets)]
    room_for_rows = room[axes[0]] if len(axes) == 2 else 1
    room_for_columns = room[axes[-1]]
    if windows.is_column_of_a_row(tile, tensor, axes):
        room_for_rows, room_for_columns = room_for_columns, room_for_rows
    others_overlap = _are_positive([room[axis] for axis in range(len(room)) if axis not in axes])
    rows = scalars.select(others_overlap, scalars.binary("min", window[0], room_for_rows), 0)
    columns = scalars.select(others_overlap, scalars.binary("min", window[1], room_for_columns), 0)
    return Cut(scalars.saved(rows, "cut_rows"), scalars.saved(columns, "cut_columns"), _are_positive(room))


def _room(axis: int, offset: Integer, tensor: Tensor) -> Integer:
    """The elements from `offset` to the end of the axis."""
    offset = scalars.shareable(scalars.widen(offset))
    message = f"offset {{}} lies before the start of axis {axis}"
    help = "clip cuts only the end of a window, since a tile's valid part starts at its top left"
    is_in_tensor = scalars.is_between(offset, 0, None)
    scalars.require(is_in_tensor, "out-of-range", message, offset, help=help, at="offsets", finding="outside-tensor")
    extent = scalars.widen(tensor.shape[axis])
    room: Integer = scalars.saved(scalars.binary("max", extent - offset, 0), "room")
    return room


def _are_positive(numbers: Sequence[Integer]) -> bool | Scalar:
    result: bool | Scalar = True
    for number in numbers:
        result = scalars.logical("all", result, scalars.truth(scalars.binary("gt", number, 0)))
    return result


def _check_can_be_cut(tile: Tile, tensor: Tensor, offsets: Sequence[Integer]) -> None:
    windows.check_offset_count(tensor, offsets)
    if tensor.pitch is not None:
        what = "a tensor whose strides pl.set_stride changes"
    elif tile.dtype.bits < 8 or windows.holds_scales(tile):
        what = "4-bit values or MX scales"
    elif tile.is_fractal_slice:
        what = f"a slice in layout {tile.layout.name}"
    else:
        return
    help = "work out the extents, and give them to pl.set_validshape"
    fail("unsupported-option", f"clip cannot cut a transfer of {what}", help, at="clip")


def _as_valid_shape(tile: Tile, cut: Cut) -> list[Integer]:
    """A tile whose type fixes its one row is empty only when it has no columns."""
    if tile.type.valid_shape == (1, -1):
        return [1, scalars.select(cut.overlaps, cut.columns, 0)]
    return [cut.rows, cut.columns]


def _part(tile: Tile, cut: Cut) -> Tile:
    """A view, so that the tile keeps its own valid shape."""
    view = views.alias(tile, tile.type)
    views.set_validshape(view, [cut.rows, cut.columns])
    return view


def _if_overlapping(cut: Cut, transfer: Transfer, tile: Tile) -> None:
    if cut.overlaps is not False:
        with flow.when(cut.overlaps):
            transfer(tile)


def _require_same_packing(valid_rows: Integer, cut: Cut) -> None:
    """The pitch of a compact tile follows from its valid rows, so a store of fewer would misread it."""
    before, after = ((rows + (windows.BOX_ROWS - 1)) // windows.BOX_ROWS for rows in (valid_rows, cut.rows))
    is_same = scalars.truth(scalars.binary("eq", before, after))
    is_safe = scalars.logical("any", scalars.negate(cut.overlaps), is_same)
    message = "this compact tile is packed for {} rows, so it cannot be cut to {}"
    help = "narrow it with pl.set_validshape before the matmul, or leave out compact="
    scalars.require(is_safe, "bad-shape", message, valid_rows, cut.rows, help=help, at="clip")
