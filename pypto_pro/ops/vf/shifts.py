"""Shifts."""

from __future__ import annotations

from pypto_pro.core.dtypes import I16, I32, I64, INT64S, NATIVE_INTS, U32, signed
from pypto_pro.core.enums import MergeMode
from pypto_pro.core.types import RegType
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.lanewise import lane_op
from pypto_pro.ops.vf.pairs import Words
from pypto_pro.schema import Code, Form, Operand
from pypto_pro.staging.builder import site
from pypto_pro.staging.scalars import Integer, Scalar, is_between, is_integer, require
from pypto_pro.staging.values import ACTIVE, Mask, Reg

__all__ = ["shift_left", "shift_right"]

_ALL_OUT = 65
"""A count above every lane's width. Larger ones are cut to it before they are narrowed."""


def check_shift_count(shift: object, at: str) -> None:
    if isinstance(shift, int | Scalar) and is_integer(shift):
        message = f"{site().name} by {{}}: the effect of a negative count is undefined"
        require(is_between(shift, 0, None), "out-of-range", message, shift, at=at, finding="negative-shift")


def _check_count(shift: Reg | Integer) -> None:
    check_shift_count(shift, at="shift")


def _short_count(shift: Operand) -> str:
    """A scalar count as the INT16 that the instructions take."""
    if shift.value is not None:
        return f"(int16_t){min(shift.value, _ALL_OUT):d}"
    if shift.dtype.limits[1] <= I16.limits[1]:
        return f"{shift:int16}"
    return f"(int16_t)pypto::minimum(({shift.ctype}){shift:()}, ({shift.ctype}){_ALL_OUT})"


def _word_counts(code: Code, shift: Operand, words: Operand) -> Operand:
    """One count for each lane, in 32 bits. A count past the width stays past it."""
    if not isinstance(shift.type, RegType):
        counts = code.register(I32, "counts")
        code(f"vbr({counts}, (int32_t){_short_count(shift)})")
        return counts
    low, high = pairs.split(code, shift, "counts")
    code.zeroing("vmins", low, low, code.constant(_ALL_OUT, U32), words)
    code.zeroing("vmins", high.cast(I32), high.cast(I32), 1, words)
    code.zeroing("vshls", high, high, "(int16_t)7", words)
    code.zeroing("vor", low, low, high, words)
    return low.cast(I32)


class _Shift:
    """The forms of one direction. In a 64-bit lane, bits leave the `giver` word and enter the `taker`."""

    def __init__(self, instruction: str, opposite: str):
        self.instruction, self.opposite = instruction, opposite

    def forms(self) -> tuple[Form, ...]:
        by_lane = self.instruction + "({dst}, {src}, {shift}, {preg}, MODE_ZEROING)"
        return (
            Form(by_lane, NATIVE_INTS, shift=tuple(map(signed, NATIVE_INTS))),
            Form(self._by_scalar, NATIVE_INTS, shift=int),
            Form(self._pairs, INT64S, shift=I64),
            Form(self._pairs, INT64S, shift=int),
        )

    def _by_scalar(self, code: Code, dst: Operand, src: Operand, shift: Operand, preg: Operand) -> None:
        code.zeroing(f"{self.instruction}s", dst, src, _short_count(shift), preg)

    def _pairs(self, code: Code, dst: Operand, src: Operand, shift: Operand, preg: Operand) -> None:
        words = Words(code, preg, src.dtype)
        low, high = pair = words.read(src)
        giver, taker = (low, high) if self.instruction == "vshl" else (high.cast(words.high_type), low)
        if shift.value is None:
            self._by_counts(code, giver, taker, _word_counts(code, shift, words.mask), words.mask)
        else:
            self._by_constant(code, giver, taker, min(shift.value, _ALL_OUT), words.mask)
        pairs.join(code, dst, pair)

    def _by_constant(self, code: Code, giver: Operand, taker: Operand, count: int, mask: Operand) -> None:
        shift = f"{self.instruction}s"
        if count < 32:
            carried = code.register(U32, "carried")
            code.zeroing(f"{self.opposite}s", carried, giver.cast(U32), f"(int16_t){32 - count}", mask)
            code.zeroing(shift, taker, taker, f"(int16_t){count:d}", mask)
            code.zeroing("vor", taker, taker, carried, mask)
        else:
            code.zeroing(shift, taker.cast(giver.dtype), giver, f"(int16_t){count - 32}", mask)
        code.zeroing(shift, giver, giver, f"(int16_t){count:d}", mask)

    def _by_counts(self, code: Code, giver: Operand, taker: Operand, counts: Operand, mask: Operand) -> None:
        # Each case runs under its own mask, so that no active lane has a negative count.
        near, far = code.mask("near"), code.mask("far")
        rest, carried = code.register(I32, "rest"), code.register(U32, "carried")
        code(f"vcmps_lt({near}, {counts}, 32, {mask})", f"pnot({far}, {near}, {mask})")
        code.zeroing(self.instruction, taker, taker, counts, near)
        code.zeroing("vadds", rest, counts, -32, mask)
        code.zeroing(self.instruction, carried.cast(giver.dtype), giver, rest, far)
        code.zeroing("vor", taker, taker, carried, mask)
        code.zeroing("vneg", rest, rest, near)
        code.zeroing(self.opposite, carried, giver.cast(U32), rest, near)
        code.zeroing("vor", taker, taker, carried, mask)
        code.zeroing(self.instruction, giver, giver, counts, mask)


@lane_op(*_Shift("vshl", "vshr").forms(), check=_check_count)
def shift_left(src: Reg, shift: Reg | Integer, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """Shift each lane left, all by one count or each by its own. Signed lanes lose their sign bit like any other.

    A count of the lane's width or more gives 0; a negative count is undefined. Lanes outside `preg` become 0.
    """


@lane_op(*_Shift("vshr", "vshl").forms(), check=_check_count)
def shift_right(src: Reg, shift: Reg | Integer, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """Shift each lane right, all by one count or each by its own. Signed lanes are filled with their sign bit.

    A count of the lane's width or more gives 0, or -1 for a negative lane; a negative count is undefined.
    """
