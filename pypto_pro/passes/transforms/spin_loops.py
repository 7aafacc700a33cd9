"""Marks the `while` loops that read memory, so that the CPU target can tell when one will never end."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.accesses import Access, accesses_in
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.analysis.liveness import Liveness
from pypto_pro.core.dtypes import I64, DataType
from pypto_pro.core.types import ArrayType, PointerType, StructType, TileType
from pypto_pro.ops.watching import WATCH_LOOP, WATCH_TRIP
from pypto_pro.schema import OPS, Effect, Role, State
from pypto_pro.staging.probes import is_look


def watch_spin_loops(function: ir.Function) -> ir.Function:
    if not any(isinstance(statement, ir.Loop) for statement in ir.walk(function.body)):
        return function
    aliases, numbers = Aliases(function.body), itertools.count()

    def watch(loop: ir.Statement) -> ir.Block:
        if not isinstance(loop, ir.Loop) or not any(map(_polls, accesses_in(loop.body))):
            return [loop]
        state = _state(loop, aliases)
        if state is None:
            return [loop]
        options: dict[str, ir.Expr] = {"number": ir.Const(next(numbers), I64)}
        begin = ir.Assign((), ir.Call(WATCH_LOOP, (), options, span=loop.span), loop.span)
        trip = ir.Assign((), ir.Call(WATCH_TRIP, (ir.Pack(tuple(state)),), options, span=loop.span), loop.span)
        match loop.body:
            case [ir.If(_, [ir.Jump("break")], []) as test, *rest]:  # it stays the condition of the C++ loop
                body: ir.Block = [test, trip, *rest]
            case _:
                body = [trip, *loop.body]
        return [begin, replace(loop, body=body)]

    return replace(function, body=ir.replace_each(function.body, watch))


def _polls(access: Access) -> bool:
    """Whether it makes a scalar of what another core, pipe or thread can write."""
    if not access.role.reads:
        return False
    if isinstance(access.target, State):
        return access.target is State.SSBUF
    if not isinstance(access.target.type, TileType | PointerType):
        return False
    if isinstance(access.statement, ir.Assign):
        return any(isinstance(target.type, DataType) for target in access.statement.targets)
    return True


def _state(loop: ir.Loop, aliases: Aliases) -> list[ir.Var] | None:
    """What one trip hands to the next, besides memory. None if the values of variables cannot tell all of that."""
    assigned = ir.written(loop.body)
    carried = Liveness([loop], loops_surely_run=False, counts_looks=False).carried[id(loop)]
    steering = _steering(loop.body)
    state = [variable for variable in assigned if variable in carried and variable in steering]
    if any(isinstance(variable.type, StructType | ArrayType) for variable in state):
        return None
    for access in accesses_in(loop.body):
        target = access.target
        if isinstance(target, State) or not _changes_object(access):
            continue
        if all(each in assigned and each not in carried for each in aliases.objects_of(target)):
            continue  # each trip makes its own
        if target in assigned or isinstance(target.type, ArrayType):
            return None
        state.append(target)
    return [
        each for each in dict.fromkeys(state) if isinstance(each.type, DataType | PointerType | TileType | StructType)
    ]


def _changes_object(access: Access) -> bool:
    is_record = isinstance(access.target, ir.Var) and isinstance(access.target.type, StructType | ArrayType)
    return access.role is Role.OUT_HANDLE or (is_record and access.role.writes)


def _steering(body: ir.Block) -> set[ir.Var]:
    """The variables that a condition or an operation depends on. A count of tries is usually none of them."""
    sources: dict[ir.Var, list[ir.Var]] = defaultdict(list)
    used: list[ir.Expr] = []
    for statement in ir.walk(body):
        if is_look(statement):
            continue
        if isinstance(statement, ir.Assign) and _is_pure(statement):
            for target in statement.targets:
                sources[target] += ir.variables(statement.value)
        else:
            used += ir.expressions(statement)
    return ir.reachable(ir.variables(*used), sources)


def _is_pure(statement: ir.Assign) -> bool:
    return all(OPS[call.op].effect is Effect.PURE for call in ir.calls([statement]) if call.op in OPS)
