"""Removes the register copies that inlining makes.

An inlined function has variables of its own, so `acc = step(acc)` copies a register on the way in
and on the way out. Each copy is an instruction. Where the two variables never hold different live
values, they become one. Copies among the outermost function's own names stay as they were written.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.liveness import Liveness
from pypto_pro.core.types import MaskType, RegType
from pypto_pro.schema.op import OLD_VALUE


def coalesce_copies(body: ir.Block, inlined: Set[ir.Var]) -> ir.Block:
    """`body` is that of a vector scope. `inlined` are the variables of the functions that it calls."""
    if not inlined:
        return body
    body = _without_dead_copies(body, inlined)
    interference = _interference(body)
    merged_into: dict[ir.Var, ir.Var] = {}

    def representative(variable: ir.Var) -> ir.Var:
        while variable in merged_into:
            variable = merged_into[variable]
        return variable

    for statement in ir.walk(body):
        copy = _as_copy(statement)
        if copy is None or inlined.isdisjoint(copy):
            continue
        kept, dropped = map(representative, copy)
        if kept == dropped or kept in map(representative, interference[dropped]):
            continue
        if kept in inlined and dropped not in inlined:  # the C++ keeps the caller's name
            kept, dropped = dropped, kept
        merged_into[dropped] = kept
        interference[kept] |= interference[dropped]

    renamed = {variable: representative(variable) for variable in merged_into}
    return ir.rewrite(body, lambda block: _rename(block, renamed))


def _without_dead_copies(body: ir.Block, inlined: Set[ir.Var]) -> ir.Block:
    """Where paths meet, a result is copied to its name's variable even if nothing reads it there."""
    liveness = Liveness(body, loops_surely_run=False)

    def is_needed(statement: ir.Statement) -> bool:
        copy = _as_copy(statement)
        return copy is None or inlined.isdisjoint(copy) or copy[0] in liveness.after[id(statement)]

    return ir.rewrite(body, lambda block: list(filter(is_needed, block)))


def _is_register(expr: ir.Expr) -> bool:
    return isinstance(expr.type, RegType | MaskType)


def _as_copy(statement: ir.Statement) -> tuple[ir.Var, ir.Var] | None:
    """The target and the source, if the statement copies a register or a mask."""
    if not isinstance(statement, ir.Assign) or not isinstance(statement.value, ir.Var):
        return None
    return (statement.targets[0], statement.value) if _is_register(statement.value) else None


def _interference(body: ir.Block) -> dict[ir.Var, set[ir.Var]]:
    """For each register, those with which it cannot share a variable."""
    liveness = Liveness(body, loops_surely_run=False)
    interference: dict[ir.Var, set[ir.Var]] = defaultdict(set)
    for statement in ir.walk(body):
        if not isinstance(statement, ir.Assign):
            continue
        in_use = set(liveness.after[id(statement)])
        if copy := _as_copy(statement):
            in_use.discard(copy[1])  # both hold the same value
        in_use.update(statement.targets, _must_not_overlap(statement.value))
        for target in filter(_is_register, statement.targets):
            for other in in_use:
                if other != target and other.type == target.type:
                    interference[target].add(other)
                    interference[other].add(target)
    return interference


def _must_not_overlap(value: ir.Expr) -> list[ir.Var]:
    """The sources that the instruction would spoil if one of them were its destination."""
    if not isinstance(value, ir.Call):
        return []
    if old := value.options.get(OLD_VALUE):  # it is copied into the destination first
        return [source for source in ir.variables(value) if source != old]
    # A register seen as another dtype, which a converting instruction must not overwrite.
    return ir.variables(*(operand for operand in value.args if not isinstance(operand, ir.Var)))


def _rename(block: ir.Block, renamed: Mapping[ir.Var, ir.Var]) -> ir.Block:
    result: ir.Block = []
    for statement in block:
        if isinstance(statement, ir.Assign):
            targets = tuple(renamed.get(target, target) for target in statement.targets)
            value = ir.substitute(statement.value, renamed)
            if targets == (value,):
                continue
            statement = replace(statement, targets=targets, value=value)
        result.append(statement)
    return result
