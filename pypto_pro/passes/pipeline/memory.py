"""Tensors that one stage hands to another through global memory, in slots that iterations take in turn."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.aliases import references
from pypto_pro.core.dtypes import I64, U8
from pypto_pro.core.machine import Core
from pypto_pro.core.types import PointerType
from pypto_pro.passes.pipeline.channels import HandOver, TensorSlots
from pypto_pro.passes.pipeline.core_function import Changes, CoreFunction, number
from pypto_pro.passes.pipeline.loops import Pipeline, Stage, refuse
from pypto_pro.passes.pipeline.queues import substituted

ITERATION = ir.Var("(iteration)", I64)
"""Stands in a stage for the number of its iteration, until the stage is scheduled."""


def slots_by_iteration(
    pipelines: Sequence[Pipeline], functions: Mapping[Core, CoreFunction], groups: Sequence[HandOver]
) -> Changes:
    """Stages whose pointers into the first slot of such a tensor are moved on to the slot of their iteration."""
    changes: Changes = {}
    for pipeline in pipelines:
        for stage in pipeline.stages:
            moves = dict(_moves(stage, functions[stage.core], groups))
            if moves:
                renamed = {pointer: move.targets[0] for pointer, move in moves.items()}
                body = [*moves.values(), *substituted(stage.node.body, renamed)]
                changes[id(stage.node)] = [replace(stage.node, body=body)]
    return changes


def _moves(stage: Stage, function: CoreFunction, groups: Sequence[HandOver]) -> Iterator[tuple[ir.Var, ir.Assign]]:
    """For each such pointer that comes into the stage, the statement that gives the moved one."""
    assigned = set(ir.written(stage.node.body))
    mentioned = (ir.variables(*ir.expressions(statement)) for statement in ir.walk(stage.node.body))
    incoming = dict.fromkeys(variable for each in mentioned for variable in each if variable not in assigned)
    for group in groups:
        slots = group.memory.get(stage.core)
        if slots is None or slots.pointers.isdisjoint(incoming):
            continue
        _check_unmixed(function, group, slots, set(incoming))
        for pointer in incoming:
            if pointer in slots.pointers:
                moved = _in_own_slot(pointer, slots, depth=len(group.forward or group.backward))
                yield pointer, ir.Assign((function.new.like(pointer),), moved, stage.node.span)


def _in_own_slot(pointer: ir.Var, slots: TensorSlots, depth: int) -> ir.Expr:
    assert isinstance(pointer.type, PointerType)
    slot = ir.Call(ir.Builtin.REM, (ITERATION, number(depth)), type=I64)
    distance = ir.Call(ir.Builtin.MUL, (slot, slots.size), type=I64)
    to_bytes = PointerType(U8, pointer.type.space)
    start = ir.Call(ir.Builtin.CAST, (pointer,), type=to_bytes)
    moved = ir.Call(ir.Builtin.ADD, (start, distance), type=to_bytes)
    return ir.Call(ir.Builtin.CAST, (moved,), type=pointer.type)


def _check_unmixed(function: CoreFunction, group: HandOver, slots: TensorSlots, incoming: set[ir.Var]) -> None:
    """A pointer that may also point elsewhere cannot be moved."""
    assignments: dict[ir.Var, list[ir.Assign]] = {}
    for statement in ir.walk(function.function.body):
        if isinstance(statement, ir.Assign) and statement.targets and statement.targets[0] != slots.start:
            assignments.setdefault(statement.targets[0], []).append(statement)
    sources = {
        variable: [source for statement in statements for source in references(statement.value)]
        for variable, statements in assignments.items()
    }
    for variable in ir.reachable(incoming & slots.pointers, sources) - slots.pointers:
        message = f"a stage is given a tensor that is chosen at run time between {group.name} and {variable.name}"
        refuse(group.span, message, "give it both, and choose inside the stage")
