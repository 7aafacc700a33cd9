"""Writes one core's signals and waits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pypto_pro import ir
from pypto_pro.diagnostics import Span
from pypto_pro.dtypes import I64
from pypto_pro.enums import CrossCoreSyncMode, PipeType
from pypto_pro.machine import CROSS_CORE_IDS, MUTEX_IDS, Core
from pypto_pro.ops.cross_core import AWAIT, SIGNAL
from pypto_pro.ops.sync import LOCK, UNLOCK
from pypto_pro.passes.locks import lock_statement, locked_by_hand
from pypto_pro.passes.pipeline.channels import Channel
from pypto_pro.passes.pipeline.half import Half
from pypto_pro.passes.pipeline.loops import Stage


class Signals:
    def __init__(self, half: Half, channels: Sequence[Channel]):
        self._half = half
        self._sent = [channel for channel in channels if channel.sender.stage.core is half.core]
        self._received = [channel for channel in channels if channel.receiver.stage.core is half.core]

    def initial(self) -> ir.Block:
        """The first tasks find their slots free."""
        return [s for channel in self._sent for s in self._signal(channel, _spare_ids(channel), channel.group.span)]

    def final(self) -> ir.Block:
        """Takes as many signals as `initial` gave, so that none is left set."""
        return [s for channel in self._received for s in self._wait(channel, _spare_ids(channel), channel.group.span)]

    def around(self, stage: Stage, body: ir.Block, task: ir.Expr) -> ir.Block:
        span = stage.node.span
        before: ir.Block = []
        after: ir.Block = []
        for channel in self._received:
            if channel.receiver.stage is stage:
                before += self._wait(channel, [self._id(channel, task, before, span)], span)
        for channel in self._sent:
            if channel.sender.stage is stage and channel.distance >= 0:
                after += self._signal(channel, [self._id(channel, task, after, span)], span)
        return [*before, *body, *after]

    def lagging(self, stage: Stage) -> Iterator[tuple[int, ir.Block]]:
        """Signals for receivers that follow a later task, with their delays: they are sent even if it never comes."""
        for channel in self._sent:
            if channel.sender.stage is stage and channel.distance < 0:
                yield stage.delay - channel.distance, self._signal(channel, [number(*channel.ids)], stage.node.span)

    def _id(self, channel: Channel, task: ir.Expr, block: ir.Block, span: Span) -> ir.Expr:
        ids = channel.ids
        if len(set(ids)) == 1:
            return number(ids[0])
        value: ir.Expr = ir.Call("rem", (task, number(len(ids))), type=I64)
        if ids == tuple(range(ids[0], ids[0] + len(ids))):
            value = plus(value, ids[0])
        else:
            value = ir.Call("pick", (value, ir.Pack(tuple(map(number, ids)))), type=I64)
        block.append(ir.Assign((event := self._half.fresh("event", I64),), value, span))
        return event

    def _signal(self, channel: Channel, ids: Sequence[ir.Expr], span: Span) -> ir.Block:
        pipes = channel.sender.pipes
        return [*self._chain(pipes, span), *self._calls(SIGNAL, pipes[-1], ids, span)] if ids else []

    def _wait(self, channel: Channel, ids: Sequence[ir.Expr], span: Span) -> ir.Block:
        pipes = channel.receiver.pipes
        return [*self._calls(AWAIT, pipes[0], ids, span), *self._chain(pipes, span)] if ids else []

    def _calls(self, op: str, pipe: PipeType, ids: Sequence[ir.Expr], span: Span) -> Iterator[ir.Statement]:
        offsets = (0, CROSS_CORE_IDS) if self._half.core is Core.CUBE else (0,)  # one for each vector core
        options = {"sync_mode": ir.Const(CrossCoreSyncMode.INTRA_BLOCK)}
        for id in ids:
            for offset in offsets:
                yield ir.Assign((), ir.Call(op, (ir.Const(pipe), plus(id, offset)), options, span=span), span)

    def _chain(self, pipes: Sequence[PipeType], span: Span) -> Iterator[ir.Statement]:
        """A signal knows one pipe. Passing a mutex along makes each of `pipes` wait for those before it."""
        if len(pipes) == 1:
            return
        by_hand = locked_by_hand(self._half.function)
        of_tiles = {id for tile in self._half.tiles.values() for id in tile.mutex_ids or ()}
        id = min(range(MUTEX_IDS), key=lambda id: (id in by_hand, id in of_tiles, -id))
        for pipe in pipes:
            for op in (LOCK, UNLOCK):
                yield lock_statement(op, pipe, number(id), span)


def _spare_ids(channel: Channel) -> list[ir.Expr]:
    return [number(channel.ids[n % len(channel.ids)]) for n in range(channel.distance)]


def number(value: int) -> ir.Const:
    return ir.Const(value, I64)


def plus(expr: ir.Expr, amount: int) -> ir.Expr:
    if isinstance(expr, ir.Const):
        return number(expr.value + amount)
    return ir.Call("add" if amount > 0 else "sub", (expr, number(abs(amount))), type=I64) if amount else expr
