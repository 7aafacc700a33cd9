"""Mutable records of scalars, private to each core, and arrays of records or of scalars."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pypto_pro import ir
from pypto_pro.core.diagnostics import did_you_mean, listing
from pypto_pro.core.dtypes import SCALARS, DataType
from pypto_pro.core.types import ArrayType, StructType
from pypto_pro.schema import Code, Effect, Form, Operand, Out, Place, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer, Number, Scalar
from pypto_pro.staging.values import Array, Struct, describe

__all__ = ["array", "struct", "struct_array"]

COPY = "pl._copy_record"
GET_FIELD, SET_FIELD = "pl._get_field", "pl._set_field"
GET_ELEMENT, SET_ELEMENT = "pl._get_element", "pl._set_element"
Initial = Number | Sequence[Number]


@macro()
def struct(name: str, /, **fields: Initial) -> Struct:
    """A record whose fields are scalars or lists of scalars, typed by their initial values.

    Assignment and calls share the record; they do not copy it.
    """
    type, values = _layout(name, fields)
    result: Struct = _make(values, type=type)
    return result


@macro()
def struct_array(length: int, name: str, /, **fields: Initial) -> Array:
    """`length` structs with the same initial values. The subscript may be a run-time value."""
    if length < 1:
        fail("out-of-range", f"a struct array needs at least one element, not {length}", at="length")
    type, values = _layout(name, fields)
    result: Array = _make(values, type=ArrayType(type, length))
    return result


@macro()
def array(size: int, /, *, dtype: DataType) -> Array:
    """`size` scalars that can be changed, all 0 at first. The subscript may be a run-time value.

    A value is converted as by `pl.setval`. Assignment and calls share the array, and each core has its own.
    """
    if size < 1:
        fail("out-of-range", f"an array needs at least one element, not {size}", at="size")
    if dtype not in SCALARS:
        help = "keep its bits in an array of UINT8"
        fail("unsupported-dtype", f"unsupported dtype: a scalar cannot be {dtype.name}", help, at="dtype")
    result: Array = _make([scalars.convert(0, dtype)], type=ArrayType(dtype, size, has_stated_dtype=True))
    return result


def get_field(record: Struct, field: str) -> Any:
    return _get_field(record, field=field)


def set_field(record: Struct, field: str, value: object) -> None:
    type = _field_type(record, field)
    if isinstance(type, DataType):
        _set_field(record, _stored(value, type), field=field)
        return
    values = [get_element(value, n) for n in range(value.type.length)] if isinstance(value, Array) else value
    if not isinstance(values, tuple | list) or len(values) != type.length:
        fail("wrong-type", f"field {field} takes a list of {type.length}, not {describe(value)}")
    array = get_field(record, field)
    for position, element in enumerate(values):
        set_element(array, position, element)


def get_element(array: Array, index: Integer) -> Any:
    return _get_element(array, checked_index(index, array.type.length))


def set_element(array: Array, index: Integer, value: object) -> None:
    dtype = array.type.element
    if not isinstance(dtype, DataType):
        fail("wrong-type", "an element of a struct array cannot be replaced", "assign to its fields")
    position = checked_index(index, array.type.length)
    if not array.type.has_stated_dtype:
        _set_element(array, position, _stored(value, dtype))
    elif isinstance(value, Number):
        _set_element(array, position, scalars.stored(value, dtype))
    else:
        fail("wrong-type", f"an element holds a number, not {describe(value)}")


def checked_index(index: Integer, length: int) -> Integer:
    """A constant is checked now, and counts from the end if negative. The CPU target checks the others."""
    index = scalars.known(index)
    if not length:
        fail("out-of-range", "an empty list cannot be indexed")
    if isinstance(index, Scalar):
        return Scalar(
            ir.Call(ir.Builtin.INDEX, (index.expr, scalars.as_expr(length)), type=index.dtype), non_negative=True
        )
    if not -length <= index < length:
        fail("out-of-range", f"index {index} is out of range: it must be in [0, {length - 1}]")
    return int(index) % length


def _layout(name: str, fields: Mapping[str, Initial]) -> tuple[StructType, list[object]]:
    if not fields:
        fail("bad-call", "a struct needs at least one field", 'for example pl.struct("Point", x=0, y=0.0)')
    types: list[tuple[str, DataType | ArrayType]] = []
    values: list[object] = []
    for field, initial in fields.items():
        if not isinstance(initial, Sequence):
            types.append((field, scalars.dtype_of(initial)))
            values.append(scalars.convert(initial, scalars.dtype_of(initial)))
            continue
        if not initial:
            fail("bad-shape", f"field {field} is an empty list")
        dtype = scalars.common_type(list(initial))
        types.append((field, ArrayType(dtype, len(initial))))
        values.append([scalars.kept(element, dtype) for element in initial])
    return StructType(name, tuple(types)), values


def _field_type(record: Struct, field: str) -> DataType | ArrayType:
    fields = dict(record.type.fields)
    if field not in fields:
        help = did_you_mean(field, fields) or f"its fields are {listing(fields, 'and')}"
        fail("undefined-name", f"struct {record.type.name} has no field '{field}'", help)
    return fields[field]


def _stored(value: object, dtype: DataType) -> Scalar:
    if not isinstance(value, int | float | Scalar):
        fail("wrong-type", f"a struct holds only scalars, not {describe(value)}")
    if dtype.is_int() and not scalars.is_integer(value):
        # Nobody chose this dtype, so cutting off a fraction cannot be meant.
        message = "{} is stored in a field that began as an integer, and so holds only whole numbers"
        help = "give the field a float at first, such as 0.0"
        scalars.require(scalars.is_whole(value), "wrong-type", message, value, help=help)
    if dtype is DataType.BOOL and scalars.dtype_of(value) is not DataType.BOOL:
        message = "{} is stored in a field that began as a bool, and so holds only 0 or 1"
        is_bit = scalars.logical("any", scalars.binary("eq", value, 0), scalars.binary("eq", value, 1))
        scalars.require(is_bit, "wrong-type", message, value, help="give the field a number at first, such as 0")
    return scalars.stored(value, dtype)


def _initialise(code: Code, dst: Operand, values: Operand) -> None:
    """`values` is a list for one struct or scalar, or a struct or array of the same type."""
    if isinstance(dst.type, ArrayType):
        n = code.name("n")
        element = f"{values}[{n}]" if values.type else values
        code(f"for (int {n} = 0; {n} < {dst.type.length}; ++{n}) {dst}[{n}] = {element}")
    else:
        code(f"{dst} = {values}")


@kernel_op(Form(_initialise), result=lambda values: values.type, effect=Effect.CREATES)
def _copy_record(values: Struct | Array) -> Any: ...


@kernel_op(Form(_initialise), result=lambda type: type, effect=Effect.CREATES)
def _make(values: Sequence[object], *, type: StructType | ArrayType) -> Any: ...


@kernel_op(Form("{record:()}.{field:field}"), result=_field_type, effect=Effect.READS, place=Place.EITHER)
def _get_field(record: Struct, *, field: str) -> Any: ...


@kernel_op(Form("{record:()}.{field:field} = {value}"), place=Place.EITHER)
def _set_field(record: Out[Struct], value: Number, *, field: str) -> None: ...


@kernel_op(Form("{array}[{index}]"), result=lambda array: array.type.element, effect=Effect.READS, place=Place.EITHER)
def _get_element(array: Array, index: Integer) -> Any: ...


@kernel_op(Form("{array}[{index}] = {value}"), place=Place.EITHER)
def _set_element(array: Out[Array], index: Integer, value: Number) -> None: ...
