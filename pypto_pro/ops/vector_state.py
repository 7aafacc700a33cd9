"""The special registers through which a kernel and its vector functions talk."""

from __future__ import annotations

from pypto_pro.core.dtypes import I64
from pypto_pro.core.machine import Core
from pypto_pro.schema import Effect, Form, State, kernel_op
from pypto_pro.staging.scalars import Integer, Scalar

__all__ = ["get_spr", "reset_mask", "set_mask_count", "set_mask_norm", "set_vec_mask"]


@kernel_op(Form("get_ar()", dst=I64), core=Core.VECTOR, effect=Effect.READS, uses=State.SQUEEZE_COUNT)
def get_spr() -> Scalar:
    """The bytes that squeezed stores have written since `vf.clear_spr`."""


@kernel_op(
    Form("set_vector_mask({mask_high:uint64}, {mask_low:uint64})"),
    core=Core.VECTOR,
    uses=State.MASK_MODE,
    sets=State.VECTOR_MASK,
)
def set_vec_mask(mask_high: Integer, mask_low: Integer) -> None:
    """Set the 128 bits that `vf.get_mask_spr` reads, from two 64-bit halves."""


@kernel_op(Form("set_vector_mask((uint64_t)-1, (uint64_t)-1)"), core=Core.VECTOR, sets=State.VECTOR_MASK)
def reset_mask() -> None:
    """Set all 128 bits that `vf.get_mask_spr` reads."""


@kernel_op(Form("set_mask_count()"), core=Core.VECTOR, sets=State.MASK_MODE)
def set_mask_count() -> None:
    """Have the low half given to `set_vec_mask` stand for a number of elements."""


@kernel_op(Form("set_mask_norm()"), core=Core.VECTOR, sets=State.MASK_MODE)
def set_mask_norm() -> None:
    """Have each bit given to `set_vec_mask` stand for one element, as it does when a kernel starts."""
