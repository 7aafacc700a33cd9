"""Filling a part of a tensor, usually before atomic stores add to it."""

from __future__ import annotations

import math

from pypto_pro.enums import PipeType, TensorLayout
from pypto_pro.machine import Core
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
from pypto_pro.types import TileType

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
    _check_range(tensor, scalars.known(offset), scalars.known(size))
    if not runs_here("pl.init_output", Core.VECTOR):
        return
    if isinstance(value, float) and math.isfinite(value) and not tensor.dtype.is_float():
        value = int(value)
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


def _check_range(tensor: Tensor, offset: Number, size: Number) -> None:
    if isinstance(offset, int) and offset < 0:
        fail("bad-shape", f"offset cannot be negative, got {offset}", at="offset")
    if isinstance(size, int) and size < 1:
        fail("bad-shape", f"size must be positive, got {size}", at="size")
    fixed = [extent for extent in tensor.shape if isinstance(extent, int)]
    if isinstance(offset, int) and isinstance(size, int) and len(fixed) == len(tensor.shape):
        total = math.prod(fixed)
        if offset + size > total:
            fail("bad-shape", f"elements {offset} to {offset + size - 1} leave a tensor of {total}", at="size")
