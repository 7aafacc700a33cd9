"""Arithmetic, lane by lane."""

from __future__ import annotations

from pypto_pro.dtypes import FLOATS_AND_BF16, NATIVE_INTS
from pypto_pro.enums import MergeMode, VFRoundMode
from pypto_pro.ops.vf.common import ZEROING
from pypto_pro.schema import Form, vector_op
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import Mask, Reg

__all__ = ["add", "adds", "truncate"]

NUMBERS = (*NATIVE_INTS, *FLOATS_AND_BF16)


@vector_op(Form("vadd({dst}, {src0}, {src1}, {preg}, {mode})", NUMBERS), mode=ZEROING)
def add(src0: Reg, src1: Reg, preg: Mask, /, *, mode: MergeMode | None = None) -> Reg:
    """`src0 + src1`."""


@vector_op(Form("vadds({dst}, {src}, {scalar}, {preg}, {mode})", NUMBERS), mode=ZEROING)
def adds(src: Reg, scalar: Number, preg: Mask, /, *, mode: MergeMode | None = None) -> Reg:
    """`src + scalar`."""


@vector_op(
    Form("vtrc({dst}, {src}, {round_mode}, {preg}, {mode})", FLOATS_AND_BF16),
    round_mode=[VFRoundMode[f"CAST_{name}"] for name in ("TRUNC", "RINT", "ROUND", "FLOOR", "CEIL")],
    mode=ZEROING,
)
def truncate(src: Reg, preg: Mask, /, *, round_mode: VFRoundMode | None = None, mode: MergeMode | None = None) -> Reg:
    """Round each lane to a whole number of the same float type, by default toward zero."""
