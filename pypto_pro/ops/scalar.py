"""Functions of scalars."""

from __future__ import annotations

import math

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import SCALARS, DataType
from pypto_pro.schema import Place, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import Record

__all__ = ["astype", "ceil", "ceildiv", "const", "floor", "make_tuple", "max", "min", "scalar_abs"]


@macro(place=Place.EITHER, aliases={"lhs": "a", "rhs": "b"})
def min(a: Number, b: Number, /) -> Number:
    """The smaller of two scalars."""
    result: Number = scalars.binary("min", a, b)
    return result


@macro(place=Place.EITHER, aliases={"lhs": "a", "rhs": "b"})
def max(a: Number, b: Number, /) -> Number:
    """The larger of two scalars."""
    result: Number = scalars.binary("max", a, b)
    return result


@macro(place=Place.EITHER)
def ceildiv(a: Number, b: Number, /) -> Number:
    """`a / b` rounded up, in the type of `a // b`."""
    a, b = scalars.shareable(a), scalars.shareable(b)
    quotient: Number = scalars.shareable(scalars.binary("floordiv", a, b))
    # Not -(-a // b), since negating an unsigned integer wraps.
    has_remainder = scalars.binary("ne", scalars.binary("mod", a, b), 0)
    result: Number = scalars.binary("add", quotient, _in_type_of(quotient, has_remainder))
    return result


@macro(place=Place.EITHER)
def floor(x: Number, /) -> Number:
    """The largest whole number that is at most `x`, in the dtype of `x`. BOOL gives INT64."""
    if scalars.is_integer(x):
        return _as_number(x)
    if not isinstance(x, Scalar):
        return x // 1.0 if math.isfinite(x) else x
    number: Scalar = scalars.shareable(x)
    is_finite = scalars.truth(scalars.binary("eq", number - number, 0))
    whole: Number = scalars.select(is_finite, _in_type_of(number, number // 1.0), number)
    return whole


@macro(place=Place.EITHER)
def ceil(x: Number, /) -> Number:
    """The smallest whole number that is at least `x`, in the dtype of `x`. BOOL gives INT64."""
    return _as_number(x) if scalars.is_integer(x) else _negated(floor(_negated(x)))


@macro(place=Place.EITHER)
def scalar_abs(x: Number, /) -> Number:
    """The magnitude of a scalar, in its own dtype, so the lowest integer stays as it is. BOOL gives INT64."""
    if not isinstance(x, Scalar):
        return abs(x)
    return _in_type_of(_as_number(x), magnitude(x))


def magnitude(x: Scalar) -> Number:
    """What Python's `abs` gives, in the type of `0 - x`."""
    number = scalars.shareable(x)
    # 0 - x rather than -x, so that the magnitude of either zero is +0.
    result: Number = scalars.select(scalars.binary("le", number, 0), 0 - number, number)
    return result


def _as_number(x: Number) -> Number:
    """A truth value counts as an INT64."""
    if isinstance(x, Scalar):
        return scalars.convert(x, scalars.promote(x.dtype, x.dtype))
    return int(x) if isinstance(x, bool) else x


def _negated(x: Number) -> Number:
    return scalars.unary("neg", x) if isinstance(x, Scalar) else -x


def _in_type_of(model: Number, value: Number) -> Number:
    return scalars.convert(value, model.dtype) if isinstance(model, Scalar) else value


@macro(place=Place.EITHER)
def const(value: bool | int | float, dtype: DataType) -> Scalar:
    """A constant of the given dtype."""
    _check_scalar_dtype(dtype)
    return scalars.convert_exactly(value, dtype, at="value")


@macro()
def astype(x: Number, dtype: DataType, /) -> Scalar:
    """Convert a scalar as a C cast does: floats round to nearest even or truncate, integers wrap.

    A float whose whole part the integer type cannot hold is a mistake, since C leaves that undefined.
    """
    _check_scalar_dtype(dtype)
    return scalars.convert(x, dtype)


@macro(place=Place.EITHER)
def make_tuple(**fields: object) -> Record:
    """An immutable named tuple of any values, tiles included. It costs nothing at run time."""
    return Record(fields)


def _check_scalar_dtype(dtype: DataType) -> None:
    if dtype not in SCALARS:
        help = f"dtype must be {listing(d.name for d in SCALARS)}"
        fail("unsupported-option", f"a scalar cannot be {dtype.name}, which is only for storage", help, at="dtype")
