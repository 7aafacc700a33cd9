"""Drops what nothing uses, such as the other core's tiles and variables that a loop turned out not to need."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.schema import Effect, is_implicit, op_in


def remove_dead_code(function: ir.Function) -> ir.Function:
    # Dropping an empty branch or loop can leave its condition's variables dead in turn.
    body = function.body
    changed = True
    while changed:
        swept = _sweep(body)
        changed = _size(swept) < _size(body)
        body = swept
    return replace(function, body=body)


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
