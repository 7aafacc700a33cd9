"""Moves scalar float conversions out of vector loops, where bisheng has no instruction for them."""

from __future__ import annotations

from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.conversions import converts_a_float
from pypto_pro.ir.names import NewVariables


def hoist_conversions(function: ir.Function) -> ir.Function:
    """One that depends on its loop stays, and `check_device_rules` reports it."""
    new = NewVariables.for_function(function)

    def hoist(block: ir.Block, in_scope: bool) -> ir.Block:
        result: ir.Block = []
        for statement in block:
            if in_scope and isinstance(statement, ir.For):
                result += _hoist_from(statement, new)
            elif isinstance(statement, ir.If):
                then, otherwise = (hoist(inner, in_scope) for inner in ir.blocks(statement))
                result.append(replace(statement, then=then, otherwise=otherwise))
            elif isinstance(statement, ir.Assign | ir.Jump):
                result.append(statement)
            else:
                inside = in_scope or isinstance(statement, ir.VectorScope)
                result.append(replace(statement, body=hoist(statement.body, inside)))
        return result

    return replace(function, body=hoist(function.body, False))


def _hoist_from(loop: ir.For, new: NewVariables) -> ir.Block:
    changing, fixed = ir.written([loop]), ir.fixed_values([loop])
    hoisted: dict[ir.Expr, ir.Var] = {}

    def lift(expr: ir.Expr) -> ir.Expr:
        value = ir.substitute(expr, fixed)
        if converts_a_float(expr) and changing.keys().isdisjoint(ir.variables(value)) and not ir.may_fault(value):
            assert expr.type
            if value not in hoisted:
                hoisted[value] = new.named("converted", expr.type)
            return hoisted[value]
        if isinstance(expr, ir.Pack):
            return ir.Pack(tuple(map(lift, expr.items)))
        return replace(expr, args=tuple(map(lift, expr.args))) if isinstance(expr, ir.Call) else expr

    def rewrite(statement: ir.Statement) -> ir.Statement:
        if isinstance(statement, ir.If):
            return replace(statement, condition=lift(statement.condition))
        return replace(statement, value=lift(statement.value)) if isinstance(statement, ir.Assign) else statement

    body = ir.rewrite(loop.body, lambda block: list(map(rewrite, block)))
    return [*(ir.Assign((name,), value, loop.span) for value, name in hoisted.items()), replace(loop, body=body)]
