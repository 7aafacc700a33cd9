"""Operations that round once where two would round twice."""

from __future__ import annotations

from collections.abc import Callable

from pypto_pro.core.dtypes import F16, F32, FLOATS, FLOATS_AND_BF16, INT64S
from pypto_pro.core.enums import CastLayout, MergeMode
from pypto_pro.ops.vf.lanewise import ACCUMULATOR, MASK, WIDE_INTS, accumulate, binary, lane_op, with_scalar
from pypto_pro.ops.vf.pairs import Words
from pypto_pro.schema import Code, Form, Operand, pure_op
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import ACTIVE, Mask, Reg

__all__ = ["axpy", "axpy_acc", "mul_add_dst", "mul_add_dst_acc", "mul_dst_add", "mul_dst_add_acc", "muls_cast"]

_MULTIPLIED = (*WIDE_INTS, *FLOATS_AND_BF16)


def _from_accumulator(instruction: str) -> Callable[..., None]:
    def write(code: Code, dst: Operand, acc: Operand, src0: Operand, src1: Operand, preg: Operand) -> None:
        if dst.bits == 64:
            Words(code, preg, dst.dtype).compute(dst, Words.mul_add, src0, src1, acc)
        else:
            accumulate(code, instruction, dst, acc, src0, src1, preg, "MODE_ZEROING")

    return write


def _mul_add_pairs(code: Code, dst: Operand, src0: Operand, src1: Operand, preg: Operand) -> None:
    _from_accumulator("vmula")(code, dst, dst, src0, src1, preg)


def _axpy_from(code: Code, dst: Operand, acc: Operand, src: Operand, scalar: Operand, preg: Operand) -> None:
    _from_accumulator("vaxpy")(code, dst, acc, src, scalar, preg)


def _axpy_pairs(code: Code, dst: Operand, src: Operand, scalar: Operand, preg: Operand) -> None:
    _axpy_from(code, dst, dst, src, scalar, preg)


@lane_op(binary("vmula", _MULTIPLIED), Form(_mul_add_pairs, INT64S), accumulates=True)
def mul_add_dst(src0: Reg, src1: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src0 * src1 + dst`, where `dst` is the register that is assigned to. Lanes outside `preg` become 0."""


@lane_op(binary("vmadd", FLOATS_AND_BF16), accumulates=True)
def mul_dst_add(src0: Reg, src1: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`dst * src0 + src1`, where `dst` is the register that is assigned to. Lanes outside `preg` become 0."""


@lane_op(with_scalar("vaxpy", FLOATS), Form(_axpy_pairs, INT64S), accumulates=True)
def axpy(src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src * scalar + dst`, where `dst` is the register that is assigned to. Lanes outside `preg` become 0."""


@lane_op(Form(_from_accumulator("vmula"), (*_MULTIPLIED, *INT64S)), aliases=ACCUMULATOR)
def mul_add_dst_acc(acc: Reg, src0: Reg, src1: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src0 * src1 + acc`. `acc` is left as it is."""


@lane_op(Form(_from_accumulator("vmadd"), FLOATS_AND_BF16), aliases=ACCUMULATOR)
def mul_dst_add_acc(acc: Reg, src0: Reg, src1: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`acc * src0 + src1`. `acc` is left as it is."""


@lane_op(Form(_axpy_from, (*FLOATS, *INT64S)), aliases=ACCUMULATOR)
def axpy_acc(acc: Reg, src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src * scalar + acc`. `acc` is left as it is."""


@pure_op(
    Form("vmulscvt({dst}, {src}, {scalar}, {preg}, {layout})", (F32,), dst=F16),
    layout=[CastLayout.ZERO, CastLayout.ONE],
    aliases=MASK,
    is_lanewise=True,
)
def muls_cast(src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, layout: CastLayout | None = None) -> Reg:
    """`src * scalar` as FP16, with ties away from zero.

    The results go to the even (ZERO) or the odd (ONE) lanes, and the others are 0.
    """
