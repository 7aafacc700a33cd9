"""Exponentials, logarithms, roots and quotients."""

from __future__ import annotations

from pypto_pro.dtypes import F32, FLOATS
from pypto_pro.enums import CastLayout
from pypto_pro.schema import Form, vector_op
from pypto_pro.staging.values import Mask, Reg

__all__ = ["exp_sub"]


@vector_op(
    Form("vexpdif({dst}, {src0}, {src1}, {preg}, {layout})", FLOATS, dst=F32),
    layout=[CastLayout.ZERO, CastLayout.ONE],
)
def exp_sub(src0: Reg, src1: Reg, preg: Mask, /, *, layout: CastLayout | None = None) -> Reg:
    """`exp(src0 - src1)`, computed and returned in FP32.

    From FP16, `layout` chooses the even (ZERO) or the odd (ONE) lanes, and the mask is read at those lanes.
    """
