"""The sequences behind `precision=True`.

The chip's exp, ln, sqrt and div flush subnormals, but its multiplier keeps them. So each sequence moves the work into
the normal range and multiplies its way back.
"""

from __future__ import annotations

import math

from pypto_pro.core.dtypes import F16, F32, I32, U32
from pypto_pro.ops.vf.carriers import all_lanes
from pypto_pro.schema import Code, Operand

_LEAST_NORMAL = {F16: 2.0**-14, F32: 2.0**-126}
_LIFT = {F16: 12, F32: 24}
"""An even power of two that makes every subnormal normal."""
_BIAS, _FRACTION_BITS = 127, "(int16_t)23"


def exp(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
    """Where the result was flushed, it is the square of `exp(src / 2)`."""
    root, negative = code.register(src.dtype, "root"), code.mask("negative")
    code(f"vcmps_lt({negative}, {src}, {code.constant(0, src.dtype)}, {preg})")  # saturation gives 0 for a NaN too
    code.zeroing("vmuls", root, src, code.constant(0.5, src.dtype), negative)
    code.zeroing("vexp", dst, src, preg)
    flushed = _below_normal(code, dst, negative)
    code.zeroing("vexp", root, root, flushed)
    code.zeroing("vmul", root, root, root, flushed)
    code(f"vsel({dst}, {root}, {dst}, {flushed})")


def ln(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
    small, lifted = _below_normal(code, src, preg), code.register(src.dtype, "lifted")
    _scale_where(code, lifted, src, 2.0 ** _LIFT[src.dtype], small)
    # Only true logarithms are corrected: saturation makes a NaN 0, and it must stay so.
    code(f"vcmps_gt({small}, {lifted}, {code.constant(0, src.dtype)}, {small})")
    code.zeroing("vln", dst, lifted, preg)
    code.zeroing("vadds", lifted, dst, code.constant(-_LIFT[src.dtype] * math.log(2), src.dtype), small)
    code(f"vsel({dst}, {lifted}, {dst}, {small})")


def sqrt(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
    small = _below_normal(code, src, preg)
    _scale_where(code, dst, src, 2.0 ** _LIFT[src.dtype], small)
    code.zeroing("vsqrt", dst, dst, preg)
    _scale_where(code, dst, dst, 2.0 ** (-_LIFT[src.dtype] // 2), small)


def div_fp16(code: Code, dst: Operand, src0: Operand, src1: Operand, preg: Operand) -> None:
    """In FP32, where every FP16 number and every quotient of two is normal."""
    every, a, b = all_lanes(code, 16), code.register(F32, "dividend"), code.register(F32, "divisor")
    even, odd = code.register(F16, "even"), code.register(F16, "odd")
    for half, part in ((even, "PART_EVEN"), (odd, "PART_ODD")):
        code.zeroing("vcvt", a, src0, every, part)
        code.zeroing("vcvt", b, src1, every, part)
        code.zeroing("vdiv", a, a, b, every)
        code.zeroing("vcvt", half, a, every, "ROUND_R", "RS_DISABLE", part)
    code.zeroing("vor", f"{dst:u}", f"{even:u}", f"{odd:u}", preg)


def div_fp32(code: Code, dst: Operand, src0: Operand, src1: Operand, preg: Operand) -> None:
    """Divide the significands, round to the result's precision, and add what the exact remainder is worth."""
    ordinary = code.mask("ordinary")
    code(f"pmov({ordinary}, {preg})")
    (a, exponent), (b, half) = (_lift(code, src, preg, ordinary) for src in (src0, src1))
    special, quotient, scale, back = (code.register(F32, name) for name in ("special", "quotient", "scale", "back"))
    code.zeroing("vdiv", special, a, b, preg)  # right wherever an operand is 0, infinite or NaN
    for significand in (a, b):
        _keep_significand(code, significand, ordinary)

    # The exponent is applied in two halves, so that only the second can round. Beyond 160 all is 0 or infinite.
    code.zeroing("vsub", exponent, exponent, half, ordinary)
    code.zeroing("vmaxs", exponent, exponent, -160, ordinary)
    code.zeroing("vmins", exponent, exponent, 160, ordinary)
    code.zeroing("vshrs", half, exponent, "(int16_t)1", ordinary)
    code.zeroing("vsub", exponent, exponent, half, ordinary)
    code.zeroing("vmul", a, a, _power_of_two(code, scale, half, ordinary), ordinary)
    code.zeroing("vdiv", quotient, a, b, ordinary)
    code.zeroing("vmul", quotient, quotient, _power_of_two(code, scale, exponent, ordinary), ordinary)
    code(f"vsel({special}, {quotient}, {special}, {ordinary})")

    code.zeroing("vabs", back, quotient, ordinary)
    code(f"vcmps_lt({ordinary}, {back}, {code.constant(math.inf, F32)}, {ordinary})")
    code.zeroing("vneg", exponent, exponent, ordinary)
    code.zeroing("vmul", back, quotient, _power_of_two(code, back, exponent, ordinary), ordinary)
    code.zeroing("vneg", back, back, ordinary)
    code.zeroing("vmula", a, back, b, ordinary)
    code.zeroing("vdiv", a, a, b, ordinary)
    code.zeroing("vmula", quotient, a, scale, ordinary)
    code(f"vsel({dst}, {quotient}, {special}, {ordinary})")


def _below_normal(code: Code, value: Operand, preg: Operand) -> Operand:
    small = code.mask("small")
    code(f"vcmps_lt({small}, {value}, {code.constant(_LEAST_NORMAL[value.dtype], value.dtype)}, {preg})")
    return small


def _scale_where(code: Code, dst: Operand, src: Operand, factor: float, where: Operand) -> None:
    scaled = code.register(src.dtype, "scaled")
    code.zeroing("vmuls", scaled, src, code.constant(factor, src.dtype), where)
    code(f"vsel({dst}, {scaled}, {src}, {where})")


def _lift(code: Code, src: Operand, preg: Operand, ordinary: Operand) -> tuple[Operand, Operand]:
    """`src` with its subnormals made normal, and its true biased exponent. 0, infinity and NaN leave `ordinary`."""
    lifted, exponent, lift = code.register(F32, "lifted"), code.register(I32, "exponent"), code.register(I32, "lift")
    code.zeroing("vabs", lifted, src, preg)
    for relation, bound in (("gt", 0), ("lt", math.inf)):
        code(f"vcmps_{relation}({ordinary}, {lifted}, {code.constant(bound, F32)}, {ordinary})")
    small = _below_normal(code, lifted, preg)
    _scale_where(code, lifted, src, 2.0 ** _LIFT[F32], small)
    code.zeroing("vabs", exponent.cast(F32), lifted, preg)
    code.zeroing("vshrs", exponent, exponent, _FRACTION_BITS, preg)
    code.zeroing("vdup", lift, _LIFT[F32], small)
    code.zeroing("vsub", exponent, exponent, lift, preg)
    return lifted, exponent


def _keep_significand(code: Code, value: Operand, preg: Operand) -> None:
    """Give a normal number the exponent of 1."""
    bits = code.register(U32, "bits")
    for instruction, pattern in (("vand", "0x807fffffu"), ("vor", "0x3f800000u")):
        code(f"vbr({bits}, {pattern})")
        code.zeroing(instruction, value.cast(U32), value.cast(U32), bits, preg)


def _power_of_two(code: Code, dst: Operand, exponent: Operand, preg: Operand) -> Operand:
    code.zeroing("vadds", dst.cast(I32), exponent, _BIAS, preg)
    code.zeroing("vshls", dst.cast(I32), dst.cast(I32), _FRACTION_BITS, preg)
    return dst
