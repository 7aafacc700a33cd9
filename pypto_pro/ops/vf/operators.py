"""Python's operators on registers and masks, and the operations that go with them.

Each works on the active lanes. Operators have the names that `staging.scalars` gives them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NoReturn, cast

from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, I16, U16, DataType, signed
from pypto_pro.core.enums import CastLayout
from pypto_pro.core.machine import REGISTER_BYTES
from pypto_pro.ops.vf import arithmetic, bitwise, comparisons, reductions, shifts, transcendental
from pypto_pro.ops.vf.conversions import astype, view
from pypto_pro.ops.vf.masks import full_mask, update_mask
from pypto_pro.ops.vf.moves import full
from pypto_pro.schema import implicit, vector_macro
from pypto_pro.schema.invoke import active_mask
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import ACTIVE, Mask, Reg, describe

__all__ = ["amax", "amin", "sum", "where"]

_Binary = Callable[..., Any]

_COMPARISONS: dict[str, _Binary] = {name: getattr(comparisons, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_LOGIC: dict[str, _Binary] = {"and": bitwise.and_, "or": bitwise.or_, "xor": bitwise.xor}
_SHIFTS: dict[str, _Binary] = {"shl": shifts.shift_left, "shr": shifts.shift_right}
_WITH_SCALAR: dict[str, _Binary] = {
    "add": arithmetic.adds,
    "sub": arithmetic.subs,
    "mul": arithmetic.muls,
    "min": arithmetic.mins,
    "max": arithmetic.maxs,
}
_REDUCTIONS: dict[str, _Binary] = {
    "add": reductions.reduce_sum,
    "max": reductions.reduce_max,
    "min": reductions.reduce_min,
}
_SWAPPED = {
    **{name: name for name in ("add", "mul", "min", "max", "eq", "ne", *_LOGIC)},
    **{"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"},
}
"""The operator that gives the same result with its operands the other way round."""
_SIGN_OF_BF16 = 0x8000


def binary(name: str, left: Any, right: Any) -> Any:
    """At least one operand is a register or a mask."""
    if not all(isinstance(operand, Reg | Mask | Number) for operand in (left, right)):
        _refuse(left, right)
    if isinstance(left, Mask) or isinstance(right, Mask):
        return _on_masks(name, left, right)
    dtype = left.dtype if isinstance(left, Reg) else right.dtype
    _check_operator(name, dtype, left, right)
    if not isinstance(left, Reg) and name in _SWAPPED:
        name, left, right = _SWAPPED[name], right, left
    if name in _SHIFTS:
        return _shift(name, _as_register(left, dtype), right)
    left = _as_register(left, dtype)
    if isinstance(right, Reg):
        _check_same_dtype(left, right)
    if name in _COMPARISONS:
        return _COMPARISONS[name](left, right)
    if name in _LOGIC:
        return _LOGIC[name](left, _as_register(_as_bits(right, dtype), dtype))
    if name in ("floordiv", "mod"):
        return _floored(name, left, right)
    lacks_scalar_form = name == "div" or (name == "mul" and (dtype is BF16 or dtype.size == 1))
    if not isinstance(right, Reg) and not lacks_scalar_form:
        return _WITH_SCALAR[name](left, right)
    return _ON_REGISTERS[name](left, _as_register(right, dtype))


def unary(name: str, operand: Reg | Mask) -> Any:
    if name == "invert":
        return bitwise.not_(operand)
    if isinstance(operand, Mask):
        _refuse(operand, help="vf.where(mask, 1, 0) makes numbers of a mask, and ~ inverts it")
    dtype = operand.dtype
    if name == "pos" or (name == "abs" and dtype.is_unsigned_int()):
        return operand
    if dtype is BF16:  # which the instructions lack
        if name == "neg":
            return view(binary("xor", view(operand, U16), _SIGN_OF_BF16), BF16)
        return view(binary("and", view(operand, U16), _SIGN_OF_BF16 - 1), BF16)
    if dtype.is_unsigned_int():
        return binary("sub", 0, operand)
    return arithmetic.neg(operand) if name == "neg" else arithmetic.abs(operand)


def _refuse(*operands: object, help: str = "") -> NoReturn:
    fail("wrong-type", f"{site().name} does not work on {' and '.join(map(describe, operands))}", help)


def _check_operator(name: str, dtype: DataType, left: object, right: object) -> None:
    has_scalar = not (isinstance(left, Reg) and isinstance(right, Reg))
    if name in ("pow", "matmul"):
        _refuse(left, right, help="multiply, or use vf.pow" if name == "pow" else "pl.matmul multiplies tiles")
    if name == "div" and not dtype.is_float():
        _refuse(left, right, help="use // on integers, or convert them with vf.astype")
    if name in ("floordiv", "mod") and dtype.is_float():
        _refuse(left, right, help="divide with /, and round with vf.truncate(x, round_mode=pl.VFRoundMode.CAST_FLOOR)")
    if dtype.is_float() and (name in _SHIFTS or (name in _LOGIC and has_scalar)):
        _refuse(left, right, help="vf.bit_cast gives a float's bits as an integer")


def _check_same_dtype(left: Reg, right: Reg) -> None:
    if left.dtype is not right.dtype:
        message = f"dtype mismatch: {site().name} cannot take {describe(left)} with {describe(right)}"
        help = f"convert one of them, as in vf.astype(x, dtype=pl.{left.dtype!r}), or load it with vf.load_as"
        fail("unsupported-dtype", message, help)


def _as_register(operand: Reg | Number, dtype: DataType) -> Reg:
    if isinstance(operand, Reg):
        return operand
    with implicit():
        return full(operand, dtype=dtype)


def _as_bits(operand: Reg | Number, dtype: DataType) -> Reg | Number:
    """A constant's bits may be given with either sign, as in `~0xFF` or `0x80000000`."""
    if isinstance(operand, int) and -(2 ** (dtype.bits - 1)) <= operand < 2**dtype.bits:
        return scalars.convert(operand, dtype)
    return operand


def _on_masks(name: str, left: Any, right: Any) -> Any:
    if name not in (*_LOGIC, "eq", "ne") or isinstance(left, Reg) or isinstance(right, Reg):
        _refuse(left, right, help="masks have & | ^ ~ == and !=; vf.where(mask, a, b) chooses numbers by one")
    if not isinstance(left, Mask):
        left, right = right, left
    right = _as_mask(right, left.dtype)
    if name in _LOGIC:
        return _LOGIC[name](left, right)
    different = bitwise.xor(left, right)
    return different if name == "ne" else bitwise.not_(different)


def _as_mask(operand: Mask | Number, dtype: DataType | None) -> Mask:
    """All lanes or none, for a truth value."""
    if isinstance(operand, Mask):
        return operand
    if scalars.dtype_of(operand) is not BOOL:
        fail("wrong-type", f"{site().name} needs a mask, True or False here, not {describe(operand)}")
    with implicit():
        return update_mask(scalars.widen(scalars.truth(operand)) * REGISTER_BYTES, dtype=dtype or BOOL)


def _shift(name: str, value: Reg, count: Reg | Number) -> Any:
    if isinstance(count, Reg) and count.dtype is not signed(value.dtype):
        _check_same_dtype(value, count)
        count = view(count, signed(value.dtype))
    return _SHIFTS[name](value, count)


def _multiply(left: Reg, right: Reg) -> Reg:
    return _at_twice_the_width(arithmetic.mul, left, right) if _is_byte(left.dtype) else arithmetic.mul(left, right)


def _divide(left: Reg, right: Reg) -> Reg:
    """Integers are rounded toward zero."""
    if left.dtype is BF16 or _is_byte(left.dtype):
        return _at_twice_the_width(transcendental.div, left, right)
    return transcendental.div(left, right)


_ON_REGISTERS: dict[str, _Binary] = {
    "add": arithmetic.add,
    "sub": arithmetic.sub,
    "mul": _multiply,
    "div": _divide,
    "min": arithmetic.min,
    "max": arithmetic.max,
}


def _is_byte(dtype: DataType) -> bool:
    return dtype.is_int() and dtype.bits == 8


def _halves(register: Reg) -> tuple[Reg, Reg]:
    """The even and the odd lanes of BF16 or of bytes, at twice the width."""
    wide = F32 if register.dtype is BF16 else I16 if register.dtype.is_signed_int() else U16
    every = full_mask(register.dtype)
    even = astype(register, every, dtype=wide, layout=CastLayout.ZERO)
    odd = astype(register, every, dtype=wide, layout=CastLayout.ONE)
    return even, odd


def _at_twice_the_width(operation: _Binary, left: Reg, right: Reg) -> Reg:
    """For a dtype that the instruction lacks."""
    dtype = left.dtype
    with implicit():
        (left_even, left_odd), (right_even, right_odd) = _halves(left), _halves(right)
        every = full_mask(left_even.dtype)
        even, odd = operation(left_even, right_even, every), operation(left_odd, right_odd, every)
        if dtype is BF16:
            even = astype(even, every, dtype=dtype, layout=CastLayout.ZERO)
            odd = astype(odd, every, dtype=dtype, layout=CastLayout.ONE)
        else:  # a conversion would saturate
            odd = shifts.shift_left(odd, 8, every)
        # Read at the narrow lanes, the wide mask has the even ones.
        both = comparisons.select(view(even, dtype), view(odd, dtype), every)
    return cast(Reg, bitwise.or_(both, both))  # which clears the inactive lanes


def _floored(name: str, dividend: Reg, divisor: Reg | Number) -> Any:
    dtype = dividend.dtype
    if not isinstance(divisor, Reg):
        constant = scalars.known(scalars.convert_exactly(divisor, dtype))
        if isinstance(constant, int) and constant == 0:
            fail("out-of-range", f"{site().name} divides by zero")
        if isinstance(constant, int) and constant > 0 and constant.bit_count() == 1:
            if name == "mod":
                return binary("and", dividend, constant - 1)
            return shifts.shift_right(dividend, constant.bit_length() - 1)
        divisor = _as_register(divisor, dtype)
    quotient = _divide(dividend, divisor)
    if dtype.is_unsigned_int() and name == "floordiv":
        return quotient
    remainder = arithmetic.sub(dividend, _multiply(quotient, divisor))
    if dtype.is_unsigned_int():
        return remainder
    # The chip rounds toward zero, which is one too high where the remainder's sign is not the divisor's.
    signs = binary("xor", remainder, divisor)
    is_too_high = comparisons.lt(signs, 0, comparisons.ne(remainder, 0))
    if name == "mod":
        return comparisons.select(arithmetic.add(remainder, divisor), remainder, is_too_high)
    return comparisons.select(arithmetic.subs(quotient, 1), quotient, is_too_high)


@vector_macro()
def where(mask: Mask | bool, a: Reg | Number, b: Reg | Number, /, *, dtype: DataType | None = None) -> Reg:
    """`a` in the lanes of `mask`, and `b` in the others. Each is a register or a scalar.

    Two scalars give `dtype`. By default that is the dtype that the mask was made for, or else the float or the signed
    integer of that width, as the scalars are.
    """
    registers = [operand for operand in (a, b) if isinstance(operand, Reg)]
    if registers:
        _check_same_dtype(registers[0], registers[-1])
        if dtype not in (None, registers[0].dtype):
            message = f"vf.where gives {registers[0].dtype.name} here, as its registers are"
            fail("unsupported-dtype", message, "convert the result with vf.astype", at="dtype")
        dtype = registers[0].dtype
    made_for = mask.dtype if isinstance(mask, Mask) else None
    dtype = dtype or _dtype_for_scalars(made_for or F32, a, b)
    if isinstance(mask, bool):
        return _as_register(a if mask else b, dtype)
    if made_for and made_for.size != dtype.size and not (mask.any_width or mask.is_full):
        message = f"this mask was made for {made_for.name} lanes, but vf.where chooses between lanes of {dtype.name}"
        fail("unsupported-dtype", message, "compare registers of the same width; vf.astype converts one", at="mask")
    chosen = comparisons.select(_as_register(a, dtype), _as_register(b, dtype), mask)
    assert isinstance(chosen, Reg)
    return chosen


def _dtype_for_scalars(lanes: DataType, *numbers: Any) -> DataType:
    for number in numbers:
        if isinstance(number, Scalar) and number.dtype.size == lanes.size:
            return number.dtype
    is_float = any(scalars.dtype_of(number).is_float() for number in numbers)
    if is_float == lanes.is_float():
        return lanes
    if is_float:
        return F16 if lanes.size == 2 else F32
    return signed(lanes)


def _in_every_lane(name: str, src: Reg, preg: Mask) -> Reg:
    """`name` is the operator that combines two lanes."""
    dtype = src.dtype
    if dtype is BF16 or _is_byte(dtype):
        return full(_reduce_at_twice_the_width(name, src, preg))
    if dtype.size == 1:
        message = f"unsupported dtype: {site().name} cannot take {dtype.name}, which the chip does not reduce"
        fail("unsupported-dtype", message, "load it as a wider dtype with vf.load_as, or use vf.astype", at="src")
    return full(_REDUCTIONS[name](src, preg))


def _reduce_at_twice_the_width(name: str, src: Reg, preg: Mask) -> Any:
    """The result is in lane 0."""
    dtype = src.dtype
    lowest, highest = (-math.inf, math.inf) if dtype is BF16 else dtype.limits
    neutral = {"add": 0, "max": lowest, "min": highest}[name]
    active = active_mask(dtype.size) if preg is ACTIVE else preg
    with implicit():
        even, odd = _halves(cast(Reg, comparisons.select(src, _as_register(neutral, dtype), active)))
        every = full_mask(even.dtype)
        result = _REDUCTIONS[name](_ON_REGISTERS[name](even, odd, every), every)
        if dtype is BF16:
            return astype(result, every, dtype=dtype, layout=CastLayout.ZERO)
    return result if name == "add" else view(result, dtype)


@vector_macro(aliases={"mask": "preg"})
def sum(src: Reg, preg: Mask = ACTIVE, /) -> Reg:
    """The sum of the active lanes, in every lane.

    Integers of 8 or 16 bits give 32 bits. BF16 is summed as FP32, and rounded once.
    """
    return _in_every_lane("add", src, preg)


@vector_macro(aliases={"mask": "preg"})
def amax(src: Reg, preg: Mask = ACTIVE, /) -> Reg:
    """The greatest active lane, in every lane. A NaN wins."""
    return _in_every_lane("max", src, preg)


@vector_macro(aliases={"mask": "preg"})
def amin(src: Reg, preg: Mask = ACTIVE, /) -> Reg:
    """The least active lane, in every lane. A NaN wins."""
    return _in_every_lane("min", src, preg)
