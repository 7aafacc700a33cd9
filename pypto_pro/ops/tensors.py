"""Views of global memory."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import TensorLayout
from pypto_pro.ops import bounds, structs
from pypto_pro.schema import macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail, named, site, span_of
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Pointer, Tensor

__all__ = ["addptr", "make_ptr", "make_tensor", "set_stride"]


@macro(aliases={"source": "ptr", "strides": "stride"})
def make_tensor(
    ptr: Pointer | Tensor,
    shape: Sequence[Integer],
    stride: Sequence[Integer] | None = None,
    dtype: DataType | None = None,
) -> Tensor:
    """A tensor over the memory at `ptr`. Strides count elements, and are row-major unless given."""
    if not shape:
        fail("bad-shape", "a tensor needs at least one axis", at="shape")
    if any(isinstance(extent, int) and extent < 1 for extent in shape):
        fail("bad-shape", "the extents of a tensor must be positive", at="shape")
    for extent in shape:
        message = "the extents of a tensor must not be negative, got {}"
        scalars.require(scalars.is_between(extent, 0, None), "bad-shape", message, extent, at="shape")
    if stride and len(stride) != len(shape):
        fail("bad-shape", f"the shape has {len(shape)} axes, but there are {len(stride)} strides", at="stride")
    tensor = view(make_ptr(ptr, dtype), tuple(shape), tuple(stride or ()), TensorLayout.ND)
    if builder().sanitizes and isinstance(ptr, Tensor):
        bounds.require_view(tensor, ptr)
    return tensor


@macro(aliases={"source": "ptr"})
def make_ptr(ptr: Pointer | Tensor, dtype: DataType | None = None) -> Pointer:
    """The address of a tensor or pointer, as a pointer to `dtype`."""
    pointer = ptr.pointer if isinstance(ptr, Tensor) else ptr
    return pointer.cast(dtype or pointer.dtype)


@macro()
def addptr(ptr: Pointer, offset: Integer) -> Pointer:
    """`ptr + offset`: the pointer `offset` elements further on."""
    return advance(ptr, offset)


@macro(aliases={"strides": "stride"})
def set_stride(tensor: Tensor, stride: Sequence[Integer]) -> None:
    """Set the distances, in elements, between the rows and between the columns that later transfers move.

    Where a transfer starts is still worked out from the tensor's own strides.
    """
    if len(stride) != 2:
        fail("bad-shape", f"{site().name} takes [row stride, column stride], not {len(stride)} strides", at="stride")
    if tensor.pitch is None:
        builder().hindsight.restrided.add(tensor.origin)
        return
    for field, value in zip(("is_set", "row", "column"), (True, *stride), strict=True):
        structs.set_field(tensor.pitch, field, value)


def view(pointer: Pointer, shape: tuple[Integer, ...], strides: tuple[Integer, ...], layout: TensorLayout) -> Tensor:
    origin, pitch = span_of(), None
    if origin in builder().hindsight.restrided:
        with named("pitch"):
            pitch = structs.struct("Pitch", is_set=False, row=0, column=0)
    return Tensor(pointer, shape, strides or row_major(shape), layout, pitch, origin)


def row_major(shape: Sequence[Integer]) -> tuple[Integer, ...]:
    strides: list[Integer] = [1]
    for extent in shape[:0:-1]:
        strides.insert(0, extent * strides[0])
    return tuple(strides)


def flat_offset(indices: Sequence[Integer], strides: Sequence[Integer]) -> Integer:
    """In 64 bits, whatever the types of the indices."""
    total: Integer = 0
    for index, stride in zip(indices, strides, strict=True):
        total = total + scalars.widen(index) * stride
    return total


def advance(pointer: Pointer, count: Integer) -> Pointer:
    if pointer.dtype.bits < 8:
        help = "take it as pl.make_ptr(p, pl.DT_UINT8) and count bytes"
        fail("unsupported-dtype", f"a pointer to {pointer.dtype.name} cannot be advanced by elements", help)
    return pointer + count


def pitch(tensor: Tensor, row: Integer, column: Integer) -> tuple[Integer, Integer]:
    """The strides of a transfer: those given, unless `set_stride` has replaced them."""
    if tensor.pitch is None:
        return row, column
    is_set, *chosen = (structs.get_field(tensor.pitch, field) for field in ("is_set", "row", "column"))
    return scalars.select(is_set, chosen[0], row), scalars.select(is_set, chosen[1], column)
