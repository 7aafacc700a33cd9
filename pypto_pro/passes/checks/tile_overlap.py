"""Under `jit(sanitizer=True)`, the addresses that the author gave must keep all tiles apart."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.tiles import Placed, placed_tiles
from pypto_pro.core.diagnostics import Diagnostic, Note
from pypto_pro.core.enums import MemorySpace


def check_tile_overlap(function: ir.Function) -> Iterator[Diagnostic]:
    furthest: dict[MemorySpace, Placed] = {}
    for tile in sorted(placed_tiles(function), key=lambda tile: tile.start):
        earlier = furthest.get(tile.space)
        if earlier and earlier.overlaps(tile):
            message = f"{tile}, and so overlaps {earlier.name}"
            help = "give it another address, or share the bytes on purpose with pl.reinterpret"
            notes = (Note(earlier.span, str(earlier)),)
            yield Diagnostic("tile-overlap", tile.span, message, help, notes, severity="warning")
        if earlier is None or tile.end > earlier.end:
            furthest[tile.space] = tile
