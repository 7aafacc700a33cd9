"""Comparing lanes, and choosing between them."""

from __future__ import annotations

from pypto_pro.core.dtypes import BOOL, INT64S, DataType
from pypto_pro.core.enums import CompareMode, MergeMode
from pypto_pro.core.types import RegType
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.conversions import view
from pypto_pro.ops.vf.lanewise import MASK, NUMBERS, lane_op
from pypto_pro.ops.vf.pairs import Words
from pypto_pro.schema import Code, Form, Operand, pure_op, vector_macro
from pypto_pro.staging.builder import fail, site, warn
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import ACTIVE, Mask, Reg, describe

__all__ = ["eq", "ge", "gt", "le", "lt", "ne", "select"]

_OPERANDS = {**MASK, "a": "src0", "b": "src1"}


def _compare_lanes(code: Code, dst: Operand, src0: Operand, src1: Operand, preg: Operand, relation: Operand) -> None:
    name = relation.value.name.lower()
    if src0.bits == 64:
        words = Words(code, preg, src0.dtype)
        code(f"punpack({dst}, {words.compare(name, words.read(src0), words.read(src1))}, LOWER)")
    else:
        code(f"{'vcmp' if isinstance(src1.type, RegType) else 'vcmps'}_{name}({dst}, {src0}, {src1}, {preg})")


@pure_op(
    Form(_compare_lanes, (*NUMBERS, *INT64S)), Form(_compare_lanes, (*NUMBERS, *INT64S), src1=Scalar), is_lanewise=True
)
def _compare(src0: Reg, src1: Reg | Number, preg: Mask, /, *, relation: CompareMode) -> Mask:
    """The active lanes in which `relation` holds."""


def _compare_as(dtype: DataType | None, relation: CompareMode, src0: Reg, src1: Reg | Number, preg: Mask) -> Mask:
    if dtype is None and isinstance(src1, Reg) and src1.dtype is not src0.dtype:
        _check_widths(src0, src1)
        message = f"{site().name} reads the bits of this {src1.dtype.name} register as {src0.dtype.name}"
        help = "convert it with vf.astype, or say so with vf.bit_cast"
        warn("mixed-comparison", message, help, at="src1", is_mild=src0.dtype.is_int() and src1.dtype.is_int())
    dtype = dtype or src0.dtype
    if dtype is not src0.dtype and dtype not in (*NUMBERS, *INT64S):
        fail("unsupported-dtype", f"unsupported dtype: {site().name} cannot compare as {dtype.name}", at="cmp_dtype")
    other = view(src1, dtype) if isinstance(src1, Reg) else src1
    return _compare(view(src0, dtype), other, preg, relation=relation)


def _check_widths(src0: Reg | Mask, src1: Reg | Mask) -> None:
    if isinstance(src0, Reg) and not (isinstance(src1, Reg) and src1.dtype.bits == src0.dtype.bits):
        message = f"dtype mismatch: {site().name} cannot take {describe(src1)} as src1 when src0 is {describe(src0)}"
        fail("unsupported-dtype", message, f"src1 must be a register of {src0.dtype.bits}-bit lanes", at="src1")


@vector_macro(aliases=_OPERANDS)
def eq(src0: Reg, src1: Reg | Number, preg: Mask = ACTIVE, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes in which `src0 == src1`, for any integer type, FP16, BF16 or FP32. -0 equals +0.

    `src1` is a register or a scalar. With `cmp_dtype`, the bits of the registers are read as that dtype.
    """
    return _compare_as(cmp_dtype, CompareMode.EQ, src0, src1, preg)


@vector_macro(aliases=_OPERANDS)
def ne(src0: Reg, src1: Reg | Number, preg: Mask = ACTIVE, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes in which `src0 != src1`: the only comparison that holds for a NaN. Operands as in `eq`."""
    return _compare_as(cmp_dtype, CompareMode.NE, src0, src1, preg)


@vector_macro(aliases=_OPERANDS)
def lt(src0: Reg, src1: Reg | Number, preg: Mask = ACTIVE, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes in which `src0 < src1`. Operands as in `eq`."""
    return _compare_as(cmp_dtype, CompareMode.LT, src0, src1, preg)


@vector_macro(aliases=_OPERANDS)
def le(src0: Reg, src1: Reg | Number, preg: Mask = ACTIVE, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes in which `src0 <= src1`. Operands as in `eq`."""
    return _compare_as(cmp_dtype, CompareMode.LE, src0, src1, preg)


@vector_macro(aliases=_OPERANDS)
def gt(src0: Reg, src1: Reg | Number, preg: Mask = ACTIVE, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes in which `src0 > src1`. Operands as in `eq`."""
    return _compare_as(cmp_dtype, CompareMode.GT, src0, src1, preg)


@vector_macro(aliases=_OPERANDS)
def ge(src0: Reg, src1: Reg | Number, preg: Mask = ACTIVE, /, *, cmp_dtype: DataType | None = None) -> Mask:
    """The active lanes in which `src0 >= src1`. Operands as in `eq`."""
    return _compare_as(cmp_dtype, CompareMode.GE, src0, src1, preg)


def _select_pairs(code: Code, dst: Operand, src0: Operand, src1: Operand, preg: Operand) -> None:
    code(f"vsel({dst:uint32}, {src0:uint32}, {src1:uint32}, {pairs.both_words(code, preg)})")


@lane_op(
    Form("vsel({dst:u}, {src0:u}, {src1:u}, {preg})", (BOOL, *NUMBERS), src1=object),
    Form(_select_pairs, INT64S, src1=object),
    Form("psel({dst}, {src0}, {src1}, {preg})", dst=Mask, src0=Mask, src1=Mask),
    check=_check_widths,
    aliases={"src_true": "src0", "src_false": "src1"},
)
def select(src0: Reg | Mask, src1: Reg | Mask, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg | Mask:
    """`src0` in the lanes of `preg`, and `src1` in the others. Two masks are chosen between bit by bit.

    `src1` may have any dtype of the same width; its bits are copied.
    """
