"""The shapes that lane-by-lane operations come in."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pypto_pro.core.dtypes import FLOATS_AND_BF16, INT16S, INT32S, INT64S, NATIVE_INTS, DTypes
from pypto_pro.core.enums import MergeMode
from pypto_pro.ops.vf.pairs import Pair, Words
from pypto_pro.schema import Code, Form, Operand, pure_op
from pypto_pro.schema.declare import Declared

NUMBERS = (*NATIVE_INTS, *FLOATS_AND_BF16)
WIDE_INTS = (*INT16S, *INT32S)
"""The integers that the chip multiplies, divides and reduces."""
ZEROING = [MergeMode.ZEROING]
ZEROING_OR_MERGING = [MergeMode.ZEROING, MergeMode.MERGING]
MASK = {"mask": "preg"}
ACCUMULATOR = {**MASK, "dst": "acc"}

Binary = Callable[[Words, Pair, Pair], Pair]


def is_merging(mode: MergeMode | None) -> bool:
    return mode is MergeMode.MERGING


def lane_op(*forms: Form, **facts: Any) -> Callable[[Declared], Declared]:
    """An operation under a mask, whose other lanes become 0 unless `facts` allows another mode."""
    return pure_op(
        *forms, **{"mode": ZEROING, "is_lanewise": True, **facts, "aliases": MASK | facts.get("aliases", {})}
    )


def unary(instruction: str, dtypes: DTypes, **columns: Any) -> Form:
    return Form(instruction + "({dst}, {src}, {preg}, MODE_ZEROING)", dtypes, **columns)


def binary(instruction: str, dtypes: DTypes) -> Form:
    return Form(instruction + "({dst}, {src0}, {src1}, {preg}, MODE_ZEROING)", dtypes)


def with_scalar(instruction: str, dtypes: DTypes) -> Form:
    return Form(instruction + "({dst}, {src}, {scalar}, {preg}, MODE_ZEROING)", dtypes)


def unary_pairs(method: Callable[[Words, Pair], Pair], dtypes: DTypes) -> Form:
    def write(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
        Words(code, preg, src.dtype).compute(dst, method, src)

    return Form(write, dtypes)


def binary_pairs(method: Binary, dtypes: DTypes = INT64S) -> Form:
    def write(code: Code, dst: Operand, src0: Operand, src1: Operand, preg: Operand) -> None:
        Words(code, preg, dst.dtype).compute(dst, method, src0, src1)

    return Form(write, dtypes)


def pairs_with_scalar(method: Binary) -> Form:
    def write(code: Code, dst: Operand, src: Operand, scalar: Operand, preg: Operand) -> None:
        Words(code, preg, dst.dtype).compute(dst, method, src, scalar)

    return Form(write, INT64S)


def accumulate(code: Code, instruction: str, dst: Operand, acc: Operand, *arguments: object) -> None:
    """An instruction that reads its destination, made to start from `acc`."""
    is_source = dst != acc and dst in arguments
    total = code.register(dst.dtype, "total") if is_source else dst
    if total != acc:
        code(f"vmov({total}, {acc})")
    code(f"{instruction}({total}, {', '.join(map(str, arguments))})")
    if total != dst:
        code(f"vmov({dst}, {total})")
