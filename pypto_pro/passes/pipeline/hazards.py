"""Where delaying a stage could change what the serial loop computes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

from pypto_pro import ir
from pypto_pro.diagnostics import Diagnostic, Note
from pypto_pro.machine import Core
from pypto_pro.passes.pipeline.half import Half, TileAccess, operations, without_stages, written_by
from pypto_pro.passes.pipeline.loops import Pipeline
from pypto_pro.passes.tiles import Placed
from pypto_pro.schema import Effect
from pypto_pro.staging.scalars import is_requirement
from pypto_pro.types import ArrayType, StructType, TileType


def shallow_tiles(pipeline: Pipeline, halves: Mapping[Core, Half]) -> list[Diagnostic]:
    """Data that goes from stage to stage on one core needs a slot for each task that is between them."""
    found = []
    for core in pipeline.nests:
        parties = [(0, without_stages(pipeline.loop(core).body)), *((s.delay, s.node.body) for s in pipeline.on(core))]
        accesses = [(delay, list(halves[core].tile_accesses(body))) for delay, body in parties]
        for (one, theirs), (other, mine) in itertools.permutations(accesses, 2):
            for read in _incoming(mine):
                write = next((access for access in theirs if access.writes and access.tiles & read.tiles), None)
                if write and len(read.tiles | write.tiles) <= abs(one - other):
                    found.append(_too_shallow(read, write, abs(one - other)))
    return found


def _incoming(accesses: list[TileAccess]) -> Iterator[TileAccess]:
    """The reads that may find what was there before. A tile that is written first is scratch."""
    written: set[Placed] = set()
    for access in accesses:
        if access.reads and not access.tiles <= written:
            yield access
        written |= access.tiles if access.writes else set()


def _too_shallow(read: TileAccess, write: TileAccess, gap: int) -> Diagnostic:
    message = f"this reads another iteration's data: the pipeline moves it {gap} iterations away from the write"
    help = f"pass the data through {gap + 1} tiles in turn, or lower preload"
    return Diagnostic("shallow-tile", read.span, message, help, (Note(write.span, "it is written here"),), "warning")


def is_bookkeeping(outer: ir.Statement, loop: ir.For) -> bool:
    """Whether `outer`, apart from `loop`, only works out scalars. Delayed stages may then run on past it."""
    inside = {id(statement) for statement in ir.walk([loop])}
    for statement in ir.walk([outer]):
        is_return = isinstance(statement, ir.Jump) and statement.kind == "return"
        if id(statement) not in inside and (is_return or isinstance(statement, ir.Stage | ir.VectorScope | ir.Launch)):
            return False
    for statement, _, op in operations([outer]):
        if is_requirement(statement):
            continue
        writes_record = any(isinstance(v.type, StructType | ArrayType) for v in written_by(statement))
        if id(statement) not in inside and (op.pipe or (op.effect is Effect.ACTS and not writes_record)):
            return False
    return True


def picks_by_counter(loop: ir.For) -> bool:
    """Whether the loop's counter chooses a tile. Slots then do not take turns from one run of the loop to the next."""
    assignments = [statement for statement in ir.walk(loop.body) if isinstance(statement, ir.Assign)]
    derived, size = {loop.counter}, 0
    while size != (size := len(derived)):
        for statement in assignments:
            if not derived.isdisjoint(ir.variables(statement.value)):
                records = (v for v in written_by(statement) if isinstance(v.type, StructType | ArrayType))
                derived.update(statement.targets, records)
    picks = (call for call in ir.calls(loop.body) if call.op == "pick" and isinstance(call.type, TileType))
    return any(not derived.isdisjoint(ir.variables(call.args[0])) for call in picks)
