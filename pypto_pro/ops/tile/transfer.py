"""Transfers between global memory and tiles."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.enums import MemorySpace, PipeType, TensorLayout
from pypto_pro.machine import MEMORIES, Core
from pypto_pro.ops import tensors
from pypto_pro.schema import Code, Form, Operand, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Pointer, Tensor, Tile, describe

__all__ = ["load", "load_tile", "store", "store_tile"]

_SPELLINGS = {
    **dict.fromkeys(("dst_tile", "src_tile"), "tile"),
    **dict.fromkeys(("dst_tensor", "src_tensor"), "tensor"),
    "tile_offsets": "offsets",
    "tile_dims": "order",
}


@macro(aliases=_SPELLINGS)
def load(tile: Tile, tensor: Tensor, offsets: Sequence[Integer], *, order: Sequence[int] | None = None) -> None:
    """Copy the tile's valid shape from `tensor`, starting at `offsets`. Nothing is converted or clipped.

    `order` names the tensor axes along which the tile's rows and columns run, by default the last two.
    """
    origin, row, column, layout = _window(tile, tensor, offsets, _axes(tensor, order))
    _load(tile, origin, row, column, layout=layout)


@macro(aliases=_SPELLINGS)
def store(tensor: Tensor, tile: Tile, offsets: Sequence[Integer], *, order: Sequence[int] | None = None) -> None:
    """Copy the tile's valid shape to `tensor`, starting at `offsets`."""
    axes = _axes(tensor, order)
    if axes != sorted(axes):
        fail("bad-shape", f"order must be ascending in a store, not {axes}", at="order")
    origin, row, column, layout = _window(tile, tensor, offsets, axes)
    _store(tile, origin, row, column, layout=layout)


@macro(aliases=_SPELLINGS)
def load_tile(tile: Tile, tensor: Tensor, offsets: Sequence[Integer], *, order: Sequence[int] | None = None) -> None:
    """`load`, with the offsets on the tile's two axes counted in whole tiles."""
    load(tile, tensor, _in_elements(tile, tensor, offsets, order), order=order)


@macro(aliases=_SPELLINGS)
def store_tile(tensor: Tensor, tile: Tile, offsets: Sequence[Integer], *, order: Sequence[int] | None = None) -> None:
    """`store`, with the offsets on the tile's two axes counted in whole tiles."""
    store(tensor, tile, _in_elements(tile, tensor, offsets, order), order=order)


def _axes(tensor: Tensor, order: Sequence[int] | None) -> list[int]:
    """Those of the tile's rows and columns. A tensor with one axis is a single row, and has only the second."""
    rank = len(tensor.shape)
    if order is None:
        return list(range(rank))[-2:]
    if len(order) != min(rank, 2) or len(set(order)) != len(order) or not all(0 <= axis < rank for axis in order):
        fail("bad-shape", f"order must be two different axes from 0 to {rank - 1}, not {list(order)}", at="order")
    return list(order)


def _in_elements(tile: Tile, tensor: Tensor, index: Sequence[Integer], order: Sequence[int] | None) -> list[Integer]:
    # The lower axis counts in the tile's rows even when the transfer transposes.
    units = dict(zip(sorted(_axes(tensor, order))[::-1], tile.shape[::-1], strict=False))
    return [scalars.widen(position) * units.get(axis, 1) for axis, position in enumerate(index)]


def _window(
    tile: Tile, tensor: Tensor, offsets: Sequence[Integer], axes: list[int]
) -> tuple[Pointer, Integer, Integer, TensorLayout]:
    """Where the transfer starts, the strides of the tile's rows and columns, and PTO's name for that arrangement."""
    if tile.space is not MemorySpace.Vec:
        fail("wrong-place", f"{site().name} cannot move {describe(tile)}", at="tile")
    if tile.dtype.bits != tensor.dtype.bits:
        message = f"dtype mismatch: {site().name} does not convert between {describe(tile)} and {describe(tensor)}"
        fail("unsupported-dtype", message, "give the tile the tensor's dtype, and convert with pl.cast", at="tile")
    _check_offsets(tensor, offsets)
    origin = tensor.pointer + tensors.flat_offset(offsets, tensor.strides)
    row, column = (tensor.shape[0] * tensor.strides[0], *(tensor.strides[axis] for axis in axes))[-2:]
    return origin, *tensors.pitch(tensor, row, column), tile.layout


def _check_offsets(tensor: Tensor, offsets: Sequence[Integer]) -> None:
    if len(offsets) != len(tensor.shape):
        message = f"the tensor has {len(tensor.shape)} axes, but there are {len(offsets)} offsets"
        fail("bad-shape", message, "give one offset for each axis", at="offsets")
    for axis, (offset, extent) in enumerate(zip(map(scalars.known, offsets), tensor.shape, strict=True)):
        if isinstance(offset, int) and (offset < 0 or (isinstance(extent, int) and offset >= extent)):
            fail("out-of-range", f"offset {offset} lies outside axis {axis} of the tensor", at="offsets")


def _describe_window(code: Code, tile: Operand, origin: Operand, row: Operand, column: Operand, layout: Operand) -> str:
    name = code.name("window")
    arguments = origin.ctype if layout.value is TensorLayout.ND else f"{origin.ctype}, Layout::{layout}"
    shape = f"pypto::WindowShape({tile:()}.GetValidRow(), {tile:()}.GetValidCol())"
    code(f"pypto::Window<{arguments}> {name}({origin}, {shape}, pypto::WindowStride(1, 1, 1, {row}, {column}))")
    return name


def _write_load(code: Code, tile: Operand, origin: Operand, row: Operand, column: Operand, layout: Operand) -> None:
    code(f"TLOAD({tile}, {_describe_window(code, tile, origin, row, column, layout)})")


def _write_store(code: Code, tile: Operand, origin: Operand, row: Operand, column: Operand, layout: Operand) -> None:
    code(f"TSTORE({_describe_window(code, tile, origin, row, column, layout)}, {tile})")


def _owner(tile: Tile) -> Core:
    return MEMORIES[tile.space].core


@kernel_op(Form(_write_load), pipe=PipeType.MTE2, core=_owner, reads=("origin",), writes=("tile",))
def _load(tile: Tile, origin: Pointer, row: Integer, column: Integer, *, layout: TensorLayout) -> None: ...


@kernel_op(Form(_write_store), pipe=PipeType.MTE3, core=_owner, reads=("tile",), writes=("origin",))
def _store(tile: Tile, origin: Pointer, row: Integer, column: Integer, *, layout: TensorLayout) -> None: ...
