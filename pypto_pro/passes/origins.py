"""Follows tiles through aliases, views, branches, loops and run-time indices, back to where they were made."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.ops.tile.placement import DECLARE
from pypto_pro.types import TileType

Origins = dict[ir.Var, dict[str, ir.Call]]
"""For each tile variable, the declarations of the tiles whose bytes it may refer to, by name and in source order."""


def tile_origins(function: ir.Function) -> Origins:
    heirs: dict[ir.Var, list[ir.Var]] = defaultdict(list)
    declared: dict[ir.Var, ir.Call] = {}
    for statement in tile_assignments(function.body):
        target, value = statement.targets[0], statement.value
        if isinstance(value, ir.Call) and value.op == DECLARE:
            declared[target] = value
        for source in sources(value):
            heirs[source].append(target)
    origins: Origins = defaultdict(dict)
    for tile, declaration in declared.items():
        for variable in ir.reachable([tile], heirs):
            origins[variable][tile.name] = declaration
    return origins


def tile_assignments(block: ir.Block) -> Iterator[ir.Assign]:
    for statement in ir.walk(block):
        if isinstance(statement, ir.Assign) and statement.targets and isinstance(statement.targets[0].type, TileType):
            yield statement


def sources(value: ir.Expr) -> list[ir.Var]:
    """The tiles that an alias or a view is made from."""
    if isinstance(value, ir.Call):
        operands = value.args[1].items if value.op == "pick" and isinstance(value.args[1], ir.Pack) else value.args[:1]
    else:
        operands = (value,)
    return [operand for operand in operands if isinstance(operand, ir.Var)]
