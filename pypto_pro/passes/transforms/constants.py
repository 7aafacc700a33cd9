"""Makes each of the compiler's own masks and constants once for a vector function, outside its loops.

A shared constant holds a register from its first use to its last. Where none is free for that long it stays where
it is: one more instruction costs less than a spill. What the author wrote is never moved or merged.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.registers import Pressure, file_of
from pypto_pro.schema import is_implicit


def share_constants(function: ir.Function) -> ir.Function:
    def share(block: ir.Block) -> ir.Block:
        return [
            replace(statement, body=_share(statement.body)) if isinstance(statement, ir.VectorScope) else statement
            for statement in block
        ]

    return replace(function, body=ir.rewrite(function.body, share))


def _share(body: ir.Block) -> ir.Block:
    """Positions count the statements of `body` itself, so that a whole loop has one."""
    constants = _constants(body)
    if not constants:
        return body
    pressure = Pressure(body)
    in_use = [pressure.peak([statement]) for statement in body]
    positions = _positions(body)
    hoisted: dict[int, ir.Block] = defaultdict(list)
    shared: dict[ir.Var, ir.Expr] = {}
    for copies in constants:
        first = copies[0]
        variables = [copy.targets[0] for copy in copies]
        start = positions[variables[0]][0]
        end = max(positions[variable][-1] for variable in variables)
        if len(copies) == 1 and body[start] is first:
            continue
        file = file_of(variables[0].type)
        assert file
        # It is held while the statements before the first copy run too, so the pressure on entry counts.
        held_over = in_use[max(start - 1, 0) : end + 1]
        if any(counts[file] >= file.size for counts in held_over):
            continue
        for counts in held_over:
            counts[file] += 1
        hoisted[start].append(first)
        shared |= dict.fromkeys(variables, variables[0])

    result: ir.Block = []
    for position, statement in enumerate(body):
        result += hoisted[position]
        result += ir.rewrite([statement], lambda block: _use_shared(block, shared))
    return result


def _constants(body: ir.Block) -> list[list[ir.Assign]]:
    """The compiler's statements that could run anywhere in `body`, with the equal ones together."""
    writes = ir.written(body)
    equal: dict[ir.Expr, list[ir.Assign]] = defaultdict(list)
    for statement in ir.walk(body):
        if not isinstance(statement, ir.Assign) or not is_implicit(statement) or len(statement.targets) != 1:
            continue
        target = statement.targets[0]
        is_only_value = target.is_temporary and writes[target] == 1
        is_invariant = writes.keys().isdisjoint(ir.variables(statement.value))
        if is_only_value and is_invariant and not ir.may_fault(statement.value):
            equal[statement.value].append(statement)
    return list(equal.values())


def _positions(body: ir.Block) -> dict[ir.Var, list[int]]:
    """Where each variable is read or written, in order."""
    positions: dict[ir.Var, list[int]] = defaultdict(list)
    for position, statement in enumerate(body):
        for variable in ir.read([statement]).keys() | ir.written([statement]).keys():
            positions[variable].append(position)
    return positions


def _use_shared(block: ir.Block, shared: dict[ir.Var, ir.Expr]) -> ir.Block:
    result: ir.Block = []
    for statement in block:
        if not isinstance(statement, ir.Assign):
            result.append(statement)
        elif shared.keys().isdisjoint(statement.targets):
            result.append(replace(statement, value=ir.substitute(statement.value, shared)))
    return result
