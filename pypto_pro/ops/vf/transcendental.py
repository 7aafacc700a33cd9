"""Exponentials, logarithms, roots and quotients.

The chip's instructions for these are within 1 ULP, and take subnormal operands and results as zero.
"""

from __future__ import annotations

import math

from pypto_pro.core.dtypes import F16, F32, FLOATS, DataType
from pypto_pro.core.enums import CastLayout, ExpAlgo, MergeMode
from pypto_pro.ops.vf import precise
from pypto_pro.ops.vf.arithmetic import muls
from pypto_pro.ops.vf.lanewise import MASK, WIDE_INTS, binary, binary_pairs, lane_op, unary
from pypto_pro.ops.vf.pairs import Words
from pypto_pro.schema import Expansion, Form, pure_op
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import ACTIVE, Mask, Reg

__all__ = ["div", "exp", "exp_sub", "ln", "log", "log2", "log10", "sqrt"]


def _check_algorithm(precision: bool | None, algo: ExpAlgo | None) -> None:
    if precision is not None and algo is not None and precision != (algo is ExpAlgo.PRECISION_1ULP_FTZ_FALSE):
        message = f"{site().name} got precision={precision}, which contradicts algo={algo.name}"
        fail("bad-call", message, "give only one; precision=True means PRECISION_1ULP_FTZ_FALSE", at="algo")


@lane_op(
    Expansion(precise.exp, FLOATS, precision=True),
    Expansion(precise.exp, FLOATS, algo=ExpAlgo.PRECISION_1ULP_FTZ_FALSE),
    unary("vexp", FLOATS),
    check=_check_algorithm,
)
def exp(
    src: Reg,
    preg: Mask = ACTIVE,
    /,
    *,
    mode: MergeMode | None = None,
    precision: bool | None = None,
    algo: ExpAlgo | None = None,
) -> Reg:
    """`e ** src`, within 1 ULP.

    A subnormal result becomes 0, unless `algo` is PRECISION_1ULP_FTZ_FALSE. `precision=True` means the same.
    """


def _logarithm(base: float) -> Expansion:
    def scale_ln(src: Reg, preg: Mask, precision: bool | None) -> Reg:
        return muls(ln(src, preg, precision=precision), 1 / math.log(base), preg)

    return Expansion(scale_ln, FLOATS)


_LN = Expansion(precise.ln, FLOATS, precision=True), unary("vln", FLOATS)


@lane_op(*_LN)
def ln(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None, precision: bool | None = None) -> Reg:
    """The natural logarithm, within 1 ULP. A subnormal operand counts as zero, unless `precision` is True."""


@lane_op(*_LN)
def log(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None, precision: bool | None = None) -> Reg:
    """The same as `ln`."""


@lane_op(_logarithm(2))
def log2(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None, precision: bool | None = None) -> Reg:
    """`ln(src)` times `1 / ln(2)`, each rounded to the dtype. So a power of two need not give a whole number."""


@lane_op(_logarithm(10))
def log10(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None, precision: bool | None = None) -> Reg:
    """`ln(src)` times `1 / ln(10)`, each rounded to the dtype."""


@lane_op(Expansion(precise.sqrt, FLOATS, precision=True), unary("vsqrt", FLOATS))
def sqrt(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None, precision: bool | None = None) -> Reg:
    """The square root, within 1 ULP. A subnormal operand counts as zero, unless `precision` is True."""


@lane_op(
    Expansion(precise.div_fp16, (F16,), precision=True),
    Expansion(precise.div_fp32, (F32,), precision=True),
    binary("vdiv", (*WIDE_INTS, *FLOATS)),
    binary_pairs(Words.div),
    fills_numbers=True,
)
def div(
    src0: Reg | Number,
    src1: Reg | Number,
    preg: Mask = ACTIVE,
    /,
    *,
    mode: MergeMode | None = None,
    precision: bool | None = None,
) -> Reg:
    """`src0 / src1`. Integers round toward zero, and a lane that is divided by 0 is undefined.

    Floats are within 1 ULP, and subnormal operands and results count as zero. `precision=True` keeps subnormals and
    corrects the last bit.
    """


@pure_op(
    Form("vexpdif({dst}, {src0}, {src1}, {preg}, {layout})", FLOATS, dst=F32),
    layout=[CastLayout.ZERO, CastLayout.ONE],
    aliases={**MASK, "src": "src0", "max_val": "src1"},
    fills_numbers=True,
    is_lanewise=True,
)
def exp_sub(
    src0: Reg | Number,
    src1: Reg | Number,
    preg: Mask = ACTIVE,
    layout: CastLayout | None = None,
    dtype: DataType | None = None,
) -> Reg:
    """`exp(src0 - src1)`, computed and returned in FP32, which is all that `dtype` may be.

    From FP16, `layout` chooses the even (ZERO) or the odd (ONE) lanes, and the mask is read at those lanes.
    """
