"""Gives each tile expression that a vector function steps through a pointer of its own, its cursor.

A cursor starts at the value of its expression, and starts again wherever that value may change.
"""

from __future__ import annotations

from dataclasses import replace

from pypto_pro import ir
from pypto_pro.core.types import PointerType
from pypto_pro.ir.names import NewVariables


def place_cursors(function: ir.Function) -> ir.Function:
    if not any(call.op == ir.Builtin.CURSOR for call in function.calls()):
        return function
    new = NewVariables.for_function(function)

    def place(statement: ir.Statement) -> ir.Block:
        return _place(statement, new) if isinstance(statement, ir.VectorScope) else [statement]

    return replace(function, body=ir.replace_each(function.body, place))


def _place(scope: ir.VectorScope, new: NewVariables) -> ir.Block:
    changing = ir.written(scope.body)
    fixed = ir.fixed_values(scope.body)
    cursors: dict[ir.Expr, ir.Var] = {}

    def resolve(operand: ir.Expr) -> ir.Expr:
        if not (isinstance(operand, ir.Call) and operand.op == ir.Builtin.CURSOR):
            return operand
        start = ir.substitute(operand.args[0], fixed)
        if start not in cursors:
            cursors[start] = _new_cursor(start, new)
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

    body = ir.replace_each(scope.body, lambda statement: [use(statement)])
    body = ir.replace_each(body, restart)
    before: ir.Block = []
    for start, cursor in cursors.items():
        if changing.keys().isdisjoint(ir.variables(start)):
            before.append(ir.Assign((cursor,), start, scope.span))
    return [*before, replace(scope, body=body)]


def _new_cursor(start: ir.Expr, new: NewVariables) -> ir.Var:
    assert start.type
    pointer = next(variable for variable in ir.variables(start) if isinstance(variable.type, PointerType))
    return new.named(f"{pointer.name.removesuffix('_data')}_cursor", start.type)
