"""Drops what nothing uses, such as the other core's tiles and variables that a loop turned out not to need."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.core.types import TileType
from pypto_pro.schema import Effect, is_implicit, op_in
from pypto_pro.staging.probes import is_look


def remove_dead_code(function: ir.Function) -> ir.Function:
    return replace(function, body=_without_dead_code(_forget_unused_tiles(function.body)))


def _forget_unused_tiles(body: ir.Block) -> ir.Block:
    """The debugger's probes keep scalars and registers alive, but no tile: that would move the others."""
    if not any(map(is_look, ir.walk(body))):
        return body
    aliases = Aliases(body)
    tiles = [variable for variable in ir.read(body) if isinstance(variable.type, TileType)]
    used = ir.written(_without_dead_code(_hidden_from_looks(body, tiles)))
    unused = [tile for tile in tiles if not all(root in used for root in aliases.roots(tile))]
    return _hidden_from_looks(body, unused)


def _hidden_from_looks(body: ir.Block, tiles: list[ir.Var]) -> ir.Block:
    absent: dict[ir.Var, ir.Expr] = dict.fromkeys(tiles, ir.Const(None))

    def hide(statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.Assign) and is_look(statement):
            return [replace(statement, value=ir.substitute(statement.value, absent))]
        return [statement]

    return ir.replace_each(body, hide)


def _without_dead_code(body: ir.Block) -> ir.Block:
    # Dropping an empty branch or loop can leave its condition's variables dead in turn.
    changed = True
    while changed:
        swept = _sweep(body)
        changed = _size(swept) < _size(body)
        body = swept
    return body


def _size(body: ir.Block) -> int:
    return sum(1 for _ in ir.walk(body))


def _sweep(body: ir.Block) -> ir.Block:
    live = _live_variables(body)

    def is_needed(statement: ir.Statement) -> bool:
        if isinstance(statement, ir.Assign):
            return _acts(statement) or not live.isdisjoint(statement.targets)
        return isinstance(statement, ir.Jump | ir.Loop) or any(ir.blocks(statement))

    return ir.rewrite(body, lambda block: list(filter(is_needed, block)))


def _live_variables(body: ir.Block) -> set[ir.Var]:
    sources: dict[ir.Var, list[ir.Var]] = defaultdict(list)
    needed: list[ir.Expr] = []
    for statement in ir.walk(body):
        if isinstance(statement, ir.Assign) and not _acts(statement):
            for target in statement.targets:
                sources[target] += ir.variables(statement.value)
        else:
            needed += ir.expressions(statement)
    return ir.reachable(ir.variables(*needed), sources)


def _acts(statement: ir.Assign) -> bool:
    op = op_in(statement)
    if op is None:
        return False
    if op.effect is Effect.COMPUTES:  # authors tune their instructions on a board, and get those that they wrote
        return not is_implicit(statement)
    return op.effect is Effect.ACTS
