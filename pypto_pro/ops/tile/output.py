"""Filling a part of a tensor, usually before atomic stores add to it."""

from __future__ import annotations

import math

from pypto_pro.core.enums import PipeType, TensorLayout
from pypto_pro.core.machine import Core
from pypto_pro.core.types import TileType
from pypto_pro.ops import tensors
from pypto_pro.ops.sync import mutex_lock, mutex_unlock
from pypto_pro.ops.tile.elementwise import expands
from pypto_pro.ops.tile.placement import make_tile
from pypto_pro.ops.tile.transfer import store
from pypto_pro.ops.tile.vector_pipe import NUMBERS
from pypto_pro.ops.tile.views import set_validshape
from pypto_pro.schema import macro
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.flow import repeat
from pypto_pro.staging.scalars import Integer, Number
from pypto_pro.staging.values import Tensor, describe

__all__ = ["init_output"]

_BYTES, _WIDE_ELEMENTS, _MUTEX = 8192, 64, 0


@macro()
def init_output(tensor: Tensor, *, offset: Integer = 0, size: Integer, value: Number = 0) -> None:
    """Set `size` elements of an integer, FP16, BF16 or FP32 tensor to `value`, from the flat element `offset`.

    It borrows the first 8 KiB of UB under mutex id 0, so a tile that lies there needs that id and loses its contents.
    Each core that gets here writes the whole range, and no core waits for another.
    """
    if tensor.dtype not in NUMBERS:
        fail("unsupported-dtype", f"unsupported dtype: pl.init_output cannot fill {describe(tensor)}", at="tensor")
    _check_range(tensor, scalars.widen(offset), scalars.widen(size))
    if not runs_here("pl.init_output", Core.VECTOR):
        return
    if tensor.dtype.is_int() and not scalars.is_integer(value):
        value = scalars.convert(value, tensor.dtype)
    length = _WIDE_ELEMENTS if tensor.dtype.size == 8 else _BYTES // tensor.dtype.size
    tile = make_tile(TileType((1, length), tensor.dtype), addr=0)
    flat = tensors.view(tensor.pointer + offset, (size,), (1,), TensorLayout.ND)

    set_validshape(tile, [1, length])
    mutex_lock(PipeType.V, _MUTEX)
    expands(tile, scalars.convert_exactly(value, tensor.dtype, at="value"))
    mutex_unlock(PipeType.V, _MUTEX)
    mutex_lock(PipeType.MTE3, _MUTEX)
    with repeat(size, length) as start:
        set_validshape(tile, [1, scalars.binary("min", size - start, length)])
        store(flat, tile, [start])
    mutex_unlock(PipeType.MTE3, _MUTEX)


def _check_range(tensor: Tensor, offset: Integer, size: Integer) -> None:
    is_forward = scalars.is_between(offset, 0, None)
    scalars.require(is_forward, "bad-shape", "offset cannot be negative, got {}", offset, at="offset")
    smallest = 1 if isinstance(size, int) else 0  # a core may find at run time that it has nothing to fill
    is_positive = scalars.is_between(size, smallest, None)
    scalars.require(is_positive, "bad-shape", "size must be positive, got {}", size, at="size")
    fixed = [extent for extent in tensor.shape if isinstance(extent, int)]
    if len(fixed) == len(tensor.shape):
        last, total = offset + size - 1, math.prod(fixed)
        fits = scalars.logical("any", scalars.binary("le", size, 0), scalars.binary("lt", last, total))
        message = f"elements {{}} to {{}} leave a tensor of {total}"
        scalars.require(fits, "bad-shape", message, offset, last, at="size", finding="outside-tensor")
