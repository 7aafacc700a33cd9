"""Functions of scalars."""

from __future__ import annotations

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import SCALARS, DataType
from pypto_pro.schema import Place, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import Record

__all__ = ["astype", "const", "make_tuple", "max", "min"]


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
