"""Brackets each operation with the mutexes of the tiles that it touches, taken on its pipe."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.accesses import accesses
from pypto_pro.analysis.mutex_ids import NO_ID, MutexId, MutexIds
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import BOOL, I64
from pypto_pro.core.enums import PipeType
from pypto_pro.core.machine import MUTEX_IDS
from pypto_pro.ops.sync import LOCK, UNLOCK
from pypto_pro.passes.transforms.locks import lock_statement, locked_by_hand


def insert_locks(function: ir.Function) -> ir.Function:
    ids = MutexIds(function)
    shared = _ids_beyond_vector_pipe(function, ids)

    def lock(block: ir.Block) -> ir.Block:
        result: ir.Block = []
        for statement in block:
            pipe, tiles = _tiles_to_lock(statement)
            # Pipe V runs in order, so an id that no other pipe takes would order nothing.
            held = [id for tile in tiles for id in ids.of(tile) if not id.possible.isdisjoint(shared)]
            guarded = list(_without_repeats(held))
            result += [_call(LOCK, pipe, *entry, statement.span) for entry in guarded]
            result += [*ids.tracking(statement), statement]
            result += [_call(UNLOCK, pipe, *entry, statement.span) for entry in guarded]
        return result

    return replace(function, body=ir.rewrite(function.body, lock))


def _tiles_to_lock(statement: ir.Statement) -> tuple[PipeType, list[ir.Var]]:
    """The pipe that a statement runs on, and its tiles, in the order of its arguments."""
    pipe, tiles = PipeType.S, []
    for access in accesses(statement):
        if access.needs_lock:
            assert access.pipe and isinstance(access.target, ir.Var)
            pipe = access.pipe
            tiles.append(access.target)
    return pipe, tiles


def _ids_beyond_vector_pipe(function: ir.Function, ids: MutexIds) -> set[int]:
    result: set[int] = set()
    for statement in ir.walk(function.body):
        pipe, tiles = _tiles_to_lock(statement)
        if pipe is not PipeType.V:
            result.update(*(id.possible for tile in tiles for id in ids.of(tile)))
    for taken in locked_by_hand(function):
        result.update(range(MUTEX_IDS) if taken is None else [taken])
    return result - {NO_ID}


def _without_repeats(ids: Sequence[MutexId]) -> Iterator[tuple[ir.Expr, list[ir.Expr]]]:
    """Each id, with the values that it must differ from to be taken. Taking one id twice hangs the core."""
    distinct = list(dict.fromkeys(ids))
    for position, id in enumerate(distinct):
        conflicting = [earlier.expr for earlier in distinct[:position] if (earlier.possible & id.possible) - {NO_ID}]
        if NO_ID in id.possible:
            conflicting.append(ir.Const(NO_ID, I64))
        yield id.expr, conflicting


def _call(op: str, pipe: PipeType, id: ir.Expr, conflicting: list[ir.Expr], span: Span) -> ir.Statement:
    statement = lock_statement(op, pipe, id, span)
    if not conflicting:
        return statement
    tests: list[ir.Expr] = [ir.Call(ir.Builtin.NE, (id, other), type=BOOL) for other in conflicting]
    differs_from_all = functools.reduce(lambda a, b: ir.Call(ir.Builtin.ALL, (a, b), type=BOOL), tests)
    return ir.If(differs_from_all, [statement], [], span)
