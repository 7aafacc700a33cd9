"""Views of global memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import TensorLayout
from pypto_pro.core.machine import CROSS_CORE_IDS, per_block
from pypto_pro.ops import bounds, structs
from pypto_pro.ops.sync import check_id
from pypto_pro.schema import Effect, Form, Handle, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail, named, site, span_of
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Pointer, Tensor

__all__ = ["addptr", "make_ptr", "make_tensor", "set_stride", "tensor_view"]

HAND_OVER = "pl._hand_over_memory"
BOX_ROWS = 16


@macro(aliases={"source": "ptr", "strides": "stride"})
def make_tensor(
    ptr: Pointer | Tensor,
    shape: Sequence[Integer],
    stride: Sequence[Integer] | None = None,
    dtype: DataType | None = None,
    *,
    depth: int | None = None,
    fwd_ids: Sequence[int] | None = None,
    bwd_ids: Sequence[int] | None = None,
) -> Tensor:
    """A tensor over the memory at `ptr`. Strides count elements, and are row-major unless given.

    With `fwd_ids` or `bwd_ids`, a pipelined loop hands it from one stage to another, as it does a tile group. `shape`
    then describes one of `depth` slots, which follow one another in memory, and iteration `i` uses slot `i % depth`.
    """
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
    if depth is not None and depth < 1:
        fail("bad-value", f"a tensor needs at least one slot, but depth gives {depth}", at="depth")
    if fwd_ids or bwd_ids:
        return _handed_over(tensor, depth, fwd_ids or (), bwd_ids or ())
    return tensor


def _handed_over(tensor: Tensor, depth: int | None, forward: Sequence[int], backward: Sequence[int]) -> Tensor:
    depth = depth or len(forward or backward)
    for name, ids in (("fwd_ids", forward), ("bwd_ids", backward)):
        if ids and len(ids) != depth:
            fail("bad-shape", f"the tensor has {depth} slots, but {name} gives it {len(ids)}", at=name)
        for event in ids:
            check_id(name, event, CROSS_CORE_IDS)
    if tensor.dtype.bits < 8:
        fail("unsupported-dtype", "a tensor of 4-bit values cannot have slots", "hand it over as UINT8", at="dtype")
    elements: Integer = 0
    for extent, stride in zip(tensor.shape, tensor.strides, strict=True):
        elements = scalars.binary("max", elements, scalars.widen(extent) * stride)
    slot_bytes = scalars.saved(elements * tensor.dtype.size, "slot_bytes")
    name = site().targets[0] if len(site().targets) == 1 else "tensor"
    with named(name):
        first_slot = _hand_over_memory(tensor.pointer, slot_bytes, name=name, forward=forward, backward=backward)
    return replace(tensor, pointer=first_slot)


@kernel_op(Form("{start}", start=object, dst=object), effect=Effect.READS, result=lambda start: start.type)
def _hand_over_memory(
    start: Handle[Pointer], slot_bytes: Integer, *, name: str, forward: Sequence[int], backward: Sequence[int]
) -> Pointer:
    """Gives the first slot. The pipeline pass moves each stage on from there."""


@macro()
def tensor_view(tensor: Tensor, offset: Integer | Sequence[Integer], shape: Sequence[Integer]) -> Tensor:
    """A part of `tensor`, with its dtype and strides. `offset` is one index for each axis, or a count of elements.

    Unlike a slice, it is not cut to fit.
    """
    rank = len(tensor.shape)
    if len(shape) != rank:
        fail("bad-shape", f"the tensor has {rank} axes, but the view's shape has {len(shape)}", at="shape")
    if tensor.layout is TensorLayout.NZ or tensor.pitch is not None:
        message = "a view keeps its tensor's strides, so that cannot be NZ or have them changed by pl.set_stride"
        fail("bad-layout", message, "give pl.load the offsets", at="tensor")
    if isinstance(offset, Sequence):
        if len(offset) != rank:
            fail("bad-shape", f"the tensor has {rank} axes, but there are {len(offset)} offsets", at="offset")
        offset = flat_offset(offset, tensor.strides)
    part = make_tensor(advance(tensor.pointer, offset), shape, tensor.strides)
    return replace(part, layout=tensor.layout)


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
    stored = in_whole_boxes(shape, pointer.dtype) if layout is TensorLayout.NZ else shape
    if counts_packed_values(pointer.dtype, layout):  # but its strides count bytes, as its pointer does
        stored = (*stored[:-1], stored[-1] // 2)
    return Tensor(pointer, shape, strides or row_major(stored), layout, pitch, origin)


def counts_packed_values(dtype: DataType, layout: TensorLayout) -> bool:
    """Whether the last axis counts single 4-bit values. In other layouts it counts bytes."""
    return dtype.bits == 4 and layout is TensorLayout.NZ


def in_whole_boxes(shape: Sequence[Integer], dtype: DataType) -> tuple[Integer, ...]:
    """The shape that an NZ tensor takes in memory, where its last two axes are padded."""
    if len(shape) < 2:
        return tuple(shape)
    *batch, rows, columns = shape
    return (*batch, _round_up(rows, BOX_ROWS), _round_up(columns, per_block(dtype)))


def _round_up(extent: Integer, unit: int) -> Integer:
    rounded: Integer = (scalars.widen(extent) + (unit - 1)) // unit * unit
    return rounded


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
