"""Single elements of tiles and tensors, read and written by the scalar unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pypto_pro.core.dtypes import SCALARS
from pypto_pro.core.enums import MemorySpace, PipeType, TensorLayout
from pypto_pro.core.machine import Core
from pypto_pro.ops.tensors import flat_offset, row_major
from pypto_pro.schema import Effect, Form, Out, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer, Number, Scalar
from pypto_pro.staging.values import Pointer, Tensor, Tile, describe

__all__ = ["getval", "setval"]

_SPELLINGS = {"tile": "container", "tensor": "container", "index": "offset"}


@macro(aliases=_SPELLINGS)
def getval(container: Tile | Tensor, offset: Integer) -> Scalar:
    """The element that lies `offset` elements from the start of a Vec tile or a tensor."""
    _check(container, offset)
    value = _get_in_tile(container, offset) if isinstance(container, Tile) else _read(container.pointer + offset)
    return replace(value, is_loaded=True)


@macro(aliases=_SPELLINGS)
def setval(container: Tile | Tensor, offset: Integer, value: Number) -> None:
    """Write that element.

    A fraction is cut off, and the result of integer arithmetic wraps. Any other value must fit, with either sign.
    """
    _check(container, offset)
    value = scalars.stored(value, container.dtype)
    if isinstance(container, Tile):
        _set_in_tile(container, offset, value)
    else:
        _write(container.pointer + offset, value)


def offset_of(container: Tile | Tensor, indices: Sequence[Integer]) -> Integer:
    """Where `container[indices]` lies."""
    if len(indices) != len(container.shape):
        rank = len(container.shape)
        message = f"{describe(container)} has {rank} axes, so it needs {rank} indices, not {len(indices)}"
        fail(
            "bad-shape",
            message,
            "for a view, write `:` for each whole axis, as in x[row, :]" if len(indices) < rank else "",
        )
    indices = [_checked_index(container, axis, scalars.widen(index)) for axis, index in enumerate(indices)]
    if isinstance(container, Tensor):
        return flat_offset(indices, container.strides)
    by_columns = container.layout is TensorLayout.DN
    return flat_offset(indices, (1, container.shape[0]) if by_columns else row_major(container.shape))


def _checked_index(container: Tile | Tensor, axis: int, index: Integer) -> Integer:
    extent = container.shape[axis]
    if isinstance(container, Tile):  # a slice has its parent's shape
        extent = container.extents[axis] or extent
    is_inside = scalars.is_between(index, 0, extent - 1)
    if isinstance(is_inside, Scalar) and axis == 0 and isinstance(container, Tensor) and container.is_argument:
        return index  # the access itself is reported
    finding = "outside-tensor" if isinstance(container, Tensor) else "outside-tile"
    if isinstance(index, int) and index < 0 and isinstance(extent, Scalar):
        fail("out-of-range", f"index {index} is out of range: it must not be negative")
    message = f"index {{}} is out of range for axis {axis}: it must be in [0, {{}}]"
    scalars.require(is_inside, "out-of-range", message, index, extent - 1, finding=finding)
    if isinstance(index, Scalar) and isinstance(extent, int):
        return scalars.bounded(index.expr, extent - 1)
    return index


def _check(container: Tile | Tensor, offset: Integer) -> None:
    if container.dtype not in SCALARS:
        fail("unsupported-dtype", f"unsupported dtype: a scalar cannot be {container.dtype.name}", at="container")
    if not isinstance(container, Tile):
        return
    if container.space is not MemorySpace.Vec:
        fail("wrong-place", f"the scalar unit cannot reach {describe(container)}, only Vec tiles", at="container")
    count = container.shape[0] * container.shape[1]
    is_inside = scalars.is_between(offset, 0, count - 1)
    message = f"the offset must be in [0, {count - 1}], got {{}}"
    help = "a scalar tile access counts elements from the start of the tile"
    scalars.require(is_inside, "out-of-range", message, offset, help=help, at="offset", finding="outside-tile")


@kernel_op(
    Form("{tile:()}.GetValue({offset})", SCALARS),
    effect=Effect.READS,
    pipe=PipeType.S,
    core=Core.VECTOR,
)
def _get_in_tile(tile: Tile, offset: Integer) -> Scalar: ...


@kernel_op(Form("{tile:()}.SetValue({offset}, {value})", SCALARS), pipe=PipeType.S, core=Core.VECTOR)
def _set_in_tile(tile: Out[Tile], offset: Integer, value: Number) -> None: ...


@kernel_op(Form("pypto::read({element})", SCALARS), effect=Effect.READS, pipe=PipeType.S)
def _read(element: Pointer) -> Scalar: ...


@kernel_op(Form("pypto::write<{element.ctype}>({element}, {value})", SCALARS), pipe=PipeType.S)
def _write(element: Out[Pointer], value: Number) -> None: ...
