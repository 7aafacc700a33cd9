"""What launching threads asks of a kernel: room in UB."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.tiles import Placed, memory_map, placed_tiles
from pypto_pro.core.diagnostics import Diagnostic, Note
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import BLOCK_BYTES, SIMT_UB_BYTES


def check_room_for_threads(function: ir.Function) -> Iterator[Diagnostic]:
    launch, tile = next(launches(function), None), _last_tile(function)
    if launch and tile and tile.end > SIMT_UB_BYTES:
        message = f"{tile}, but in a kernel that launches threads, tiles must end by {SIMT_UB_BYTES:#x} (216 KiB)"
        note = Note(launch.span, "these threads need the rest of UB as their cache")
        others = memory_map((other for other in placed_tiles(function) if other != tile), MemorySpace.Vec)
        yield Diagnostic(
            "out-of-range", tile.span, message, "move the tiles down, or make them smaller", (note, *others)
        )


def simt_tile_bytes(function: ir.Function) -> int:
    """How much of UB, in whole blocks, the kernel's launch must keep from the threads' cache."""
    tile = _last_tile(function) if any(launches(function)) else None
    if tile is None:
        return 0
    return math.ceil(tile.end / BLOCK_BYTES) * BLOCK_BYTES


def launches(function: ir.Function) -> Iterator[ir.Launch]:
    return (statement for statement in ir.walk(function.body) if isinstance(statement, ir.Launch))


def _last_tile(function: ir.Function) -> Placed | None:
    tiles = (tile for tile in placed_tiles(function) if tile.space is MemorySpace.Vec)
    return max(tiles, key=lambda tile: tile.end, default=None)
