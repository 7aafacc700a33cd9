"""Making masks."""

from __future__ import annotations

from pypto_pro.core.dtypes import BF16, F16, F32, INT16S, INT32S, INT64S, DataType
from pypto_pro.core.enums import MaskPattern, MaskWidth
from pypto_pro.ops.vf.carriers import lanes_of
from pypto_pro.schema import Code, Form, Operand, State, implicit, pure_op, vector_op
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer, known, require_32_bits
from pypto_pro.staging.values import Mask, Reg

__all__ = ["create_mask", "get_mask_spr", "mask_gen_with_reg_tensor", "update_mask"]

_LARGEST_COUNT = 2**31 - 1
_ANY_DTYPE = [F32, *(dtype for dtype in DataType if dtype is not F32)]


def _prefix_hints(scalar: Integer | None, dtype: DataType) -> dict[str, bool]:
    if not isinstance(count := known(scalar), int):
        return {}
    if count < 0:
        count += 2**32
    return {"is_full": count >= lanes_of(dtype), "any_width": count <= 1}


def _pattern_hints(pattern: MaskPattern, dtype: DataType) -> dict[str, bool]:
    prefix = int(pattern.name[2:]) if pattern.name.startswith("VL") else None
    return _prefix_hints({MaskPattern.ALL: lanes_of(dtype), MaskPattern.ALLF: 0}.get(pattern, prefix), dtype)


def _pattern_of_pairs(code: Code, dst: Operand, pattern: Operand) -> None:
    # Only the lower 32 of the 64 lanes survive the unpacking, so halves and quarters are taken of those.
    lanes = {MaskPattern.H: MaskPattern.VL16, MaskPattern.Q: MaskPattern.VL8}.get(pattern.value, pattern.value)
    code(f"{dst} = pset_b32({lanes.value})", f"punpack({dst}, {dst}, LOWER)")


@pure_op(
    Form(_pattern_of_pairs, dtype=INT64S),
    Form("pset_b{dtype.bits}({pattern})"),
    hints=_pattern_hints,
    pattern=list(MaskPattern),
    dtype=_ANY_DTYPE,
)
def create_mask(*, pattern: MaskPattern | None = None, dtype: DataType | None = None) -> Mask:
    """A fixed pattern over the lanes of `dtype`; by default all lanes of FP32."""


def full_mask(dtype: DataType) -> Mask:
    """All lanes of `dtype`, for a macro that needs a mask of its own."""
    with implicit():
        return create_mask(dtype=dtype)


def _first_lanes(code: Code, dst: Operand, scalar: Operand, dtype: Operand) -> None:
    count = code.name("count")  # the instruction counts its argument down, so it gets a copy
    # The CPU target takes a count with its top bit set for negative, and any large count selects the same lanes.
    is_huge = isinstance(scalar.value, int) and scalar.value > _LARGEST_COUNT
    value = str(_LARGEST_COUNT) if is_huge else f"{scalar:uint32}"
    code(f"uint32_t {count} = {value}", f"{dst} = plt_b{min(dtype.bits, 32)}({count}, POST_UPDATE)")
    if dtype.bits == 64:
        code(f"punpack({dst}, {dst}, LOWER)")


def _check_count(scalar: Integer) -> None:
    count = known(scalar)
    if isinstance(count, int) and count >= 0:  # `_first_lanes` clamps it
        return
    require_32_bits("the count of a mask", count, help="clamp it in the kernel", at="scalar")


@pure_op(Form(_first_lanes), check=_check_count, hints=_prefix_hints, dtype=_ANY_DTYPE)
def update_mask(scalar: Integer, /, *, dtype: DataType | None = None) -> Mask:
    """The first `scalar` lanes of `dtype`, or all if there are fewer. The count itself is left as it is.

    The chip takes the count as an unsigned 32-bit number, so a negative one would select every lane. To use such a
    mask is a mistake, and so is a run-time count that INT32 cannot hold.
    """


def _check_chunk(src: Reg, offset: int) -> None:
    if not 0 <= offset < src.dtype.bits:
        fail(
            "out-of-range",
            f"offset must be in [0, {src.dtype.bits - 1}] for {src.dtype.name}, got {offset}",
            at="offset",
        )


@pure_op(
    Form("movvp({dst}, {src:u}, {offset})", (*INT16S, *INT32S, F16, BF16, F32)),
    check=_check_chunk,
    hints=lambda: {"any_width": True},
)
def mask_gen_with_reg_tensor(src: Reg, /, *, offset: int = 0) -> Mask:
    """A mask from a register's bits: of N lanes, lane i is active if bit `offset * N + i` of `src` is set."""


@vector_op(
    Form("movp_{width}()"),
    hints=lambda width: {"dtype": F32 if width is MaskWidth.B32 else F16, "any_width": True},
    width=list(MaskWidth),
    uses=State.VECTOR_MASK,
)
def get_mask_spr(*, width: MaskWidth | None = None) -> Mask:
    """The mask that `pl.set_vec_mask` has set: its low 64 bits for 32-bit lanes, or all 128 for 16-bit lanes."""
