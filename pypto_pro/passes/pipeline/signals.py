"""Writes one core's signals and waits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pypto_pro import ir
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import I64
from pypto_pro.core.enums import CrossCoreSyncMode, PipeType
from pypto_pro.core.machine import CROSS_CORE_IDS, UNRESERVED_MUTEX_IDS, Core
from pypto_pro.ops.cross_core import AWAIT, SIGNAL
from pypto_pro.ops.sync import LOCK, UNLOCK
from pypto_pro.passes.pipeline.channels import Channel
from pypto_pro.passes.pipeline.core_function import CoreFunction, number, plus
from pypto_pro.passes.pipeline.loops import Stage
from pypto_pro.passes.transforms.locks import lock_statement, locked_by_hand


class Signals:
    def __init__(self, function: CoreFunction, channels: Sequence[Channel]):
        self._function = function
        self._sent = [channel for channel in channels if channel.sender.stage.core is function.core]
        self._received = [channel for channel in channels if channel.receiver.stage.core is function.core]

    def initial(self) -> ir.Block:
        """The first iterations find their slots free."""
        block: ir.Block = []
        for channel in self._sent:
            block += self._signal(channel, _spare_ids(channel), channel.group.span)
        return block

    def final(self) -> ir.Block:
        """Takes as many signals as `initial` gave, so that none is left set."""
        block: ir.Block = []
        for channel in self._received:
            block += self._wait(channel, _spare_ids(channel), channel.group.span)
        return block

    def around(self, stage: Stage, body: ir.Block, iteration: ir.Expr) -> ir.Block:
        span = stage.node.span
        before: ir.Block = []
        after: ir.Block = []
        for channel in self._received:
            if channel.receiver.stage is stage:
                before += self._wait(channel, [self._id(channel, iteration, before, span)], span)
        for channel in self._sent:
            if channel.sender.stage is stage and channel.distance >= 0:
                after += self._signal(channel, [self._id(channel, iteration, after, span)], span)
        return [*before, *body, *after]

    def lagging(self, stage: Stage) -> Iterator[tuple[int, ir.Block]]:
        """Signals for receivers that follow a later iteration, with their delays. They are sent even if none comes."""
        for channel in self._sent:
            if channel.sender.stage is stage and channel.distance < 0:
                yield stage.delay - channel.distance, self._signal(channel, [number(*channel.ids)], stage.node.span)

    def _id(self, channel: Channel, iteration: ir.Expr, block: ir.Block, span: Span) -> ir.Expr:
        ids = channel.ids
        if len(set(ids)) == 1:
            return number(ids[0])
        value: ir.Expr = ir.Call(ir.Builtin.REM, (iteration, number(len(ids))), type=I64)
        if ids == tuple(range(ids[0], ids[0] + len(ids))):
            value = plus(value, ids[0])
        else:
            value = ir.Call(ir.Builtin.PICK, (value, ir.Pack(tuple(map(number, ids)))), type=I64)
        block.append(ir.Assign((event := self._function.new.named("event", I64),), value, span))
        return event

    def _signal(self, channel: Channel, ids: Sequence[ir.Expr], span: Span) -> ir.Block:
        pipes = channel.sender.pipes
        return [*self._chain(pipes, span), *self._calls(SIGNAL, pipes[-1], ids, span)] if ids else []

    def _wait(self, channel: Channel, ids: Sequence[ir.Expr], span: Span) -> ir.Block:
        pipes = channel.receiver.pipes
        return [*self._calls(AWAIT, pipes[0], ids, span), *self._chain(pipes, span)] if ids else []

    def _calls(self, op: str, pipe: PipeType, ids: Sequence[ir.Expr], span: Span) -> Iterator[ir.Statement]:
        offsets = (0, CROSS_CORE_IDS) if self._function.core is Core.CUBE else (0,)  # one for each vector core
        options = {"sync_mode": ir.Const(CrossCoreSyncMode.INTRA_BLOCK)}
        for id in ids:
            for offset in offsets:
                yield ir.Assign((), ir.Call(op, (ir.Const(pipe), plus(id, offset)), options, span=span), span)

    def _chain(self, pipes: Sequence[PipeType], span: Span) -> Iterator[ir.Statement]:
        """A signal knows one pipe. Passing a mutex along makes each of `pipes` wait for those before it."""
        if len(pipes) == 1:
            return
        by_hand = locked_by_hand(self._function.function)
        of_tiles = {id for tile in self._function.tiles.values() for id in tile.mutex_ids or ()}
        id = min(range(UNRESERVED_MUTEX_IDS), key=lambda id: (id in by_hand, id in of_tiles, -id))
        for pipe in pipes:
            for op in (LOCK, UNLOCK):
                yield lock_statement(op, pipe, number(id), span)


def _spare_ids(channel: Channel) -> list[ir.Expr]:
    return [number(channel.ids[n % len(channel.ids)]) for n in range(channel.distance)]
