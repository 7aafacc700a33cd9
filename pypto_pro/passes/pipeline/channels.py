"""Works out which stage must wait for which, on what pipes and with what event ids."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pypto_pro import ir
from pypto_pro.analysis.accesses import Access, accesses_in
from pypto_pro.analysis.tiles import Placed
from pypto_pro.core.diagnostics import Diagnostic, Note, Span, listing
from pypto_pro.core.enums import PipeType
from pypto_pro.core.machine import CROSS_CORE_IDS, Core
from pypto_pro.ops import tensors
from pypto_pro.ops.cross_core import AWAIT, SIGNAL
from pypto_pro.ops.tile.groups import HAND_OVER
from pypto_pro.passes.pipeline.core_function import (
    CoreFunction,
    TileAccess,
    operations,
    without_stages,
    written_records,
)
from pypto_pro.passes.pipeline.loops import Pipeline, Stage, refuse

_SYNC_ALL, _SYNC_ALL_IDS = "pl.system._sync_all", range(11, 15)
"""PTO's barrier across cores signals on these event ids."""


@dataclass(frozen=True)
class TensorSlots:
    """A tensor with event ids, as one core's function has it."""

    start: ir.Var
    size: ir.Expr
    """Of one slot, in bytes."""
    pointers: set[ir.Var]
    """`start`, and all that may be made from it."""


@dataclass(eq=False)
class HandOver:
    """A group or a tensor with event ids."""

    name: str
    span: Span
    forward: tuple[int, ...]
    backward: tuple[int, ...]
    slots: dict[Core, list[Placed]] = field(default_factory=dict)
    cursors: dict[Core, ir.Var | None] = field(default_factory=dict)
    memory: dict[Core, TensorSlots] = field(default_factory=dict)


@dataclass(frozen=True)
class End:
    """A stage's use of some tiles."""

    stage: Stage
    pipes: tuple[PipeType, ...]
    """In the order in which the stage first uses them."""


@dataclass(frozen=True, eq=False)
class Channel:
    """The sender signals after each iteration. Before iteration t, the receiver waits for that of t - `distance`."""

    sender: End
    receiver: End
    ids: tuple[int, ...]
    """Iterations take them in turn."""
    distance: int
    group: HandOver


@dataclass(frozen=True)
class _BufferUser:
    """Iteration t holds slot t % len(slots) from the start of one stage to the end of another, or of the same."""

    slots: list[list[Placed]]
    first: End
    last: End
    group: HandOver | None


def hand_overs(functions: Mapping[Core, CoreFunction]) -> list[HandOver]:
    groups: dict[tuple[Span, int], HandOver] = {}
    for core, function in functions.items():
        seen: Counter[Span] = Counter()
        for statement, call, op in operations(function.function.body):
            if call.op not in (HAND_OVER, tensors.HAND_OVER):
                continue
            span = statement.span
            seen[span] += 1
            name, *ids = op.ask(lambda name, forward, backward: (name, forward, backward), call)
            group = groups.setdefault((span, seen[span]), HandOver(name, span, *ids))
            if call.op == tensors.HAND_OVER:
                (start,) = statement.targets
                group.memory[core] = TensorSlots(start, call.args[1], function.aliases.aliases([start]))
            else:
                names = {slot.name for slot in ir.variables(call.args[0])}
                group.slots[core] = [tile for tile in function.tiles.values() if tile.name in names]
                group.cursors[core] = next(iter(ir.variables(call.args[1])), None)
    return list(groups.values())


def unused_ids(groups: Sequence[HandOver], channels: Sequence[Channel]) -> list[Diagnostic]:
    message = "no pipelined loop hands this group over, so its fwd_ids and bwd_ids synchronise nothing"
    help = "use it in stages under @pl.jit(pipeline=...), or signal by hand with pl.system.set_cross_core"
    idle = (group for group in groups if not any(channel.group is group for channel in channels))
    return [Diagnostic("unused-event-ids", group.span, message, help, severity="warning") for group in idle]


def connect(pipeline: Pipeline, functions: Mapping[Core, CoreFunction], groups: Sequence[HandOver]) -> list[Channel]:
    accesses = {stage: list(functions[stage.core].tile_accesses(stage.node.body)) for stage in pipeline.stages}
    buffer_users = [user for group in groups if (user := _handed_over(group, accesses, pipeline, functions))]
    channels: list[Channel] = []
    for user in buffer_users:
        assert user.group
        channels += _declared(user.group, user.first, user.last, depth=len(user.slots))
    channels += [channel for each in groups for channel in _through_memory(each, pipeline)]
    _check_distinct(channels)
    taken = {id for group in groups for id in (*group.forward, *group.backward)} | set(_ids_by_hand(functions))
    free = (id for id in range(CROSS_CORE_IDS) if id not in taken)
    for before, after in itertools.permutations([*buffer_users, *_aliasing_users(buffer_users, accesses)], 2):
        if (group := before.group or after.group) and (distance := _reuse_distance(before, after)) is not None:
            if (id := next(free, None)) is None:
                message = f"{group.name} shares bytes with other tiles, and no event id is left to order them"
                refuse(group.span, message, "give it bytes of its own")
            channels.append(Channel(before.last, after.first, (id,), distance, group))
    return channels


def _handed_over(
    group: HandOver,
    accesses: Mapping[Stage, list[TileAccess]],
    pipeline: Pipeline,
    functions: Mapping[Core, CoreFunction],
) -> _BufferUser | None:
    def on_group(found: Sequence[TileAccess], core: Core) -> list[TileAccess]:
        return [access for access in found if not access.tiles.isdisjoint(group.slots.get(core, ()))]

    users = {stage: mine for stage, found in accesses.items() if (mine := on_group(found, stage.core))}
    if not users:
        return None
    producer, consumer = _producer_and_consumer(group, users)
    for core in pipeline.nests:
        body = pipeline.loop(core).body
        for stray in on_group(list(functions[core].tile_accesses(without_stages(body))), core):
            _refuse_stray(group, stray.span)
        if _turns(body, group.cursors[core], functions[core]) not in ({0}, {1}):
            message = f"the {core.value} core must take exactly one slot of {group.name} in each iteration"
            stage = producer if producer.core is core else consumer
            refuse(stage.node.span, message, "call next() once, outside any branch or inner loop")
    reached = [tile for found in users.values() for access in found for tile in access.tiles]
    slots = [[slot] for slot in group.slots[producer.core] if any(slot.start == tile.start for tile in reached)]
    first, last = (_end(stage, accesses[stage], slots) for stage in users)
    return _BufferUser(slots, first, last, group)


def _through_memory(group: HandOver, pipeline: Pipeline) -> Iterator[Channel]:
    def on_tensor(block: ir.Block, core: Core) -> list[Access]:
        pointers = group.memory[core].pointers if core in group.memory else set()
        touching = (access for access in accesses_in(block) if access.role.reads or access.role.writes)
        return [access for access in touching if access.target in pointers]

    users = {stage: found for stage in pipeline.stages if (found := on_tensor(stage.node.body, stage.core))}
    if not users:
        return
    stages = _producer_and_consumer(group, users)
    for core in pipeline.nests:
        for stray in on_tensor(without_stages(pipeline.loop(core).body), core):
            _refuse_stray(group, stray.span)
    first, last = (End(stage, tuple(dict.fromkeys(a.pipe for a in users[stage] if a.pipe))) for stage in stages)
    yield from _declared(group, first, last, depth=len(group.forward or group.backward))


def _producer_and_consumer(
    group: HandOver, users: Mapping[Stage, Sequence[Access | TileAccess]]
) -> tuple[Stage, Stage]:
    if len(users) != 2 or len({stage.core for stage in users}) != 2:
        shown = listing((f"the {stage.core.value} stage {stage.name}" for stage in users), "and")
        message = f"{group.name} must go from one stage to one on the other kind of core, but it is used by {shown}"
        help = "make one group or tensor for each such pair, outside any section; groups may share addresses"
        refuse(group.span, message, help, [stage.note("uses it") for stage in users])
    producer, consumer = users
    if not any(access.role.writes for access in users[producer]):
        message = f"{producer.name} is the first stage to use {group.name}, so it must write it"
        refuse(users[producer][0].span, message, "data goes from an earlier stage to a later one")
    return producer, consumer


def _refuse_stray(group: HandOver, span: Span) -> None:
    refuse(span, f"this uses {group.name} outside a stage, where no signal guards it", "move it into one")


def _turns(block: ir.Block, cursor: ir.Var | None, function: CoreFunction) -> set[int]:
    """How often the paths through `block` move a cursor; 2 stands for any more than once."""
    counts = {0}
    for statement in block:
        if isinstance(statement, ir.Assign):
            more = {sum(cursor in function.aliases.roots(variable) for variable in written_records(statement))}
        else:
            more = {n for inner in ir.blocks(statement) or [[]] for n in _turns(inner, cursor, function)}
        if isinstance(statement, ir.For) and more != {0}:
            more = {2}
        counts = {min(a + b, 2) for a in counts for b in more}
    return counts


def _end(stage: Stage, accesses: Sequence[TileAccess], slots: list[list[Placed]]) -> End:
    """Other tiles over the same bytes count too."""
    tiles = [tile for slot in slots for tile in slot]
    return End(stage, tuple(dict.fromkeys(a.pipe for a in accesses if _overlap(list(a.tiles), tiles))))


def _overlap(these: Sequence[Placed], those: Sequence[Placed]) -> bool:
    return any(a.overlaps(b) for a in these for b in those)


def _declared(group: HandOver, first: End, last: End, depth: int) -> Iterator[Channel]:
    if group.forward:
        yield Channel(first, last, group.forward[:depth], 0, group)
    if group.backward:
        yield Channel(last, first, group.backward[:depth], depth, group)


def _check_distinct(channels: Sequence[Channel]) -> None:
    for a, b in itertools.combinations(channels, 2):
        if a.sender.stage.core is b.sender.stage.core and (shared := set(a.ids) & set(b.ids)):
            message = f"event id {min(shared)} carries signals of both {a.group.name} and {b.group.name}"
            refuse(b.group.span, message, "give each group ids of its own", [Note(a.group.span, "it is used here too")])


def _ids_by_hand(functions: Mapping[Core, CoreFunction]) -> Iterator[int]:
    for function in functions.values():
        if any(call.op == _SYNC_ALL for call in function.function.calls()):
            yield from _SYNC_ALL_IDS
        signals = (call for call in function.function.calls() if call.op in (SIGNAL, AWAIT))
        yield from (id.value % CROSS_CORE_IDS for call in signals if isinstance(id := call.args[1], ir.Const))


def _aliasing_users(users: Sequence[_BufferUser], accesses: Mapping[Stage, list[TileAccess]]) -> Iterator[_BufferUser]:
    """A third stage's own tiles in the bytes of a hand-over. Any iteration may use any of them."""
    for stage, found in accesses.items():
        others = [user for user in users if stage not in (user.first.stage, user.last.stage)]
        foreign = [slot[0] for user in others for slot in user.slots]
        handed = {tile for user in users if user.group for tile in user.group.slots[stage.core]}
        if tiles := [tile for access in found for tile in access.tiles - handed if _overlap([tile], foreign)]:
            end = _end(stage, found, [tiles])
            yield _BufferUser([tiles], end, end, None)


def _reuse_distance(before: _BufferUser, after: _BufferUser) -> int | None:
    """How many iterations back `after` finds the last of `before` in its bytes, if that is on the other core.

    Users take the bytes in the order in which they come up on a core that they share.
    """
    depths = len(before.slots), len(after.slots)
    slot_pairs = itertools.product(range(depths[0]), range(depths[1]))
    shared_slots = [(i, j) for i, j in slot_pairs if _overlap(before.slots[i], after.slots[j])]
    if shared_slots and before.group and after.group and before.first.stage.core is not after.first.stage.core:
        message = f"{before.group.name} and {after.group.name} share bytes, but go in opposite directions"
        refuse(after.group.span, message, "give each bytes of its own")
    if not shared_slots or before.last.stage.core is after.first.stage.core:
        return None
    pairs = itertools.product((before.first.stage, before.last.stage), (after.first.stage, after.last.stage))
    a, b = next((a, b) for a, b in pairs if a.core is b.core)
    if a is b:
        if before.group and after.group:
            message = f"{a.name} fills both {before.group.name} and {after.group.name}, which share bytes"
            refuse(after.group.span, message, "give each bytes of its own")
        return None  # a hand-over's own signals cover the other tiles of its two stages
    nearest = a.delay - b.delay + (a.position > b.position)
    period = math.gcd(*depths)
    return min(nearest + (j - i - nearest) % period for i, j in shared_slots)
