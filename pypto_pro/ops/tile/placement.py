"""Tiles at addresses that the author chooses."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.machine import MEMORIES
from pypto_pro.ops.tile.tile_type import check_whole_boxes
from pypto_pro.schema import Code, Effect, Form, Operand, kernel_op, macro
from pypto_pro.staging.builder import fail
from pypto_pro.staging.values import Tile
from pypto_pro.types import TileType

__all__ = ["make_tile"]

DECLARE = "pl._declare"


@macro(aliases={"type": "tile_type"})
def make_tile(tile_type: TileType, *, addr: int, size: int | None = None) -> Tile:
    """Name the bytes at `addr` in the tile's memory. Nothing is allocated, cleared or synchronised.

    `size` states how many bytes the tile occupies, where that is not what its shape gives.
    """
    if size is not None and size < 1:
        fail("out-of-range", f"size must be positive, got {size}", at="size")
    return place(tile_type, addr, (), at=("tile_type", "addr"))


def place(type: TileType, address: int, mutex_ids: Sequence[int] | None, at: tuple[str, str]) -> Tile:
    """`at` names the parameters that gave the type and the address. Without `mutex_ids`, a pass chooses them."""
    check_whole_boxes(type, at[0])
    memory = MEMORIES[type.target_memory]
    if address < 0:
        fail("bad-tile", f"the address {address} is negative", at=at[1])
    if address % memory.alignment:
        message = f"address {address:#x} is not {memory.alignment}-byte aligned, as {memory.name} requires"
        help = f"addresses count bytes; the next aligned one is {address + -address % memory.alignment:#x}"
        fail("bad-tile", message, help, at=at[1])
    return _declare(type=type, address=address, mutex_ids=mutex_ids)


def _assign_address(code: Code, dst: Operand, address: Operand) -> None:
    code(f"TASSIGN({dst}, {address.value:#x})")


@kernel_op(Form(_assign_address), result=lambda type: type, effect=Effect.DECLARES)
def _declare(*, type: TileType, address: int, mutex_ids: Sequence[int] | None) -> Tile: ...
