"""Changing a register's dtype: its values with `astype`, or only its name with `bit_cast`."""

from __future__ import annotations

from collections.abc import Callable

from pypto_pro import ir
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import (
    BF16,
    E4M3,
    E5M2,
    E8M0,
    F16,
    F32,
    FP4S,
    HF8,
    I4,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    DataType,
    DTypes,
)
from pypto_pro.core.enums import CastLayout, Choice, MergeMode, SaturateMode, VFRoundMode
from pypto_pro.core.types import RegType
from pypto_pro.ops.vf.carriers import all_lanes, carried, carried_mask
from pypto_pro.ops.vf.lanewise import ZEROING
from pypto_pro.schema import Code, Form, Operand, pure_op, vector_macro
from pypto_pro.staging.builder import fail, warn
from pypto_pro.staging.values import ACTIVE, Mask, Reg

__all__ = ["astype", "bit_cast"]

# The options that each instruction takes, in its order. Where the widths differ, the layout follows them.
_TABLE: dict[tuple[str, ...], dict[DataType, DTypes]] = {
    (): {
        I4: (I16, F16, BF16),
        I8: (I16, I32, F16),
        U8: (U16, U32, F16),
        I16: (I32, U32, F32),
        U16: (I32, U32),
        I32: (I64,),
        F16: (F32,),
        BF16: (F32,),
        HF8: (F16, F32),
        **dict.fromkeys((E4M3, E5M2), (F32,)),
        **dict.fromkeys(FP4S, (BF16,)),
    },
    ("round_mode",): {I16: (F16,), I32: (F32,), I64: (F32,), F16: (I32, BF16), BF16: FP4S},
    ("saturate",): {I16: (I4, U8), U16: (U8,), I32: (U8, I16, U16), U32: (U8, I16, U16), I64: (I32,)},
    ("round_mode", "saturate"): {
        F16: (I4, I8, U8, I16, HF8),
        BF16: (I32,),
        F32: (I16, I32, I64, F16, BF16, E4M3, E5M2, HF8),
    },
    ("saturate", "round_mode"): {BF16: (F16,)},
}
_SLOTS = {(src, dst): slots for slots, rows in _TABLE.items() for src, targets in rows.items() for dst in targets}
_SIGN_CHANGES = [pair for a, b in ((I8, U8), (I16, U16), (I32, U32), (I64, U64)) for pair in ((a, b), (b, a))]
_INT4_NAMES = {I4: "s4", I16: "s16", F16: "f16", BF16: "bf16"}
_USUAL_ROUNDINGS = [VFRoundMode[f"CAST_{name}"] for name in ("RINT", "ROUND", "FLOOR", "CEIL", "TRUNC")]


def has_conversion(src: DataType, dst: DataType) -> bool:
    """Whether one instruction converts the values."""
    return (src, dst) in _SLOTS


def can_saturate(src: DataType, dst: DataType) -> bool:
    return "saturate" in _SLOTS.get((src, dst), ())


def _ratio(src: DataType, dst: DataType) -> int:
    return max(src.bits, dst.bits) // min(src.bits, dst.bits)


def _choices(src: DataType, dst: DataType) -> dict[str, list[Choice]]:
    """What each option may be, the default first."""
    slots = _SLOTS.get((src, dst), ())
    roundings: list[Choice] = [*_USUAL_ROUNDINGS]
    if (src, dst) == (F32, F16):
        roundings.append(VFRoundMode.CAST_ODD)
    elif dst is HF8:
        roundings = [VFRoundMode.CAST_ROUND, VFRoundMode.CAST_HYBRID]
    elif dst in (E4M3, E5M2) or "round_mode" not in slots:
        roundings = roundings[:1]
    saturations: list[Choice] = [*SaturateMode] if can_saturate(src, dst) else [SaturateMode.OFF]
    if src is F32 and dst.bits == 8:
        saturations.reverse()
    return {"layout": [*CastLayout][: _ratio(src, dst)], "round_mode": roundings, "saturate": saturations}


def _check_options(
    src: Reg, dtype: DataType, layout: CastLayout, round_mode: VFRoundMode | None, saturate: SaturateMode | None
) -> None:
    given = {"layout": layout, "round_mode": round_mode, "saturate": saturate}
    for name, allowed in _choices(src.dtype, dtype).items():
        if (value := given[name]) and value not in allowed:
            message = f"vf.astype from {src.dtype.name} to {dtype.name} does not support {name}={value.name}"
            fail("unsupported-option", message, f"{name} must be {listing(f'pl.{a!r}' for a in allowed)}", at=name)


def _convert(
    code: Code, dst: Operand, src: Operand, preg: Operand, layout: Operand, round_mode: Operand, saturate: Operand
) -> None:
    pair = src.dtype, dst.dtype
    given, choices = {"round_mode": round_mode.value, "saturate": saturate.value}, _choices(*pair)
    options = [(given[slot] or choices[slot][0]).value for slot in _SLOTS[pair]]
    if saturate.value is SaturateMode.OFF and "saturate" in _SLOTS[pair]:
        # So that the CPU target can tell it from the default, and see whether CTRL overrides it.
        options[_SLOTS[pair].index("saturate")] = f"PYPTO_ON_PURPOSE({SaturateMode.OFF.value})"
    options += {1: [], 2: [layout.text], 4: [f"PART_P{[*CastLayout].index(layout.value)}"]}[_ratio(*pair)]
    name = f"vcvt_{_INT4_NAMES[src.dtype]}2{_INT4_NAMES[dst.dtype]}" if I4 in pair else "vcvt"
    code(f"{name}({dst.cast(U32) if pair == (U16, I32) else dst}, {src}, {preg}, {', '.join(options)}, MODE_ZEROING)")


def _change_sign(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
    bits = carried(src.cast(dst.dtype))
    code(f"vor({carried(dst)}, {bits}, {bits}, {carried_mask(code, preg, dst.dtype)}, MODE_ZEROING)")


def _exponent_to_bf16(code: Code, dst: Operand, src: Operand, preg: Operand, layout: Operand) -> None:
    bits, every, is_nan = dst.cast(U16), all_lanes(code, 16), code.mask("is_nan")
    code(
        f"vcvt({bits}, {src:uint8}, {preg}, {layout}, MODE_ZEROING)",
        f"vshls({bits}, {bits}, (int16_t)7, {every}, MODE_ZEROING)",
        f"vcmps_eq({is_nan}, {bits}, (uint16_t)0x7F80, {every})",
        f"vdup({bits}, (uint16_t)0x7FC0, {is_nan}, MODE_MERGING)",
    )


def _exponent_of_bf16(code: Code, dst: Operand, src: Operand, preg: Operand, layout: Operand) -> None:
    exponent = code.register(U16, "exponent")
    code(
        f"vshls({exponent}, {src:uint16}, (int16_t)1, {preg}, MODE_ZEROING)",
        f"vshrs({exponent}, {exponent}, (int16_t)8, {preg}, MODE_ZEROING)",
        f"vcvt({dst:uint8}, {exponent}, {preg}, RS_ENABLE, {layout}, MODE_ZEROING)",
    )


def _form(code: Callable[..., None], pairs: list[tuple[DataType, DataType]]) -> Form:
    sources, results = zip(*pairs, strict=True)
    return Form(code, src=sources, dst=results)


def _spacing(src: Reg, dtype: DataType, layout: CastLayout) -> dict[str, int]:
    wide = max(src.spacing, src.dtype.size * (2 if dtype.bits == 4 else 1))
    return {"spacing": wide if layout is CastLayout.ZERO and wide > dtype.size else 0}


def _mask_width(src: Reg, dtype: DataType, layout: CastLayout) -> int:
    # Two 16-bit lanes go with one byte of a 4-bit type, and the first one's bit governs both.
    group = 4 if 4 in (src.dtype.bits, dtype.bits) else max(src.dtype.size, dtype.size)
    position = [*CastLayout].index(layout) * src.dtype.size if dtype.bits > src.dtype.bits else 0
    if position == 0:
        return group
    return position & -position  # the largest power of two that divides it


@pure_op(
    _form(_convert, list(_SLOTS)),
    _form(_exponent_to_bf16, [(E8M0, BF16)]),
    _form(_exponent_of_bf16, [(BF16, E8M0)]),
    _form(_change_sign, _SIGN_CHANGES),
    aliases={"mask": "preg"},
    check=_check_options,
    hints=_spacing,
    is_lanewise=True,
    mask_width=_mask_width,
    layout=list(CastLayout),
    mode=ZEROING,
)
def astype(
    src: Reg,
    preg: Mask = ACTIVE,
    /,
    *,
    dtype: DataType,
    layout: CastLayout | None = None,
    round_mode: VFRoundMode | None = None,
    saturate: SaturateMode | None = None,
    mode: MergeMode | None = None,
) -> Reg:
    """Convert each lane to `dtype`. The mask is read at the source's lanes.

    If one type is r times as wide as the other, wide lane i goes with narrow lane `r * i + layout`, and a narrowing
    sets the other lanes to 0. For 4-bit types, byte `4 * i + layout` goes with 16-bit lanes `2 * i` and `2 * i + 1`.

    An inexact conversion rounds by `round_mode`: CAST_RINT (the default), CAST_ROUND, CAST_FLOOR, CAST_CEIL or
    CAST_TRUNC, and from FP32 to FP16 also CAST_ODD. E4M3 and E5M2 take only CAST_RINT, and HF8 takes CAST_ROUND (its
    default) or CAST_HYBRID. BF16 to E8M0 keeps the exponent, and a change of sign alone keeps the bits.

    `saturate` is OFF by default, but ON from FP32 to an 8-bit float. It counts only after `pl.set_ctrl_spr(60, 60, 0)`.
    When a kernel starts, conversions to integers saturate and conversions to floats do not.
    """


def view(register: Reg, dtype: DataType) -> Reg:
    """The same register under another dtype, which costs no instruction."""
    expr = register.expr
    if isinstance(expr, ir.Call) and expr.op == ir.Builtin.CAST:
        expr = expr.args[0]
    cast = expr if expr.type == RegType(dtype) else ir.Call(ir.Builtin.CAST, (expr,), type=RegType(dtype))
    return Reg(cast, max(register.spacing, register.dtype.size if register.dtype.size > dtype.size else 0))


@vector_macro()
def bit_cast(src: Reg, /, *, dtype: DataType) -> Reg:
    """The same 256 bytes as any other dtype. As the operand of another operation it costs nothing."""
    # Integers are split and joined on purpose. With a float, a conversion is more likely to be meant.
    if src.dtype.size != dtype.size and not (src.dtype.is_int() and dtype.is_int()):
        message = f"vf.bit_cast from {src.dtype.name} to {dtype.name} changes the number of lanes"
        warn("cast-width", message, "vf.astype converts values, and vf.pack and vf.unpack resize integers", at="dtype")
    return view(src, dtype)
