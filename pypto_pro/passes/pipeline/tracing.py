"""Adds the markers with which the CPU target checks a pipelined loop against its serial form.

They say where in the serial loop each piece of work belongs. The model sees accesses to memory by itself; valid shapes
and CTRL get markers of their own, where parts with different delays share them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from pypto_pro import ir
from pypto_pro.analysis.accesses import accesses
from pypto_pro.analysis.tiles import Placed
from pypto_pro.core.enums import PipeType
from pypto_pro.core.machine import Core
from pypto_pro.ops import serial_order
from pypto_pro.ops.ctrl import READ_CTRL, WRITE_CTRL
from pypto_pro.passes.pipeline.channels import HandOver
from pypto_pro.passes.pipeline.core_function import Changes, CoreFunction, call, number, operations
from pypto_pro.passes.pipeline.loops import Pipeline, Stage
from pypto_pro.passes.pipeline.shapes import Shapes, shape_accesses
from pypto_pro.schema import Role

_PIPES_UNDER_CTRL = (PipeType.V, PipeType.M, PipeType.MTE3, PipeType.FIX)


def tiles_to_follow(
    pipeline: Pipeline, functions: Mapping[Core, CoreFunction], groups: Sequence[HandOver]
) -> dict[Core, list[Placed]]:
    """The tiles in bytes that one part writes and another, with a different delay, uses. Following costs time."""
    handed_over = {slot for group in groups for slots in group.slots.values() for slot in slots}
    uses = {
        (core, part.delay, tile, access.role.writes)
        for core in pipeline.nests
        for part in pipeline.parts(core)
        for access in functions[core].tile_accesses(part.body)
        for tile in access.tiles
    }
    followed: set[Placed] = set()
    for (core, delay, tile, writes), (other_core, other_delay, other, _) in itertools.permutations(uses, 2):
        is_signalled = core is not other_core and {tile, other} <= handed_over
        if writes and delay != other_delay and tile.overlaps(other) and not is_signalled:
            followed |= {tile, other}
    # The history of some bytes is right only if it has the accesses through every tile that holds them.
    used = {
        core: {tile for access in function.tile_accesses(function.function.body) for tile in access.tiles}
        for core, function in functions.items()
    }
    pending = list(followed)
    while pending:
        tile = pending.pop()
        overlapping = {other for tiles in used.values() for other in tiles - followed if other.overlaps(tile)}
        followed |= overlapping
        pending += overlapping
    return {core: sorted(tiles & followed, key=lambda tile: tile.name) for core, tiles in used.items()}


class Tracer:
    """For one core. Stage n has the position 2 * n + 1 in an iteration, and the loop's own statements even ones."""

    def __init__(self, function: CoreFunction, pipeline: Pipeline, shapes: Shapes):
        self._function, self._pipeline = function, pipeline
        self._loop = pipeline.loop(function.core)
        self._span = self._loop.span
        self._is_needed = pipeline.max_delay > 0
        self._tiles = shapes.contested()
        self._ctrl_writes = [each for each in ir.calls(self._loop.body) if each.op == WRITE_CTRL]

    def begin(self, followed: Sequence[Placed]) -> ir.Block:
        """What is set before the loop counts as set at its first position."""
        positions = 2 * len(self._pipeline.stages) + 1
        markers = [self._marker(serial_order.BEGIN, number(positions), number(self._pipeline.max_delay))]
        variables = {variable.name: variable for variable in self._function.aliases.objects}
        markers += [self._marker(serial_order.FOLLOW, variables[tile.name]) for tile in followed]
        markers += [self._marker(serial_order.SETS_SHAPE, tile) for tile in self._tiles]
        fields = dict.fromkeys(write.options["bits"] for write in self._ctrl_writes)
        markers += [self._marker(serial_order.SETS_CTRL, bits) for bits in fields]
        return self._if_needed([*markers, *self.at_iteration(number(0))])

    def at_iteration(self, iteration: ir.Expr) -> ir.Block:
        return self._at(iteration, 0)

    def at_stage(self, stage: Stage, iteration: ir.Expr) -> ir.Block:
        return self._at(iteration, 2 * stage.position + 1)

    def after_stage(self, stage: Stage, iteration: ir.Expr) -> ir.Block:
        return self._at(iteration, 2 * stage.position + 2)

    def end(self, iterations: ir.Expr, runs_again: bool) -> ir.Block:
        """What later statements use must be left as the serial loop would leave it."""
        tiles = self._tiles if runs_again else self._used_after_loop()
        markers = [*self._at(iterations, 1), *(self._marker(serial_order.USES_SHAPE, tile) for tile in tiles)]
        if self._ctrl_writes:
            markers.append(self._marker(serial_order.USES_CTRL))
        return self._if_needed([*markers, self._marker(serial_order.END)])

    def marked_statements(self) -> Changes:
        """Each statement of the loop that uses or sets a contested shape or CTRL, with its markers."""
        changes: Changes = {}
        for statement in self._outside_scopes(self._loop.body) if self._is_needed else ():
            before, after = self._shape_markers(statement)
            if self._ctrl_writes and self._uses_ctrl(statement):
                before.append(call(serial_order.USES_CTRL, span=statement.span))
            match statement:
                case ir.Assign(_, ir.Call(op, options=options)) if op == WRITE_CTRL:
                    after.append(call(serial_order.SETS_CTRL, options["bits"], span=statement.span))
            if before or after:
                changes[id(statement)] = [*before, statement, *after]
        return changes

    def _shape_markers(self, statement: ir.Statement) -> tuple[ir.Block, ir.Block]:
        before: ir.Block = []
        after: ir.Block = []
        for tile, is_set in dict.fromkeys(self._contested_in(statement)):
            if is_set:
                after.append(call(serial_order.SETS_SHAPE, tile, span=statement.span))
            else:
                before.append(call(serial_order.USES_SHAPE, tile, span=statement.span))
        return before, after

    def _contested_in(self, statement: ir.Statement) -> Iterator[tuple[ir.Var, bool]]:
        for access, tile in shape_accesses([statement]):
            if any(each in self._tiles for each in self._function.aliases.objects_of(tile)):
                yield tile, access.role is Role.OUT_HANDLE

    def _uses_ctrl(self, statement: ir.Statement) -> bool:
        for assignment, _, op in operations([statement]):
            if op.name == READ_CTRL:  # unless only to keep the bits that a write leaves alone
                return assignment.targets[0] not in ir.variables(*self._ctrl_writes)
        return any(access.pipe in _PIPES_UNDER_CTRL for access in accesses(statement))

    def _used_after_loop(self) -> list[ir.Var]:
        later = list(ir.walk(self._function.function.body))
        start = next(n for n, statement in enumerate(later) if statement is self._loop)
        end = start + len(list(ir.walk([self._loop])))
        uses = shape_accesses([statement for statement in later[end:] if isinstance(statement, ir.Assign)])
        used = {each for _, tile in uses for each in self._function.aliases.objects_of(tile)}
        return [tile for tile in self._tiles if tile in used]

    def _outside_scopes(self, block: ir.Block) -> Iterator[ir.Statement]:
        """The operations, vector functions and launches."""
        for statement in block:
            if isinstance(statement, ir.Assign | ir.VectorScope | ir.Launch):
                yield statement
            else:
                for inner in ir.blocks(statement):
                    yield from self._outside_scopes(inner)

    def _at(self, iteration: ir.Expr, position: int) -> ir.Block:
        return self._if_needed([self._marker(serial_order.AT, iteration, number(position))])

    def _marker(self, op: str, *args: ir.Expr) -> ir.Statement:
        return call(op, *args, span=self._span)

    def _if_needed(self, markers: ir.Block) -> ir.Block:
        """Without delays, nothing is reordered."""
        return markers if self._is_needed else []
