"""Keeps the values of each iteration until its delayed stages have run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from pypto_pro import ir
from pypto_pro.core.diagnostics import Note, Span
from pypto_pro.core.types import OBJECT_TYPES, TileType
from pypto_pro.ops.structs import COPY
from pypto_pro.ops.tile.groups import CURSOR
from pypto_pro.passes.pipeline.core_function import CoreFunction, RecordAccess, without_stages
from pypto_pro.passes.pipeline.loops import Stage, refuse
from pypto_pro.passes.pipeline.shapes import Shapes, set_shape
from pypto_pro.staging.probes import is_look


@dataclass(frozen=True)
class Work:
    """Statements that belong to the iteration that began `delay` steps ago."""

    delay: int
    block: ir.Block
    needs_iteration: bool = True
    """False if they do no harm in a step that has no such iteration."""


@dataclass
class FedStage:
    """A stage's body, reading the values of its own iteration, and the work that keeps those for it."""

    stage: Stage
    body: ir.Block
    before: list[Work] = field(default_factory=list)
    after: list[Work] = field(default_factory=list)

    @property
    def span(self) -> Span:
        return self.stage.node.span


class Queues:
    """For the stages of one core. `region` is the outermost loop through which iterations stream."""

    def __init__(self, function: CoreFunction, region: ir.Statement, stages: Sequence[Stage], shapes: Shapes):
        self._function, self._shapes = function, shapes
        own_statements = without_stages([region])
        self._changing = set(ir.written(own_statements))
        bodies = [(0, own_statements), *((stage.delay, stage.node.body) for stage in stages)]
        self._writes = [
            (delay, access) for delay, body in bodies for access in function.record_accesses(body) if access.writes
        ]
        for access in function.record_accesses(own_statements):
            self._source_delay(access, 0)

    def feed(self, stage: Stage, body: ir.Block) -> FedStage:
        fed = FedStage(stage, body)
        self._feed_records(fed)
        fed.body = self._with_old_variables(fed.body, stage.delay, fed)
        self._feed_shapes(fed)
        return fed

    def _feed_records(self, fed: FedStage) -> None:
        """A struct that an earlier part writes is copied when it has the right values, and the copy is queued."""
        local = ir.written(fed.body)
        copies: dict[tuple[ir.Var, int], ir.Var] = {}
        replaced: dict[int, dict[ir.Var, ir.Expr]] = {}
        for access in self._function.record_accesses(fed.body):
            record, delay = access.variable, self._source_delay(access, fed.stage.delay)
            if delay == fed.stage.delay or record in local:
                continue
            if (record, delay) not in copies:
                copy = self._function.new.like(record)
                fed.before.append(Work(delay, self._with_old_variables([_copy(copy, record, fed.span)], delay, fed)))
                copies[record, delay] = self._queue(copy, delay, fed.stage.delay, fed, by_value=True)
            replaced.setdefault(id(access.statement), {})[record] = copies[record, delay]
        # The debugger shows the copy that the stage reads.
        for look in filter(is_look, ir.walk(fed.body)):
            replaced[id(look)] = {record: copy for (record, _), copy in copies.items()}

        def use_copies(block: ir.Block) -> ir.Block:
            return [substituted(each, replaced[id(each)]) if id(each) in replaced else each for each in block]

        fed.body = ir.rewrite(fed.body, use_copies)

    def _feed_shapes(self, fed: FedStage) -> None:
        """A valid shape that an earlier part sets is queued, and stands in for the present one during the stage."""
        for tile, delay in self._shapes.inherited(fed.stage.delay):
            saved, saving = self._shapes.save(tile, fed.span)
            fed.before.append(Work(delay, saving))
            queued = [extent and self._queue(extent, delay, fed.stage.delay, fed) for extent in saved]
            present, keeping = self._shapes.save(tile, fed.span)
            fed.body = [*keeping, set_shape(tile, queued, fed.span), *fed.body, set_shape(tile, present, fed.span)]

    def _with_old_variables(self, block: ir.Block, delay: int, fed: FedStage) -> ir.Block:
        """`block`, reading each variable that the loop assigns as it was `delay` steps ago."""
        if not delay:
            return block
        values: dict[ir.Var, ir.Expr] = {}
        needed = ir.read(ir.replace_each(block, lambda statement: [] if is_look(statement) else [statement]))
        for variable in ir.read(block):
            is_tile = isinstance(variable.type, TileType)
            if is_tile and self._changing.intersection(self._function.aliases.objects_of(variable)):
                if variable not in needed:  # the debugger does without it
                    values[variable] = ir.Const(None)
                    continue
                message = "a delayed stage cannot take a slice or view that the loop makes anew in each iteration"
                refuse(fed.span, message, "pass the tile and the bounds, and slice it inside the stage")
            if variable in self._changing:
                values[variable] = self._queue(variable, 0, delay, fed)
        result: ir.Block = substituted(block, values)
        return result

    def _queue(self, value: ir.Var, start: int, end: int, fed: FedStage, by_value: bool = False) -> ir.Var:
        """A row of variables, along which `value` moves one place each step. Unlike an array, it can hold tiles."""
        row = [value, *(self._function.new.like(value) for _ in range(start, end))]
        for n in reversed(range(end - start)):
            move = _copy(row[n + 1], row[n], fed.span) if by_value else ir.Assign((row[n + 1],), row[n], fed.span)
            fed.after.append(Work(start + n, [move], needs_iteration=isinstance(value.type, OBJECT_TYPES)))
        return row[-1]

    def _source_delay(self, access: RecordAccess, delay: int) -> int:
        """The delay at which the field holds the value that the serial loop would find."""
        writers = {at: write for at, write in self._writes if write.overlaps(access)}
        is_cursor = access.variable.type == CURSOR
        # Stages that each move a group's cursor just take its slots in the order in which they run.
        if not writers or (delay in writers and (len(writers) == 1 or is_cursor)):
            return delay
        if len(writers) == 1 and max(writers) < delay:
            return max(writers)
        what = "group's cursor" if is_cursor else "field"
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
        return replace(node, **{each.name: substituted(getattr(node, each.name), values) for each in fields(node)})
    return ir.substitute(node, values) if isinstance(node, ir.Expr) else node
