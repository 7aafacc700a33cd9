"""Works out which stage must wait for which, on what pipes and with what event ids."""

from __future__ import annotations

import itertools
import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pypto_pro import ir
from pypto_pro.diagnostics import Diagnostic, Note, Span, listing
from pypto_pro.enums import PipeType
from pypto_pro.machine import CROSS_CORE_IDS, Core
from pypto_pro.ops.cross_core import AWAIT, SIGNAL
from pypto_pro.ops.tile.groups import HAND_OVER
from pypto_pro.passes.pipeline.half import Half, TileAccess, operations, without_stages, written_by
from pypto_pro.passes.pipeline.loops import Pipeline, Stage, refuse
from pypto_pro.passes.tiles import Placed


@dataclass(eq=False)
class HandOver:
    """A group with event ids."""

    name: str
    span: Span
    forward: tuple[int, ...]
    backward: tuple[int, ...]
    slots: dict[Core, list[Placed]] = field(default_factory=dict)
    cursors: dict[Core, ir.Var | None] = field(default_factory=dict)


@dataclass(frozen=True)
class End:
    """A stage's use of some tiles."""

    stage: Stage
    pipes: tuple[PipeType, ...]
    """In the order in which the stage first uses them."""


@dataclass(frozen=True, eq=False)
class Channel:
    """The sender signals after each task. Before its task t, the receiver waits for the signal of t - `distance`."""

    sender: End
    receiver: End
    ids: tuple[int, ...]
    """Tasks take them in turn."""
    distance: int
    group: HandOver


@dataclass(frozen=True)
class _Tenant:
    """Task t holds slot t % len(slots) from the start of one stage to the end of another, or of the same."""

    slots: list[list[Placed]]
    first: End
    last: End
    group: HandOver | None


def hand_overs(halves: Mapping[Core, Half]) -> list[HandOver]:
    groups: dict[tuple[Span, int], HandOver] = {}
    for core, half in halves.items():
        seen: Counter[Span] = Counter()
        for statement, call, op in operations(half.function.body):
            if call.op == HAND_OVER:
                seen[span := statement.span] += 1
                name, *ids = op.ask(lambda name, forward, backward: (name, forward, backward), call)
                group = groups.setdefault((span, seen[span]), HandOver(name, span, *ids))
                names = {slot.name for slot in ir.variables(call.args[0])}
                group.slots[core] = [tile for tile in half.tiles.values() if tile.name in names]
                group.cursors[core] = next(iter(ir.variables(call.args[1])), None)
    return list(groups.values())


def unused_ids(groups: Sequence[HandOver], channels: Sequence[Channel]) -> list[Diagnostic]:
    message = "no pipelined loop hands this group over, so its fwd_ids and bwd_ids synchronise nothing"
    help = "use it in stages under @pl.jit(pipeline=...), or signal by hand with pl.system.set_cross_core"
    idle = (group for group in groups if not any(channel.group is group for channel in channels))
    return [Diagnostic("unused-event-ids", group.span, message, help, severity="warning") for group in idle]


def connect(pipeline: Pipeline, halves: Mapping[Core, Half], groups: Sequence[HandOver]) -> list[Channel]:
    accesses = {stage: list(halves[stage.core].tile_accesses(stage.node.body)) for stage in pipeline.stages}
    tenants = [tenant for group in groups if (tenant := _handed_over(group, accesses, pipeline, halves))]
    channels = [channel for tenant in tenants for channel in _declared(tenant)]
    _check_distinct(channels)
    taken = {id for group in groups for id in (*group.forward, *group.backward)} | set(_ids_by_hand(halves))
    free = (id for id in range(CROSS_CORE_IDS) if id not in taken)
    for before, after in itertools.permutations([*tenants, *_lodgers(tenants, accesses)], 2):
        if (group := before.group or after.group) and (distance := _reuse_distance(before, after)) is not None:
            if (id := next(free, None)) is None:
                message = f"{group.name} shares bytes with other tiles, and no event id is left to order them"
                refuse(group.span, message, "give it bytes of its own")
            channels.append(Channel(before.last, after.first, (id,), distance, group))
    _check_progress(channels)
    return channels


def _handed_over(
    group: HandOver, accesses: Mapping[Stage, list[TileAccess]], pipeline: Pipeline, halves: Mapping[Core, Half]
) -> _Tenant | None:
    def on_group(found: Sequence[TileAccess], core: Core) -> list[TileAccess]:
        return [access for access in found if not access.tiles.isdisjoint(group.slots.get(core, ()))]

    users = {stage: mine for stage, found in accesses.items() if (mine := on_group(found, stage.core))}
    if not users:
        return None
    if len(users) != 2 or len({stage.core for stage in users}) != 2:
        shown = listing((f"the {stage.core.value} stage {stage.name}" for stage in users), "and")
        message = f"{group.name} must go from one stage to one on the other kind of core, but it is used by {shown}"
        help = "make one group for each such pair, outside any section; groups may share addresses"
        refuse(group.span, message, help, [stage.note("uses it") for stage in users])
    producer, consumer = users
    if not any(access.writes for access in users[producer]):
        message = f"{producer.name} is the first stage to use {group.name}, so it must write it"
        refuse(users[producer][0].span, message, "data goes from an earlier stage to a later one")
    for core in pipeline.nests:
        body = pipeline.loop(core).body
        for stray in on_group(list(halves[core].tile_accesses(without_stages(body))), core):
            refuse(stray.span, f"this uses {group.name} outside a stage, where no signal guards it", "move it into one")
        if _turns(body, group.cursors[core], halves[core]) not in ({0}, {1}):
            message = f"the {core.value} core must take exactly one slot of {group.name} in each iteration"
            stage = producer if producer.core is core else consumer
            refuse(stage.node.span, message, "call next() once, outside any branch or inner loop")
    reached = [tile for found in users.values() for access in found for tile in access.tiles]
    slots = [[slot] for slot in group.slots[producer.core] if any(slot.start == tile.start for tile in reached)]
    first, last = (_end(stage, accesses[stage], slots) for stage in users)
    return _Tenant(slots, first, last, group)


def _turns(block: ir.Block, cursor: ir.Var | None, half: Half) -> set[int]:
    """How often the paths through `block` move a cursor; 2 stands for any more than once."""
    counts = {0}
    for statement in block:
        if isinstance(statement, ir.Assign):
            more = {sum(cursor in half.aliases.roots(variable) for variable in written_by(statement))}
        else:
            more = {n for inner in ir.blocks(statement) or [[]] for n in _turns(inner, cursor, half)}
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


def _declared(tenant: _Tenant) -> Iterator[Channel]:
    group, depth = tenant.group, len(tenant.slots)
    assert group
    if group.forward:
        yield Channel(tenant.first, tenant.last, group.forward[:depth], 0, group)
    if group.backward:
        yield Channel(tenant.last, tenant.first, group.backward[:depth], depth, group)


def _check_distinct(channels: Sequence[Channel]) -> None:
    for a, b in itertools.combinations(channels, 2):
        if a.sender.stage.core is b.sender.stage.core and (shared := set(a.ids) & set(b.ids)):
            message = f"event id {min(shared)} carries signals of both {a.group.name} and {b.group.name}"
            refuse(b.group.span, message, "give each group ids of its own", [Note(a.group.span, "it is used here too")])


def _ids_by_hand(halves: Mapping[Core, Half]) -> Iterator[int]:
    for half in halves.values():
        signals = (call for call in half.function.calls() if call.op in (SIGNAL, AWAIT))
        yield from (id.value % CROSS_CORE_IDS for call in signals if isinstance(id := call.args[1], ir.Const))


def _lodgers(tenants: Sequence[_Tenant], accesses: Mapping[Stage, list[TileAccess]]) -> Iterator[_Tenant]:
    """A third stage's own tiles in the bytes of a hand-over. Any task may use any of them."""
    for stage, found in accesses.items():
        foreign = [slot[0] for t in tenants if stage not in (t.first.stage, t.last.stage) for slot in t.slots]
        handed = {tile for t in tenants if t.group for tile in t.group.slots[stage.core]}
        if tiles := [tile for access in found for tile in access.tiles - handed if _overlap([tile], foreign)]:
            end = _end(stage, found, [tiles])
            yield _Tenant([tiles], end, end, None)


def _reuse_distance(before: _Tenant, after: _Tenant) -> int | None:
    """How many tasks back `after` finds the latest task of `before` in its bytes, if that is on the other core.

    Tenants take the bytes in the order in which they come up on a core that they share.
    """
    depths = len(before.slots), len(after.slots)
    meeting = [(i, j) for i in range(depths[0]) for j in range(depths[1]) if _overlap(before.slots[i], after.slots[j])]
    if meeting and before.group and after.group and before.first.stage.core is not after.first.stage.core:
        message = f"{before.group.name} and {after.group.name} share bytes, but go in opposite directions"
        refuse(after.group.span, message, "give each bytes of its own")
    if not meeting or before.last.stage.core is after.first.stage.core:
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
    return min(nearest + (j - i - nearest) % period for i, j in meeting)


def _check_progress(channels: Sequence[Channel]) -> None:
    """Plays the signals through for longer than any of them reaches, to find a wait that can never end."""
    tasks = 2 * sum(abs(c.distance) + c.sender.stage.delay + 1 for c in channels)
    events: dict[Core, list[tuple[int, int, bool, int]]] = {core: [] for core in Core}
    for (n, channel), task in itertools.product(enumerate(channels), range(tasks)):
        sender, receiver = channel.sender.stage, channel.receiver.stage
        events[sender.core].append((task + sender.delay + max(-channel.distance, 0), sender.position, True, n))
        events[receiver.core].append((task + receiver.delay, receiver.position, False, n))
    programs = [deque(sorted(program)) for program in events.values()]
    counts = [max(channel.distance, 0) for channel in channels]
    while program := next((p for p in programs if p and (p[0][2] or counts[p[0][3]])), None):
        *_, is_signal, n = program.popleft()
        counts[n] += 1 if is_signal else -1
    if stuck := sorted((channels[program[0][3]] for program in programs if program), key=lambda c: -c.distance):
        notes = [c.receiver.stage.note(f"waits for {c.sender.stage.name}, over {c.group.name}") for c in stuck]
        help = f"give {stuck[0].group.name} more slots or bytes of its own, or lower preload"
        refuse(stuck[0].group.span, "the stages would wait for each other for ever", help, notes)
