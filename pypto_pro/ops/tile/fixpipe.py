"""What can happen to a result on its way out of the accumulator: relu, a scale and a conversion."""

from __future__ import annotations

import struct

from pypto_pro.core import types
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import BF16, E4M3, F16, F32, HF8, I8, I32, I64, U8, U32, U64, DataType
from pypto_pro.core.enums import MemorySpace, STPhase
from pypto_pro.schema import Effect, Form, Operand, kernel_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Tensor, Tile, describe

_PLAIN = {F32: (F32, F16, BF16), I32: (I32,)}
_SCALED = {F32: (I8, U8, F16, BF16, HF8, E4M3), I32: (I8, U8, F16, BF16)}
_SIGNED_OUTPUT = 1 << 46
_MAX_SCALES = 512


def scale_operand(acc: Tile, target: Tile | Tensor, scale: object) -> Scalar | Tile | None:
    """Checks the conversion. A single scale becomes the 64-bit word that the fixpipe takes."""
    if scale is None and isinstance(target, Tensor) and acc.dtype is I32 and target.dtype in (F16, BF16):
        scale = 1.0  # PTO turns integers into floats only with a scale
    if isinstance(scale, Tile):
        check_scale_tile(scale, at="scale")
    operand = scale if scale is None or isinstance(scale, Tile) else _word(scale, target.dtype)
    if acc.dtype not in _PLAIN:
        fail("unsupported-dtype", f"unsupported dtype: an Acc tile holds FP32 or INT32, not {acc.dtype.name}")
    allowed: tuple[DataType, ...] = (_PLAIN if scale is None else _SCALED)[acc.dtype]
    if scale is not None and isinstance(target, Tensor) and acc.dtype is F32:
        allowed += (F32,)
    if target.dtype not in allowed:
        how = "without a scale" if scale is None else "with a scale"
        message = f"unsupported dtype: {site().name} cannot turn {acc.dtype.name} into {target.dtype.name} {how}"
        fail("unsupported-dtype", message, f"{how}, the result can be {listing(dtype.name for dtype in allowed)}")
    return operand


def check_scale_tile(tile: Tile, at: str) -> None:
    columns = tile.shape[1]
    if tile.space is not MemorySpace.Scaling:
        fail("wrong-place", f"a scale tile must be in pl.MemorySpace.Scaling, but this is {describe(tile)}", at=at)
    if columns % 16:
        fail("bad-tile", f"the width of a scale tile must be a multiple of 16, not {columns}", at=at)
    if columns > _MAX_SCALES:
        fail("out-of-range", f"the width of a scale tile must be in [16, {_MAX_SCALES}], got {columns}", at=at)
    if tile.dtype is F32:
        message = "scale tile dtype FP32 is not supported: pack the scales with torch_npu.npu_trans_quant_param"
        fail("unsupported-dtype", message, "that gives INT64 words, to be loaded into an INT64 tile", at=at)
    if tile.dtype not in (I64, U64):
        fail("unsupported-dtype", f"scale tile dtype must be INT64, not {tile.dtype.name}", at=at)


def refuse_options(source: Tile, **options: object) -> None:
    """For a source that is not the accumulator."""
    for name, value in options.items():
        if value is not None:
            fail("unsupported-option", f"{name} applies only to an Acc tile, not to {describe(source)}", at=name)


def is_phased(phase: STPhase | None) -> bool:
    return phase not in (None, STPhase.Unspecified)


def relu_argument(relu: Operand) -> str:
    return relu.text or "ReluPreMode::NoRelu"


def scale_argument(scale: Operand) -> list[str]:
    """The cast keeps a word from matching PTO's overloads that take events by reference."""
    if scale.type is None:
        return []
    return [scale.text if isinstance(scale.type, types.TileType) else f"(uint64_t){scale:()}"]


def _word(scale: object, output: DataType) -> Scalar:
    if isinstance(scale, Tensor):
        message = "scale Tensor is not supported for per-channel quantization"
        fail("bad-value", message, "load it into a Mat tile, and move that to a Scaling tile", at="scale")
    if not isinstance(scale, int | float | Scalar):
        fail("wrong-type", f"scale must be a number or a Scaling tile, not {describe(scale)}", at="scale")
    if isinstance(scale, Scalar) and scale.dtype not in (F32, I32, I64):
        help = "pass FP32, or an INT32 or INT64 that holds the bits of an FP32"
        fail("unsupported-dtype", f"scale runtime scalar dtype {scale.dtype} is not supported", help, at="scale")
    value = scale if isinstance(scale, Scalar) else scalars.convert(scale, F32)
    if value.dtype is F32 and isinstance(constant := scalars.known(value), float):
        value = scalars.convert(int.from_bytes(struct.pack("<f", constant), "little"), U32)
    elif value.dtype is not I64:  # a sign must not spread into the fields above the scale
        value = _bits(value) if value.dtype is F32 else scalars.convert(value, U32)
    word = scalars.convert(value, U64)
    return word | scalars.convert(_SIGNED_OUTPUT, U64) if output is I8 else word


@kernel_op(Form("__builtin_bit_cast(uint32_t, {value})", value=F32, dst=U32), effect=Effect.PURE)
def _bits(value: Scalar) -> Scalar: ...
