"""What can be seen at compile time of the ways in which delaying a stage would change the result."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from pypto_pro import ir
from pypto_pro.analysis.accesses import Access, accesses_in
from pypto_pro.analysis.tiles import Placed
from pypto_pro.core.diagnostics import Diagnostic, Note
from pypto_pro.core.machine import Core
from pypto_pro.core.types import TileType
from pypto_pro.ops.tile.groups import CURSOR
from pypto_pro.passes.pipeline.core_function import CoreFunction, TileAccess, operations, written_records
from pypto_pro.passes.pipeline.loops import Part, Pipeline
from pypto_pro.schema import Effect, State
from pypto_pro.staging.probes import is_look
from pypto_pro.staging.scalars import is_requirement

# The CPU target follows the other kinds of state, whose values decide whether they are reordered.
_UNTRACED_STATE = (State.VECTOR_MASK, State.MASK_MODE, State.SQUEEZE_COUNT)


def find_hazards(pipeline: Pipeline, functions: Mapping[Core, CoreFunction]) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for core in pipeline.nests:
        function, parts = functions[core], pipeline.parts(core)
        assigned = set(ir.written(pipeline.loop(core).body))
        for writer, reader in itertools.permutations(parts, 2):
            if writer.delay != reader.delay:
                found += _shallow_tiles(function, writer, reader, assigned)
                found += _shared_state(writer, reader)
        found += _shared_cursors(function, parts)
    return found


def _shallow_tiles(function: CoreFunction, writer: Part, reader: Part, assigned: set[ir.Var]) -> Iterator[Diagnostic]:
    """Data that goes from part to part on one core needs a slot for each iteration that is between them."""
    gap = abs(writer.delay - reader.delay)
    writes = [access for access in function.tile_accesses(writer.body) if access.role.writes]
    for read in _incoming(function, reader):
        for write in writes:
            if write.tiles.isdisjoint(read.tiles):
                continue
            # Both always run, and nothing in the loop moves them on to another slot.
            is_one_slot = (
                write.variable == read.variable
                and write.variable not in assigned
                and writer.always_runs(write.statement)
                and reader.always_runs(read.statement)
            )
            if is_one_slot or len(read.tiles | write.tiles) <= gap:
                message = f"this reads another iteration's data: the pipeline moves it {gap} iterations from the write"
                help = f"pass the data through {gap + 1} tiles, taking the next in each iteration, or lower preload"
                notes = (Note(write.span, "it is written here"),)
                yield Diagnostic("shallow-tile", read.span, message, help, notes, "warning")
                break


def _incoming(function: CoreFunction, part: Part) -> Iterator[TileAccess]:
    """The reads that find what was there before the part began. A tile that is written first is its scratch."""
    written: set[Placed] = set()
    for access in function.tile_accesses(part.body):
        if access.role.reads and not access.tiles <= written:
            yield access
        if access.role.writes:
            written |= access.tiles


def _shared_state(writer: Part, reader: Part) -> Iterator[Diagnostic]:
    for state in _UNTRACED_STATE:
        writes = [access for access in _state_accesses(writer, state) if access.role.writes]
        first = next(_state_accesses(reader, state), None)
        if writes and first and first.role.reads:
            message = f"this finds {state.value} as another iteration has left it"
            help = "set it and use it in the same stage"
            notes = (Note(writes[0].span, "it is set here"),)
            yield Diagnostic("reordered-access", first.span, message, help, notes, "warning")


def _state_accesses(part: Part, state: State) -> Iterator[Access]:
    return (access for access in accesses_in(part.body) if access.target is state)


def _shared_cursors(function: CoreFunction, parts: Sequence[Part]) -> Iterator[Diagnostic]:
    """Parts that each move a group's cursor take its slots in the order in which they run, so all must be scratch."""
    movers: dict[frozenset[ir.Var], set[int]] = {}
    for part in parts:
        for access in function.record_accesses(part.body):
            if access.writes and access.variable.type == CURSOR:
                movers.setdefault(access.records, set()).add(part.delay)
    shared = {cursor for cursors, delays in movers.items() if len(delays) > 1 for cursor in cursors}
    for part in parts:
        slots = _slots_at(function, part, shared)
        for read in _incoming(function, part):
            if not read.tiles.isdisjoint(slots):
                message = "this reads a slot that the pipeline changes: two stages take slots from its group"
                help = "give each stage a group of its own"
                yield Diagnostic("reordered-access", read.span, message, help, severity="warning")


def _slots_at(function: CoreFunction, part: Part, cursors: set[ir.Var]) -> set[Placed]:
    """The tiles that the part chooses with one of these cursors."""
    reads = (access for access in function.record_accesses(part.body) if not access.records.isdisjoint(cursors))
    positions = {target for access in reads for target in access.statement.targets}
    picks = (pick for pick in _tile_picks(part.body) if not positions.isdisjoint(ir.variables(pick.args[0])))
    return {tile for pick in picks for slot in ir.variables(pick.args[1]) for tile in function.tiles_of(slot)}


def _tile_picks(block: ir.Block) -> Iterator[ir.Call]:
    return (call for call in ir.calls(block) if call.op == ir.Builtin.PICK and isinstance(call.type, TileType))


def is_bookkeeping(outer: ir.Statement, loop: ir.For) -> bool:
    """Whether `outer`, apart from `loop`, only works out scalars. Delayed stages may then run on past it."""
    inside = {id(statement) for statement in ir.walk([loop])}
    for statement in ir.walk([outer]):
        is_return = isinstance(statement, ir.Jump) and statement.leaves_function
        if id(statement) not in inside and (is_return or isinstance(statement, ir.Stage | ir.VectorScope | ir.Launch)):
            return False
    for statement, _, op in operations([outer]):
        if id(statement) in inside or is_requirement(statement) or is_look(statement):
            continue
        if op.pipe or op.uses or (op.effect is Effect.ACTS and not written_records(statement)):
            return False
    return True


def picks_by_counter(loop: ir.For) -> bool:
    """Whether the loop's counter chooses a tile. Slots then do not take turns from one run of the loop to the next."""
    assignments = [statement for statement in ir.walk(loop.body) if isinstance(statement, ir.Assign)]
    users: dict[ir.Var, list[ir.Var]] = {}
    for statement in assignments:
        results = [*statement.targets, *written_records(statement)]
        for variable in ir.variables(statement.value):
            users.setdefault(variable, []).extend(results)
    derived = ir.reachable([loop.counter], users)
    return any(not derived.isdisjoint(ir.variables(pick.args[0])) for pick in _tile_picks(loop.body))
