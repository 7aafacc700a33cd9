"""A rebuilt point: a kernel, its operands and what it should compute."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import pypto_pro.language as pl

Pipe = pl.PipeType
Bytes = pl.Ptr[pl.DT_UINT8]
MAX_OPERANDS = 5
LANES = 64  # of FP32


@dataclass(frozen=True)
class Operand:
    shape: tuple[int, ...]
    dtype: pl.DataType = pl.DT_FP32
    sample: Callable[..., Any] | None = None
    """Makes the values that a check gives an input, from a generator and a shape."""
    values: Any = None
    """An array, where the time depends on the data."""

    @property
    def is_input(self) -> bool:
        return self.sample is not None or self.values is not None

    def for_timing(self) -> Any:
        if self.values is not None:
            return self.values
        return np.zeros(self.shape, f"u{max(1, self.dtype.bits // 8)}")


@dataclass(frozen=True)
class Program:
    body: Callable[..., None]
    """The kernel's code. It takes a tensor for each operand."""
    operands: Sequence[Operand]
    expected: Callable[..., Any] | None
    """The last operand's final contents, from the inputs as float64. None if nothing is written."""
    blocks: int = 1
    assumes: str = ""
    """What the source leaves open, or what had to differ."""
    is_large: bool = False
    repeats: int = 1
    """The published job is this many times the program, one after another on one core."""

    def kernel(self) -> Any:
        body = self.body
        types = [(operand.shape, operand.dtype) for operand in self.operands]

        @pl.jit
        def published(p0: Bytes, p1: Bytes, p2: Bytes, p3: Bytes, p4: Bytes):
            pairs = zip([p0, p1, p2, p3, p4], types, strict=False)
            body(*[pl.make_tensor(pointer, type[0], dtype=type[1]) for pointer, type in pairs])

        return published

    def launch(self, arrays: Sequence[Any]) -> None:
        pointers = [array.reshape(-1).view(np.uint8) for array in arrays]
        unused = [None] * (MAX_OPERANDS - len(pointers))
        self.kernel()[None, self.blocks](*pointers, *unused)


def given(shape, dtype=pl.DT_FP32, low=-2.0, high=2.0):
    return Operand(shape, dtype, lambda generator, shape: generator.uniform(low, high, shape))


def order_pipes(first, second):
    pl.system.sync_src(first, second, 0)
    pl.system.sync_dst(first, second, 0)


def vector_tiles(shape, dtype, depth=1):
    return pl.make_tile_group(type=pl.TileType(shape=shape, dtype=dtype), depth=depth)


def on_pipe_v(work, operands, expected, *, addresses=None, valid=None, assumes=""):
    """A program whose pipe V does only `work`, which takes a tile for each operand.

    The tiles lie side by side from address 0, unless `addresses` places them. They have no
    mutexes, so nothing comes between two vector functions.
    """
    if addresses is None:
        sizes = [int(np.prod(operand.shape)) * operand.dtype.bits // 8 for operand in operands]
        addresses = [sum(sizes[:index]) for index in range(len(sizes))]

    def loaded(tensor, address):
        shape = [tensor.shape[0], tensor.shape[1]]
        tile_type = pl.TileType(shape=shape, dtype=tensor.dtype, valid_shape=valid or shape)
        tile = pl.make_tile(tile_type, addr=address)
        pl.load(tile, tensor, [0, 0])
        return tile

    def body(*tensors):
        with pl.section_vector():
            tiles = [loaded(*pair) for pair in zip(tensors, addresses, strict=True)]
            order_pipes(Pipe.MTE2, Pipe.S)
            order_pipes(Pipe.MTE2, Pipe.V)
            work(*tiles)
            order_pipes(Pipe.V, Pipe.MTE3)
            pl.store(tensors[-1], tiles[-1], [0, 0])

    return Program(body, operands, expected, assumes=assumes)


def padded(array, shape):
    """`array` in the top left corner of zeros."""
    array = np.atleast_2d(array)
    return np.pad(array, [(0, shape[0] - array.shape[0]), (0, shape[1] - array.shape[1])])
