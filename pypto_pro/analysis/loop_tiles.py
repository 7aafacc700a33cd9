"""The tiles that loops make. Each is declared once, and a marker stands where Python made it."""

from __future__ import annotations

from pypto_pro import ir
from pypto_pro.ops.tile.placement import MADE_HERE


def tiles_made_in_loops(body: ir.Block) -> dict[int, ir.Var]:
    """The tile of each statement that stands where a loop makes one, by the statement's identity."""
    markers: dict[int, ir.Var] = {}
    for outer in body:
        if not isinstance(outer, ir.For | ir.Loop):
            for inner in ir.blocks(outer):
                markers |= tiles_made_in_loops(inner)
            continue
        for statement in ir.walk(outer.body):
            match statement:
                case ir.Assign(_, ir.Call(op, (ir.Var() as tile,))) if op == MADE_HERE:
                    markers[id(statement)] = tile
    return markers
