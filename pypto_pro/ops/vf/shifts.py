"""Shifts."""

from __future__ import annotations

from pypto_pro.dtypes import INT64S, NATIVE_INTS, U32, signed
from pypto_pro.enums import MergeMode
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.common import ZEROING
from pypto_pro.schema import Code, Form, Operand, vector_op
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Integer, known
from pypto_pro.staging.values import Mask, Reg

__all__ = ["shift_left"]


def _check_count(shift: Reg | Integer) -> None:
    if isinstance(count := known(shift), int) and count < 0:
        fail("out-of-range", f"{site().name} by {count}: the effect of a negative count is undefined", at="shift")


def _shift_pair_left(code: Code, dst: Operand, src: Operand, shift: Operand, preg: Operand) -> None:
    words, (low, high) = pairs.word_mask(code, preg), pairs.split(code, src, "value")
    carried = code.register(U32, "carried")
    code(
        f"vshrs({carried}, {low}, (int16_t){32 - shift.value}, {words}, MODE_ZEROING)",
        f"vshls({high}, {high}, {shift:int16}, {words}, MODE_ZEROING)",
        f"vor({high}, {high}, {carried}, {words}, MODE_ZEROING)",
        f"vshls({low}, {low}, {shift:int16}, {words}, MODE_ZEROING)",
    )
    pairs.join(code, dst, pairs.Pair(low, high))


@vector_op(
    Form("vshl({dst}, {src}, {shift}, {preg}, {mode})", NATIVE_INTS, shift=tuple(map(signed, NATIVE_INTS))),
    Form("vshls({dst}, {src}, {shift:int16}, {preg}, {mode})", NATIVE_INTS, shift=int),
    Form(_shift_pair_left, INT64S, shift=int),
    check=_check_count,
    mode=ZEROING,
)
def shift_left(src: Reg, shift: Reg | Integer, preg: Mask, /, *, mode: MergeMode | None = None) -> Reg:
    """Shift each lane left, all by one count or each by its own.

    A count above the lane's width gives 0; a negative count is undefined. Lanes outside `preg` become 0.
    """
