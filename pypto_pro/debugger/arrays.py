"""The chip's bytes as numpy arrays: their dtypes, their layouts, and their undefined elements."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pypto_pro.core.dtypes import BF16, BOOL, E1M2, E2M1, E4M3, E5M2, E8M0, F16, F32, HF8, I4, DataType
from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.core.machine import BLOCK_BYTES
from pypto_pro.core.types import TileType
from pypto_pro.runtime.stepping import TYPES

Array = NDArray[Any]

UNDEFINED = "undefined"
_BOX_LINES = 16
_MX_FRACTAL = 32
_NARROW_FLOATS = {E4M3: "E4M3", E5M2: "E5M2", E8M0: "E8M0", HF8: "HiF8", E2M1: "E2M1x2", E1M2: "E1M2x2"}
"""With the model's name for each."""


class PartlyUndefined(np.ma.MaskedArray):
    """A masked array that says what its mask means."""

    def __str__(self) -> str:
        return as_text(self, str)

    def __repr__(self) -> str:
        return f"array({as_text(self, str, ', ', 'array(')}, dtype={self.dtype})"


def with_undefined(values: Array, undefined: Array) -> Array:
    return PartlyUndefined(values, undefined) if undefined.any() else values


def as_text(array: Array, spell: Callable[[Any], str], separator: str = " ", prefix: str = "") -> str:
    """As numpy lays an array out, with `spell` for each element that is defined."""
    values, undefined = np.ma.getdata(array).ravel(), np.ma.getmaskarray(array).ravel()

    def element(position: np.integer[Any]) -> str:
        return UNDEFINED if undefined[position] else spell(values[position])

    positions = np.arange(array.size).reshape(array.shape)
    return np.array2string(positions, separator=separator, prefix=prefix, formatter={"int": element})


def decode(data: Array, dtype: DataType, model: ctypes.CDLL) -> Array:
    """The elements in these bytes. A float that numpy lacks becomes float32, which holds it exactly."""
    data = data[: len(data) - len(data) % dtype.size]
    if dtype.bits == 4:
        data = np.stack([data & 0xF, data >> 4], axis=-1).ravel()
    if dtype in _NARROW_FLOATS:
        return _value_table(dtype, model)[data]
    if dtype is BF16:
        return (data.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if dtype is I4:
        return (data << 4).view(np.int8) >> 4
    if dtype.bits == 4:
        return data
    if dtype is BOOL:
        return data.astype(bool)
    return data.view({F16: "float16", F32: "float32"}.get(dtype, dtype.label))


def undefined_elements(marks: Array, dtype: DataType) -> Array:
    """From the marks of the bytes that `decode` was given."""
    if dtype.bits == 4:
        return np.repeat(marks != 0, 2)
    whole = marks[: len(marks) - len(marks) % dtype.size]
    return np.asarray(whole.reshape(-1, dtype.size).any(axis=1))


def pick(values: Array, undefined: Array | None, offsets: Array) -> Array:
    """`values[offsets]`, where an offset outside them gives an undefined element."""
    inside = (offsets >= 0) & (offsets < len(values))
    picked = np.zeros(offsets.shape, values.dtype)
    picked[inside] = values[offsets[inside]]
    is_undefined = ~inside
    if undefined is not None:
        is_undefined[inside] = undefined[offsets[inside]]
    return with_undefined(picked, is_undefined)


def strided(values: Array, start: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """A view if all of it lies in `values`, so that a large tensor costs nothing."""
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    if start >= 0 and min(reaches, default=0) >= 0 and start + sum(reaches) < len(values):
        steps = [stride * values.itemsize for stride in strides]
        return np.lib.stride_tricks.as_strided(values[start:], shape, steps, writeable=False)
    offsets = np.full(shape, start)
    for index, stride in zip(np.indices(shape, sparse=True), strides, strict=True):
        offsets += index * stride
    return pick(values, None, offsets)


def tile_offsets(type: TileType, valid_rows: int, valid_columns: int, pitch: int) -> Array:
    """Where each valid element lies, in elements. `pitch` is in lines, or 0 for the one that the tile declares."""
    rows, columns = type.shape
    row, column = np.indices((min(max(valid_rows, 0), rows), min(max(valid_columns, 0), columns)))
    per_line = _BOX_LINES if type.target_memory is MemorySpace.Acc else BLOCK_BYTES * 8 // type.dtype.bits
    match type.layout:
        case TensorLayout.ND:
            offsets = row * columns + column
        case TensorLayout.DN:
            offsets = column * rows + row
        case TensorLayout.NZ:
            offsets = _in_panels(row, column, pitch or rows, per_line)
        case TensorLayout.ZN:
            offsets = _in_panels(column, row, pitch or columns, per_line)
        # MX scales go in pairs along k.
        case TensorLayout.ZZ if type.fractal == _MX_FRACTAL:
            offsets = 2 * _in_panels(column // 2, row, pitch or columns // 2, _BOX_LINES) + column % 2
        case TensorLayout.NN if type.fractal == _MX_FRACTAL:
            offsets = 2 * _in_panels(row // 2, column, pitch or rows // 2, _BOX_LINES) + row % 2
        case TensorLayout.ZZ:
            box_row, row = np.divmod(row, _BOX_LINES)
            offsets = box_row * _BOX_LINES * columns + _in_panels(row, column, _BOX_LINES, per_line)
        case _:
            box_column, column = np.divmod(column, _BOX_LINES)
            offsets = box_column * _BOX_LINES * rows + _in_panels(column, row, _BOX_LINES, per_line)
    return np.asarray(offsets)


def nz_tensor_offsets(shape: Sequence[int], dtype: DataType) -> Array:
    """Each matrix is padded to whole boxes."""
    *batches, rows, columns = shape
    per_line = BLOCK_BYTES * 8 // dtype.bits
    padded_rows, padded_columns = rows + -rows % _BOX_LINES, columns + -columns % per_line
    row, column = np.indices((rows, columns))
    matrices = np.arange(np.prod(batches, dtype=int)).reshape(*batches, 1, 1)
    return np.asarray(matrices * padded_rows * padded_columns + _in_panels(row, column, padded_rows, per_line))


def _in_panels(line: Array, depth: Array, pitch: int, per_line: int) -> Array:
    """A boxed layout is a row of panels, each a stack of `pitch` lines."""
    panel, within = np.divmod(depth, per_line)
    return np.asarray((panel * pitch + line) * per_line + within)


@functools.cache
def _value_table(dtype: DataType, model: ctypes.CDLL) -> Array:
    type = TYPES.index(_NARROW_FLOATS[dtype])
    return np.array([model.pypto_decode(type, code) for code in range(2**dtype.bits)], np.float32)
