"""Python numbers and tiling objects, as the bytes that a kernel reads."""

from __future__ import annotations

import dataclasses
import math
import struct
from collections.abc import Mapping, Set
from numbers import Real
from typing import Any

from pypto_pro.core.annotations import is_integral, is_real
from pypto_pro.core.dtypes import BOOL, F32, I64, DataType
from pypto_pro.core.types import StructType
from pypto_pro.staging.constants import shown

_CODES = {I64: "q", F32: "f", BOOL: "?"}
_LEAST_NORMAL, _LEAST_SUBNORMAL = 2.0**-126, 2.0**-149  # of FP32


class Unfit(Exception):
    """An argument does not fit its parameter. Holds the kind of error, the problem as a predicate, and help."""

    def __init__(self, kind: str, problem: str, help: str = ""):
        self.kind, self.problem, self.help = kind, problem, help


def describe(value: object) -> str:
    name = type(value).__name__
    if value is None:
        return "None"
    if isinstance(value, int) and value.bit_length() > 1024:
        return shown(value)
    return f"the {name} {value!r}" if isinstance(value, Real) else f"of type {name}"


def check_passable(dtype: DataType) -> None:
    if dtype.family == "float" and dtype is not F32:
        raise Unfit("launch-type", f"is a {dtype} scalar, which a launch cannot pass", "declare it pl.DT_FP32")


def scalar_bits(value: Any, dtype: DataType, takes_unsigned_bits: bool = False) -> int:
    """`value` as the 64 bits of a kernel's slot. `scale=` takes the bits of an FP32, which may come unsigned."""
    if dtype is F32:
        if not isinstance(value, float) and (not is_real(value) or is_integral(value)):
            advice = f"write {int(value)}.0" if is_integral(value) and abs(int(value)) < 2**128 else ""
            raise Unfit("launch-type", f"must be a float, but is {describe(value)}", advice)
        try:
            return _float_bits(value)
        except OverflowError:
            raise Unfit("launch-value", f"is {value}, which {dtype} cannot hold") from None
    check_passable(dtype)
    if dtype is BOOL:
        if not _is_bool(value):
            raise Unfit("launch-type", f"must be a bool, but is {describe(value)}")
        return int(value)
    if not isinstance(value, int) and not is_integral(value) and not _is_bool(value):
        raise Unfit("launch-type", f"must be an int, but is {describe(value)}")
    low, high = dtype.limits
    if takes_unsigned_bits and high < int(value) < 2**dtype.bits:
        value = int(value) - 2**dtype.bits
    if not low <= int(value) <= high:
        raise Unfit(
            "launch-value", f"is {shown(int(value))}, which {dtype} cannot hold", f"it must be in [{low}, {high}]"
        )
    return int(value) & 0xFFFF_FFFF_FFFF_FFFF


class TilingLayout:
    """Packs tiling objects as C lays out the struct."""

    def __init__(self, declared: StructType):
        self._declared = declared
        self._fields: list[tuple[str, DataType, int | None, struct.Struct, int]] = []
        end, alignment = 0, 1
        for name, dtype, length in declared.members():
            packer = struct.Struct(f"<{length or 1}{_CODES[dtype]}")
            offset = end + -end % dtype.size
            self._fields.append((name, dtype, length, packer, offset))
            end, alignment = offset + packer.size, max(alignment, dtype.size)
        self.size = end + -end % alignment
        self._classes: set[type] = set()

    def pack(self, tiling: Any) -> bytes:
        if type(tiling) not in self._classes:
            self._check_class(tiling)
        data = bytearray(self.size)
        for name, dtype, length, packer, offset in self._fields:
            value = getattr(tiling, name)
            # struct would drop the imaginary part of numpy's complex numbers, and the unit of its dates and durations.
            if getattr(getattr(value, "dtype", None), "kind", None) in ("c", "m", "M"):
                raise Unfit("launch-type", f"has a value of dtype {value.dtype} in field {name}, which holds {dtype}")
            values = (value,) if length is None else _elements(name, value, length)
            try:
                packer.pack_into(data, offset, *(map(_truth, values) if dtype is BOOL else values))
                if dtype is F32 and _flushes_subnormals():
                    struct.pack_into(f"<{len(values)}I", data, offset, *map(_float_bits, values))
            except (struct.error, OverflowError, TypeError):
                raise _unfit_field(name, dtype, values) from None
        return bytes(data)

    def _check_class(self, tiling: Any) -> None:
        # By its fields, because a notebook makes a new class each time that the cell runs.
        is_instance = dataclasses.is_dataclass(tiling) and not isinstance(tiling, type)
        names = [field.name for field in dataclasses.fields(tiling)] if is_instance else []
        if names[: len(self._fields)] != [name for name, _ in self._declared.fields]:
            raise Unfit("launch-type", f"must be a {self._declared.name}, but is {describe(tiling)}")
        self._classes.add(type(tiling))


def _float_bits(value: Any) -> int:
    """After `torch.set_flush_denormal(True)` the host's own conversion gives no subnormals, so those are worked out."""
    double = float(value)
    if math.isinf(double) and double != value:  # a long double
        raise OverflowError
    bits = int.from_bytes(struct.pack("<f", double), "little")
    magnitude = abs(double)
    return bits | round(magnitude / _LEAST_SUBNORMAL) if magnitude < _LEAST_NORMAL else bits


def _flushes_subnormals() -> bool:
    return not any(struct.pack("<f", _LEAST_SUBNORMAL))


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool) or (getattr(value, "shape", None) == () and str(value.dtype) == "bool")


def _truth(value: Any) -> bool:
    """struct would take any object as a bool."""
    if not isinstance(value, int) and not is_integral(value) and not _is_bool(value):
        raise TypeError
    return bool(value)


def _elements(name: str, value: Any, length: int) -> Any:
    elements = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(elements, str | bytes | Mapping | Set) or not hasattr(elements, "__len__"):
        raise Unfit("launch-type", f"needs a sequence for field {name}, which is {describe(value)}")
    if len(elements) != length:
        raise Unfit("launch-value", f"has {len(elements)} elements in field {name}, which is declared with {length}")
    return elements


def _unfit_field(name: str, dtype: DataType, values: Any) -> Unfit:
    for value in values:
        try:
            scalar_bits(value, dtype)
        except Unfit as unfit:
            if dtype is I64 or not is_integral(value):  # a field of another type takes an int too
                return Unfit(unfit.kind, f"has a value in field {name} that {unfit.problem}", unfit.help)
    return Unfit("launch-value", f"has a value in field {name} that {dtype} cannot hold")
