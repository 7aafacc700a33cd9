"""Conditions, each a Python bool if it is known at compile time."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

from pypto_pro import ir
from pypto_pro.core.dtypes import BOOL
from pypto_pro.staging.builder import builder
from pypto_pro.staging.scalars import arithmetic, conversions
from pypto_pro.staging.scalars.base import Integer, Number, Scalar, as_expr, known
from pypto_pro.staging.scalars.bounds import bounded, largest_result, upper_bound
from pypto_pro.staging.scalars.promotion import common_type, is_plain_count


def truth(number: Number) -> bool | Scalar:
    number = known(number)
    if not isinstance(number, Scalar):
        return bool(number)
    if number.dtype is BOOL:
        return number
    return cast(Scalar, arithmetic.binary("ne", number, conversions.convert(0, number.dtype)))


def negate(condition: bool | Scalar) -> bool | Scalar:
    if isinstance(condition, Scalar):
        return Scalar(ir.Call(ir.Builtin.NOT, (condition.expr,), type=BOOL))
    return not condition


def logical(name: str, a: bool | Scalar, b: bool | Scalar) -> bool | Scalar:
    """`all` or `any` of two conditions. `b` is not evaluated once `a` has decided."""
    identity = name == "all"  # the constant that leaves the other operand to decide
    if isinstance(a, bool):
        return b if a == identity else a
    if isinstance(b, bool):
        return a if b == identity else b
    return Scalar(ir.Call(name, (as_expr(a), as_expr(b)), type=BOOL))


def select(condition: bool | Scalar, a: Number, b: Number) -> Any:
    """Neither value may be one that `conversions.may_lose_sign`."""
    if isinstance(condition, bool):
        return a if condition else b
    dtype = common_type([a, b])
    if dtype is BOOL and b is False:
        return logical("all", condition, truth(a))
    if dtype is BOOL and a is True:
        return logical("any", condition, truth(b))
    args = condition.expr, conversions.convert(a, dtype).expr, conversions.convert(b, dtype).expr
    call = ir.Call(ir.Builtin.SELECT, args, type=dtype, span=builder().span)
    chosen = bounded(call, largest_result("max", upper_bound(a), upper_bound(b)))
    return replace(chosen, is_plain_count=is_plain_count(a) and is_plain_count(b))


def is_between(number: Integer, low: Integer | None, high: Integer | None) -> bool | Scalar:
    """`low <= number <= high`, without the comparisons that cannot fail. None is no limit."""
    number, low, high = known(number), known(low), known(high)
    least = greatest = number
    if isinstance(number, Scalar):
        least, greatest = number.dtype.limits
        if (bound := upper_bound(number)) is not None:
            least, greatest = 0, bound
    result: bool | Scalar = True
    if low is not None and (isinstance(low, Scalar) or least < low):
        result = truth(arithmetic.binary("ge", number, low))
    if high is not None and (isinstance(high, Scalar) or greatest > high):
        result = logical("all", result, truth(arithmetic.binary("le", number, high)))
    return result


def is_multiple(number: Integer, unit: int) -> bool | Scalar:
    if unit in (0, 1):
        return True
    is_power_of_two = unit & (unit - 1) == 0
    remainder = number & (unit - 1) if is_power_of_two else number % unit
    return truth(arithmetic.binary("eq", remainder, 0))
