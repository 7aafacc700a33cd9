"""A thread's reads, writes and atomic updates of single elements."""

from __future__ import annotations

import math
from dataclasses import replace

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import F32, INT32S, INT64S, SCALARS, U32, U64, DTypes
from pypto_pro.core.enums import MemorySpace
from pypto_pro.ops.simt.families import HALVES
from pypto_pro.ops.sync import check_cycles
from pypto_pro.schema import Code, Effect, Form, InOut, Operand, Out, simt_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import Element, Pointer, describe

__all__ = [
    "atomic_add", "atomic_and", "atomic_cas", "atomic_dec", "atomic_exch", "atomic_inc", "atomic_max", "atomic_min",
    "atomic_or", "atomic_sub", "atomic_xor", "nop",
]  # fmt: skip

_INTS = (*INT32S, *INT64S)
_WIDE = (*_INTS, F32)
_CYCLES_PER_NOP = 15
"""By the manual of asc-devkit's `asc_nop`."""


def read(element: Element) -> Scalar:
    _check_scalar(element)
    return replace(_read(element.pointer), is_loaded=True)


def write(element: Element, value: object) -> None:
    """The value is converted as by `pl.setval`."""
    _check_scalar(element)
    if not isinstance(value, Number):
        fail("wrong-type", f"an element holds a number, not {describe(value)}")
    _write(element.pointer, scalars.stored(value, element.pointer.dtype))


def _check_scalar(element: Element) -> None:
    if element.pointer.dtype not in SCALARS:
        help = "pass it as UINT8, with pl.reinterpret or pl.make_tensor"
        fail("unsupported-dtype", f"unsupported dtype: a scalar cannot be {element.pointer.dtype.name}", help)


@simt_op(Form("pypto::read({element})", SCALARS), effect=Effect.READS)
def _read(element: Pointer) -> Scalar: ...


@simt_op(Form("pypto::write<{element.ctype}>({element}, {value})", SCALARS))
def _write(element: Out[Pointer], value: Number) -> None: ...


@simt_op(Form("atomic{kind.value}({target}, {value})", _WIDE))
def _fetch(target: InOut[Pointer], value: Number, *, kind: str) -> Scalar: ...


@simt_op(Form("atomic{kind.value}({target}, {value})", HALVES))
def _update(target: InOut[Pointer], value: Number, *, kind: str) -> None: ...


@simt_op(Form("atomicCAS({target}, {compare}, {value})", _WIDE))
def _compare_and_swap(target: InOut[Pointer], compare: Number, value: Number) -> Scalar: ...


def _address(target: Element, dtypes: DTypes) -> Pointer:
    pointer, in_tile = target.pointer, target.pointer.type.space is MemorySpace.Vec
    allowed = [dtype for dtype in dtypes if not (in_tile and dtype in INT64S)]
    if pointer.dtype not in allowed:
        place = "a tile" if in_tile else "a tensor"
        message = f"unsupported dtype: {site().name} cannot change {pointer.dtype.name} in {place}"
        fail("unsupported-dtype", message, f"in {place} it takes {listing(d.name for d in allowed)}", at="target")
    return pointer


def _arithmetic(kind: str, target: Element, value: Number) -> Scalar | None:
    pointer = _address(target, (*_WIDE, *HALVES))
    return (_update if pointer.dtype in HALVES else _fetch)(pointer, value, kind=kind)


@simt_op()
def atomic_add(target: Element, value: Number) -> Scalar | None:
    """Add to an element in one indivisible step. Returns the old value, or nothing for FP16 and BF16.

    Every atomic operation takes its element as `x[i, j]` or as `x, [i, j]`, and operands of the element's dtype or
    literals. Threads take their turns in no set order. This one takes FP16, BF16, FP32, INT32 and UINT32, and in a
    tensor also INT64 and UINT64.
    """
    return _arithmetic("Add", target, value)


@simt_op()
def atomic_max(target: Element, value: Number) -> Scalar | None:
    """Keep the larger of the element and `value`. The dtypes and the result are those of `atomic_add`."""
    return _arithmetic("Max", target, value)


@simt_op()
def atomic_min(target: Element, value: Number) -> Scalar | None:
    """Keep the smaller of the element and `value`. The dtypes and the result are those of `atomic_add`."""
    return _arithmetic("Min", target, value)


@simt_op()
def atomic_sub(target: Element, value: Number) -> Scalar:
    """Subtract from an element, and return the old value. FP32, INT32 and UINT32; in a tensor also INT64 and UINT64."""
    return _fetch(_address(target, _WIDE), value, kind="Sub")


@simt_op()
def atomic_exch(target: Element, value: Number) -> Scalar:
    """Replace an element, and return the old value. The dtypes are those of `atomic_sub`."""
    return _fetch(_address(target, _WIDE), value, kind="Exch")


@simt_op()
def atomic_cas(target: Element, compare: Number, value: Number) -> Scalar:
    """Replace an element if it equals `compare`, and return the old value. The dtypes are those of `atomic_sub`."""
    return _compare_and_swap(_address(target, _WIDE), compare, value)


@simt_op()
def atomic_and(target: Element, value: Number) -> Scalar:
    """Clear the bits that `value` lacks, and return the old value. INT32, UINT32; in a tensor also INT64, UINT64."""
    return _fetch(_address(target, _INTS), value, kind="And")


@simt_op()
def atomic_or(target: Element, value: Number) -> Scalar:
    """Set the bits of `value`, and return the old value. The dtypes are those of `atomic_and`."""
    return _fetch(_address(target, _INTS), value, kind="Or")


@simt_op()
def atomic_xor(target: Element, value: Number) -> Scalar:
    """Flip the bits of `value`, and return the old value. The dtypes are those of `atomic_and`."""
    return _fetch(_address(target, _INTS), value, kind="XOr")


@simt_op()
def atomic_inc(target: Element, limit: Number) -> Scalar:
    """Add 1, or go to 0 from `limit` or above, and return the old value. UINT32; in a tensor also UINT64."""
    return _fetch(_address(target, (U32, U64)), limit, kind="Inc")


@simt_op()
def atomic_dec(target: Element, limit: Number) -> Scalar:
    """Take 1, or go to `limit` from 0 or from above it, and return the old value. UINT32; in a tensor also UINT64."""
    return _fetch(_address(target, (U32, U64)), limit, kind="Dec")


def _write_nops(code: Code, n: Operand) -> None:
    trip, count = code.name("trip"), math.ceil(n.value / _CYCLES_PER_NOP)
    code(f"for (int32_t {trip} = 0; {trip} < {count}; ++{trip}) asc_nop()")


@simt_op(Form(_write_nops), check=check_cycles, header="<simt_api/device_functions.h>")
def nop(n: int) -> None:
    """Let this thread idle for about `n` cycles, as between two looks at a flag. It orders nothing."""
