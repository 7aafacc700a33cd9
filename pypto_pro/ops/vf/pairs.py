"""64-bit lanes as pairs of 32-bit words, since the chip has no 64-bit arithmetic.

A 64-bit register holds 32 lanes, low word first. A sequence splits it into two registers whose lower 32 lanes are
the words, computes on those, and joins them again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pypto_pro.core.dtypes import F32, I32, I64, U32, DataType
from pypto_pro.core.types import RegType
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


def both_words(code: Code, preg: Operand) -> Operand:
    """The mask that selects both words of each lane, where they lie in the 64-bit register."""
    words, both = word_mask(code, preg), code.mask("both_words")
    code(f"pintlv_b32({both}, {code.mask('spare')}, {words}, {words})")
    return both


def broadcast(code: Code, scalar: Operand, name: str) -> Pair:
    pair = new_pair(code, name)
    if scalar.value is None:
        low, high = f"{scalar:uint32}", f"(uint32_t)({scalar:uint64} >> 32)"
    else:
        low, high = (code.constant(scalar.value >> shift, U32).text for shift in (0, 32))
    code(f"vbr({pair.low}, {low})", f"vbr({pair.high}, {high})")
    return pair


class Words:
    """Wrapping 64-bit arithmetic under one mask. Each result is a new pair, whose inactive lanes are 0."""

    def __init__(self, code: Code, preg: Operand, dtype: DataType):
        self.code, self.preg, self.mask = code, preg, word_mask(code, preg)
        self.high_type = I32 if dtype is I64 else U32

    def compute(self, dst: Operand, method: Callable[..., Pair], *operands: Operand) -> None:
        join(self.code, dst, method(self, *map(self.read, operands)))

    def read(self, operand: Operand) -> Pair:
        """A register or a scalar."""
        return (split if isinstance(operand.type, RegType) else broadcast)(self.code, operand, "operand")

    def constant(self, value: int) -> Pair:
        return broadcast(self.code, self.code.constant(value, I64), "constant")

    def add(self, a: Pair, b: Pair) -> Pair:
        return self._with_carry("vaddc", a, b, "sum")

    def sub(self, a: Pair, b: Pair) -> Pair:
        return self._with_carry("vsubc", a, b, "difference")

    def mul(self, a: Pair, b: Pair) -> Pair:
        product = new_pair(self.code, "product")
        self.code(f"vmull({product.low}, {product.high}, {a.low}, {b.low}, {self.mask})")
        self.code.zeroing("vmula", product.high, a.low, b.high, self.mask)
        self.code.zeroing("vmula", product.high, a.high, b.low, self.mask)
        return product

    def mul_add(self, a: Pair, b: Pair, addend: Pair) -> Pair:
        return self.add(self.mul(a, b), addend)

    def neg(self, a: Pair) -> Pair:
        return self.sub(self.constant(0), a)

    def abs(self, a: Pair) -> Pair:
        return self._negate_where(a.high, a)

    def abs_sub(self, a: Pair, b: Pair) -> Pair:
        return self.abs(self.sub(a, b))

    def max(self, a: Pair, b: Pair) -> Pair:
        return self.select(self.compare("gt", a, b), a, b)

    def min(self, a: Pair, b: Pair) -> Pair:
        return self.select(self.compare("lt", a, b), a, b)

    def relu(self, a: Pair) -> Pair:
        return self.max(a, self.constant(0))

    def div(self, a: Pair, b: Pair) -> Pair:
        """Toward zero. A divisor of 0 gives all ones, but is the same mistake as in narrower lanes."""
        self.code(f"PYPTO_CHECK_DIVISORS({b.low}, {b.high})")
        if self.high_type is U32:
            quotient = self._divide_unsigned(a, b)
        else:
            sign = self.code.register(U32, "sign")
            self.code.zeroing("vxor", sign, a.high, b.high, self.mask)
            quotient = self._negate_where(sign, self._divide_unsigned(self.abs(a), self.abs(b)))
        return self.select(self.compare("eq", b, self.constant(0)), self.constant(-1), quotient)

    def compare(self, relation: str, a: Pair, b: Pair, high_type: DataType | None = None) -> Operand:
        """A mask over the words. The low words decide where the high ones tie."""
        by_low, by_high, tie = (self.code.mask(name) for name in ("by_low", "by_high", "tie"))
        highs = ", ".join(pair.high.cast(high_type or self.high_type).text for pair in (a, b))
        self.code(
            f"vcmp_{relation}({by_low}, {a.low}, {b.low}, {self.mask})",
            f"vcmp_{relation}({by_high}, {highs}, {self.mask})",
            f"vcmp_eq({tie}, {a.high}, {b.high}, {self.mask})",
            f"psel({by_low}, {by_low}, {by_high}, {tie})",
        )
        return by_low

    def select(self, condition: Operand, a: Pair, b: Pair) -> Pair:
        chosen = new_pair(self.code, "chosen")
        for word, if_set, if_clear in zip(chosen, a, b, strict=True):
            self.code(f"vsel({word}, {if_set}, {if_clear}, {condition})")
            self.code.zeroing("vor", word, word, word, self.mask)
        return chosen

    def _with_carry(self, instruction: str, a: Pair, b: Pair, name: str) -> Pair:
        result, carry = new_pair(self.code, name), self.code.mask("carry")
        self.code(
            f"{instruction}({carry}, {result.low}, {a.low}, {b.low}, {self.mask})",
            f"{instruction}s({carry}, {result.high}, {a.high}, {b.high}, {carry}, {self.mask})",
        )
        return result

    def _negate_where(self, sign: Operand, a: Pair) -> Pair:
        negative = self.code.mask("negative")
        self.code(f"vcmps_lt({negative}, {sign:int32}, 0, {self.mask})")
        return self.select(negative, self.neg(a), a)

    def _divide_unsigned(self, rest: Pair, divisor: Pair) -> Pair:
        # The reciprocal is made smaller by more than all the roundings add, so no estimate is too large. Each
        # settles 20 bits, and four leave the quotient short by 1 at most.
        code, inverse = self.code, self.code.register(F32, "inverse")
        code(f"vbr({inverse}, {code.constant(1 - 2**-21, F32)})")
        code.zeroing("vdiv", inverse, inverse, self._to_float(divisor), self.preg)
        quotient = self.constant(0)
        for _ in range(4):
            estimate = self._to_float(rest)
            code.zeroing("vmul", estimate, estimate, inverse, self.preg)
            part = self._from_float(estimate)
            quotient, rest = self.add(quotient, part), self.sub(rest, self.mul(part, divisor))
        return self.select(self.compare("ge", rest, divisor, U32), self.add(quotient, self.constant(1)), quotient)

    def _to_float(self, a: Pair) -> Operand:
        """An unsigned pair, in the even FP32 lanes. The chip converts only signed ones."""
        wide, result = self.code.register(I64, "wide"), self.code.register(F32, "estimate")
        join(self.code, wide, a)
        self.code.zeroing("vcvt", result, wide, self.preg, "ROUND_R", "PART_EVEN")
        self._add_where(result, "lt", 0, 2.0**64)
        return result

    def _from_float(self, value: Operand) -> Pair:
        wide = self.code.register(I64, "wide")
        self._add_where(value, "ge", 2.0**63, -(2.0**64))
        self.code.zeroing("vcvt", wide, value, self.preg, "ROUND_Z", "RS_DISABLE", "PART_EVEN")
        return split(self.code, wide, "part")

    def _add_where(self, value: Operand, relation: str, bound: float, amount: float) -> None:
        code, where, offset = self.code, self.code.mask("wraps"), self.code.register(F32, "offset")
        code(f"vcmps_{relation}({where}, {value}, {code.constant(bound, F32)}, {self.preg})")
        code.zeroing("vdup", offset, code.constant(amount, F32), where)
        code.zeroing("vadd", value, value, offset, self.preg)
