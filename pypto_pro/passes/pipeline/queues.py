"""Keeps the values of each task until its delayed stages have run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from pypto_pro import ir
from pypto_pro.diagnostics import Note, Span
from pypto_pro.ops.structs import COPY
from pypto_pro.ops.tile.groups import CURSOR
from pypto_pro.passes.pipeline.half import Half, RecordAccess, without_stages
from pypto_pro.passes.pipeline.loops import Stage, refuse
from pypto_pro.types import OBJECT_TYPES, TileType


@dataclass(frozen=True)
class Step:
    """Statements that belong to the task that began `delay` beats ago."""

    delay: int
    block: ir.Block
    needs_task: bool = True
    """False if they do no harm in a beat that has no such task."""


class Queues:
    """For the stages of one core. `region` is the outermost loop through which tasks stream."""

    def __init__(self, half: Half, region: ir.Statement, stages: Sequence[Stage]):
        self._half = half
        rest = without_stages([region])
        self._changing = set(ir.written(rest))
        parties = [(0, rest), *((stage.delay, stage.node.body) for stage in stages)]
        self._writes = [(delay, a) for delay, block in parties for a in half.record_accesses(block) if a.writes]
        for access in half.record_accesses(rest):
            self._source_delay(access, 0)

    def feed(self, stage: Stage) -> tuple[list[Step], ir.Block, list[Step]]:
        """What runs before a stage, its body reading the values of its own task, and what runs after it."""
        body, span, local = stage.node.body, stage.node.span, ir.written(stage.node.body)
        copies: dict[tuple[ir.Var, int], ir.Var] = {}
        changes: dict[int, dict[ir.Var, ir.Expr]] = {}
        before: list[Step] = []
        after: list[Step] = []
        for access in self._half.record_accesses(body):
            record, delay = access.variable, self._source_delay(access, stage.delay)
            if delay == stage.delay or record in local:
                continue
            if (record, delay) not in copies:
                copy = self._half.fresh(record.name, record.type)
                before.append(Step(delay, self._fed([_copy(copy, record, span)], delay, span, after)))
                copies[record, delay] = self._queue(copy, delay, stage.delay, after, span, by_value=True)
            changes.setdefault(id(access.statement), {})[record] = copies[record, delay]
        body = ir.rewrite(
            body, lambda block: [substituted(s, changes[id(s)]) if id(s) in changes else s for s in block]
        )
        return before, self._fed(body, stage.delay, span, after), after

    def _fed(self, block: ir.Block, delay: int, span: Span, after: list[Step]) -> ir.Block:
        """`block`, reading each variable that the loop assigns as it was `delay` beats ago."""
        values: dict[ir.Var, ir.Expr] = {}
        for variable in ir.read(block) if delay else ():
            if isinstance(variable.type, TileType) and self._changing.intersection(
                self._half.aliases.objects_of(variable)
            ):
                message = "a delayed stage cannot take a slice or view that the loop makes anew in each iteration"
                refuse(span, message, "pass the tile and the bounds, and slice it inside the stage")
            if variable in self._changing:
                values[variable] = self._queue(variable, 0, delay, after, span, by_value=False)
        result: ir.Block = substituted(block, values)
        return result

    def _queue(self, value: ir.Var, start: int, end: int, steps: list[Step], span: Span, by_value: bool) -> ir.Var:
        """A row of variables, along which `value` moves one place each beat. Unlike an array, it can hold tiles."""
        row = [value, *(self._half.fresh(value.name, value.type) for _ in range(start, end))]
        for n in reversed(range(end - start)):
            move = _copy(row[n + 1], row[n], span) if by_value else ir.Assign((row[n + 1],), row[n], span)
            steps.append(Step(start + n, [move], needs_task=isinstance(value.type, OBJECT_TYPES)))
        return row[-1]

    def _source_delay(self, access: RecordAccess, delay: int) -> int:
        """The delay at which the field holds the value that the serial loop would find."""
        writers = {at: write for at, write in self._writes if write.overlaps(access)}
        # Stages that each move a group's cursor just take its slots in the order in which they run.
        if not writers or (delay in writers and (len(writers) == 1 or access.variable.type == CURSOR)):
            return delay
        if len(writers) == 1 and max(writers) < delay:
            return max(writers)
        what = "group's cursor" if access.variable.type == CURSOR else "field"
        message = f"the pipeline would reorder the uses of this {what}, which belong to different iterations"
        help = "let one stage, or the loop itself, write it, and only later stages read it"
        notes = [Note(write.statement.span, "it is written here") for at, write in writers.items() if at != delay]
        refuse(access.statement.span, message, help, notes)


def _copy(target: ir.Var, record: ir.Var, span: Span) -> ir.Statement:
    return ir.Assign((target,), ir.Call(COPY, (record,), type=record.type, span=span), span)


def substituted(node: Any, values: Mapping[ir.Var, ir.Expr]) -> Any:
    """A statement or block with variables replaced, wherever they are read or assigned."""
    if isinstance(node, list | tuple):
        return type(node)(substituted(item, values) for item in node)
    if isinstance(node, ir.Statement):
        return replace(node, **{field.name: substituted(getattr(node, field.name), values) for field in fields(node)})
    return ir.substitute(node, values) if isinstance(node, ir.Expr) else node
