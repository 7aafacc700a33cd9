"""Operators with Python's meaning. Python numbers fold; anything else becomes an IR expression."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from pypto_pro import ir
from pypto_pro.core.dtypes import BOOL, I64, U64
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.constants import shown
from pypto_pro.staging.scalars import checks, conversions
from pypto_pro.staging.scalars.base import Number, Scalar, dtype_of, is_integer, known
from pypto_pro.staging.scalars.bounds import bounded, factor_of_result, is_non_negative, largest_result, upper_bound
from pypto_pro.staging.scalars.conditions import logical, truth
from pypto_pro.staging.scalars.promotion import COMPARISONS, mixes_signs, operand_type, promote

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": min,
    "max": max,
    **{name: getattr(operator, name) for name in COMPARISONS},
}
_BITWISE = ("and", "or", "xor", "shl", "shr")
_RIGHT_IDENTITY = {"add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "shr": 0, "mul": 1, "floordiv": 1}
_LEFT_IDENTITY = {"add": 0, "or": 0, "xor": 0, "mul": 1}


def binary(name: str, a: Number, b: Number) -> Any:
    """`a <name> b`, for a name in OPERATORS."""
    _check_operands(name, a, b)
    if not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return _fold(name, a, b)
    if name in COMPARISONS and mixes_signs(a, b):
        return _compare_mixed(name, a, b)
    if name in ("min", "max") and mixes_signs(a, b):
        return _choose_mixed(name, a, b)
    dtype = operand_type(name, a, b)
    if name in ("floordiv", "mod") and mixes_signs(a, b):
        a, b = conversions.convert_exactly(a, dtype), conversions.convert_exactly(b, dtype)
    if name in ("shl", "shr") and isinstance(known(b), Scalar):
        checks.require_range(f"the count of a shift in {dtype.name}", cast(Scalar, b), 0, dtype.bits - 1)
    result = BOOL if name in COMPARISONS else dtype
    left, right = conversions.convert(a, dtype), conversions.convert(b, dtype)
    if not isinstance(known(a), Scalar) and not isinstance(known(b), Scalar):
        return conversions.convert(_fold(name, known(left), known(right)), result)
    if dtype.is_int() and (simpler := _simplify(name, left, right)) is not None:
        return simpler
    if name in ("floordiv", "mod") and dtype.is_int() and is_non_negative(left) and _is_positive_constant(right):
        name = "div" if name == "floordiv" else "rem"  # C's truncating operators give the same here
    call = ir.Call(name, (left.expr, right.expr), type=result, span=builder().span)
    bounds = [upper_bound(left), upper_bound(right)]
    if name == "max" and dtype.is_int() and bounds.count(None) == 1:
        # One operand may be negative, but the other cuts those values off.
        bounds = [dtype.limits[1] if bound is None else bound for bound in bounds]
    factor = factor_of_result(name, left, right) if result.is_int() else 1
    return replace(bounded(call, largest_result(name, *bounds)), factor=factor)


def unary(name: str, a: Scalar) -> Scalar:
    """`neg` or `invert`."""
    if name == "invert" and a.dtype.is_float():
        fail("wrong-type", "~ needs an integer, not a float")
    a = conversions.convert(a, promote(a.dtype, a.dtype))
    if isinstance(a.expr, ir.Const):
        return conversions.convert(getattr(operator, name)(a.expr.value), a.dtype)
    return Scalar(ir.Call(name, (a.expr,), type=a.dtype, span=builder().span))


def _check_operands(name: str, a: Number, b: Number) -> None:
    if name in _BITWISE and not (is_integer(a) and is_integer(b)):
        fail("wrong-type", "bit operators need integers, not floats")
    right = known(b)
    if isinstance(right, Scalar):
        return
    if name in ("div", "floordiv", "mod") and right == 0:
        fail("bad-value", "division by zero")
    if name in ("shl", "shr") and right < 0:
        fail("bad-value", f"negative shift count {shown(right)}")


def _fold(name: str, a: Number, b: Number) -> Any:
    try:
        return OPERATORS[name](a, b)
    except (ArithmeticError, MemoryError) as problem:
        raised = f"{type(problem).__name__}: {problem}"
        fail("python-error", f"evaluating this at compile time raised {raised}")


def _compare_mixed(name: str, a: Number, b: Number) -> bool | Scalar:
    """Compare as UINT64, unless the signed operand is negative: then it is the smaller."""
    if dtype_of(a) is U64:
        signed, outcome_if_negative = b, OPERATORS[name](0, -1)
    else:
        signed, outcome_if_negative = a, OPERATORS[name](-1, 0)
    as_unsigned = truth(binary(name, conversions.convert(a, U64), conversions.convert(b, U64)))
    if is_non_negative(signed):
        return as_unsigned
    if outcome_if_negative:
        return logical("any", truth(binary("lt", signed, 0)), as_unsigned)
    return logical("all", truth(binary("ge", signed, 0)), as_unsigned)


def _choose_mixed(name: str, a: Number, b: Number) -> Any:
    """The larger always fits UINT64, and the smaller INT64."""
    unsigned, signed = (a, b) if dtype_of(a) is U64 else (b, a)
    if name == "max":
        return binary("max", unsigned, conversions.convert(binary("max", signed, 0), U64))
    return binary("min", conversions.convert(binary("min", unsigned, I64.limits[1]), I64), signed)


def _simplify(name: str, a: Scalar, b: Scalar) -> Scalar | None:
    """Integer identities, which keep address arithmetic readable; and the shifts that C leaves undefined."""
    left, right = known(a), known(b)
    if isinstance(right, int) and _RIGHT_IDENTITY.get(name) == right:
        return a
    if isinstance(left, int) and _LEFT_IDENTITY.get(name) == left:
        return b
    if (name == "mul" and 0 in (left, right)) or (name == "mod" and right == 1):
        return conversions.convert(0, a.dtype)
    if name in ("shl", "shr") and isinstance(right, int) and right >= a.dtype.bits:
        if name == "shr" and a.dtype.is_signed_int():  # only the sign is left
            return cast(Scalar, a >> conversions.convert(a.dtype.bits - 1, a.dtype))
        return conversions.convert(0, a.dtype)
    return None


def _is_positive_constant(number: Scalar) -> bool:
    return isinstance(number.expr, ir.Const) and number.expr.value > 0
