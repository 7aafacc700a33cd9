"""Turns the fences of macros into barriers, for the tiles that no mutex orders."""

from __future__ import annotations

from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases, references
from pypto_pro.analysis.tiles import declared_tiles
from pypto_pro.core.enums import PipeType
from pypto_pro.ops.sync import BARRIER
from pypto_pro.ops.tile.fences import FENCE


def lower_fences(function: ir.Function, auto_mutex: bool) -> ir.Function:
    if not any(call.op == FENCE for call in function.calls()):
        return function
    aliases = Aliases(function.body)
    unordered = {tile.name for tile in declared_tiles(function) if not auto_mutex or tile.mutex_ids == ()}

    def lower(statement: ir.Statement) -> ir.Block:
        call = ir.call_in(statement)
        if call is None or call.op != FENCE:
            return [statement]
        (tile,) = references(call.args[0])
        if unordered.isdisjoint(declared.name for declared in aliases.declarations(tile)):
            return []
        barrier = ir.Call(BARRIER, (ir.Const(PipeType.ALL),), span=statement.span)
        return [ir.Assign((), barrier, statement.span)]

    return replace(function, body=ir.replace_each(function.body, lower))
