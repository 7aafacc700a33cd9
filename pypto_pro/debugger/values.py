"""Turns the values of a halted kernel into Python's: numbers, numpy arrays, tuples and namespaces."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from pypto_pro import ir
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import TensorLayout
from pypto_pro.core.types import ArrayType, StructType, Type
from pypto_pro.debugger import arrays, interface
from pypto_pro.debugger.arrays import Array
from pypto_pro.runtime.model_interface import Status
from pypto_pro.runtime.stepping import SPACES
from pypto_pro.staging import values as staged
from pypto_pro.staging.merging import Conflict, parts
from pypto_pro.staging.probes import Probe
from pypto_pro.staging.scalars import Scalar, Value

_GLOBAL = SPACES.index("Global")


@dataclass(frozen=True)
class Unavailable:
    """Stands for what has no value to show."""

    reason: str

    def __repr__(self) -> str:
        return f"<{self.reason}>"


@dataclass(frozen=True)
class Halted:
    """A launch that has paused at a probe or at a finding. It can be read only until the launch goes on."""

    model: ctypes.CDLL
    status: Status
    halt: interface.Halt
    arguments: object
    """What keeps the memory behind the tensors alive."""


class Reader:
    """Of the values that one probe holds."""

    def __init__(self, halted: Halted, number: int, probe: Probe):
        self._halted, self._model = halted, halted.model
        self._number, self._probe = number, probe

    def read(self, value: object) -> Any:
        match value:
            case Conflict():
                return Unavailable(f"no value: {value.reason}")
            case Value():
                return self._run_time_value(value)
            case staged.Tensor():
                return self._tensor(value)
            case staged.Group():
                return self.read(value.slots)
        members = None if staged.is_static(value) else parts(value)
        if members is None:
            return value
        found = {key: self.read(member) for key, member in members.items()}
        if isinstance(value, tuple):
            return tuple(found.values())
        return found if isinstance(value, dict) else SimpleNamespace(**found)

    def _run_time_value(self, value: Value) -> Any:
        if isinstance(value.expr, ir.Const):
            return value.expr.value
        recalled = self._recall(value.expr)
        if recalled is None:
            is_unused = isinstance(value, staged.Tile)
            return Unavailable(f"{staged.describe(value)}{' that nothing uses' if is_unused else ''}")
        data, marks = recalled
        match value:
            case Scalar():
                return self._decode(data, value.dtype)[0].item()
            case staged.Reg():
                undefined = arrays.undefined_elements(marks, value.dtype)
                return arrays.with_undefined(self._decode(data, value.dtype), undefined)
            case staged.Mask():
                step = value.dtype.size if value.dtype else 1
                bits, undefined = (np.unpackbits(each, bitorder="little")[::step] != 0 for each in recalled)
                return arrays.with_undefined(bits, undefined)
            case staged.Tile():
                return self._tile(value, data)
            case staged.Pointer():
                return self._pointer(value)
        assert value.expr.type
        return self._record(np.frombuffer(data, _c_layout(value.expr.type))[0], value.expr.type)

    def _tile(self, tile: staged.Tile, state: Array) -> Any:
        address, rows, columns, pitch = interface.TILE_STATE.unpack(state.tobytes())
        place = self._locate(address)
        if place is None or not 0 <= place.offset < place.limit:
            return Unavailable(f"{staged.describe(tile)} outside its memory")
        offsets = arrays.tile_offsets(tile.type, rows, columns, pitch)
        size = (int(offsets.max(initial=0)) + 1) * tile.dtype.size
        return arrays.pick(*self._on_chip(place, min(place.offset + size, place.limit), tile.dtype), offsets)

    def _pointer(self, pointer: staged.Pointer) -> Any:
        """The elements from there to the end of its tile or argument."""
        place = self._place_of(pointer)
        if place is None or (place.space == _GLOBAL and not place.host):
            return None
        if not 0 <= place.offset <= place.end:
            return Unavailable(f"{staged.describe(pointer)} outside its memory")
        if place.space == _GLOBAL:
            return self._decode(self._argument(place)[place.offset :], pointer.dtype)
        return arrays.with_undefined(*self._on_chip(place, place.end, pointer.dtype))

    def _tensor(self, tensor: staged.Tensor) -> Any:
        place = self._place_of(tensor.pointer)
        if place is None or (place.space == _GLOBAL and not place.host):
            return None
        extents = tensor.valid_shape if isinstance(tensor, staged.SharedTile) else tensor.shape
        shape = [max(extent, 0) for extent in self.read(extents)]
        strides = self.read(tensor.strides)
        if place.space != _GLOBAL:
            row, column = np.indices(shape)
            return arrays.pick(*self._on_chip(place, place.end, tensor.dtype), row * strides[0] + column * strides[1])
        # A view of another dtype may start at any byte.
        skew = place.offset % tensor.dtype.size
        values = self._decode(self._argument(place)[skew:], tensor.dtype)
        start = (place.offset - skew) * 8 // tensor.dtype.bits
        if tensor.layout is TensorLayout.NZ and len(shape) > 1:
            return arrays.pick(values, None, start + arrays.nz_tensor_offsets(shape, tensor.dtype))
        return arrays.strided(values, start, shape, strides)

    def _record(self, stored: Any, type: Type) -> Any:
        if isinstance(type, StructType):
            return SimpleNamespace(**{name: self._record(stored[name], field) for name, field in type.fields})
        if isinstance(type, ArrayType):
            return [self._record(element, type.element) for element in stored]
        assert isinstance(type, DataType)
        return self._decode(np.frombuffer(stored.tobytes(), np.uint8), type)[0].item()

    def _recall(self, expr: ir.Expr) -> tuple[Array, Array] | None:
        """Its bytes, and their marks."""
        if expr not in self._probe.operands:
            return None
        recalled = interface.Recalled()
        self._model.pypto_recall(self._number, self._probe.operands[expr], recalled)
        if not recalled.data:
            return None
        data, marks = (ctypes.string_at(start, recalled.bytes) for start in (recalled.data, recalled.marks))
        return np.frombuffer(data, np.uint8), np.frombuffer(marks, np.uint8)

    def _place_of(self, pointer: staged.Pointer) -> interface.Place | None:
        recalled = self._recall(pointer.expr)
        return None if recalled is None else self._locate(int(recalled[0].view(np.uint64)[0]))

    def _locate(self, address: int) -> interface.Place | None:
        place = interface.Place()
        return place if self._model.pypto_locate(address, place) else None

    def _on_chip(self, place: interface.Place, end: int, dtype: DataType) -> tuple[Array, Array]:
        """The elements from `place` up to the byte `end`, and which of them are undefined."""
        size = max(end - place.offset, 0)
        data, marks = np.zeros(size, np.uint8), np.ones(size, np.uint8)
        where = place.space, self._halted.halt.subblock, place.offset, size
        self._model.pypto_read(self._halted.status, *where, data.ctypes.data, marks.ctypes.data)
        return self._decode(data, dtype), arrays.undefined_elements(marks, dtype)

    def _argument(self, place: interface.Place) -> Array:
        """All of its bytes, which cannot be changed through this view."""
        memory: Any = (ctypes.c_uint8 * place.limit).from_address(place.host)
        memory.owner = self._halted.arguments
        return np.frombuffer(memoryview(memory).toreadonly(), np.uint8)

    def _decode(self, data: Array, dtype: DataType) -> Array:
        return arrays.decode(data, dtype, self._model)


def _c_layout(type: Type) -> np.dtype[Any]:
    """With an unsigned integer for each scalar."""
    if isinstance(type, StructType):
        return np.dtype([(name, _c_layout(field)) for name, field in type.fields], align=True)
    if isinstance(type, ArrayType):
        return np.dtype((_c_layout(type.element), (type.length,)))
    assert isinstance(type, DataType)
    return np.dtype(f"u{type.size}")
