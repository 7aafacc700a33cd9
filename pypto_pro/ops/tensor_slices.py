"""Views of a part of a tensor, written `x[row, :]` or `x[a:b, c:d]`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pypto_pro.core.enums import TensorLayout
from pypto_pro.ops import tensors
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Tensor, describe

_WHOLE = slice(None)


def slice_of(tensor: Tensor, indices: Sequence[Any]) -> Tensor:
    """As in numpy: an integer drops its axis, negative numbers count from the end, and slices are cut to fit."""
    indices = _for_each_axis(tensor, indices)
    _check_layout(tensor, indices)
    starts: list[Integer] = []
    shape: list[Integer] = []
    strides: list[Integer] = []
    for axis, (index, extent, stride) in enumerate(zip(indices, tensor.shape, tensor.strides, strict=True)):
        extent = scalars.widen(extent)
        if isinstance(index, slice):
            start, length = _span(index, extent)
            shape.append(length)
            strides.append(stride)
        else:
            start = _position(index, axis, extent)
        starts.append(start)
    pointer = tensor.pointer + tensors.flat_offset(starts, tensor.strides)
    return tensors.view(pointer, tuple(shape), tuple(strides), tensor.layout)


def _for_each_axis(tensor: Tensor, indices: Sequence[Any]) -> list[Any]:
    """Axes that `...` stands for, or that are left out at the end, are taken whole."""
    ellipses = [at for at, index in enumerate(indices) if index is ...]
    if len(ellipses) > 1:
        fail("bad-shape", "a subscript can have only one `...`")
    rank, given = len(tensor.shape), len(indices) - len(ellipses)
    if given > rank:
        fail("bad-shape", f"{describe(tensor)} has {rank} axes, but there are {given} indices")
    at = ellipses[0] if ellipses else len(indices)
    return [*indices[:at], *[_WHOLE] * (rank - given), *indices[at + 1 :]]


def _check_layout(tensor: Tensor, indices: Sequence[Any]) -> None:
    if tensor.pitch is not None:
        help = "take the view first, and call pl.set_stride on that"
        fail("unsupported-option", "a tensor whose strides pl.set_stride changes cannot be sliced", help)
    if tensor.layout is TensorLayout.NZ and any(index != _WHOLE for index in indices[-2:]):
        help = "slice only its batch axes, and give pl.load the offsets"
        fail("bad-layout", "the last two axes of an NZ tensor cannot be sliced", help)


def _span(index: slice, extent: Integer) -> tuple[Integer, Integer]:
    """The start and the length."""
    if scalars.known(index.step) not in (None, 1):
        help = "give pl.make_tensor the strides"
        fail("bad-shape", "a slice of a tensor cannot have a step", help)
    start = 0 if index.start is None else _bound(index.start, extent, "start")
    stop = extent if index.stop is None else _bound(index.stop, extent, "stop")
    if scalars.known(start) == 0:
        return 0, stop
    return start, scalars.saved(scalars.binary("max", stop - start, 0), "length")


def _bound(given: object, extent: Integer, name: str) -> Integer:
    bound = _integer(given)
    if scalars.known(bound) == 0:
        return 0
    if not scalars.is_non_negative(bound):
        bound = scalars.binary("max", _from_start(bound, extent), 0)
    inside: Integer = scalars.saved(scalars.binary("min", bound, extent), name)
    return inside


def _position(given: object, axis: int, extent: Integer) -> Integer:
    index = _integer(given)
    position = index if scalars.is_non_negative(index) else scalars.saved(_from_start(index, extent), "index")
    is_inside = scalars.is_between(position, 0, extent - 1)
    message = f"index {{}} is out of range for axis {axis}, whose extent is {{}}"
    scalars.require(is_inside, "out-of-range", message, index, extent, finding="outside-tensor")
    return position


def _from_start(index: Integer, extent: Integer) -> Integer:
    is_negative = scalars.truth(scalars.binary("lt", index, 0))
    position: Integer = scalars.select(is_negative, index + extent, index)
    return position


def _integer(index: Any) -> Integer:
    if not scalars.is_integer(index):
        fail("wrong-type", f"an index must be an integer, not {describe(index)}")
    index = scalars.known(index)
    if isinstance(index, Scalar) and index.dtype.limits[1] >= 2**63:  # it must not turn negative
        index = scalars.binary("min", index, 2**63 - 1)
    widened: Integer = scalars.shareable(scalars.widen(index))
    return widened
