"""Logic on the bits of registers and of masks."""

from __future__ import annotations

from pypto_pro.core.dtypes import BOOL, FLOATS, FLOATS_AND_BF16, FP8S, INT64S, NATIVE_INTS, U32
from pypto_pro.core.enums import MergeMode
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.lanewise import binary, lane_op, unary
from pypto_pro.schema import Code, Form, Operand
from pypto_pro.staging.values import ACTIVE, Mask, Reg

__all__ = ["and_", "not_", "or_", "xor"]


def _logic(name: str) -> tuple[Form, ...]:
    def on_pairs(code: Code, dst: Operand, src0: Operand, src1: Operand, preg: Operand) -> None:
        code.zeroing(f"v{name}", *(x.cast(U32) for x in (dst, src0, src1)), pairs.both_words(code, preg))

    return (
        binary(f"v{name}", NATIVE_INTS),
        Form(on_pairs, INT64S),
        Form("v" + name + "({dst:u}, {src0:u}, {src1:u}, {preg}, MODE_ZEROING)", (BOOL, *FLOATS_AND_BF16, *FP8S)),
        Form("p" + name + "({dst}, {src0}, {src1}, {preg})", dst=Mask, src0=Mask, src1=Mask),
    )


@lane_op(*_logic("and"))
def and_(src0: Reg | Mask, src1: Reg | Mask, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg | Mask:
    """`src0 & src1` on the bits of two registers, or of two masks. What lies outside `preg` becomes 0."""


@lane_op(*_logic("or"))
def or_(src0: Reg | Mask, src1: Reg | Mask, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg | Mask:
    """`src0 | src1` on the bits of two registers, or of two masks. What lies outside `preg` becomes 0."""


@lane_op(*_logic("xor"))
def xor(src0: Reg | Mask, src1: Reg | Mask, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg | Mask:
    """`src0 ^ src1` on the bits of two registers, or of two masks. What lies outside `preg` becomes 0."""


def _invert_pairs(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
    code.zeroing("vnot", dst.cast(U32), src.cast(U32), pairs.both_words(code, preg))


@lane_op(
    unary("vnot", NATIVE_INTS),
    Form(_invert_pairs, INT64S),
    Form("vnot({dst:u}, {src:u}, {preg}, MODE_ZEROING)", (BOOL, *FLOATS)),
    Form("pnot({dst}, {src}, {preg})", dst=Mask, src=Mask),
)
def not_(src: Reg | Mask, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg | Mask:
    """`~src` on the bits of a register, or of a mask. What lies outside `preg` becomes 0."""
