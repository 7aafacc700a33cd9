"""Conversions with a choice of rounding, and views of a scalar's bits."""

from __future__ import annotations

from pypto_pro.core.dtypes import (
    BF16,
    BOOL,
    F16,
    F32,
    FLOATS_AND_BF16,
    I32,
    INT16S,
    INT32S,
    INT64S,
    SCALARS,
    U64,
    DataType,
    signed,
    unsigned,
)
from pypto_pro.core.enums import RoundMode
from pypto_pro.schema import Effect, Form, simt_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Number, Scalar

__all__ = ["bitcast", "cast"]

_LETTERS = {
    RoundMode.CAST_RINT: "R",
    RoundMode.CAST_ROUND: "A",
    RoundMode.CAST_FLOOR: "F",
    RoundMode.CAST_CEIL: "C",
    RoundMode.CAST_TRUNC: "Z",
    RoundMode.CAST_ODD: "O",
}
_SAME_BITS = {F16: INT16S, BF16: INT16S, F32: INT32S}
_CVT = "__cvt_{{dtype}}<ROUND::{{mode.value}}, RoundingSaturation::RS_{}_VALUE>({{value}})"


@simt_op(
    Form(_CVT.format("ENABLE"), value=F32, dst=object, dtype=[*INT32S, *INT64S]),
    Form(_CVT.format("DISABLE"), value=(F32, *INT32S), dst=object, dtype=[F16, BF16]),
    Form(_CVT.format("DISABLE"), value=(*INT32S, *INT64S), dst=object, dtype=F32),
    effect=Effect.PURE,
    result=lambda dtype: dtype,
)
def _round(value: Number, *, dtype: DataType, mode: str) -> Scalar: ...


@simt_op(
    Form("__builtin_bit_cast({dtype}, {value})", value=object, dst=object),
    effect=Effect.PURE,
    result=lambda dtype: dtype,
)
def _view(value: Number, *, dtype: DataType) -> Scalar: ...


@simt_op()
def cast(value: Number, dtype: DataType, *, mode: RoundMode = RoundMode.CAST_NONE) -> Scalar:
    """Convert between any two of the integers, FP16, BF16 and FP32.

    Without a mode, a float result is rounded to even and an integer result toward zero. A float that an integer type
    cannot hold gives its nearest end, and NaN gives 0. Integers wrap among themselves, and take no mode; nor does a
    float that widens. `CAST_ODD` is for FP32 to FP16. A 64-bit integer reaches FP16 or BF16 through FP32, and so is
    rounded twice.
    """
    source = scalars.dtype_of(value)
    if dtype is BOOL or dtype not in SCALARS:
        help = "dtype must be an integer of 8 to 64 bits, FP16, BF16 or FP32"
        fail("unsupported-dtype", f"unsupported dtype: pl.simt.cast cannot give {dtype.name}", help, at="dtype")
    is_plain = source in (dtype, BOOL) or (dtype is F32 if source.is_float() else dtype.is_int())
    if (is_plain and mode is not RoundMode.CAST_NONE) or (mode is RoundMode.CAST_ODD and (source, dtype) != (F32, F16)):
        fail("unsupported-option", f"{source.name} to {dtype.name} does not support mode={mode.name}", at="mode")
    if is_plain:
        return scalars.convert(value, dtype)
    if source.is_float() or source.bits < 32:
        value = scalars.convert(value, F32 if source.is_float() else I32)
    letter = _LETTERS.get(mode, "R" if dtype.is_float() else "Z")
    if source in INT64S and dtype is not F32:
        value = _round(value, dtype=F32, mode="R" if (source, dtype) == (U64, BF16) else letter)
    if dtype in FLOATS_AND_BF16 or dtype.bits >= 32:
        return _round(value, dtype=dtype, mode=letter)
    low, high = (scalars.convert(limit, I32) for limit in dtype.limits)
    clamped = scalars.binary("min", scalars.binary("max", _round(value, dtype=I32, mode=letter), low), high)
    return scalars.convert(clamped, dtype)


@simt_op()
def bitcast(value: Number, dtype: DataType) -> Scalar:
    """The same bits as another dtype: FP16 or BF16 as INT16 or UINT16, FP32 as INT32 or UINT32, or the other way."""
    if isinstance(value, int) and dtype in _SAME_BITS:
        value = scalars.convert_exactly(value, signed(dtype) if value < 0 else unsigned(dtype), at="value")
    source = scalars.dtype_of(value)
    if dtype not in _SAME_BITS.get(source, ()) and source not in _SAME_BITS.get(dtype, ()):
        help = "it takes a float to an integer of the same width, or back"
        fail("unsupported-dtype", f"pl.simt.bitcast cannot view {source.name} as {dtype.name}", help, at="dtype")
    return _view(value, dtype=dtype)
