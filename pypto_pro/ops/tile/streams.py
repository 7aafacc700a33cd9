"""Loops that move tensors through rotating buffers, a piece at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.enums import TensorLayout
from pypto_pro.core.machine import Core, per_block
from pypto_pro.ops.tile import groups, placement, transfer, views
from pypto_pro.ops.tile.fences import fence
from pypto_pro.schema import Form, Handle, kernel_op, macro
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail, named, site
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Aggregate, Group, Tensor, Tile

__all__ = ["stream"]


@dataclass(frozen=True)
class Stream(Aggregate):
    noun = "a pl.stream"
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    buffers: tuple[Group, ...]
    """One group for each of the inputs, then of the outputs."""
    size: tuple[int, ...]

    @property
    def shape(self) -> tuple[Integer, ...]:
        return tuple(scalars.widen(extent) for extent in (*self.inputs, *self.outputs)[0].shape)

    def __iter__(self) -> Iterator[Any]:
        """The frontend translates a `for` loop itself, so only `enumerate`, `zip` and their like come here."""
        raise TypeError(
            "a pl.stream must stand directly after the `in` of a `for` statement; "
            "give one stream all the views, and count the pieces in a variable"
        )

    def pieces(self, axis: int) -> Integer:
        count: Integer = (self.shape[axis] + (self.size[axis] - 1)) // self.size[axis]
        return count

    def trips(self) -> Integer:
        return self.pieces(0) if len(self.size) == 1 else self.pieces(0) * self.pieces(1)


@dataclass(frozen=True)
class Piece:
    """What one trip works on."""

    offsets: list[Integer]
    valid_shape: list[Integer]
    tiles: tuple[Tile, ...]


@macro()
def stream(
    *views: Tensor, out: Tensor | Sequence[Tensor] | None = None, size: int | Sequence[int], depth: int = 2
) -> Stream:
    """In a `for` loop on a vector core: walks one-axis views of one length in pieces of `size` elements.

    With `size=[rows, columns]` it walks two-axis views of one shape, row-major. Each trip gives a loaded tile for each
    view, then an empty one for each of `out`, with the piece's valid shape. One tile is not wrapped in a tuple. Those
    of `out` are stored when the trip ends, also by `continue`. `break` and `return` are errors.

    Each view has `depth` buffers, which go on rotating across an outer loop, so that transfers overlap the work.
    """
    outputs = (out,) if isinstance(out, Tensor) else tuple(out or ())
    extents = (size,) if isinstance(size, int) else tuple(size)
    tensors = (*views, *outputs)
    if not tensors:
        fail("bad-call", "pl.stream needs a view to walk", "write pl.stream(x[row, :], out=y[row, :], size=4096)")
    if len(extents) not in (1, 2) or min(extents) < 1:
        fail("bad-shape", f"size must be a positive int or [rows, columns], not {size}", at="size")
    if depth < 1:
        fail("bad-value", f"depth must be at least 1, not {depth}", at="depth")
    runs_here(site().name, Core.VECTOR)
    for position, tensor in enumerate(tensors):
        _check_view(tensor, tensors[0], len(extents), at="views" if position < len(views) else "out")

    # Rows are whole 32-byte blocks. All tiles get one shape, so that they can meet in an operation.
    block = max(per_block(tensor.dtype) for tensor in tensors)
    rows = extents[0] if len(extents) == 2 else 1
    columns = (extents[-1] + block - 1) // block * block
    buffers = [
        _buffers(types.TileType((rows, columns), tensor.dtype), depth, _name(tensor, position < len(views)))
        for position, tensor in enumerate(tensors)
    ]
    return Stream(views, outputs, tuple(buffers), extents)


def begin_trip(stream: Stream, trip: Scalar, names: Sequence[str]) -> Piece:
    """Takes the next buffers, and loads the inputs. The tiles are called `names` in the C++."""
    positions: list[Integer] = [trip]
    if len(stream.size) == 2:
        across = scalars.binary("max", stream.pieces(1), 1)
        positions = [trip // across, trip % across]
    offsets, extents = [], []
    for position, size, whole in zip(positions, stream.size, stream.shape, strict=True):
        offsets.append(scalars.saved(position * size, "piece_start"))
        extents.append(scalars.saved(scalars.binary("min", whole - offsets[-1], size), "piece_size"))
    valid_shape = [1, *extents] if len(extents) == 1 else extents

    tiles = []
    for number, (group, name) in enumerate(zip(stream.buffers, names, strict=True)):
        with named(name):
            tile = groups.next(group)
        placement.mark_as_new(tile)
        views.set_validshape(tile, valid_shape)
        _begin_piece(tile, is_loaded=number < len(stream.inputs))
        tiles.append(tile)
    for tile, tensor in zip(tiles, stream.inputs, strict=False):
        transfer.load(tile, tensor, offsets)
    fence(tiles[0])
    return Piece(offsets, valid_shape, tuple(tiles))


def end_trip(stream: Stream, piece: Piece) -> None:
    """Stores the whole piece, even if the loop's body has narrowed a tile."""
    fence(piece.tiles[0])
    results = piece.tiles[len(stream.inputs) :]
    for tile, tensor in zip(results, stream.outputs, strict=True):
        views.set_validshape(tile, piece.valid_shape)
        transfer.store(tensor, tile, piece.offsets)
    if results:
        fence(results[0])


@kernel_op(Form("PYPTO_BEGIN_PIECE({tile}, {is_loaded})"))
def _begin_piece(tile: Handle[Tile], *, is_loaded: bool) -> None:
    """Tells the CPU target that what an earlier trip left in the buffer is garbage. The device ignores it."""


def _check_view(tensor: Tensor, first: Tensor, rank: int, at: str) -> None:
    if len(tensor.shape) != rank:
        message = f"this size walks views with {'one axis' if rank == 1 else 'two axes'}, not {len(tensor.shape)}"
        help = "take a row as x[row, :] with size=n, or a matrix with size=[rows, columns]"
        fail("bad-shape", message, help, at=at)
    if tensor.layout is TensorLayout.NZ or tensor.dtype.bits < 8 or tensor.pitch is not None:
        message = "pl.stream cannot walk an NZ tensor, 4-bit values, or a tensor whose strides pl.set_stride changes"
        fail("unsupported-option", message, "use pl.range and pl.load", at=at)
    stride = tensor.strides[-1]
    message = "the elements along a view's last axis must be neighbours, but their stride is {}"
    help = "to walk a column, take x[:, c : c + 1] with size=[rows, 1]"
    scalars.require(_are_equal(stride, 1), "bad-layout", message, stride, help=help, at=at)
    for axis, (extent, wanted) in enumerate(zip(tensor.shape, first.shape, strict=True)):
        what = "length" if rank == 1 else f"extent along axis {axis}"
        message = f"the views of a stream must have one {what}, but they have {{}} and {{}}"
        help = "slice them alike, or walk them in separate streams"
        scalars.require(_are_equal(extent, wanted), "bad-shape", message, wanted, extent, help=help, at=at)


def _are_equal(a: Integer, b: Integer) -> bool | Scalar:
    return True if a == b else scalars.truth(scalars.binary("eq", a, b))


def _name(tensor: Tensor, is_input: bool) -> str:
    """After the pointer that it starts from."""
    pointers = [each for each in ir.variables(tensor.pointer.expr) if isinstance(each.type, types.PointerType)]
    return f"{pointers[0].name}_{'in' if is_input else 'out'}"


def _buffers(type: types.TileType, depth: int, name: str) -> Group:
    """Made at the top of the function, so that no outer loop sets the cursor back."""
    current = builder()
    with current.into(current.declarations), named(name):
        return groups.make_tile_group(type=type, depth=depth)
