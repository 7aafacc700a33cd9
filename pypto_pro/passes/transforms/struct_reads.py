"""Moves reads of structs out of vector functions, whose loops cannot touch the scalar unit's memory."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.ops.structs import GET_ELEMENT, GET_FIELD, SET_ELEMENT, SET_FIELD

_READS = (GET_FIELD, GET_ELEMENT)
_WRITES = (SET_FIELD, SET_ELEMENT)


def hoist_struct_reads(function: ir.Function) -> ir.Function:
    """One whose subscript follows a loop stays, and `check_device_rules` reports it."""
    if not any(call.op in _READS for call in function.calls()):
        return function
    assignments = ir.written(function.body)

    def hoist(statement: ir.Statement) -> ir.Block:
        return _hoist_from(statement, assignments) if isinstance(statement, ir.VectorScope) else [statement]

    return replace(function, body=ir.replace_each(function.body, hoist))


def _hoist_from(scope: ir.VectorScope, assignments: Counter[ir.Var]) -> ir.Block:
    if any(call.op in _WRITES for call in ir.calls(scope.body)):
        return [scope]
    local = set(ir.written(scope.body))
    hoisted: ir.Block = []
    for statement in ir.walk(scope.body):
        if not (isinstance(statement, ir.Assign) and _is_fixed_read(statement.value)):
            continue
        (target,) = statement.targets
        if assignments[target] == 1 and local.isdisjoint(ir.variables(statement.value)):
            hoisted.append(statement)
            local.remove(target)

    moved = {id(statement) for statement in hoisted}
    body = ir.rewrite(scope.body, lambda block: [each for each in block if id(each) not in moved])
    return [*hoisted, replace(scope, body=body)]


def _is_fixed_read(value: ir.Expr) -> bool:
    """A run-time subscript may be in range only under a condition, so it cannot move."""
    if not (isinstance(value, ir.Call) and value.op in _READS):
        return False
    return value.op != GET_ELEMENT or isinstance(value.args[1], ir.Const)
