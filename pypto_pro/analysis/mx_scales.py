"""Which tiles hold the MX scales of which others, and so must lie where the cube looks for them."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.analysis.tiles import Placed, declared_tiles
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import Core
from pypto_pro.core.types import TileType

SCALES = {MemorySpace.Left: MemorySpace.ScaleLeft, MemorySpace.Right: MemorySpace.ScaleRight}
SCALE_RATIO = 16
"""The cube looks for a tile's MX scales at the tile's own address, divided by this."""


def scaled_tiles(function: ir.Function) -> dict[Placed, Placed]:
    """Each data tile that an operation takes together with MX scales, and those scales, unless both are pinned."""
    pairs: dict[Placed, Placed] = {}
    for data, scales, span in scaled_operands(function):
        if all(tile.has_address for tile in (*data, *scales)):
            continue
        pairs = dict(zip(data, scales, strict=False)) | pairs
        if [pairs.get(tile) for tile in data] != scales or len(set(pairs.values())) < len(pairs):
            message = "these MX scales cannot be placed: each data tile needs one scale tile, which serves no other"
            help = "scales lie at their data tile's address >> 4, so give both groups one depth and turn them together"
            raise error("bad-tile", span, message, help)
    return pairs


def scaled_operands(function: ir.Function) -> Iterator[tuple[list[Placed], list[Placed], Span]]:
    """For each operand that comes with scales: the tiles that it may be, those that they may be, and the call."""
    if function.core is not Core.CUBE:
        return
    aliases = Aliases(function.body)
    tiles = {tile.name: tile for tile in declared_tiles(function)}

    def slots(operand: ir.Var) -> list[Placed]:
        return [tiles[declared.name] for declared in aliases.declarations(operand)]

    for call in function.calls():
        operands = {v.type.target_memory: v for v in ir.variables(call) if isinstance(v.type, TileType)}
        for data_space, scale_space in SCALES.items():
            if data_space in operands and scale_space in operands:
                yield slots(operands[data_space]), slots(operands[scale_space]), call.span
