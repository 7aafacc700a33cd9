"""Indivisible accesses of the scalar unit to single elements of tensors. They bypass its cache."""

from __future__ import annotations

from dataclasses import replace

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import F32, INT32S, INT64S, U32, U64, DTypes
from pypto_pro.core.enums import PipeType
from pypto_pro.schema import Form, InOut, Out, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Integer, Number, Scalar
from pypto_pro.staging.values import Pointer, Tensor

__all__ = [
    "atomic_add", "atomic_and", "atomic_cas", "atomic_dec", "atomic_exch", "atomic_inc", "atomic_load", "atomic_max",
    "atomic_min", "atomic_or", "atomic_store", "atomic_sub", "atomic_xor",
]  # fmt: skip

_INTEGERS = (*INT32S, *INT64S)
_NUMBERS = (*_INTEGERS, F32)
_UNSIGNED = (U32, U64)


@macro()
def atomic_add(tensor: Tensor, offset: Integer, value: Number) -> Scalar:
    """Add to the element that lies `offset` elements from the start of `tensor`, and return its old value.

    The tensor is INT32, UINT32, INT64, UINT64 or FP32, and `value` is converted as by `pl.setval`. Cores take their
    turns in no set order. An atomic operation runs on pipe S and waits for no other pipe. If `pl.getval` or
    `pl.setval` touches the same cache line, put `pl.system.dcci` between them.
    """
    return _update("Add", _NUMBERS, tensor, offset, value)


@macro()
def atomic_sub(tensor: Tensor, offset: Integer, value: Number) -> Scalar:
    """Subtract from an element, and return its old value. The dtypes are those of `atomic_add`."""
    return _update("Sub", _NUMBERS, tensor, offset, value)


@macro()
def atomic_exch(tensor: Tensor, offset: Integer, value: Number) -> Scalar:
    """Replace an element, and return its old value. The dtypes are those of `atomic_add`."""
    return _update("Exch", _NUMBERS, tensor, offset, value)


@macro()
def atomic_max(tensor: Tensor, offset: Integer, value: Number) -> Scalar:
    """Keep the larger of an element and `value`, and return its old value. The dtypes are those of `atomic_add`."""
    return _update("Max", _NUMBERS, tensor, offset, value)


@macro()
def atomic_min(tensor: Tensor, offset: Integer, value: Number) -> Scalar:
    """Keep the smaller of an element and `value`, and return its old value. The dtypes are those of `atomic_add`."""
    return _update("Min", _NUMBERS, tensor, offset, value)


@macro()
def atomic_and(tensor: Tensor, offset: Integer, value: Integer) -> Scalar:
    """Clear the bits of an element that `value` lacks, and return its old value. Integers of 32 and 64 bits."""
    return _update("And", _INTEGERS, tensor, offset, value)


@macro()
def atomic_or(tensor: Tensor, offset: Integer, value: Integer) -> Scalar:
    """Set the bits of `value` in an element, and return its old value. Integers of 32 and 64 bits."""
    return _update("Or", _INTEGERS, tensor, offset, value)


@macro()
def atomic_xor(tensor: Tensor, offset: Integer, value: Integer) -> Scalar:
    """Flip the bits of `value` in an element, and return its old value. Integers of 32 and 64 bits."""
    return _update("XOr", _INTEGERS, tensor, offset, value)


@macro()
def atomic_inc(tensor: Tensor, offset: Integer, limit: Integer) -> Scalar:
    """Add 1 to an element, or go to 0 from `limit` or above, and return its old value. UINT32 and UINT64."""
    return _update("Inc", _UNSIGNED, tensor, offset, limit)


@macro()
def atomic_dec(tensor: Tensor, offset: Integer, limit: Integer) -> Scalar:
    """Take 1 from an element, or go to `limit` from 0 or from above it, and return its old value. UINT32 and UINT64."""
    return _update("Dec", _UNSIGNED, tensor, offset, limit)


@macro()
def atomic_cas(tensor: Tensor, offset: Integer, compare: Number, value: Number) -> Scalar:
    """Replace an element if it equals `compare`, and return its old value. The dtypes are those of `atomic_add`."""
    element = _element(tensor, offset, _NUMBERS)
    old = _compare_and_swap(element, _operand(compare, tensor, "compare"), _operand(value, tensor, "value"))
    return replace(old, is_loaded=True)


@macro()
def atomic_load(tensor: Tensor, offset: Integer) -> Scalar:
    """Read an element from memory itself, so that a loop can wait for another core to change it.

    The dtypes are those of `atomic_add`.
    """
    return replace(_read_uncached(_element(tensor, offset, _NUMBERS)), is_loaded=True)


@macro()
def atomic_store(tensor: Tensor, offset: Integer, value: Number) -> None:
    """Write an element to memory itself. The dtypes are those of `atomic_add`.

    The core does not wait for the write, so `pl.system.dsb` must come before it reads the element back.
    """
    _write_uncached(_element(tensor, offset, _NUMBERS), _operand(value, tensor, "value"))


def _update(kind: str, dtypes: DTypes, tensor: Tensor, offset: Integer, value: Number) -> Scalar:
    old = _fetch(_element(tensor, offset, dtypes), _operand(value, tensor, "value"), kind=kind)
    return replace(old, is_loaded=True)


def _element(tensor: Tensor, offset: Integer, dtypes: DTypes) -> Pointer:
    if tensor.dtype not in dtypes:
        message = f"unsupported dtype: {site().name} does not support dtype {tensor.dtype.name}"
        fail("unsupported-dtype", message, f"it takes {listing(dtype.name for dtype in dtypes)}", at="tensor")
    return tensor.pointer + offset


def _operand(value: Number, tensor: Tensor, name: str) -> Scalar:
    if isinstance(value, float) and tensor.dtype.is_int():
        fail("wrong-type", f"the tensor is {tensor.dtype.name}, so {name} cannot be the float {value}", at=name)
    return scalars.stored(value, tensor.dtype)


@kernel_op(Form("PYPTO_SCALAR(atomic{kind.value})({element}, ({element.ctype}){value:()})", _NUMBERS), pipe=PipeType.S)
def _fetch(element: InOut[Pointer], value: Number, *, kind: str) -> Scalar: ...


@kernel_op(
    Form("PYPTO_SCALAR(atomicCAS)({element}, ({element.ctype}){compare:()}, ({element.ctype}){value:()})", _NUMBERS),
    pipe=PipeType.S,
)
def _compare_and_swap(element: InOut[Pointer], compare: Number, value: Number) -> Scalar: ...


# The two instructions take only unsigned integers. The calls are those of asc-devkit's ReadGmByPassDCache and
# WriteGmByPassDCache.
@kernel_op(
    Form("__builtin_bit_cast({element.ctype}, (uint{element.bits}_t)ld_dev({element:u}, 0))", _NUMBERS),
    pipe=PipeType.S,
)
def _read_uncached(element: Pointer) -> Scalar: ...


@kernel_op(
    Form("st_dev(__builtin_bit_cast(uint{element.bits}_t, ({element.ctype}){value:()}), {element:u}, 0)", _NUMBERS),
    pipe=PipeType.S,
)
def _write_uncached(element: Out[Pointer], value: Number) -> None: ...
