"""Changes of dtype: casts and quantisation."""

from __future__ import annotations

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import (
    BF16,
    E4M3,
    E5M2,
    F16,
    F32,
    FP4S,
    HF8,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    DataType,
    DTypes,
)
from pypto_pro.core.enums import QuantMode, RoundMode
from pypto_pro.ops.tile.vector_pipe import DN, ND, check_covers, check_same_type, check_within, operand, tile_op
from pypto_pro.schema import Form, Out, macro
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.values import Tile, describe

__all__ = ["cast", "dequant", "quant"]

_TARGETS: dict[DataType, DTypes] = {
    F32: (F32, F16, BF16, I16, I32, I64, E4M3, E5M2, HF8),
    F16: (F32, I32, I16, I8, U8, HF8),
    BF16: (F32, I32, F16, *FP4S),
    I8: (F16, I16, I32),
    U8: (F16, U16),
    I16: (U8, F16, F32, U32, I32),
    I32: (F32, I16, U16, I64, U8),
    U32: (U8, U16, I16),
    I64: (F32, I32),
    **dict.fromkeys((E4M3, E5M2, HF8), (F32,)),
    **dict.fromkeys(FP4S, (BF16,)),
}


@macro()
def cast(out: Tile, src: Tile, *, mode: RoundMode = RoundMode.CAST_ROUND) -> None:
    """Convert to the dtype of `out`. By default ties round away from zero; `CAST_RINT` rounds them to even, as torch.

    FP32 becomes FP16, BF16, INT16, INT32, INT64, an 8-bit float, or a whole FP32. FP16 becomes FP32, INT8, UINT8,
    INT16, INT32 or HF8. BF16 becomes FP32, FP16, INT32 or FP4. INT8 becomes FP16, INT16 or INT32, and UINT8 FP16 or
    UINT16. INT16 becomes FP16, FP32, UINT8, INT32 or UINT32. INT32 becomes FP32, UINT8, INT16, UINT16 or INT64.
    UINT32 becomes UINT8, INT16 or UINT16, and INT64 FP32 or INT32. 8-bit floats become FP32, and FP4 BF16.

    Integers saturate, except that these wrap: FP16 to 8 or 16 bits, FP32 or INT32 to INT16, and INT64 to INT32.
    FP8 always rounds to nearest even, and HF8 to nearest with ties away. `CAST_ODD` is for FP32 to FP16; elsewhere it
    is `CAST_NONE`, which truncates to an integer and rounds to nearest even otherwise.
    """
    targets = _TARGETS.get(src.dtype, ())
    if out.dtype not in targets:
        message = f"unsupported dtype: {site().name} cannot convert {src.dtype.name} to {out.dtype.name}"
        fail("unsupported-conversion", message, _detour(src.dtype, out.dtype), at="out")
    _convert(out, src, mode=mode)


def _detour(source: DataType, target: DataType) -> str:
    if source is target:
        return "copy it with pl.move"
    targets = _TARGETS.get(source, ())
    if steps := [dtype.name for dtype in targets if target in _TARGETS.get(dtype, ())]:
        return f"convert in two steps, through {listing(steps)}"
    return f"{source.name} converts to {listing(dtype.name for dtype in targets)}" if targets else ""


@tile_op(Form("TCVT({out}, {src}, {mode})"))
def _convert(out: Out[Tile], src: Tile, *, mode: RoundMode) -> None: ...


def _check_row_factors(offset: Tile | None) -> None:
    operand("out")
    rows = operand("src").type.valid_shape[0]
    check_within(["out", "src"])
    scale = operand("scale", (ND, DN))
    if scale.shape[0] > 1:
        check_covers("scale", (rows, 1), "it has one value for each row")
    if offset is not None:
        check_same_type("scale", "offset")


def _check_quant(scale: Tile, offset: Tile | None) -> None:
    _check_row_factors(offset)
    if min(scale.shape) > 1:
        fail("bad-shape", f"scale must be [rows, 1], but it is {describe(scale)}", at="scale")


@tile_op(
    Form("TQUANT<QuantType::INT8_SYM>({out}, {src}, {scale})", (F32,), out=I8, mode=QuantMode.SYM),
    Form("TQUANT<QuantType::INT8_ASYM>({out}, {src}, {scale}, &{offset:()})", (F32,), out=U8, mode=QuantMode.ASYM),
    check=_check_quant,
)
def _quantise(out: Out[Tile], src: Tile, scale: Tile, offset: Tile | None, *, mode: QuantMode) -> None: ...


@macro()
def quant(out: Tile, src: Tile, scale: Tile, *, mode: QuantMode = QuantMode.SYM, offset: Tile | None = None) -> None:
    """`src[r, c] * scale[r, 0]` of FP32 tiles, rounded to nearest even and clamped to INT8.

    With `mode=ASYM`, `offset[r, 0]` is added before the rounding, and `out` is UINT8.
    """
    if (offset is None) != (mode is QuantMode.SYM):
        message = f"pl.quant with mode={mode.name} {'needs an' if offset is None else 'takes no'} offset"
        fail("bad-call", message, "offset= goes with mode=pl.QuantMode.ASYM", at="offset")
    _quantise(out, src, scale, offset, mode=mode)


@tile_op(Form("TDEQUANT({out}, {src}, {scale}, {offset})", (F32, F32), src=(I8, I16)), check=_check_row_factors)
def dequant(out: Out[Tile], src: Tile, scale: Tile, offset: Tile) -> None:
    """`(src[r, c] - offset[r, 0]) * scale[r, 0]`, in FP32."""
