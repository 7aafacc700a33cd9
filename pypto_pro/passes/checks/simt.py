"""What launching threads asks of a kernel: room in UB."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.launches import last_tile_in_ub, launches
from pypto_pro.analysis.tiles import memory_map, placed_tiles
from pypto_pro.core.diagnostics import Diagnostic, Note
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import SIMT_UB_BYTES


def check_room_for_threads(function: ir.Function) -> Iterator[Diagnostic]:
    launch, tile = next(launches(function), None), last_tile_in_ub(function)
    if launch and tile and tile.end > SIMT_UB_BYTES:
        message = f"{tile}, but in a kernel that launches threads, tiles must end by {SIMT_UB_BYTES:#x} (216 KiB)"
        note = Note(launch.span, "these threads need the rest of UB as their cache")
        others = memory_map((other for other in placed_tiles(function) if other != tile), MemorySpace.Vec)
        yield Diagnostic(
            "out-of-range", tile.span, message, "move the tiles down, or make them smaller", (note, *others)
        )
