"""Moving values between lanes."""

from __future__ import annotations

from typing import Any

from pypto_pro.core.dtypes import (
    F32,
    INT8S,
    INT16S,
    INT32S,
    INT64S,
    NATIVE_INTS,
    U8,
    U16,
    U32,
    U64,
    DataType,
    DTypes,
    signed,
    unsigned,
)
from pypto_pro.core.enums import PackPart, SqueezeMode
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.carriers import EVERY_DTYPE, all_lanes, carried
from pypto_pro.ops.vf.conversions import view
from pypto_pro.schema import Code, Form, Operand, pure_op, vector_macro, vector_op
from pypto_pro.schema.lanes import loop_mask
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.values import ACTIVE, Mask, Reg

__all__ = ["de_interleave", "interleave", "pack", "squeeze", "unpack", "unsqueeze"]

_UNSIGNED = {1: U8, 2: U16, 4: U32, 8: U64}


@vector_macro(aliases={"a": "src0", "b": "src1"})
def interleave(src0: Reg | Mask, src1: Reg | Mask, /, *, dtype: DataType | None = None) -> tuple[Any, Any]:
    """Two results that hold, one after the other, `src0[0], src1[0], src0[1], src1[1], ...`.

    It takes two registers of any dtype, or two masks for lanes of up to 32 bits. `dtype` gives the lanes; by default
    they are those of `src0`.
    """
    return _zip_lanes(src0, src1, dtype, apart=False)


@vector_macro(aliases={"a": "src0", "b": "src1"})
def de_interleave(src0: Reg | Mask, src1: Reg | Mask, /, *, dtype: DataType | None = None) -> tuple[Any, Any]:
    """The even lanes, and the odd lanes, of `src0` followed by `src1`. It undoes `interleave`, and takes the same."""
    return _zip_lanes(src0, src1, dtype, apart=True)


def _zip_lanes(src0: Reg | Mask, src1: Reg | Mask, dtype: DataType | None, apart: bool) -> tuple[Any, Any]:
    lanes = dtype or src0.dtype or src1.dtype or F32
    if isinstance(src0, Reg) and isinstance(src1, Reg) and (dtype or src0.dtype.size == src1.dtype.size):
        src0, src1 = view(src0, lanes), view(src1, lanes)
    elif isinstance(src0, Mask) and lanes.size == 8:
        fail("unsupported-dtype", f"unsupported dtype: {site().name} cannot take masks for 64-bit lanes", at="src0")
    return _zip(src0, src1, dtype=lanes, apart=apart)


def _zip_registers(code: Code, dst0: Operand, dst1: Operand, src0: Operand, src1: Operand, apart: Operand) -> None:
    if dst0.bits < 64:
        name = "vdintlv" if apart.value else "vintlv"
        code(f"{name}({carried(dst0)}, {carried(dst1)}, {carried(src0)}, {carried(src1)})")
    elif apart.value:
        even, odd = pairs.new_pair(code, "even"), pairs.new_pair(code, "odd")
        code(f"vdintlv({even.low}, {even.high}, {src0:uint32}, {src1:uint32})")
        code(*(f"vdintlv({word}, {other}, {word}, {word})" for word, other in zip(even, odd, strict=True)))
        pairs.join(code, dst0, even)
        pairs.join(code, dst1, odd)
    else:
        left, right = pairs.split(code, src0, "left"), pairs.split(code, src1, "right")
        code(*(f"vintlv({a}, {b}, {a}, {b})" for a, b in zip(left, right, strict=True)))
        code(f"vintlv({dst0:uint32}, {dst1:uint32}, {left.low}, {left.high})")


def _zip_masks(
    code: Code, dst0: Operand, dst1: Operand, src0: Operand, src1: Operand, dtype: Operand, apart: Operand
) -> None:
    name = "pdintlv" if apart.value else "pintlv"
    code(f"{name}_b{dtype.bits}({dst0}, {dst1}, {src0}, {src1})")


@pure_op(
    Form(_zip_registers, EVERY_DTYPE),
    Form(_zip_masks, src0=Mask, src1=Mask, dst0=Mask, dst1=Mask),
    hints=lambda src0: {"spacing": 0} if isinstance(src0, Reg) else {},
)
def _zip(src0: Reg | Mask, src1: Reg | Mask, /, *, dtype: DataType, apart: bool) -> tuple[Reg | Mask, Reg | Mask]: ...


def _resizings(*steps: tuple[DTypes, DTypes]) -> dict[str, Any]:
    sources, results = zip(*((a, b) for first, second in steps for a in first for b in second), strict=True)
    return {"src": sources, "dst": results}


def _resized_mask(src: Reg | Mask, dtype: DataType | None, factor: float) -> dict[str, Any]:
    if isinstance(src, Reg):
        return {"spacing": 0}
    return {"dtype": dtype or (src.dtype and _UNSIGNED.get(int(src.dtype.size * factor)))}


def _pack(code: Code, dst: Operand, src: Operand, part: Operand) -> None:
    if src.bits < 64:
        return code(f"vpack({dst:u}, {src:u}, {part}, MODE_UNKNOWN)")
    zero = code.register(U32, "zero")
    halves = f"{src:uint32}, {zero}" if part.value is PackPart.LOWER else f"{zero}, {src:uint32}"
    code(f"vbr({zero}, 0u)", f"vdintlv({dst:uint32}, {code.register(U32, 'spare')}, {halves})")


@pure_op(
    Form(_pack, **_resizings((INT16S, INT8S), (INT32S, INT16S), (INT64S, INT32S))),
    Form("ppack({dst}, {src}, {part})", src=Mask, dst=Mask),
    hints=lambda src, dtype: _resized_mask(src, dtype, 0.5),
    part=list(PackPart),
)
def pack(src: Reg | Mask, /, *, part: PackPart | None = None, dtype: DataType | None = None) -> Reg | Mask:
    """The low half of each lane, side by side in the LOWER or the UPPER half of the result. The rest is 0.

    Of a mask it takes the even bits, which gives the mask for lanes of half the width.
    """


def _unpack(code: Code, dst: Operand, src: Operand, part: Operand) -> None:
    is_signed = src.dtype.is_signed_int()
    if dst.bits < 64:
        return code(f"vunpack({dst.cast((signed if is_signed else unsigned)(dst.dtype))}, {src}, {part})")
    high, spare = code.register(U32, "high"), code.register(U32, "spare")
    if is_signed:
        code(f"vshrs({high:int32}, {src}, (int16_t)31, {all_lanes(code, 32)}, MODE_ZEROING)")
    else:
        code(f"vbr({high}, 0u)")
    halves = f"{dst:uint32}, {spare}" if part.value is PackPart.LOWER else f"{spare}, {dst:uint32}"
    code(f"vintlv({halves}, {src:uint32}, {high})")


@pure_op(
    Form(_unpack, **_resizings((INT8S, INT16S), (INT16S, INT32S), (INT32S, INT64S))),
    Form("punpack({dst}, {src}, {part})", src=Mask, dst=Mask),
    hints=lambda src, dtype: _resized_mask(src, dtype, 2),
    part=list(PackPart),
)
def unpack(src: Reg | Mask, /, *, part: PackPart | None = None, dtype: DataType | None = None) -> Reg | Mask:
    """The LOWER or the UPPER half of the lanes, each extended to twice its width as the sign of `src` demands.

    A mask becomes the mask for the same half at twice the width.
    """


@vector_macro(aliases={"mask": "preg"})
def squeeze(
    src: Reg, preg: Mask = ACTIVE, /, *, gather_mode: SqueezeMode | None = None, dtype: DataType | None = None
) -> Reg:
    """The active lanes, side by side from lane 0; the rest is 0. It takes any dtype of up to 32 bits.

    With STORE_REG, the default, it also records their number for `squeeze_store_unalign`, which must come before the
    next such squeeze. `dtype` reads `src` as that type.
    """
    return _squeeze(view(src, dtype or src.dtype), preg, gather_mode=gather_mode)


def _write_squeeze(code: Code, dst: Operand, src: Operand, preg: Operand, gather_mode: Operand) -> None:
    code(f"vsqz({carried(dst)}, {carried(src)}, {preg}, {gather_mode})")


@vector_op(Form(_write_squeeze, tuple(d for d in EVERY_DTYPE if d.size < 8)), gather_mode=list(SqueezeMode))
def _squeeze(src: Reg, preg: Mask, /, *, gather_mode: SqueezeMode | None) -> Reg: ...


@vector_macro(aliases={"mask": "preg"})
def unsqueeze(preg: Mask = ACTIVE, /, *, dtype: DataType | None = None) -> Reg:
    """Lane i gets the number of active lanes below it.

    `dtype` is an integer type of up to 32 bits. By default it is the mask's, or unsigned if that is a float type.
    """
    known = loop_mask() if preg is ACTIVE else preg
    made_for = known.dtype if known is not None and known.dtype else U32
    return _count_active(preg, dtype=dtype or (made_for if made_for in NATIVE_INTS else unsigned(made_for)))


@pure_op(Form("vusqz({dst}, {preg})", NATIVE_INTS))
def _count_active(preg: Mask, /, *, dtype: DataType) -> Reg: ...
