"""Which tiles hold the MX scales of which others, and so must lie where the cube looks for them."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.analysis.tiles import Placed, declared_tiles
from pypto_pro.core.diagnostics import Diagnostic, Note, Span, listing
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import Core
from pypto_pro.core.types import TileType

SCALES = {MemorySpace.Left: MemorySpace.ScaleLeft, MemorySpace.Right: MemorySpace.ScaleRight}
SCALE_RATIO = 16
"""The cube looks for a tile's MX scales at the tile's own address, divided by this."""


def check_scale_addresses(function: ir.Function) -> Iterator[Diagnostic]:
    """Each slot of MX scales lies where some slot of its operand has them. Which goes with which is left to the run."""
    for data, scales, span in _scaled_operands(function):
        wanted = [tile.start // SCALE_RATIO for tile in data]
        if stray := next((tile for tile in scales if tile.start not in wanted), None):
            message = f"the cube does not look for MX scales at {stray.start:#x}, where {stray.name} is"
            help = f"they must lie at their data tile's address >> 4: {listing(f'{start:#x}' for start in wanted)}"
            yield Diagnostic("bad-tile", span, message, help, (Note(stray.span, str(stray)),))


def scaled_tiles(function: ir.Function) -> dict[Placed, Placed]:
    """Each data tile that an operation takes together with MX scales, and those scales, unless both are pinned."""
    pairs: dict[Placed, Placed] = {}
    for data, scales, span in _scaled_operands(function):
        if all(tile.has_address for tile in (*data, *scales)):
            continue
        pairs = dict(zip(data, scales, strict=False)) | pairs
        if [pairs.get(tile) for tile in data] != scales or len(set(pairs.values())) < len(pairs):
            message = "these MX scales cannot be placed: each data tile needs one scale tile, which serves no other"
            help = "scales lie at their data tile's address >> 4, so give both groups one depth and turn them together"
            raise error("bad-tile", span, message, help)
    return pairs


def _scaled_operands(function: ir.Function) -> Iterator[tuple[list[Placed], list[Placed], Span]]:
    if function.core is not Core.CUBE:
        return
    aliases, tiles = Aliases(function.body), {tile.name: tile for tile in declared_tiles(function)}
    for call in function.calls():
        operands = {v.type.target_memory: v for v in ir.variables(call) if isinstance(v.type, TileType)}
        for spaces in SCALES.items():
            if operands.keys() >= set(spaces):
                data, scales = (
                    [tiles[root.name] for root in aliases.declarations(operands[space])] for space in spaces
                )
                yield data, scales, call.span
