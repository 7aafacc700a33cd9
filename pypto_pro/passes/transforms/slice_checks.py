"""After a vector or SIMT function that writes through a slice, has the CPU target look for stores outside it."""

from __future__ import annotations

from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.accesses import accesses_in
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.ops.tile.views import is_slicing
from pypto_pro.ops.watching import CHECK_SLICES


def watch_slices(function: ir.Function) -> ir.Function:
    slices = {target for each in ir.walk(function.body) if is_slicing(each) for target in ir.targets(each)}
    if not slices:
        return function
    aliases = Aliases(function.body)

    def watch(call: ir.Statement) -> ir.Block:
        if not isinstance(call, ir.VectorScope | ir.Launch):
            return [call]
        pointers = {access.target for access in accesses_in(call.body) if access.role.writes}
        written = {tile for each in pointers if isinstance(each, ir.Var) for tile in aliases.objects_of(each)}
        if slices.isdisjoint(written):
            return [call]
        tiles = tuple(tile for tile in call.tiles if not written.isdisjoint(aliases.objects_of(tile)))
        return [call, ir.Assign((), ir.Call(CHECK_SLICES, (ir.Pack(tiles),), span=call.span), call.span)]

    return replace(function, body=ir.replace_each(function.body, watch))
