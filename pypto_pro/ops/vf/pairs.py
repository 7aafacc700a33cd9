"""64-bit lanes as pairs of 32-bit words, since the chip has no 64-bit arithmetic.

A 64-bit register holds 32 lanes, low word first. A sequence splits it into two registers whose lower 32 lanes are
the words, computes on those, and joins them again.
"""

from __future__ import annotations

from typing import NamedTuple

from pypto_pro.dtypes import U32
from pypto_pro.schema import Code, Operand


class Pair(NamedTuple):
    low: Operand
    high: Operand


def new_pair(code: Code, name: str) -> Pair:
    return Pair(code.register(U32, f"{name}_low"), code.register(U32, f"{name}_high"))


def split(code: Code, wide: Operand, name: str) -> Pair:
    """Lanes 32 to 63 of the words repeat the first 32; `word_mask` leaves them out."""
    pair = new_pair(code, name)
    code(f"vdintlv({pair.low}, {pair.high}, {wide:uint32}, {wide:uint32})")
    return pair


def join(code: Code, wide: Operand, pair: Pair) -> None:
    code(f"vintlv({wide:uint32}, {code.register(U32, 'spare')}, {pair.low}, {pair.high})")


def word_mask(code: Code, preg: Operand) -> Operand:
    """The mask that selects the same lanes among the words."""
    words = code.mask("words")
    code(f"ppack({words}, {preg}, LOWER)")
    return words
