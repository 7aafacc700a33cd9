"""Loads whose `order` has three axes, two of which are merged into one axis of a Mat tile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.ops.tile import windows
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Tensor, Tile, describe

_MAX_INNER_EXTENT = 16384


class Merged(NamedTuple):
    """The same load, from a tensor whose inner axis runs on through the outer one."""

    tensor: Tensor
    offsets: list[Integer]
    axes: list[int]
    matrices: tuple[Integer, Integer]
    """The extent of the inner axis, and the stride of the outer."""


def merge(tile: Tile, tensor: Tensor, offsets: Sequence[Integer], order: Sequence[int]) -> Merged:
    windows.check_offset_count(tensor, offsets)
    _check(tile, tensor, order)
    outer, inner, last = sorted(order)
    if scalars.known(offsets[inner]) != 0:
        message = f"axis {inner} is merged into axis {outer}, so its offset must be the constant 0"
        fail("bad-value", message, at="offsets")
    extent, first = scalars.widen(tensor.shape[inner]), scalars.widen(offsets[outer])
    scalars.require_range(f"the extent of the merged axis {inner}", extent, 1, _MAX_INNER_EXTENT, at="order")

    # An offset on the outer axis moves by its own stride, and not by those of the rows that it passes.
    row = first * extent
    correction = first * tensor.strides[outer] - row * tensor.strides[inner]
    shape, merged_offsets = list(tensor.shape), list(offsets)
    shape[outer], merged_offsets[outer] = 1, 0
    shape[inner], merged_offsets[inner] = scalars.widen(tensor.shape[outer]) * extent, row
    merged = replace(tensor, pointer=tensor.pointer + correction, shape=tuple(shape))
    axes = [inner, last] if order[0] == outer else [last, inner]
    return Merged(merged, merged_offsets, axes, (extent, tensor.strides[outer]))


def _check(tile: Tile, tensor: Tensor, order: Sequence[int]) -> None:
    last = len(tensor.shape) - 1
    ascending = sorted(set(order))
    is_monotonic = list(order) in (ascending, ascending[::-1])
    if not is_monotonic or ascending[0] < 0 or ascending[-1] != last:
        message = f"three axes in order must ascend to the last, {last}, or descend from it, not {list(order)}"
        fail("bad-shape", message, at="order")
    if tile.space is not MemorySpace.Mat:
        message = f"only a Mat tile can be loaded along three axes, not {describe(tile)}"
        fail("wrong-place", message, "load each matrix into a slice of the tile", at="tile")
    layout = TensorLayout.NZ if list(order) == ascending else TensorLayout.ZN
    if tile.layout is not layout or tile.type.fractal != 512:
        message = f"order={list(order)} fills a tile in {layout.name} with fractal=512"
        fail("bad-layout", message, f"give it layout=pl.{layout.name}, and leave out fractal=", at="tile")
    if tensor.layout is TensorLayout.NZ or tensor.pitch is not None:
        message = "a tensor that is NZ, or whose strides pl.set_stride changes, cannot be loaded along three axes"
        fail("bad-layout", message, at="tensor")
    if tile.dtype.bits < 8:
        fail("unsupported-dtype", "4-bit values cannot be loaded along three axes", at="tile")
