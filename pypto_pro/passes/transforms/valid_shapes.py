"""A tile that a loop makes starts fully valid, although each iteration gets the same bytes."""

from __future__ import annotations

from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases, references
from pypto_pro.analysis.loop_tiles import tiles_made_in_loops
from pypto_pro.core.dtypes import I64
from pypto_pro.core.types import TileType
from pypto_pro.ops.tile.views import NARROW


def reset_valid_shapes(function: ir.Function) -> ir.Function:
    """Only where the kernel ever narrows the tile."""
    markers = tiles_made_in_loops(function.body)
    if not markers:
        return function
    aliases = Aliases(function.body)
    narrowed = (variable for call in function.calls() if call.op == NARROW for variable in references(call.args[0]))
    tiles = {tile for variable in narrowed for tile in aliases.objects_of(variable)}

    def reset(statement: ir.Statement) -> ir.Block:
        tile = markers.get(id(statement))
        if tile is None or tile not in tiles:
            return [statement]
        assert isinstance(tile.type, TileType)
        axes = zip(tile.type.shape, tile.type.valid_shape, strict=True)
        extents = [ir.Const(full, I64) if valid == -1 else ir.Const(None) for full, valid in axes]
        # The marker stays, since it also tells placement where the tile's life begins.
        return [statement, ir.Assign((), ir.Call(NARROW, (tile, *extents), span=statement.span), statement.span)]

    return replace(function, body=ir.replace_each(function.body, reset))
