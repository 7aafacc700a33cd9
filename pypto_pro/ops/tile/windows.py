"""The part of a tensor that one transfer moves, and how it is described to PTO."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from pypto_pro.core.dtypes import E8M0, I32, I64
from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.core.machine import per_block
from pypto_pro.core.types import TileType
from pypto_pro.ops import tensors
from pypto_pro.ops.tensors import BOX_ROWS as BOX_ROWS
from pypto_pro.ops.tile import views
from pypto_pro.schema import Code, Operand
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site, warn
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Pointer, Tensor, Tile, describe

ND, DN = TensorLayout.ND, TensorLayout.DN
NZ, ZN, NN, ZZ = TensorLayout.NZ, TensorLayout.ZN, TensorLayout.NN, TensorLayout.ZZ


class _Placement(NamedTuple):
    origin: Pointer
    row: Integer
    column: Integer
    layout: str


class Window(TypedDict):
    """The arguments in which a transfer keeps its window in the IR. The extents are the valid shape of its tile."""

    origin: Pointer
    """The tensor's pointer, advanced to the window's first element."""
    offsets: Sequence[Integer]
    shape: Sequence[Integer]
    """The tensor's, with the padding of an NZ tensor."""
    strides: Sequence[Integer]
    """Those of the tile's rows and columns. For an NZ tensor, the two are the shape of its last two axes."""
    axes: Sequence[int]
    """The tensor's axes along which the tile's rows and columns run."""
    layout: str
    """PTO's name for the arrangement."""
    on_axes: Sequence[Integer] | None
    """Whether the tile's rows, and its columns, are meant to stay on their axes. None if both are."""
    dense_axes: Integer | None
    """For a tile of one row, which may take whole matrices: the outer axes along which they lie back to back."""


class WindowOperands(NamedTuple):
    """A `Window`, as a form gets it."""

    origin: Operand
    offsets: Operand
    shape: Operand
    strides: Operand
    axes: Operand
    layout: Operand
    on_axes: Operand
    dense_axes: Operand
    matrices: Operand | None = None
    """Of a load that merges two axes: the extent of the inner one, and the stride of the outer."""


def axes_of(tile: Tile, tensor: Tensor, order: Sequence[int] | None) -> list[int]:
    """Those of the tile's rows and columns. A tensor with one axis is a single row, and has only the second."""
    rank = len(tensor.shape)
    if holds_scales(tile):
        if rank < 3 or scalars.known(tensor.shape[-1]) != 2:
            help = "with G = K / 32 groups, declare it [M, G / 2, 2] or [G / 2, N, 2]"
            fail("bad-shape", "a tensor of MX scales needs two matrix axes and a last axis of 2", help, at="tensor")
        rank -= 1
    if order is None:
        return list(range(rank))[-2:]
    if len(order) != min(rank, 2) or len(set(order)) != len(order) or not all(0 <= axis < rank for axis in order):
        fail("bad-shape", f"order must be two different axes from 0 to {rank - 1}, not {list(order)}", at="order")
    return list(order)


def window(tile: Tile, tensor: Tensor, offsets: Sequence[Integer], axes: list[int]) -> Window:
    _check_offsets(tensor, offsets)
    placement = _place(tile, tensor, offsets, axes)
    return Window(
        origin=placement.origin,
        offsets=offsets,
        shape=tensors.in_whole_boxes(tensor.shape, tensor.dtype) if tensor.layout is NZ else tensor.shape,
        strides=(placement.row, placement.column),
        axes=axes,
        layout=placement.layout,
        on_axes=_on_axes(tile, tensor, axes, placement),
        dense_axes=_dense_axes(tile, tensor, axes, placement),
    )


def _dense_axes(tile: Tile, tensor: Tensor, axes: list[int], placement: _Placement) -> Integer | None:
    """How many there are, counted from the innermost."""
    rank = len(tensor.shape)
    if rank < 3 or axes != [rank - 2, rank - 1] or placement.layout != "ND" or tensor.pitch is not None:
        return None
    if tile.shape[0] > 1 or tile.shape[1] == 1 or tile.dtype.bits < 8:
        return None
    count: Integer = rank - 2
    for axis, dense in enumerate(tensors.row_major(tensor.shape)[:-2]):
        if tensor.strides[axis] != dense:
            is_dense = scalars.truth(scalars.binary("eq", tensor.strides[axis], dense))
            count = scalars.select(is_dense, count, rank - 3 - axis)
    return count


def _on_axes(tile: Tile, tensor: Tensor, axes: list[int], placement: _Placement) -> tuple[Integer, Integer] | None:
    """After `set_stride`, and for packed values, a step in the tile need not be a step along an axis."""
    if tensor.layout is NZ or (tensor.pitch is None and tile.dtype.bits >= 8):
        return None
    if len(axes) == 1 or holds_scales(tile) or is_column_of_a_row(tile, tensor, axes):
        return False, False
    per_byte, last = max(8 // tile.dtype.bits, 1), len(tensor.shape) - 1
    row, column = (tensor.strides[axis] * (1 if axis == last else per_byte) for axis in axes)
    keeps_columns = scalars.binary("eq", placement.column, column)
    keeps_both = scalars.logical("all", keeps_columns, scalars.binary("eq", placement.row, row))
    if axes[1] != last:
        return keeps_both, keeps_both
    # A longer stride skips rows, unless the tile is wide enough to join them.
    is_longer = scalars.binary("gt", placement.row, row)
    is_narrow = scalars.binary("le", tile.shape[1], tensor.shape[last] * per_byte)
    skips_rows = scalars.logical("all", keeps_columns, scalars.logical("all", is_longer, is_narrow))
    return keeps_both, scalars.logical("any", keeps_both, skips_rows)


def _place(tile: Tile, tensor: Tensor, offsets: Sequence[Integer], axes: list[int]) -> _Placement:
    if tensor.layout is NZ:
        return _boxed_window(tile, tensor, offsets, axes)
    origin = tensor.pointer + tensors.flat_offset(offsets, tensor.strides)
    if holds_scales(tile):
        return _scale_window(tile, tensor, origin, axes)
    layout = _plain_layout(tile, axes)
    row, column = (tensor.shape[0] * tensor.strides[0], *(tensor.strides[axis] for axis in axes))[-2:]
    if is_column_of_a_row(tile, tensor, axes):
        row = column
    if tensor.pitch is None:
        _check_strides(tile, layout, axes, scalars.known(row), scalars.known(column))
    return _Placement(origin, *tensors.pitch(tensor, row, column), layout.name)


def declare(code: Code, tile: Operand, window: WindowOperands) -> str:
    """Writes the descriptor of a window, and gives its name."""
    assert isinstance(tile.type, TileType)
    origin, layout = window.origin, window.layout.value
    row, column = window.strides.items
    rows, columns = f"{tile:()}.GetValidRow()", f"{tile:()}.GetValidCol()"
    shape = "pypto::WindowShape"
    extents = f"{rows}, {columns}"
    strides = f"1, 1, 1, {row}, {column}"
    if layout == "NZ":
        width = _box_columns(origin, tile.type.target_memory)
        if tile.type.target_memory is MemorySpace.Acc:  # the pitch is taken from the shape
            rows = f"{row:()}"
        shape = f"Shape<1, -1, -1, {BOX_ROWS}, {width}>"
        extents = f"({columns} + {width - 1}) / {width}, ({rows} + {BOX_ROWS - 1}) / {BOX_ROWS}"
        strides = f"1, {row:()} * {width}, {BOX_ROWS * width}, {width}, 1"
    elif layout.startswith("MX"):
        shape = f"TileShape2D<{origin.ctype}, -1, -1, Layout::{layout}>"
        strides = f"1, 1, {row}, {column}, 1"
    if window.matrices and window.matrices.items:
        inner, outer_stride = window.matrices.items
        merged, extents = (rows, f"{inner}, {columns}") if layout == "ND" else (columns, f"{rows}, {inner}")
        shape = "Shape<1, 1, -1, -1, -1>"
        extents = f"({merged} + {inner:()} - 1) / {inner:()}, {extents}"
        strides = f"1, 1, {outer_stride}, {row}, {column}"
        kind = f"GlobalTensor<{origin.ctype}, {shape}, pypto::WindowStride, Layout::{layout}>"
    elif layout == "ND":
        kind = f"pypto::Window<{origin.ctype}>"
    elif layout == "DN":
        kind = f"pypto::Window<{origin.ctype}, Layout::DN>"
    else:
        kind = f"GlobalTensor<{origin.ctype}, {shape}, pypto::WindowStride, Layout::{layout}>"
    name = code.name("window")
    code(f"{kind} {name}({origin}, {shape}({extents}), pypto::WindowStride({strides}))")
    if positions := _positions_to_check(code, tile.type, window):
        numbers = ", ".join(f"{offset}, {extent}" for offset, extent in positions)
        if window.dense_axes.type:
            numbers += f", {window.dense_axes}"
        code(f"PYPTO_CHECK_AXES({name}, {numbers})")
    return name


class _Position(NamedTuple):
    """Where a window starts along one axis of its tensor."""

    offset: Operand
    extent: Operand

    def is_known_to_hold(self, length: int) -> bool:
        offset, extent = self.offset.value, self.extent.value
        return offset is not None and extent is not None and offset + length <= extent


def _positions_to_check(code: Code, tile: TileType, window: WindowOperands) -> list[_Position]:
    """What the CPU target needs to tell that a window leaves an axis, or nothing if it cannot leave one.

    That is the axis of the tile's rows, that of its columns, and any other whose offset is known only at run time.
    A tile that may take whole matrices needs all the others, from the innermost.
    """
    axes = [axis.value for axis in window.axes.items]
    positions = [_Position(*pair) for pair in zip(window.offsets.items, window.shape.items, strict=True)]
    if tile.dtype.bits == 4 and window.layout.value != "NZ":
        positions[-1] = _doubled(code, positions[-1])
    rows = positions[axes[0]] if len(axes) == 2 else _Position(code.constant(0, I64), code.constant(1, I64))
    columns = positions[axes[-1]]
    if holds_scales(tile) and tile.layout is ZZ:
        columns = _doubled(code, columns)
    elif holds_scales(tile):
        rows = _doubled(code, rows)
    elif tile.shape[1] == 1 and rows.extent.value == 1:  # one column and one row are the same run of memory
        rows, columns = columns, rows
    others = [
        position
        for axis, position in enumerate(positions)
        if axis not in axes and position.offset.value != 0 and not position.is_known_to_hold(1)
    ]
    if window.on_axes.items:
        keeps_rows, keeps_columns = window.on_axes.items
        outer = [_endless_unless(keeps_rows, position) for position in others]
        return [_endless_unless(keeps_rows, rows), _endless_unless(keeps_columns, columns), *outer]
    if not others and rows.is_known_to_hold(tile.shape[0]) and columns.is_known_to_hold(tile.shape[1]):
        return []
    if window.dense_axes.type:
        return [rows, columns, *reversed(positions[:-2])]
    return [rows, columns, *others]


def _endless_unless(condition: Operand, position: _Position) -> _Position:
    offset = f"{condition:()} ? {position.offset.cast(I64):()} : 0"
    extent = f"{condition:()} ? {position.extent.cast(I64):()} : {I64.limits[1]}"
    return _Position(Operand(offset, I64, is_compound=True), Operand(extent, I64, is_compound=True))


def _doubled(code: Code, position: _Position) -> _Position:
    """The tensor counts pairs, of scales or of 4-bit values."""

    def doubled(number: Operand) -> Operand:
        if number.value is not None:
            return code.constant(number.value * 2, I64)
        return Operand(f"{number.cast(I64):()} * 2", I64, is_compound=True)

    return _Position(doubled(position.offset), doubled(position.extent))


def is_column_of_a_row(tile: Tile, tensor: Tensor, axes: list[int]) -> bool:
    """One column and one row are the same run of memory."""
    return tile.shape[1] == 1 and (len(axes) == 1 or scalars.known(tensor.shape[axes[0]]) == 1)


def holds_scales(tile: Tile | TileType) -> bool:
    return tile.dtype is E8M0 and tile.layout in (ZZ, NN)


def _box_columns(tensor: Tensor | Operand, space: MemorySpace | None) -> int:
    """The fixpipe can split the accumulator's boxes for FP32, but not for INT32."""
    return BOX_ROWS if tensor.dtype is I32 and space is MemorySpace.Acc else per_block(tensor.dtype)


def check_offset_count(tensor: Tensor, offsets: Sequence[Integer]) -> None:
    if len(offsets) != len(tensor.shape):
        message = f"the tensor has {len(tensor.shape)} axes, but there are {len(offsets)} offsets"
        fail("bad-shape", message, "give one offset for each axis", at="offsets")


def _check_offsets(tensor: Tensor, offsets: Sequence[Integer]) -> None:
    check_offset_count(tensor, offsets)
    for axis, (offset, extent) in enumerate(zip(map(scalars.known, offsets), tensor.shape, strict=True)):
        if isinstance(offset, int) and (offset < 0 or (isinstance(extent, int) and offset >= extent)):
            fail("out-of-range", f"offset {offset} lies outside axis {axis} of the tensor", at="offsets")


def _plain_layout(tile: Tile, axes: list[int]) -> TensorLayout:
    """Whether rows (ND) or columns (DN) are read as runs of memory."""
    if tile.space is MemorySpace.Vec and tile.layout not in (ND, DN):
        message = f"{site().name} cannot change the layout of a Vec tile, and this one is {tile.layout.name}"
        fail("bad-layout", message, "use an ND tile, and pl.move to change its layout", at="tile")
    if tile.layout is not NZ or axes == sorted(axes):
        return DN if tile.layout in (DN, ZN) else ND
    if tile.dtype.bits == 4:
        fail("bad-layout", "4-bit values cannot be transposed into an NZ tile", "give it layout=pl.ZN", at="order")
    return DN


def _check_strides(tile: Tile, layout: TensorLayout, axes: list[int], row: Integer, column: Integer) -> None:
    extents = [fixed if fixed > 0 else full for fixed, full in zip(tile.type.valid_shape, tile.shape, strict=True)]
    if layout is ND:
        runs, length = extents
        between, along = row, column
    else:
        length, runs = extents
        along, between = row, column
    # A stride that is known only at run time may be 1, but hardly when the other one is.
    if length > 1 and along != 1 and (isinstance(along, int) or (between == 1 and runs > 1)):
        run = "row" if layout is ND else "column"
        message = f"{site().name} moves each {run} of this {tile.layout.name} tile as one run of memory, but the "
        message += f"tensor's stride along it is {along if isinstance(along, int) else 'not 1'}"
        if runs > 1 and axes != sorted(axes, reverse=layout is not ND):
            help = "an ascending order suits ND and NZ tiles; a descending one, such as [1, 0], suits DN, ZN and NZ"
            fail("bad-layout", message, help, at="order")
        # The chip runs this, and moves neighbouring elements.
        warn("ignored-stride", message, "let that axis of the tile run along the tensor's last", at="order")
    if tile.dtype.bits == 4 and runs > 1:
        message = "a tensor of 4-bit values is indexed in bytes, but a transfer counts its stride in values"
        warn("packed-stride", message, "state the strides in values with pl.set_stride", at="tensor")


def _scale_window(tile: Tile, tensor: Tensor, origin: Pointer, axes: list[int]) -> _Placement:
    row, column = tensors.pitch(tensor, *(tensor.strides[axis] for axis in axes))
    if scalars.known(tensor.strides[max(axes)]) != 2 or scalars.known(tensor.strides[-1]) != 1:
        fail("bad-layout", "pairs of MX scales must be neighbours along one of the two axes of order", at="order")
    side = "A" if tile.layout is ZZ else "B"
    if axes[0] < axes[1]:
        return _Placement(origin, row, column, f"MX_{side}_ND")
    return _Placement(origin, column, row, f"MX_{side}_DN")


def _boxed_window(tile: Tile, tensor: Tensor, offsets: Sequence[Integer], axes: list[int]) -> _Placement:
    if tensor.pitch is not None:
        fail("unsupported-option", "the strides of an NZ tensor cannot be changed by pl.set_stride", at="tensor")
    rank, width = len(tensor.shape), _box_columns(tensor, tile.space)
    if tile.layout is not NZ or axes != [rank - 2, rank - 1]:
        message = f"an NZ tensor of {tensor.dtype.name} cannot be moved to or from {describe(tile)} in this way"
        fail("bad-layout", message, "it takes an NZ tile, and the default order", at="tile")
    if any(dtype.bits == 4 for dtype in (tile.dtype, tensor.dtype)):
        _check_packed_boxes(tile, tensor)
    rows, columns = tensors.in_whole_boxes(tensor.shape, tensor.dtype)[-2:]
    row, column = map(scalars.widen, offsets[-2:])
    message = f"the column offset of an NZ tensor must be a multiple of {width}, not {{}}"
    scalars.require(scalars.is_multiple(column, width), "bad-shape", message, column, at="offsets")
    if width != per_block(tensor.dtype):
        message = f"an INT32 accumulator writes boxes of {width} columns, but this NZ tensor has room for {{}}"
        scalars.require(scalars.is_multiple(columns, width), "bad-shape", message, columns, at="tensor")
    if tensor.dtype.bits == 4:  # its pointer counts pairs
        width, column = width // 2, column // 2
    start = tensors.flat_offset([*offsets[:-2], row, column], [*tensor.strides[:-2], width, rows])
    return _Placement(tensor.pointer + start, rows, columns, "NZ")


def _check_packed_boxes(tile: Tile, tensor: Tensor) -> None:
    if not all(dtype.bits == 4 and dtype.is_float() for dtype in (tile.dtype, tensor.dtype)):
        message = f"unsupported dtype: an NZ tensor of {tensor.dtype.name} cannot be moved to or from {describe(tile)}"
        help = "for 4-bit values, give both an FP4 dtype; or move the bytes as UINT8, and pl.reinterpret the tile"
        fail("unsupported-dtype", message, help, at="tile")


def require_whole_boxes(tile: Tile, tensor: Tensor, offsets: Sequence[Integer]) -> None:
    """A store of a Vec tile writes all columns of each box. Only the tensor's padding may take the spare ones."""
    width, columns = per_block(tensor.dtype), views.valid_shape(tile)[1]
    reaches_the_end = scalars.is_between(scalars.widen(offsets[-1]) + columns, tensor.shape[-1], None)
    holds = scalars.logical("any", scalars.is_multiple(columns, width), reaches_the_end)
    message = f"a store to an NZ tensor writes whole boxes of {width} columns, but this tile has {{}} valid ones"
    scalars.require(holds, "bad-shape", message, columns, at="tile")
