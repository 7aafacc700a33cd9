"""Arithmetic, lane by lane."""

from __future__ import annotations

from collections.abc import Callable

from pypto_pro import ir
from pypto_pro.core.dtypes import FLOATS, FLOATS_AND_BF16, I8, I16, I32, I64, INT32S, INT64S
from pypto_pro.core.enums import MergeMode, VFRoundMode
from pypto_pro.ops.vf.destinations import check_merge_target
from pypto_pro.ops.vf.lanewise import (
    NUMBERS,
    WIDE_INTS,
    ZEROING_OR_MERGING,
    Binary,
    binary,
    binary_pairs,
    is_merging,
    lane_op,
    pairs_with_scalar,
    unary,
    unary_pairs,
    with_scalar,
)
from pypto_pro.ops.vf.moves import full, move
from pypto_pro.ops.vf.pairs import Words, both_words
from pypto_pro.schema import Code, Expansion, Form, Operand
from pypto_pro.schema.declare import Declared
from pypto_pro.staging.constants import holds
from pypto_pro.staging.destination import Destination
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import ACTIVE, Mask, Reg

__all__ = [
    "abs",
    "abs_sub",
    "add",
    "addc",
    "adds",
    "leaky_relu",
    "max",
    "maxs",
    "min",
    "mins",
    "mul",
    "mull",
    "muls",
    "neg",
    "prelu",
    "relu",
    "sub",
    "subc",
    "subs",
    "truncate",
]

_SIGNED = (I8, I16, I32, *FLOATS)


def _mergeable(instruction: str, on_pairs: Binary) -> Callable[[Declared], Declared]:
    """Declares a binary operation that also takes MERGING, which the chip has only for moves."""

    def merge_pairs(code: Code, dst: Operand, src0: Operand, src1: Operand, preg: Operand) -> None:
        fresh = code.register(dst.dtype, "fresh")
        Words(code, preg, dst.dtype).compute(fresh, on_pairs, src0, src1)
        code(f"vmov({dst:uint32}, {fresh:uint32}, {both_words(code, preg)}, MODE_MERGING)")

    def decorate(function: Declared) -> Declared:
        def merge(src0: Reg, src1: Reg, preg: Mask, mode: MergeMode, destination: Destination) -> Reg | Mask:
            fresh = operation(src0, src1, preg)
            return move(fresh, preg, mode=mode, destination=destination)  # type: ignore[call-arg]

        declare = lane_op(
            Expansion(merge, NUMBERS, mode=MergeMode.MERGING),
            Form(merge_pairs, INT64S, mode=MergeMode.MERGING),
            binary(instruction, NUMBERS),
            binary_pairs(on_pairs),
            mode=ZEROING_OR_MERGING,
            fills_numbers=True,
            merges=is_merging,
            check=check_merge_target,
        )
        operation: Declared = declare(function)
        return operation

    return decorate


@_mergeable("vadd", Words.add)
def add(src0: Reg | Number, src1: Reg | Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src0 + src1`. Integers wrap; those of up to 32 bits saturate instead while CTRL bit 53 is set.

    With MERGING, lanes outside `preg` keep the value of the register that is assigned to.

    Here and in `sub`, `mul`, `div`, `max`, `min`, `abs_sub` and `exp_sub`, either operand may be a number, which is
    converted to the other's dtype.
    """


@lane_op(binary("vsub", NUMBERS), binary_pairs(Words.sub), fills_numbers=True)
def sub(src0: Reg | Number, src1: Reg | Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src0 - src1`. Integers overflow as in `add`."""


@lane_op(binary("vmul", (*WIDE_INTS, *FLOATS_AND_BF16)), binary_pairs(Words.mul), fills_numbers=True)
def mul(src0: Reg | Number, src1: Reg | Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src0 * src1`. Integers overflow as in `add`."""


@_mergeable("vmax", Words.max)
def max(src0: Reg | Number, src1: Reg | Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """The greater of the two. A NaN wins, and +0 is above -0. MERGING is as in `add`."""


@_mergeable("vmin", Words.min)
def min(src0: Reg | Number, src1: Reg | Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """The lesser of the two. A NaN wins, and -0 is below +0. MERGING is as in `add`."""


@lane_op(binary("vabsdif", FLOATS), binary_pairs(Words.abs_sub, (I64,)), fills_numbers=True)
def abs_sub(src0: Reg | Number, src1: Reg | Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`abs(src0 - src1)`, with the difference rounded or wrapped first."""


@lane_op(Form("vprelu({dst}, {src}, {slope}, {preg}, MODE_ZEROING)", FLOATS))
def prelu(src: Reg, slope: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src * slope` where the sign bit of `src` is set, and `src` elsewhere."""


@lane_op(with_scalar("vadds", NUMBERS), pairs_with_scalar(Words.add))
def adds(src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src + scalar`. Here and in the other scalar forms, `scalar` is first converted to the register's dtype."""


def _subtract_scalar(src: Reg, scalar: Scalar, preg: Mask) -> Reg:
    # No instruction subtracts a scalar. Adding a negation that has wrapped would saturate the wrong way.
    if isinstance(scalar.expr, ir.Const) and holds(src.dtype, -scalar.expr.value):
        return adds(src, -scalar.expr.value, preg)
    return sub(src, full(scalar, dtype=src.dtype), preg)


@lane_op(Expansion(_subtract_scalar, NUMBERS), pairs_with_scalar(Words.sub))
def subs(src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src - scalar`."""


@lane_op(with_scalar("vmuls", (*WIDE_INTS, *FLOATS)), pairs_with_scalar(Words.mul))
def muls(src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src * scalar`."""


@lane_op(with_scalar("vmaxs", NUMBERS), pairs_with_scalar(Words.max))
def maxs(src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """The greater of `src` and `scalar`, as in `max`."""


@lane_op(with_scalar("vmins", NUMBERS), pairs_with_scalar(Words.min))
def mins(src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """The lesser of `src` and `scalar`, as in `min`."""


@lane_op(with_scalar("vlrelu", FLOATS), aliases={"alpha": "scalar"})
def leaky_relu(src: Reg, scalar: Number, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`src * scalar` where the sign bit of `src` is set, and `src` elsewhere."""


@lane_op(Form("vmull({dst0}, {dst1}, {src0}, {src1}, {preg})", INT32S))
def mull(src0: Reg, src1: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> tuple[Reg, Reg]:
    """The low and the high word of the exact 64-bit product."""


@lane_op(Form("vaddcs({dst0}, {dst1}, {src0}, {src1}, {carry_src}, {preg})", INT32S), aliases={"carry_in": "carry_src"})
def addc(
    src0: Reg, src1: Reg, carry_src: Mask, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None
) -> tuple[Mask, Reg]:
    """The carry out, and the low word, of the unsigned sum `src0 + src1 + carry_src`."""


@lane_op(
    Form("vsubcs({dst0}, {dst1}, {src0}, {src1}, {borrow_src}, {preg})", INT32S), aliases={"borrow_in": "borrow_src"}
)
def subc(
    src0: Reg, src1: Reg, borrow_src: Mask, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None
) -> tuple[Mask, Reg]:
    """The carry out, and the low word, of the unsigned sum `src0 + ~src1 + borrow_src`.

    In both masks a set bit means no borrow, so a full `borrow_src` gives `src0 - src1`.
    """


@lane_op(unary("vabs", _SIGNED), unary_pairs(Words.abs, (I64,)))
def abs(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """The magnitude. The most negative integer stays as it is."""


@lane_op(unary("vneg", _SIGNED), unary_pairs(Words.neg, (I64,)))
def neg(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """`-src`. The most negative integer stays as it is."""


@lane_op(unary("vrelu", (I32, *FLOATS)), unary_pairs(Words.relu, (I64,)))
def relu(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """The greater of `src` and +0. A NaN stays."""


@lane_op(
    Form("vtrc({dst}, {src}, {round_mode}, {preg}, MODE_ZEROING)", FLOATS_AND_BF16),
    round_mode=[VFRoundMode[f"CAST_{name}"] for name in ("TRUNC", "RINT", "ROUND", "FLOOR", "CEIL")],
)
def truncate(
    src: Reg, preg: Mask = ACTIVE, mode: MergeMode | None = None, *, round_mode: VFRoundMode | None = None
) -> Reg:
    """Round each lane to a whole number of the same float type, by default toward zero."""
