"""Making masks."""

from __future__ import annotations

from pypto_pro.dtypes import F32, INT64S, DataType
from pypto_pro.enums import MaskPattern
from pypto_pro.schema import Code, Form, Operand, vector_op
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Mask

__all__ = ["create_mask", "update_mask"]

_ANY_DTYPE = [F32, *(dtype for dtype in DataType if dtype is not F32)]


def _pattern_of_pairs(code: Code, dst: Operand, pattern: Operand) -> None:
    # Only the lower 32 of the 64 lanes survive the unpacking, so halves and quarters are taken of those.
    lanes = {MaskPattern.H: MaskPattern.VL16, MaskPattern.Q: MaskPattern.VL8}.get(pattern.value, pattern.value)
    code(f"{dst} = pset_b32({lanes.value})", f"punpack({dst}, {dst}, LOWER)")


@vector_op(
    Form(_pattern_of_pairs, dtype=INT64S),
    Form("pset_b{dtype.bits}({pattern})"),
    pattern=list(MaskPattern),
    dtype=_ANY_DTYPE,
)
def create_mask(*, pattern: MaskPattern | None = None, dtype: DataType | None = None) -> Mask:
    """A fixed pattern over the lanes of `dtype`."""


def _first_lanes(code: Code, dst: Operand, scalar: Operand, dtype: Operand) -> None:
    count = code.name("count")  # the instruction counts its argument down, so it gets a copy
    code(f"uint32_t {count} = {scalar:uint32}", f"{dst} = plt_b{min(dtype.bits, 32)}({count}, POST_UPDATE)")
    if dtype.bits == 64:
        code(f"punpack({dst}, {dst}, LOWER)")


@vector_op(Form(_first_lanes), dtype=_ANY_DTYPE)
def update_mask(scalar: Integer, /, *, dtype: DataType | None = None) -> Mask:
    """The first `scalar` lanes of `dtype`, or all if there are fewer. The count itself is left as it is.

    The count is taken as an unsigned 32-bit number, so a negative one selects every lane.
    """
