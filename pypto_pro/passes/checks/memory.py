"""Each tile must lie inside its memory."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.tiles import memory_map, placed_tiles
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.core.machine import MEMORIES


def check_memory(function: ir.Function) -> Iterator[Diagnostic]:
    tiles = sorted(placed_tiles(function), key=lambda tile: tile.start)
    for space, memory in MEMORIES.items():
        residents = [tile for tile in tiles if tile.space is space]
        if culprit := next((tile for tile in residents if tile.end > memory.size), None):
            message = f"{culprit}, but {memory.name} ends at {memory.size:#x} ({memory.size} bytes)"
            others = memory_map((tile for tile in residents if tile is not culprit), space)
            help = "move the tiles closer together, or make them smaller"
            yield Diagnostic("memory-overflow", culprit.span, message, help, others)
