"""Sums, extremes and histograms of a register's lanes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pypto_pro.core.dtypes import FLOATS, INT32S, INT64S, U8, U16, U32
from pypto_pro.core.enums import BinType, HistType, MergeMode
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.carriers import all_lanes, fixed_mask
from pypto_pro.ops.vf.lanewise import ACCUMULATOR, MASK, WIDE_INTS, ZEROING, accumulate, lane_op, unary
from pypto_pro.ops.vf.pairs import Pair, Words
from pypto_pro.schema import Code, Form, Operand, pure_op
from pypto_pro.schema.declare import Declared
from pypto_pro.staging.values import ACTIVE, Mask, Reg

__all__ = ["histogram_acc", "histograms", "pair_reduce_sum", "reduce_max", "reduce_min", "reduce_sum"]

_REDUCED = (*WIDE_INTS, *FLOATS)
_BINS: dict[str, Any] = {"bin_type": list(BinType), "hist_type": list(HistType)}


def _reduction(name: str, on_pairs: Callable[..., None], **columns: Any) -> Callable[[Declared], Declared]:
    return pure_op(
        unary(f"vc{name}", _REDUCED, datablock=False, **columns),
        unary(f"vcg{name}", _REDUCED, datablock=True, **columns),
        Form(on_pairs, INT64S, datablock=False),
        datablock=[False, True],
        merge_mode=ZEROING,
        aliases={**MASK, "mode": "merge_mode"},
    )


def _sum_pairs(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
    # The low words are summed 16 bits at a time, which leaves room for their carries.
    words = Words(code, preg, src.dtype)
    (low, high), (middle, carried) = words.read(src), pairs.new_pair(code, "middle")
    first, carry = fixed_mask(code, 32, "VL1"), code.mask("carry")
    code.zeroing("vshrs", middle, low, "(int16_t)16", words.mask)
    code.zeroing("vshls", low, low, "(int16_t)16", words.mask)
    code.zeroing("vshrs", low, low, "(int16_t)16", words.mask)
    for part in (low, middle, high):
        code.zeroing("vcadd", part, part, words.mask)
    code.zeroing("vshrs", carried, middle, "(int16_t)16", first)
    code.zeroing("vshls", middle, middle, "(int16_t)16", first)
    code(
        f"vaddc({carry}, {low}, {low}, {middle}, {first})",
        f"vaddcs({carry}, {high}, {high}, {carried}, {carry}, {first})",
    )
    pairs.join(code, dst, Pair(low, high))


def _extreme_of_pairs(instruction: str) -> Callable[..., None]:
    def write(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
        words = Words(code, preg, src.dtype)
        value, best, ties = words.read(src), pairs.new_pair(code, "best"), words.mask
        every, first = all_lanes(code, 32), fixed_mask(code, 32, "VL1")
        for word, extreme in (
            (value.high.cast(words.high_type), best.high.cast(words.high_type)),
            (value.low, best.low),
        ):
            code.zeroing(instruction, extreme, word, ties)
            code.zeroing("vdup", extreme, extreme, every, "POS_LOWEST")
            code(f"vcmp_eq({ties}, {word}, {extreme}, {ties})")
        # The index is found apart: an inactive lane could tie with the extreme low word.
        index = code.register(U32, "index")
        code.zeroing("vdup", index, "1u", ties)
        code.zeroing("vcmax", index, index, every)
        code(f"vsel({best.low}, {best.low}, {index}, {first})")
        code.zeroing("vdup", best.high, best.high, first, "POS_LOWEST")
        pairs.join(code, dst, best)

    return write


@_reduction("add", _sum_pairs, dst=(*INT32S, *INT32S, *FLOATS))
def reduce_sum(
    src: Reg, preg: Mask = ACTIVE, /, *, datablock: bool | None = None, merge_mode: MergeMode | None = None
) -> Reg:
    """The sum of the active lanes, in lane 0; with `datablock`, that of each 32 bytes, in lanes 0 to 7. The rest are 0.

    Neighbours are added in a balanced tree, and floats are rounded at each level. 16-bit integers give 32 bits.
    """


@_reduction("max", _extreme_of_pairs("vcmax"))
def reduce_max(
    src: Reg, preg: Mask = ACTIVE, /, *, datablock: bool | None = None, merge_mode: MergeMode | None = None
) -> Reg:
    """The greatest active lane, in lane 0, and its first index as an integer's bits, in lane 1. The rest are 0.

    A NaN wins. With `datablock`, lanes 0 to 7 get the greatest of each 32 bytes, and there is no index.
    """


@_reduction("min", _extreme_of_pairs("vcmin"))
def reduce_min(
    src: Reg, preg: Mask = ACTIVE, /, *, datablock: bool | None = None, merge_mode: MergeMode | None = None
) -> Reg:
    """The least active lane and its first index, laid out as in `reduce_max`."""


@lane_op(unary("vcpadd", FLOATS), is_lanewise=False)
def pair_reduce_sum(src: Reg, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg:
    """Lane `i` gets `src[2 * i] + src[2 * i + 1]`, and the upper half is 0. Inactive lanes count as 0."""


@pure_op(Form("{hist_type}({dst}, {src}, {preg}, {bin_type})", (U8,), dst=U16), accumulates=True, aliases=MASK, **_BINS)
def histograms(
    src: Reg, preg: Mask = ACTIVE, /, *, bin_type: BinType | None = None, hist_type: HistType | None = None
) -> Reg:
    """Count the active bytes into the 128 bins of the register that is assigned to, adding to what they hold.

    Bin `n` stands for the value `n` (BIN0) or `n + 128` (BIN1). It counts the bytes up to that value (ACCUMULATE),
    or those equal to it (FREQUENCY).
    """


def _count_from(
    code: Code, dst: Operand, acc: Operand, src: Operand, preg: Operand, bin_type: Operand, hist_type: Operand
) -> None:
    accumulate(code, hist_type.text, dst, acc, src, preg, bin_type)


@pure_op(Form(_count_from, (U16,), src=U8), aliases=ACCUMULATOR, **_BINS)
def histogram_acc(
    acc: Reg, src: Reg, preg: Mask = ACTIVE, /, *, bin_type: BinType | None = None, hist_type: HistType | None = None
) -> Reg:
    """As `histograms`, but the counts are added to those of `acc`, which is left as it is."""
