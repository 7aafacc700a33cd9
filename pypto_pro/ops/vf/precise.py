"""The sequences behind `precision=True`.

The chip's exp, ln, sqrt and div flush subnormals, but its multiplier keeps them. So each sequence moves the work into
the normal range and multiplies its way back.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from pypto_pro.core.dtypes import F16, F32, FLOATS, I32, U32
from pypto_pro.core.enums import CastLayout
from pypto_pro.ops.vf.arithmetic import abs, adds, maxs, mins, mul, muls, neg, sub
from pypto_pro.ops.vf.bitwise import and_, or_
from pypto_pro.ops.vf.comparisons import gt, lt, select
from pypto_pro.ops.vf.conversions import astype, view
from pypto_pro.ops.vf.fused import mul_add_dst
from pypto_pro.ops.vf.lanewise import binary, unary
from pypto_pro.ops.vf.masks import full_mask
from pypto_pro.ops.vf.moves import full
from pypto_pro.ops.vf.shifts import shift_left, shift_right
from pypto_pro.schema import in_place, pure_op
from pypto_pro.staging.values import Mask, Reg

_LEAST_NORMAL = {F16: 2.0**-14, F32: 2.0**-126}
_LIFT = {F16: 12, F32: 24}
"""An even power of two that makes every subnormal normal."""
_BIAS = 127
_FRACTION_BITS = 23
_SIGN_AND_FRACTION = 0x807FFFFF
_BITS_OF_ONE = 0x3F800000
_EXPONENT_LIMIT = 160
"""Beyond this power of two, every quotient is 0 or infinite."""


@pure_op(unary("vexp", FLOATS), is_lanewise=True)
def _flushing_exp(src: Reg, preg: Mask, /) -> Reg: ...


@pure_op(unary("vln", FLOATS), is_lanewise=True)
def _flushing_ln(src: Reg, preg: Mask, /) -> Reg: ...


@pure_op(unary("vsqrt", FLOATS), is_lanewise=True)
def _flushing_sqrt(src: Reg, preg: Mask, /) -> Reg: ...


@pure_op(binary("vdiv", (F32,)), is_lanewise=True)
def _flushing_div(src0: Reg, src1: Reg, preg: Mask, /) -> Reg: ...


def exp(src: Reg, preg: Mask) -> Reg:
    """Where the result was flushed, it is the square of `exp(src / 2)`."""
    negative = lt(src, 0.0, preg)  # saturation gives 0 for a NaN too
    half = muls(src, 0.5, negative)
    result = _flushing_exp(src, preg)
    flushed = _below_normal(result, negative)
    root = _flushing_exp(half, flushed)
    return _select(mul(root, root, flushed), result, flushed)


def ln(src: Reg, preg: Mask) -> Reg:
    lift = _LIFT[src.dtype]
    small = _below_normal(src, preg)
    lifted = _scale_where(src, 2.0**lift, small)
    # Only true logarithms are corrected: saturation makes a NaN 0, and it must stay so.
    subnormal = gt(lifted, 0.0, small)
    result = _flushing_ln(lifted, preg)
    corrected = adds(result, -lift * math.log(2), subnormal)
    return _select(corrected, result, subnormal)


def sqrt(src: Reg, preg: Mask) -> Reg:
    lift = _LIFT[src.dtype]
    small = _below_normal(src, preg)
    root = _flushing_sqrt(_scale_where(src, 2.0**lift, small), preg)
    return _scale_where(root, 2.0 ** (-lift // 2), small)


def div_fp16(src0: Reg, src1: Reg, preg: Mask) -> Reg | Mask:
    """In FP32, where every FP16 number and every quotient of two is normal."""
    every = full_mask(F16)

    def divide(layout: CastLayout) -> Reg:
        dividend = astype(src0, every, dtype=F32, layout=layout)
        divisor = astype(src1, every, dtype=F32, layout=layout)
        return astype(_flushing_div(dividend, divisor, every), every, dtype=F16, layout=layout)

    return or_(divide(CastLayout.ZERO), divide(CastLayout.ONE), preg)


def div_fp32(src0: Reg, src1: Reg, preg: Mask) -> Reg:
    """Divide the significands, round to the result's precision, and add what the exact remainder is worth."""
    top = _normalize(src0, preg, preg)
    bottom = _normalize(src1, preg, top.ordinary)
    ordinary = bottom.ordinary
    special = _flushing_div(top.value, bottom.value, preg)  # right wherever an operand is 0, infinite or NaN
    dividend = _significand(top.value, ordinary)
    divisor = _significand(bottom.value, ordinary)

    # The exponent is applied in two halves, so that only the second can round.
    exponent = sub(top.exponent, bottom.exponent, ordinary)
    exponent = mins(maxs(exponent, -_EXPONENT_LIMIT, ordinary), _EXPONENT_LIMIT, ordinary)
    first_half = shift_right(exponent, 1, ordinary)
    second_half = sub(exponent, first_half, ordinary)
    dividend = mul(dividend, _power_of_two(first_half, ordinary), ordinary)
    unscaled = _flushing_div(dividend, divisor, ordinary)
    scale = _power_of_two(second_half, ordinary)
    quotient = mul(unscaled, scale, ordinary)
    uncorrected = _select(quotient, special, ordinary)

    finite = lt(abs(quotient, ordinary), math.inf, ordinary)
    rounded = mul(quotient, _power_of_two(neg(second_half, finite), finite), finite)
    remainder = _add_product(dividend, neg(rounded, finite), divisor, finite)
    correction = _flushing_div(remainder, divisor, finite)
    corrected = _add_product(quotient, correction, scale, finite)
    return _select(corrected, uncorrected, finite)


class _Normalized(NamedTuple):
    value: Reg
    """With its subnormals made normal."""
    exponent: Reg
    """The true biased exponent."""
    ordinary: Mask
    """The candidate lanes that hold neither 0, infinity nor NaN."""


def _normalize(src: Reg, preg: Mask, candidates: Mask) -> _Normalized:
    magnitude = abs(src, preg)
    nonzero = gt(magnitude, 0.0, candidates)
    ordinary = lt(magnitude, math.inf, nonzero)
    small = _below_normal(magnitude, preg)
    lifted = _scale_where(src, 2.0 ** _LIFT[F32], small)
    lifted_exponent = shift_right(view(abs(lifted, preg), I32), _FRACTION_BITS, preg)
    exponent = sub(lifted_exponent, full(_LIFT[F32], small, dtype=I32), preg)
    return _Normalized(lifted, exponent, ordinary)


def _below_normal(value: Reg, preg: Mask) -> Mask:
    return lt(value, _LEAST_NORMAL[value.dtype], preg)


def _scale_where(src: Reg, factor: float, where: Mask) -> Reg:
    return _select(muls(src, factor, where), src, where)


def _significand(value: Reg, preg: Mask) -> Reg:
    """A normal number with the exponent of 1."""
    fraction = and_(view(value, U32), full(_SIGN_AND_FRACTION, dtype=U32), preg)
    bits = or_(fraction, full(_BITS_OF_ONE, dtype=U32), preg)
    assert isinstance(bits, Reg)
    return view(bits, F32)


def _power_of_two(exponent: Reg, preg: Mask) -> Reg:
    biased = adds(exponent, _BIAS, preg)
    return view(shift_left(biased, _FRACTION_BITS, preg), F32)


def _add_product(total: Reg, left: Reg, right: Reg, preg: Mask) -> Reg:
    """Rounded once. It overwrites `total`."""
    return mul_add_dst(left, right, preg, destination=in_place(total))  # type: ignore[call-arg]


def _select(inside: Reg, outside: Reg, preg: Mask) -> Reg:
    chosen = select(inside, outside, preg)
    assert isinstance(chosen, Reg)
    return chosen
