"""Casts, and the values that each kind of cast refuses."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import cast

from pypto_pro import ir
from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, I64, U64, DataType
from pypto_pro.staging.builder import builder, fail, warn
from pypto_pro.staging.constants import fit, holds, is_double, overflow_threshold, shown
from pypto_pro.staging.scalars import arithmetic, checks
from pypto_pro.staging.scalars.base import Integer, Number, Scalar, as_expr, dtype_of, is_integer, known
from pypto_pro.staging.scalars.bounds import bounded, upper_bound
from pypto_pro.staging.scalars.conditions import is_between, logical, negate

KEEP = "pl._keep_value"
"""The operation that `kept` adds to the IR."""


def convert(number: Number, dtype: DataType) -> Scalar:
    """The C cast. Since C leaves it undefined, a float whose whole part an integer type cannot hold is refused."""
    value = known(number)
    if not isinstance(value, Scalar) and not is_double(value):
        fail("out-of-range", f"{shown(value)} must be representable in {dtype.name}")
    if dtype.is_int() and not is_integer(value):
        _require_held(_whole_part_fits(value, dtype), value, dtype)
    return _cast(value, dtype)


def stored(number: Number, dtype: DataType) -> Scalar:
    """The cast of a value that goes into memory. Its bits may be given with either sign, as in -1 or 0xFF."""
    result, value = convert(number, dtype), known(number)
    if dtype is BOOL or (dtype.is_int() and not is_integer(value)):
        return result
    # Arithmetic wraps in silence, and does so again where its result is stored.
    if isinstance(value, Scalar) and not _is_as_given(value):
        return result
    if dtype.is_float():
        fits = _stays_finite(value, dtype)
    else:
        fits = is_between(cast(Integer, value), -(2 ** (dtype.bits - 1)), 2**dtype.bits - 1)
    if fits is False:
        message = f"{value} does not fit in {dtype.name}, and is stored as {known(result)}"
        help = f"use a wider dtype, or write pl.const(..., pl.DT_{dtype.name}) to mean that"
        warn("wrapped-constant", message, help)
    else:
        message = f"{{}} does not fit in {dtype.name}"
        checks.require(fits, "out-of-range", message, value, help="convert it first if that is meant")
    return result


def widen(number: Integer) -> Integer:
    """A Python integer, or a run-time one of 64 bits."""
    number = known(number)
    if isinstance(number, Scalar):
        # A difference that has wrapped below 0 gets its sign back, but a value that was given so large is just that.
        is_checked = number.dtype is U64 and _is_as_given(number)
        return convert_exactly(number, I64) if is_checked else convert(number, I64)
    dtype_of(number)  # refuses more bits
    return int(number)


def convert_exactly(number: Number, dtype: DataType, at: str = "") -> Scalar:
    """The C cast, refusing a value that it would change by more than rounding."""
    value = known(number)
    if not isinstance(value, Scalar):
        is_held: bool | Scalar = holds(dtype, value)
    elif dtype.is_float():
        is_held = _stays_finite(value, dtype)
    elif is_integer(value):
        is_held = is_between(value, *dtype.limits)
    else:
        is_held = logical("all", _whole_part_fits(value, dtype), is_whole(value))
    _require_held(is_held, value, dtype, at)
    return _cast(value, dtype)


def may_lose_sign(number: Number, dtype: DataType) -> bool:
    """Whether it is an integer that the 64 bits of `dtype` may show with the other sign."""
    return dtype in (I64, U64) and is_integer(number) and _is_in_range(number, dtype) is not True


def kept(number: Number, dtype: DataType, when: bool | Scalar = True) -> Scalar:
    """One of several values, as their `common_type`. It must fit `when` it is the chosen one.

    The check is part of the conversion, and so is dropped with it if nothing reads the result.
    """
    if not may_lose_sign(number, dtype):
        return convert(number, dtype)
    current = builder()
    holds_value = logical("any", negate(when), _is_in_range(number, dtype))
    call = ir.Call(KEEP, (as_expr(number), as_expr(holds_value)), {"dtype": ir.Const(dtype)}, dtype, current.span)
    return Scalar(current.save(call, "kept"))


def _is_in_range(number: Number, dtype: DataType) -> bool | Scalar:
    return is_between(cast(Integer, number), *dtype.limits)


def is_whole(number: Number) -> bool | Scalar:
    """Only for the condition of `require`."""
    number = known(number)
    if not isinstance(number, Scalar):
        return float(number).is_integer()
    return Scalar(ir.Call("pl._is_whole", (_cast(number, F32).expr,), type=BOOL))


def _is_as_given(number: Scalar) -> bool:
    """Whether it is a parameter or an element, which no arithmetic has touched."""
    return number.is_loaded or number.expr in builder().stable


def _cast(value: Number, dtype: DataType) -> Scalar:
    if not isinstance(value, Scalar):
        return Scalar(ir.Const(fit(value, dtype), dtype))
    if value.dtype is dtype:
        return value
    call = ir.Call(ir.Builtin.CAST, (value.expr,), type=dtype, span=builder().span)
    return replace(bounded(call, upper_bound(value)), factor=value.factor if dtype.is_int() else 1)


def _require_held(is_held: bool | Scalar, value: Number, dtype: DataType, at: str = "") -> None:
    help = ""
    if is_held is False and not dtype.is_float():
        help = "{} holds the whole numbers from {} to {}".format(dtype.name, *dtype.limits)
    message = f"{{}} must be representable in {dtype.name}"
    checks.require(is_held, "out-of-range", message, value, help=help, at=at)


def _whole_part_fits(value: Number, dtype: DataType) -> bool | Scalar:
    low, high = dtype.limits
    if not isinstance(value, Scalar):
        return math.isfinite(value) and low <= int(value) <= high
    # FP32 holds `low` and `high + 1` exactly, but `low - 1` only for the narrow types.
    if abs(low) < 2**24:
        above = arithmetic.binary("gt", value, float(low - 1))
    else:
        above = arithmetic.binary("ge", value, float(low))
    return logical("all", above, arithmetic.binary("lt", value, float(high + 1)))


def _stays_finite(value: Number, dtype: DataType) -> bool | Scalar:
    """Whether it is as finite as a float of `dtype` as it is now."""
    if not isinstance(value, Scalar):
        return holds(dtype, value)
    if dtype not in (F16, BF16) or value.dtype in (F16, dtype):
        return True
    limit = overflow_threshold(dtype)
    if is_integer(value):
        return is_between(value, 1 - int(limit), int(limit) - 1)
    return Scalar(ir.Call("pl._stays_finite", (_cast(value, F32).expr, as_expr(limit)), type=BOOL))
