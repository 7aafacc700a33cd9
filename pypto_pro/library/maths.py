"""Maths on FP32 registers, written in the kernel language.

The bounds hold wherever the exact result is a normal number, even if the chip's exp, ln, sqrt and div are each 1 ULP
from the correctly rounded result. Zeros, infinities and NaN are as in torch.
"""

# All lanes take the same path, so a function with two ranges works out both and chooses.
# Quotients are spelt `vf.div`, which lets tools/sweep_maths.py nudge them.

from __future__ import annotations

import math
from collections.abc import Sequence

from pypto_pro.core.dtypes import F32, I32
from pypto_pro.core.enums import VFRoundMode
from pypto_pro.core.marks import library
from pypto_pro.library import coefficients
from pypto_pro.library.operands import check_operands, check_option, to_register
from pypto_pro.ops import vf
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import Mask, Reg

__all__ = ["cos", "erf", "exp2", "expm1", "gelu", "log1p", "pow", "rsqrt", "sigmoid", "silu", "sin", "tanh"]

_FRACTION_BITS = 23
_EXPONENT_BIAS = 127
_LEAST_NORMAL = 2.0**-126
_ROUNDER = 1.5 * 2.0**23
"""Adding this rounds a number below 2 ** 22 to an integer, and leaves that in the low bits of the sum."""
_LARGEST_ANGLE = 2.0**22
_NEAR_OVERFLOW = 2.0**128 * (1 - 2.0**-20)
_BITS_OF_SQRT_HALF = 0x3F3504F3

# Constants in two parts, for more than FP32's precision. A product of _LN2_HIGH and an exponent is exact.
_PI_HIGH = math.floor(math.pi * 2**22) / 2**22
_PI_LOW = math.pi - _PI_HIGH
_LN2_HIGH = math.floor(math.log(2) * 2**16) / 2**16
_LN2_LOW = math.log(2) - _LN2_HIGH

# x * (1 + tanh(u)) / 2 is x / (1 + exp(-2 * u)).
_GELU_LINEAR = -2 * math.sqrt(2 / math.pi)
_GELU_TANH = (0.044715 * _GELU_LINEAR, _GELU_LINEAR)


@library
def tanh(x: Reg, preg: Mask | None = None) -> Reg:
    """The hyperbolic tangent, within 4 ULP."""
    check_operands("tanh", preg, x=x)
    size = abs(x)
    near = size * _polynomial(x * x, coefficients.TANH)
    far = 1.0 - vf.div(to_register(2.0), vf.exp(size + size) + 1.0)
    result = vf.where(size < coefficients.TANH_LIMIT, near, far)
    return _masked(result | _sign_bit(x), preg)


@library
def sigmoid(x: Reg, preg: Mask | None = None) -> Reg:
    """`1 / (1 + exp(-x))`, within 4 ULP. A subnormal result becomes 0."""
    check_operands("sigmoid", preg, x=x)
    decay = vf.exp(-abs(x))
    numerator = vf.where(x < 0.0, decay, 1.0)
    reciprocal = vf.div(to_register(1.0), decay + 1.0)
    quotient = numerator * reciprocal
    # The exact remainder takes back the errors of the sum and of the division.
    excess = quotient - numerator
    excess = vf.mul_add_dst(quotient, decay)
    quotient = vf.mul_add_dst(-excess, reciprocal)
    return _masked(quotient, preg)


@library
def erf(x: Reg, preg: Mask | None = None) -> Reg:
    """The error function, within 4 ULP."""
    check_operands("erf", preg, x=x)
    size = vf.mins(abs(x), coefficients.LOG_ERFC_LIMIT)
    near = size * _polynomial(size * size, coefficients.ERF)
    far = 1.0 - vf.exp(_polynomial(size, coefficients.LOG_ERFC))
    result = vf.where(size < coefficients.ERF_LIMIT, near, far)
    return _masked(result | _sign_bit(x), preg)


@library
def exp2(x: Reg, preg: Mask | None = None) -> Reg:
    """`2 ** x`, within 4 ULP. A subnormal result becomes 0."""
    check_operands("exp2", preg, x=x)
    clamped = vf.mins(vf.maxs(x, -127.0), 128.0)  # the exponents of 0 and of infinity
    whole = vf.truncate(clamped, round_mode=VFRoundMode.CAST_FLOOR)
    power = _from_bits(_bits(whole + (_ROUNDER + _EXPONENT_BIAS)) << _FRACTION_BITS)
    return _masked(power * vf.exp((clamped - whole) * math.log(2)), preg)


@library
def expm1(x: Reg, preg: Mask | None = None) -> Reg:
    """`exp(x) - 1`, within 4 ULP even near 0."""
    check_operands("expm1", preg, x=x)
    near = x * _polynomial(x, coefficients.EXPM1)
    return _masked(vf.where(abs(x) < coefficients.EXPM1_LIMIT, near, vf.exp(x) - 1.0), preg)


@library
def log1p(x: Reg, preg: Mask | None = None) -> Reg:
    """`ln(1 + x)`, within 4 ULP even near 0."""
    check_operands("log1p", preg, x=x)
    rounded = x + 1.0
    lost = x - (rounded - 1.0)
    # The mask leaves out -1 and infinity, where the quotient is NaN.
    far = vf.ln(rounded) + vf.div(lost, rounded, abs(lost) > 0.0)
    near = x * (x * -0.5 + 1.0)
    return _masked(vf.where(abs(x) < 2.0**-12, near, far), preg)


@library
def rsqrt(x: Reg, preg: Mask | None = None) -> Reg:
    """`1 / sqrt(x)`, within 4 ULP, also for a subnormal `x`."""
    check_operands("rsqrt", preg, x=x)
    # An odd power of two keeps the root's worst relative error away from the results with the finest ULP.
    is_small = x < 1.0
    root = vf.sqrt(x * vf.where(is_small, 2.0**25, 0.5))
    return _masked(vf.div(vf.where(is_small, math.sqrt(2.0**25), math.sqrt(0.5)), root), preg)


@library
def sin(x: Reg, preg: Mask | None = None) -> Reg:
    """The sine, within 1e-6 for `abs(x)` up to `2 ** 22`.

    Beyond that, where neighbouring FP32 angles are half a radian apart or more, the result is NaN.
    """
    check_operands("sin", preg, x=x)
    angle, sign = _reduce_angle(x)
    return _masked((angle * _polynomial(angle * angle, coefficients.SIN)) ^ sign, preg)


@library
def cos(x: Reg, preg: Mask | None = None) -> Reg:
    """The cosine, within 1e-6 for `abs(x)` up to `2 ** 22`, and NaN beyond, as in `sin`."""
    check_operands("cos", preg, x=x)
    angle, sign = _reduce_angle(x)
    return _masked(_polynomial(angle * angle, coefficients.COS) ^ sign, preg)


@library
def pow(x: Reg | Number, y: Reg | Number, preg: Mask | None = None) -> Reg:
    """`x ** y`, within a relative 1.3e-6. One of the two may be a number.

    A negative `x` gives NaN unless `y` is whole. A whole result need not be exact, and one within a relative 2e-6 of
    the largest FP32 number may overflow. For a square, `x * x` is much cheaper.
    """
    check_operands("pow", preg, x=x, y=y)
    base, exponent = to_register(x), to_register(y)
    size = abs(base)
    result = vf.where(exponent == 1.0, size, _positive_power(size, exponent))
    is_one = (exponent == 0.0) | (base == 1.0) | ((size == 1.0) & (exponent == exponent))
    result = vf.where(is_one, 1.0, result)

    is_whole = vf.truncate(exponent) == exponent
    half = exponent * 0.5
    is_odd = is_whole & (vf.truncate(half) != half)
    result = vf.where(is_odd, result | _sign_bit(base), result)
    is_complex = (base < 0.0) & (base > -math.inf) & ~is_whole
    return _masked(vf.where(is_complex, math.nan, result), preg)


@library
def silu(x: Reg, preg: Mask | None = None) -> Reg:
    """`x * sigmoid(x)`, within torch's default tolerance."""
    check_operands("silu", preg, x=x)
    return _masked(vf.div(x, vf.exp(-x) + 1.0), preg)


@library
def gelu(x: Reg, approximate: str = "none", *, preg: Mask | None = None) -> Reg:
    """`x` times the normal distribution function, within torch's default tolerance.

    `approximate` is "none" or "tanh", as in torch.
    """
    check_operands("gelu", preg, x=x)
    check_option("gelu", "approximate", approximate, ("none", "tanh"))
    if approximate == "tanh":
        slope = _polynomial(x * x, _GELU_TANH)
    else:
        slope = _polynomial(vf.mins(x * x, coefficients.GELU_LIMIT**2), coefficients.GELU)
    return _masked(vf.div(x, vf.exp(x * slope) + 1.0), preg)


@library
def _polynomial(x: Reg, factors: Sequence[float]) -> Reg:
    """Horner's rule, from the highest power down."""
    total = x * factors[0] + factors[1]
    for factor in factors[2:]:
        total = vf.mul_dst_add(x, to_register(factor))
    return total


@library
def _reduce_angle(x: Reg) -> tuple[Reg, Reg]:
    """`x` less the nearest multiple of pi, and the sign bit if that multiple is odd."""
    shifted = vf.full(_ROUNDER, dtype=F32)
    shifted = vf.axpy(x, 1 / math.pi)
    multiple = shifted - _ROUNDER
    angle = vf.where(abs(x) <= _LARGEST_ANGLE, x, math.nan)
    angle = vf.axpy(multiple, -_PI_HIGH)
    angle = vf.axpy(multiple, -_PI_LOW)
    return angle, _from_bits(_bits(shifted) << 31)


@library
def _positive_power(x: Reg, y: Reg) -> Reg:
    """The square of `exp(y * ln(x) / 2)`, which overflows and underflows only where the result does."""
    high, low = _half_logarithm(x)
    product = y * high
    lost = -product
    lost = vf.mul_add_dst(y, high)
    lost = vf.mul_add_dst(y, low)
    # Further out the result is 0 or infinite, and `lost` may be anything.
    correction = vf.where(abs(product) < 64.0, (lost + lost) + 1.0, 1.0)
    root = vf.exp(product)
    result = root * correction * root
    return vf.where(result > _NEAR_OVERFLOW, math.inf, result)  # or 2 ** 128 could come out finite


@library
def _half_logarithm(x: Reg) -> tuple[Reg, Reg]:
    """`ln(x) / 2` as the sum of two parts. `pow` multiplies its error by up to 88, so one would not do."""
    is_subnormal = x < _LEAST_NORMAL
    normal = vf.where(is_subnormal, x * 2.0**24, x)
    # normal = 2 ** shift * mantissa, where the mantissa lies between sqrt(1/2) and sqrt(2).
    shift = (_bits(normal) - _BITS_OF_SQRT_HALF) >> _FRACTION_BITS
    mantissa = _from_bits(_bits(normal) - (shift << _FRACTION_BITS))
    exponent = vf.astype(shift, dtype=F32)
    exponent = vf.where(is_subnormal, exponent - 24.0, exponent)

    # ln(mantissa) / 2 = atanh(ratio), for ratio = (mantissa - 1) / (mantissa + 1).
    offset = mantissa - 1.0
    reciprocal = vf.div(to_register(1.0), mantissa + 1.0)
    ratio = offset * reciprocal
    remainder = offset - (ratio + ratio)
    remainder = vf.mul_add_dst(-ratio, offset)
    low = remainder * reciprocal
    refined = ratio + low
    square = refined * refined
    low = vf.mul_add_dst(refined * square, _polynomial(square, coefficients.ATANH))
    low = vf.axpy(exponent, _LN2_LOW / 2)

    high, carry = _exact_sum(exponent * (_LN2_HIGH / 2), ratio)
    high, low = _exact_sum(high, low + carry)
    is_ordinary = (x > 0.0) & (x < math.inf)
    return vf.where(is_ordinary, high, vf.ln(x)), low


@library
def _exact_sum(larger: Reg, smaller: Reg) -> tuple[Reg, Reg]:
    """The rounded sum, and what the rounding lost."""
    total = larger + smaller
    return total, smaller - (total - larger)


@library
def _sign_bit(x: Reg) -> Reg:
    return x & to_register(-0.0)


@library
def _bits(x: Reg) -> Reg:
    return vf.bit_cast(x, dtype=I32)


@library
def _from_bits(bits: Reg) -> Reg:
    return vf.bit_cast(bits, dtype=F32)


@library
def _masked(result: Reg, preg: Mask | None) -> Reg:
    if preg is None:
        return result
    return vf.where(preg, result, 0.0)
