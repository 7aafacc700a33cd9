"""Makes tiles, at addresses that the author chooses or leaves to the compiler."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import MEMORIES
from pypto_pro.core.types import TileType
from pypto_pro.ops.tile.tile_type import box, check_whole_boxes
from pypto_pro.schema import Code, Effect, Form, Handle, Operand, kernel_op, macro
from pypto_pro.staging.builder import fail
from pypto_pro.staging.values import Tile

__all__ = ["make_tile"]

DECLARE, MADE_HERE, BEGIN_LIFETIME = "pl._declare", "pl._made_here", "pl._begin_lifetime"


@macro(aliases={"type": "tile_type"})
def make_tile(tile_type: TileType, *, addr: int | None = None, size: int | None = None) -> Tile:
    """A tile, whose contents start undefined.

    Without `addr` it gets bytes of its own, and a mutex id for `auto_mutex` to hold; if room is short, it shares
    them with tiles that are not alive at the same time. With `addr` it only names the bytes there, and nothing
    synchronises it. `size` states how many bytes it occupies, if more than its shape gives.

    In a loop it gives the same bytes each time, fully valid, so the tile of the iteration before is gone.
    """
    if size is not None and size < 1:
        fail("out-of-range", f"size must be positive, got {size}", at="size")
    return place(tile_type, addr, None if addr is None else (), at=("tile_type", "addr"), size=size)


def place(
    type: TileType, address: int | None, mutex_ids: Sequence[int] | None, at: tuple[str, str], size: int | None = None
) -> Tile:
    """`at` names the parameters that gave the type and the address. Passes choose what is None."""
    check_whole_boxes(type, at[0])
    if address is not None:
        _check_address(address, type.target_memory, at[1])
    tile = _declare(type=type, address=address, mutex_ids=mutex_ids, room=_room(type, size))
    tile = replace(tile, extents=type.shape)
    _made_here(tile)
    return tile


def mark_as_new(tile: Tile) -> None:
    """From here on it counts as a new tile: what its bytes held, under any name, is not used again."""
    _made_here(tile)


def _room(type: TileType, size: int | None) -> int | None:
    """The bytes to keep clear, where the shape does not tell. The cube works on whole boxes, even for one row."""
    (rows, columns), height = type.shape, box(type)[0]
    if type.target_memory is MemorySpace.Vec or rows % height == 0:
        return size
    return max(size or 0, (rows + -rows % height) * columns * type.dtype.bits // 8)


def _check_address(address: int, space: MemorySpace, at: str) -> None:
    memory = MEMORIES[space]
    if address < 0:
        fail("bad-tile", f"the address {address} is negative", at=at)
    if address % memory.alignment:
        message = f"address {address:#x} is not {memory.alignment}-byte aligned, as {memory.name} requires"
        help = f"addresses count bytes; the next aligned one is {address + -address % memory.alignment:#x}"
        fail("bad-tile", message, help, at=at)


def _assign_address(code: Code, dst: Operand, address: Operand) -> None:
    code(f"TASSIGN({dst}, {address.value:#x})")


@kernel_op(Form(_assign_address), result=lambda type: type, effect=Effect.DECLARES)
def _declare(*, type: TileType, address: int | None, mutex_ids: Sequence[int] | None, room: int | None) -> Tile: ...


@kernel_op(Form(""), effect=Effect.READS, takes_conv_tiles=True)
def _made_here(tile: Handle[Tile]) -> None:
    """Declarations go to the top of the function. This tells a pass where Python made the tile, and is then dead."""


@kernel_op(Form("PYPTO_BEGIN_LIFETIME({tile})"), takes_conv_tiles=True)
def _begin_lifetime(tile: Handle[Tile]) -> None:
    """Tells the CPU target that what other tiles left in these bytes is garbage. The device ignores it."""
