"""A tile that a loop makes starts fully valid, although each iteration gets the same bytes."""

from __future__ import annotations

from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases, references
from pypto_pro.analysis.loop_tiles import tiles_made_in_loops
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import I64
from pypto_pro.core.types import ConvTileType, TileType
from pypto_pro.ops.tile.conv_tiles import RESIZE
from pypto_pro.ops.tile.views import NARROW


def reset_valid_shapes(function: ir.Function) -> ir.Function:
    """Only where the kernel ever narrows the tile."""
    markers = tiles_made_in_loops(function.body)
    if not markers:
        return function
    aliases = Aliases(function.body)
    setters = (call for call in function.calls() if call.op in (NARROW, RESIZE))
    narrowed = (variable for call in setters for variable in references(call.args[0]))
    tiles = {tile for variable in narrowed for tile in aliases.objects_of(variable)}

    def reset(statement: ir.Statement) -> ir.Block:
        tile = markers.get(id(statement))
        if tile is None or tile not in tiles:
            return [statement]
        # The marker stays, since it also tells placement where the tile's life begins.
        return [statement, ir.Assign((), _first_shape(tile, statement.span), statement.span)]

    return replace(function, body=ir.replace_each(function.body, reset))


def _first_shape(tile: ir.Var, span: Span) -> ir.Call:
    if isinstance(tile.type, ConvTileType):
        first = ir.Pack(tuple(ir.Const(extent, I64) for extent in tile.type.first_extents))
        return ir.Call(RESIZE, (tile, first), span=span)
    assert isinstance(tile.type, TileType)
    axes = zip(tile.type.shape, tile.type.valid_shape, strict=True)
    extents = [ir.Const(full, I64) if valid == -1 else ir.Const(None) for full, valid in axes]
    return ir.Call(NARROW, (tile, *extents), span=span)
