"""Changes of dtype."""

from __future__ import annotations

from pypto_pro.diagnostics import listing
from pypto_pro.dtypes import (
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
from pypto_pro.enums import RoundMode
from pypto_pro.ops.tile.vector_pipe import tile_op
from pypto_pro.schema import Form, macro
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.values import Tile

__all__ = ["cast"]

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
def _convert(out: Tile, src: Tile, *, mode: RoundMode) -> None: ...
