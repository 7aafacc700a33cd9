"""What is known of an integer's range. It shows which results cannot wrap, and which checks cannot fail."""

from __future__ import annotations

import math
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.core.dtypes import I64, DataType
from pypto_pro.staging.scalars.base import Integer, Number, Scalar, is_integer, known

MOST_TRIPS = 2**48
"""No loop runs longer: it would take a device days."""
_LARGEST_FACTOR = 32
"""No alignment asks for more, and it divides the modulus at which any integer wraps."""


def is_non_negative(number: Number) -> bool:
    number = known(number)
    if isinstance(number, Scalar):
        return number.non_negative or number.dtype.family in ("uint", "bool")
    return bool(number >= 0)


def upper_bound(number: Number) -> int | None:
    """Of an integer that is known not to be negative; otherwise None."""
    number = known(number)
    if not is_integer(number) or not is_non_negative(number):
        return None
    if not isinstance(number, Scalar):
        return int(number)
    highest = number.dtype.limits[1]
    return min(number.at_most, highest) if number.non_negative else highest


def bounded(expr: ir.Expr, bound: int | None) -> Scalar:
    """`expr`, whose exact value lies in [0, bound]. If that may not fit its type, nothing is known of it."""
    assert isinstance(expr.type, DataType)
    if bound is None or not expr.type.is_int() or bound > expr.type.limits[1]:
        return Scalar(expr)
    return Scalar(expr, non_negative=True, at_most=bound)


def loop_counter(counter: ir.Var, start: Integer, stop: Integer, step: Integer) -> Scalar:
    """The variable of a loop over `range(start, stop, step)`, with what that tells of it."""
    first, end, stride = map(upper_bound, (start, stop, step))
    factor = min(known_factor(start), known_factor(step))
    if first is None or stride is None:
        return Scalar(counter, factor=factor)
    end = I64.limits[1] if end is None else min(end, I64.limits[1])
    last = min(first + stride * MOST_TRIPS, end - 1)
    return replace(bounded(counter, max(last, 0)), factor=factor)


def known_factor(number: Number) -> int:
    """The largest power of two that is known to divide it, up to 32."""
    number = known(number)
    if isinstance(number, Scalar):
        return number.factor
    return math.gcd(number, _LARGEST_FACTOR) if isinstance(number, int) else 1


def factor_of_result(operator: str, left: Number, right: Number) -> int:
    """The same for `left <operator> right`, on integers."""
    factors = known_factor(left), known_factor(right)
    if operator in ("add", "sub", "min", "max", "mod", "rem", "or", "xor"):
        return min(factors)
    if operator == "and":
        return max(factors)
    if operator == "mul":
        return min(math.prod(factors), _LARGEST_FACTOR)
    if operator == "shl":
        count = known(right)
        return min(factors[0] << count, _LARGEST_FACTOR) if isinstance(count, int) else factors[0]
    return 1


def largest_result(operator: str, left: int | None, right: int | None) -> int | None:
    """A bound on `a <operator> b` before it wraps, given bounds on both. None stands for "may be negative"."""
    if operator in ("mod", "rem"):
        return None if right is None else max(right - 1, 0)
    if operator == "and":
        return min((bound for bound in (left, right) if bound is not None), default=None)
    if left is None or right is None:
        return None
    if operator == "add":
        return left + right
    if operator == "mul":
        return left * right
    if operator in ("div", "floordiv", "shr"):
        return left
    if operator == "min":
        return min(left, right)
    return max(left, right) if operator == "max" else None
