"""Python numbers: how they fit dtypes, and tables of them."""

from __future__ import annotations

import math
import sys
from fractions import Fraction

from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, DataType

# Significant bits, and the exponents of the smallest and the largest normal number.
_FORMATS = {F16: (11, -14, 15), BF16: (8, -126, 127), F32: (24, -126, 127)}

_TABLE_LENGTH = 32
_KEPT_TABLES = 16
_recent_tables: dict[int, tuple[float, ...]] = {}
"""By id. Holding a tuple keeps its id from passing to another."""


def fit(number: float, dtype: DataType) -> float:
    """What C makes of `number` as `dtype`: floats round to nearest even, integers truncate and wrap."""
    if dtype is BOOL:
        return bool(number)
    if dtype.is_float():
        return _round(number, dtype)
    low, high = dtype.limits
    return (int(number) - low) % (high - low + 1) + low


def holds(dtype: DataType, number: float) -> bool:
    """Whether `number` survives the conversion, rounding apart."""
    if not is_double(number):
        return False
    if dtype.is_float():
        return math.isfinite(fit(number, dtype)) == math.isfinite(number)
    return math.isfinite(number) and fit(number, dtype) == number


def is_double(number: float) -> bool:
    """Python's integers go beyond even that range."""
    return isinstance(number, float) or abs(number) <= sys.float_info.max


def overflow_threshold(dtype: DataType) -> float:
    """The least magnitude that rounds to infinity in a float type."""
    digits, _, highest = _FORMATS[dtype]
    return (2 - 2.0**-digits) * 2.0**highest


def shown(number: float) -> str:
    """For a message. Python refuses to print an integer of thousands of digits."""
    return str(number) if is_double(number) else f"an integer of {int(number).bit_length()} bits"


def is_number_table(value: object) -> bool:
    """Whether it is a long tuple of plain numbers, which no walk over a value needs to look into.

    A kernel may mention one thousands of times, so recent answers are kept.
    """
    if type(value) is not tuple or len(value) < _TABLE_LENGTH:
        return False
    if id(value) in _recent_tables:
        return True
    if not set(map(type, value)) <= {bool, int, float}:
        return False
    if len(_recent_tables) >= _KEPT_TABLES:
        _recent_tables.clear()
    _recent_tables[id(value)] = value
    return True


def _round(number: float, dtype: DataType) -> float:
    if number == 0 or not math.isfinite(number):
        return float(number)
    digits, lowest, highest = _FORMATS[dtype]
    step = 2.0 ** (max(math.frexp(number)[1] - 1, lowest) - digits + 1)
    # A double does not hold every integer, and going through one would round twice.
    steps = Fraction(abs(number)) / Fraction(step) if isinstance(number, int) else abs(float(number)) / step
    magnitude = round(steps) * step
    return math.copysign(magnitude if magnitude < 2.0 ** (highest + 1) else math.inf, number)
