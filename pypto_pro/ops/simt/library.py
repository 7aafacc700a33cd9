"""The maths that calls the vendor's library, `simt_api/math_functions.h` of asc-devkit."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from pypto_pro.core.dtypes import F32, I32, I64
from pypto_pro.ops.simt.families import Like, binary, declare, on_floats, unary
from pypto_pro.schema import Form
from pypto_pro.staging.scalars import Number, Scalar

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "copysign", "cos", "cosh", "cospi",
    "cyl_bessel_i0", "cyl_bessel_i1", "erf", "erfc", "erfcinv", "erfcx", "erfinv", "exp2", "exp10", "expm1", "fdim",
    "fmod", "hypot", "ilogb", "j0", "j1", "jn", "ldexp", "lgamma", "log1p", "log2", "log10", "logb", "nextafter",
    "norm3d", "norm4d", "normcdf", "normcdfinv", "pow", "rcbrt", "remainder", "rhypot", "rnorm3d", "rnorm4d", "scalbn",
    "signbit", "sin", "sinh", "sinpi", "tan", "tanh", "tanpi", "tgamma", "y0", "y1", "yn",
]  # fmt: skip

_HEADER = "<simt_api/math_functions.h>"


def _angle(y: Number, x: Number) -> Scalar: ...
def _signed(magnitude: Number, sign: Number) -> Scalar: ...
def _toward(value: Number, direction: Number) -> Scalar: ...
def _scaled(value: Number, exponent: Number) -> Scalar: ...
def _of_order(order: Number, value: Number) -> Scalar: ...
def _three(x: Number, y: Number, z: Number) -> Scalar: ...
def _four(x: Number, y: Number, z: Number, w: Number) -> Scalar: ...


def _fp32(like: Like, name: str, doc: str, *others: Form, **columns: Any) -> Like:
    operands = ", ".join(f"{{{parameter}}}" for parameter in inspect.signature(like).parameters)
    return declare(like, name, doc, Form(f"{name}f({operands})", (F32,), **columns), *others, header=_HEADER)


def _any_float(name: str, doc: str) -> Callable[[Number], Scalar]:
    return declare(unary, name, doc, *on_floats(f"{name}f({{value}})"), header=_HEADER)


exp2 = _any_float("exp2", "2 to the power of the value.")
exp10 = _any_float("exp10", "10 to the power of the value.")
log2 = _any_float("log2", "The logarithm to base 2.")
log10 = _any_float("log10", "The logarithm to base 10.")
sin = _any_float("sin", "The sine, of radians.")
cos = _any_float("cos", "The cosine, of radians.")
tanh = _any_float("tanh", "The hyperbolic tangent.")

expm1 = _fp32(unary, "expm1", "`exp(value) - 1`, accurate near 0.")
log1p = _fp32(unary, "log1p", "`log(1 + value)`, accurate near 0.")
pow = _fp32(binary, "pow", "`lhs` to the power of `rhs`.")
cbrt = _fp32(unary, "cbrt", "The cube root.")
rcbrt = _fp32(unary, "rcbrt", "1 over the cube root.")
hypot = _fp32(binary, "hypot", "The length of a vector of two.")
rhypot = _fp32(binary, "rhypot", "1 over `hypot`.")
norm3d = _fp32(_three, "norm3d", "The length of a vector of three.")
rnorm3d = _fp32(_three, "rnorm3d", "1 over `norm3d`.")
norm4d = _fp32(_four, "norm4d", "The length of a vector of four.")
rnorm4d = _fp32(_four, "rnorm4d", "1 over `norm4d`.")

tan = _fp32(unary, "tan", "The tangent, of radians.")
sinpi = _fp32(unary, "sinpi", "The sine of pi times the value.")
cospi = _fp32(unary, "cospi", "The cosine of pi times the value.")
tanpi = _fp32(unary, "tanpi", "The tangent of pi times the value.")
asin = _fp32(unary, "asin", "The arc sine.")
acos = _fp32(unary, "acos", "The arc cosine.")
atan = _fp32(unary, "atan", "The arc tangent.")
atan2 = _fp32(_angle, "atan2", "The angle of the point (x, y), from -pi to pi.")
sinh = _fp32(unary, "sinh", "The hyperbolic sine.")
cosh = _fp32(unary, "cosh", "The hyperbolic cosine.")
asinh = _fp32(unary, "asinh", "The inverse of `sinh`.")
acosh = _fp32(unary, "acosh", "The inverse of `cosh`.")
atanh = _fp32(unary, "atanh", "The inverse of `tanh`.")

erf = _fp32(unary, "erf", "The error function.")
erfc = _fp32(unary, "erfc", "`1 - erf(value)`, accurate for large values.")
erfinv = _fp32(unary, "erfinv", "The inverse of `erf`.")
erfcinv = _fp32(unary, "erfcinv", "The inverse of `erfc`.")
erfcx = _fp32(unary, "erfcx", "`exp(value * value) * erfc(value)`, without overflow on the way.")
normcdf = _fp32(unary, "normcdf", "The standard normal distribution function.")
normcdfinv = _fp32(unary, "normcdfinv", "The inverse of `normcdf`.")
tgamma = _fp32(unary, "tgamma", "The gamma function.")
lgamma = _fp32(unary, "lgamma", "The logarithm of the gamma function's magnitude.")
j0 = _fp32(unary, "j0", "The Bessel function of the first kind and order 0.")
j1 = _fp32(unary, "j1", "The Bessel function of the first kind and order 1.")
jn = _fp32(_of_order, "jn", "The Bessel function of the first kind. A negative order gives NaN.", order=I32)
y0 = _fp32(unary, "y0", "The Bessel function of the second kind and order 0.")
y1 = _fp32(unary, "y1", "The Bessel function of the second kind and order 1.")
yn = _fp32(_of_order, "yn", "The Bessel function of the second kind. A negative order gives NaN.", order=I32)
cyl_bessel_i0 = _fp32(unary, "cyl_bessel_i0", "The modified Bessel function of the first kind and order 0.")
cyl_bessel_i1 = _fp32(unary, "cyl_bessel_i1", "The modified Bessel function of the first kind and order 1.")

fmod = _fp32(binary, "fmod", "The remainder of `lhs / rhs` that has the sign of `lhs`.")
remainder = _fp32(binary, "remainder", "`lhs` less the nearest multiple of `rhs`; ties go to the even multiple.")
fdim = _fp32(binary, "fdim", "`lhs - rhs`, or 0 if that is negative.")
copysign = _fp32(_signed, "copysign", "The magnitude of the first with the sign of the second.")
nextafter = _fp32(_toward, "nextafter", "The next FP32 number on the way to `direction`.")
ldexp = _fp32(_scaled, "ldexp", "`value * 2 ** exponent`.", exponent=I32)
_BY_64_BITS = Form("scalblnf({value}, {exponent})", (F32,), exponent=I64)
scalbn = _fp32(_scaled, "scalbn", "`value * 2 ** exponent`.", _BY_64_BITS, exponent=I32)
logb = _fp32(unary, "logb", "The binary exponent, as a float.")
ilogb = _fp32(unary, "ilogb", "The binary exponent. 0 and NaN give the least INT32, infinity the greatest.", dst=I32)
signbit = declare(
    unary, "signbit", "1 if the sign bit is set, else 0.", Form("signbit({value})", value=F32, dst=I32), header=_HEADER
)
