"""Tensors that come in a list, which `pl.make_list_tensor_desc` has packed."""

from __future__ import annotations

from pypto_pro.core.dtypes import I64
from pypto_pro.core.enums import TensorLayout
from pypto_pro.ops import elements, tensors
from pypto_pro.schema import Effect, Form, Handle, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Pointer

__all__ = ["dynamic_input_dim", "dynamic_input_ptr"]

WORDS = "pl._words_of_list"


@macro()
def dynamic_input_ptr(desc: Pointer, i: Integer, /) -> Pointer:
    """The address of tensor `i` of a list, as a pointer of the dtype that `desc` is declared with."""
    i = _checked_position(i, _word(desc, 1))
    return _listed(desc, _word(desc, (_word(desc, 0) >> 3) + i))


@macro()
def dynamic_input_dim(desc: Pointer, i: Integer, axis: Integer, /) -> Scalar:
    """The extent of `axis` of tensor `i`, in a list that was packed with shapes."""
    header = _word(desc, 1)
    i, axis = _checked_position(i, header), scalars.widen(axis)
    rank = header & 0xFFFF_FFFF
    _require_below(axis, rank, "axis {} is out of range: the rank of the list's shapes is {}", at="axis")
    return _word(desc, 2 + i * (1 + rank) + axis)


def _checked_position(i: Integer, header: Scalar) -> Integer:
    position = scalars.widen(i)
    _require_below(position, header >> 32, "index {} is out of range: the list's length is {}", at="i")
    return position


def _require_below(number: Integer, limit: Integer, message: str, at: str) -> None:
    scalars.require(scalars.is_between(number, 0, limit - 1), "out-of-range", message, number, limit, at=at)


def _word(desc: Pointer, position: Integer) -> Scalar:
    return elements.getval(tensors.view(_words_of_list(desc), (1,), (), TensorLayout.ND), position)


@kernel_op(
    Form("((__gm__ int64_t*){desc:()})", desc=object, dst=object),
    effect=Effect.PURE,
    result=lambda desc: desc.cast(I64).type,
)
def _words_of_list(desc: Handle[Pointer]) -> Pointer:
    """A cast that also tells a launch that the parameter is a list."""


# Through `desc`, what a kernel does to the tensors counts as done to their list.
@kernel_op(
    Form("pypto::listed<{desc.ctype}>((uint64_t){address:()})", desc=object, dst=object),
    effect=Effect.READS,
    result=lambda desc: desc.type,
)
def _listed(desc: Handle[Pointer], address: Integer) -> Pointer: ...
