"""Lets the steps of sequences share variables.

Each step has its own temporary, and each is declared. bisheng would share their registers by itself, but the C++ would
open with hundreds of declarations, and on the CPU target each takes stack and time.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.core.types import Type
from pypto_pro.schema import is_implicit


def reuse_scratch(function: ir.Function) -> ir.Function:
    def reuse(block: ir.Block) -> ir.Block:
        return [
            replace(statement, body=_reuse(statement.body)) if isinstance(statement, ir.VectorScope) else statement
            for statement in block
        ]

    return replace(function, body=ir.rewrite(function.body, reuse))


def _reuse(body: ir.Block) -> ir.Block:
    if not any(map(is_implicit, ir.walk(body))):
        return body
    mentions = ir.read(body) + ir.written(body)
    return ir.rewrite(body, lambda block: _reuse_in_block(block, mentions))


def _reuse_in_block(block: ir.Block, mentions: Counter[ir.Var]) -> ir.Block:
    """`mentions` counts the reads and writes in the whole vector function."""
    remaining = _local_scratch(block, mentions)
    free: dict[Type, list[ir.Var]] = defaultdict(list)
    slots: dict[ir.Var, ir.Var] = {}
    result: ir.Block = []
    for statement in block:
        if not isinstance(statement, ir.Assign):
            result.append(statement)
            continue
        for target in statement.targets:
            if target in remaining and target not in slots:
                slots[target] = free[target.type].pop() if free[target.type] else target
        targets = tuple(slots.get(target, target) for target in statement.targets)
        result.append(replace(statement, targets=targets, value=ir.substitute(statement.value, slots)))
        # Only now, since some instructions must not overwrite their sources.
        for variable in _mentioned(statement):
            if variable in remaining:
                remaining[variable] -= 1
                if remaining[variable] == 0:
                    free[variable.type].append(slots[variable])
    return result


def _local_scratch(block: ir.Block, mentions: Counter[ir.Var]) -> dict[ir.Var, int]:
    """The compiler's temporaries that only this block's own statements use, and how often each is mentioned."""
    assignments = [statement for statement in block if isinstance(statement, ir.Assign)]
    local = Counter(variable for statement in assignments for variable in _mentioned(statement))
    made = [target for statement in assignments if is_implicit(statement) for target in statement.targets]
    return {target: local[target] for target in made if target.is_temporary and local[target] == mentions[target]}


def _mentioned(statement: ir.Assign) -> list[ir.Var]:
    return [*ir.variables(statement.value), *statement.targets]
