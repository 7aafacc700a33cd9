"""Gives each tile expression that a vector function steps through a pointer of its own, its cursor.

A cursor starts at the value of its expression, and starts again wherever that value may change.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import count

from pypto_pro import ir
from pypto_pro.core.types import PointerType


def place_cursors(function: ir.Function) -> ir.Function:
    taken = {variable.name for variable in ir.written(function.body)}

    def place(block: ir.Block) -> ir.Block:
        return [new for old in block for new in (_place(old, taken) if isinstance(old, ir.VectorScope) else [old])]

    return replace(function, body=ir.rewrite(function.body, place))


def _place(scope: ir.VectorScope, taken: set[str]) -> ir.Block:
    changing = ir.written(scope.body)
    fixed = ir.fixed_values(scope.body)
    cursors: dict[ir.Expr, ir.Var] = {}

    def resolve(operand: ir.Expr) -> ir.Expr:
        if not (isinstance(operand, ir.Call) and operand.op == "cursor"):
            return operand
        start = ir.substitute(operand.args[0], fixed)
        if start not in cursors:
            cursors[start] = _new_cursor(start, taken)
        return cursors[start]

    def use(statement: ir.Statement) -> ir.Statement:
        if isinstance(statement, ir.Assign) and isinstance(call := statement.value, ir.Call):
            return replace(statement, value=replace(call, args=tuple(map(resolve, call.args))))
        return statement

    def restart(statement: ir.Statement) -> ir.Block:
        targets = set(ir.targets(statement))
        stale = [start for start in cursors if not targets.isdisjoint(ir.variables(start))]
        if isinstance(statement, ir.For):
            # An expression with the counter of an inner loop has a value only in there.
            inner = {v for loop in ir.walk(statement.body) if isinstance(loop, ir.For) for v in ir.targets(loop)}
            stale = [start for start in stale if inner.isdisjoint(ir.variables(start))]
        starts: ir.Block = [ir.Assign((cursors[start],), start, statement.span) for start in stale]
        if isinstance(statement, ir.For):
            return [replace(statement, body=starts + statement.body)]
        return [statement, *starts]

    body = ir.rewrite(scope.body, lambda block: list(map(use, block)))
    body = ir.rewrite(body, lambda block: [new for old in block for new in restart(old)])
    before = [ir.Assign((cursors[s],), s, scope.span) for s in cursors if changing.keys().isdisjoint(ir.variables(s))]
    return [*before, replace(scope, body=body)]


def _new_cursor(start: ir.Expr, taken: set[str]) -> ir.Var:
    assert start.type
    base = next(v.name for v in ir.variables(start) if isinstance(v.type, PointerType)).removesuffix("_data")
    name = next(name for n in count() if (name := f"{base}_cursor{f'_{n}' * bool(n)}") not in taken)
    taken.add(name)
    return ir.Var(name, start.type)
