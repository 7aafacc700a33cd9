"""The type in which two scalars meet."""

from __future__ import annotations

from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, I64, U64, DataType
from pypto_pro.staging.scalars.base import Number, Scalar, dtype_of, is_integer, known

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_NEED_SIGNS = (*COMPARISONS, "min", "max", "floordiv", "mod")


def promote(a: DataType, b: DataType) -> DataType:
    """The type in which two operands meet: the wider one, or the left one on a tie."""
    a, b = (I64 if dtype is BOOL else dtype for dtype in (a, b))
    if a.is_float() != b.is_float() or {a, b} == {F16, BF16}:
        return F32
    return b if b.bits > a.bits else a


def common_type(numbers: list[Number]) -> DataType:
    """The type of a variable that may hold any of them. On a tie a run-time value decides, not a literal.

    No type holds both a UINT64 and a negative number, so each value must get there by `conversions.kept`.
    """
    if all(map(is_integer, numbers)) and U64 in map(dtype_of, numbers):
        are_unsigned = all(_is_unsigned(number) or is_plain_count(number) for number in numbers)
        return U64 if are_unsigned or any(map(_is_wide_literal, numbers)) else I64
    run_time = [number for number in numbers if isinstance(number, Scalar)]
    literals = [number for number in numbers if not isinstance(number, Scalar)]
    dtypes = [dtype_of(number) for number in (*run_time, *literals)]
    result = dtypes[0]
    for dtype in dtypes[1:]:
        if dtype is not result:
            result = promote(result, dtype)
    if result.is_int() and not all(_includes(result, dtype) for dtype in dtypes):
        return I64  # it takes both signs, as of INT32 and UINT32
    return result


def operand_type(name: str, a: Number, b: Number) -> DataType:
    """The type to which both operands of `a <name> b` are converted."""
    left, right = dtype_of(a), dtype_of(b)
    if left is right is BOOL and name in ("and", "or", "xor", "min", "max", "eq", "ne"):
        return BOOL
    dtype = promote(left, right)
    if name == "div":
        return dtype if dtype.is_float() else F32
    if name in ("shl", "shr") and dtype.family == "uint" and not _is_unsigned(a):
        return I64  # an unsigned count must not take away the sign of what it shifts
    if U64 in (left, right) and dtype.is_int():
        # As a constant would. `bits = 0` is a run-time value in the loop that gathers them.
        if name in ("and", "or", "xor") and is_plain_count(b if left is U64 else a):
            return U64
        has_wide_literal = _is_wide_literal(a) or _is_wide_literal(b)
        return U64 if has_wide_literal or not mixes_signs(a, b) else dtype
    if name in _NEED_SIGNS and {left.family, right.family} == {"int", "uint"}:
        signed, unsigned = (left, right) if left.is_signed_int() else (right, left)
        # So that -1 stays below every unsigned value.
        return signed if signed.bits > unsigned.bits else I64
    return dtype


def mixes_signs(a: Number, b: Number) -> bool:
    """Whether no one integer type holds both: one is a UINT64, and the other may be negative."""
    if not (is_integer(a) and is_integer(b) and U64 in (dtype_of(a), dtype_of(b))):
        return False
    return not (_is_unsigned(a) and _is_unsigned(b))


def is_plain_count(number: Number) -> bool:
    """Whether it is a constant integer that is not negative, or a choice between such."""
    number = known(number)
    if isinstance(number, Scalar):
        return number.is_plain_count
    return isinstance(number, int) and number >= 0


def _is_wide_literal(number: Number) -> bool:
    return isinstance(number, int) and dtype_of(number) is U64


def _includes(outer: DataType, inner: DataType) -> bool:
    (low, high), (inner_low, inner_high) = outer.limits, inner.limits
    return low <= inner_low and inner_high <= high


def _is_unsigned(number: Number) -> bool:
    """By its type, or as a constant. What else is known of a value must not decide a result's type."""
    number = known(number)
    if isinstance(number, Scalar):
        return number.dtype.family in ("uint", "bool")
    return bool(number >= 0)
