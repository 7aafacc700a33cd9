"""What a function's launch must know: whether it reads the block count, and the UB that it keeps from threads."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.tiles import Placed, placed_tiles
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import BLOCK_BYTES


def reads_block_count(function: ir.Function) -> bool:
    registers = (call.options["name"] for call in function.calls() if call.op == "pl._core_register")
    return ir.Const("block_num") in registers


def reads_grid_size(function: ir.Function) -> bool:
    """That is how threads read the block count."""
    coordinates = (call.options["of"] for call in function.calls() if call.op == "pl.simt._coordinate")
    return ir.Const("gridDim") in coordinates


def simt_tile_bytes(function: ir.Function) -> int:
    """How much of UB, in whole blocks, the kernel's launch must keep from the threads' cache."""
    tile = last_tile_in_ub(function) if any(launches(function)) else None
    if tile is None:
        return 0
    return math.ceil(tile.end / BLOCK_BYTES) * BLOCK_BYTES


def launches(function: ir.Function) -> Iterator[ir.Launch]:
    return (statement for statement in ir.walk(function.body) if isinstance(statement, ir.Launch))


def last_tile_in_ub(function: ir.Function) -> Placed | None:
    tiles = (tile for tile in placed_tiles(function) if tile.space is MemorySpace.Vec)
    return max(tiles, key=lambda tile: tile.end, default=None)
