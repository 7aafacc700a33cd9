"""Filling and copying registers."""

from __future__ import annotations

from pypto_pro.core.dtypes import F32, FLOATS, I32, I64, INT64S, NATIVE_INTS, SCALARS, U32, U64, DataType, signed
from pypto_pro.core.enums import DuplicatePos, IndexOrder, MergeMode
from pypto_pro.core.machine import REGISTER_BYTES
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.carriers import EVERY_DTYPE, all_lanes, carried, carried_mask, carrier
from pypto_pro.ops.vf.destinations import check_merge_target, filled_dtype
from pypto_pro.ops.vf.lanewise import ZEROING_OR_MERGING, is_merging
from pypto_pro.ops.vf.masks import full_mask
from pypto_pro.schema import Code, Form, Operand, pure_op, vector_macro
from pypto_pro.schema.lanes import loop_mask
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.destination import NO_DESTINATION, Destination
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import ACTIVE, Mask, Reg, describe

__all__ = ["arange", "full", "move", "move_acc"]

_MERGING = [MergeMode.MERGING]


@vector_macro(aliases={"scalar_or_src": "src", "mask": "preg"}, mode=ZEROING_OR_MERGING)
def full(
    src: Reg | Number,
    preg: Mask | None = None,
    /,
    *,
    dtype: DataType | None = None,
    mode: MergeMode | None = None,
    pos: DuplicatePos | None = None,
    destination: Destination = NO_DESTINATION,
) -> Reg:
    """Every active lane gets the number `src`, or the LOWEST (the default) or HIGHEST lane of the register `src`.

    A number can fill BOOL, any integer type, FP16, BF16 or FP32. Without `dtype` the result has the dtype of the
    register that it is assigned to, or else that of the number, which is FP32 for a float. A register may be of any
    dtype. With MERGING, lanes outside `preg` keep the target's old value.
    """
    if mode is MergeMode.MERGING and preg is None and loop_mask() is not None:
        preg = ACTIVE
    if mode is MergeMode.MERGING and preg is None:
        fail("bad-call", "vf.full needs a mask to merge by", "pass one as its second argument", at="mode")
    check_merge_target(mode, destination)
    if isinstance(src, Reg):
        if preg is None and src.dtype.size < 8:  # the instruction always takes a mask
            preg = full_mask(carrier(src.dtype))
        return _broadcast(src, preg, dtype=dtype, mode=mode, pos=pos, destination=destination)
    if pos:
        fail("bad-call", f"pos chooses a lane of a register, but vf.full got {describe(src)}", at="pos")
    dtype = dtype or filled_dtype(src, destination) or _own_dtype(src)
    return _fill(src, preg, dtype=dtype, mode=mode, destination=destination)


def _own_dtype(number: Number) -> DataType:
    dtype = scalars.dtype_of(number)
    if dtype in (I64, U64):
        fail("bad-call", "vf.full needs dtype= for an integer", f"pass one, or write a float to get {F32.name}")
    return dtype


def _write_words(code: Code, dst: Operand, words: pairs.Pair, preg: Operand, mode: Operand) -> None:
    if not preg.type:
        return pairs.join(code, dst, words)
    value = code.register(U32, "value")
    pairs.join(code, value, words)
    both = carried_mask(code, preg, dst.dtype)
    if mode.value is MergeMode.MERGING:
        return code(f"vmov({dst:uint32}, {value}, {both}, {mode})")
    code(f"vor({dst:uint32}, {value}, {value}, {both}, {mode})")


def _write_fill(code: Code, dst: Operand, src: Operand, preg: Operand, mode: Operand) -> None:
    if dst.bits == 64:
        return _write_words(code, dst, pairs.broadcast(code, src, "number"), preg, mode)
    dst = carried(dst)
    code(f"vdup({dst}, {src.cast(dst.dtype)}, {preg}, {mode})" if preg.type else f"vbr({dst}, {src.cast(dst.dtype)})")


def _one_value(preg: Mask | None, mode: MergeMode) -> dict[str, int]:
    return {"spacing": REGISTER_BYTES} if preg is None or (preg.is_full and mode is MergeMode.ZEROING) else {}


@pure_op(
    Form(_write_fill, SCALARS, preg=object),
    hints=_one_value,
    is_lanewise=True,
    merges=is_merging,
    mode=ZEROING_OR_MERGING,
)
def _fill(
    src: Number, preg: Mask | None, /, *, dtype: DataType, mode: MergeMode | None, destination: Destination
) -> Reg: ...


def _write_broadcast(code: Code, dst: Operand, src: Operand, preg: Operand, mode: Operand, pos: Operand) -> None:
    if dst.bits < 64:
        return code(f"vdup({carried(dst)}, {carried(src)}, {preg}, {pos}, {mode})")
    words, every = pairs.split(code, src, "source"), all_lanes(code, 32)
    code(*(f"vdup({word}, {word}, {every}, {pos}, MODE_ZEROING)" for word in words))
    _write_words(code, dst, words, preg, mode)


@pure_op(
    Form(_write_broadcast, EVERY_DTYPE, preg=Mask),
    Form(_write_broadcast, INT64S, preg=None),
    hints=_one_value,
    merges=is_merging,
    mode=ZEROING_OR_MERGING,
    pos=list(DuplicatePos),
)
def _broadcast(
    src: Reg,
    preg: Mask | None,
    /,
    *,
    dtype: DataType | None,
    mode: MergeMode | None,
    pos: DuplicatePos | None,
    destination: Destination,
) -> Reg: ...


def _count_signed(code: Code, dst: Operand, start: Operand, index_order: Operand) -> None:
    code(f"vci({dst:i}, {start.cast(signed(dst.dtype))}, {index_order})")


def _count_pairs(code: Code, dst: Operand, start: Operand, index_order: Operand) -> None:
    (low, high), (step, zero) = pairs.broadcast(code, start, "number"), pairs.new_pair(code, "step")
    every, carry = all_lanes(code, 32), code.mask("carry")
    # Counting down over 64 words from -32 gives 31 to 0 in the lower half.
    first = 0 if index_order.value is IndexOrder.INCREASE_ORDER else -32
    code(
        f"vci({step.cast(I32)}, {first}, {index_order})",
        f"vbr({zero}, 0u)",
        f"vaddc({carry}, {low}, {low}, {step}, {every})",
        f"vaddcs({carry}, {high}, {high}, {zero}, {carry}, {every})",
    )
    pairs.join(code, dst, pairs.Pair(low, high))


@pure_op(
    Form(_count_signed, NATIVE_INTS),
    Form(_count_pairs, INT64S),
    Form("vci({dst}, {start}, {index_order})", FLOATS),
    index_order=list(IndexOrder),
)
def arange(start: Number, /, dtype: DataType, *, index_order: IndexOrder | None = None) -> Reg:
    """Of N lanes, lane i gets `start + i`, or with DECREASE_ORDER `start + N - 1 - i`. Integers wrap."""


def _copy(code: Code, dst: Operand, src: Operand, preg: Operand) -> None:
    merging = f", {carried_mask(code, preg, dst.dtype)}, MODE_MERGING" if preg.type else ""
    code(f"vmov({carried(dst)}, {carried(src)}{merging})")


def _check_move(src: Reg | Mask, preg: Mask | None, mode: MergeMode, destination: Destination) -> None:
    if isinstance(src, Reg) and preg is not None and not preg.is_full:
        check_merge_target(mode, destination)


@pure_op(
    Form(_copy, EVERY_DTYPE, preg=object),
    Form("pmov({dst}, {src})", src=Mask, dst=Mask),
    Form("pmov({dst}, {src}, {preg})", src=Mask, dst=Mask),
    aliases={"mask": "preg"},
    check=_check_move,
    is_lanewise=True,
    merges=lambda preg: preg is not None,
    mode=_MERGING,
)
def move(src: Reg | Mask, preg: Mask | None = None, /, *, mode: MergeMode | None = None) -> Reg | Mask:
    """A copy of `src`. Lanes outside `preg` keep the target's old value, so in a new target they are undefined.

    A mask does not merge: the result is `src` and `preg`.
    """


def _merge(code: Code, dst: Operand, base: Operand, src: Operand, preg: Operand) -> None:
    code(f"vsel({carried(dst)}, {carried(src)}, {carried(base)}, {carried_mask(code, preg, dst.dtype)})")


@pure_op(
    Form(_merge, EVERY_DTYPE),
    Form("psel({dst}, {src}, {base}, {preg})", base=Mask, src=Mask, dst=Mask),
    aliases={"dst": "base"},
    is_lanewise=True,
    mode=_MERGING,
)
def move_acc(base: Reg | Mask, src: Reg | Mask, preg: Mask = ACTIVE, /, *, mode: MergeMode | None = None) -> Reg | Mask:
    """`src` in the active lanes and `base` in the others. `base` itself is left as it is."""
