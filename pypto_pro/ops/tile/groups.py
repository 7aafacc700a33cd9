"""Groups of tiles that take turns, as in double buffering."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.core.dtypes import I64
from pypto_pro.core.machine import CROSS_CORE_IDS, MEMORIES, MUTEX_IDS
from pypto_pro.core.types import StructType, TileType
from pypto_pro.ops import structs
from pypto_pro.ops.sync import check_id
from pypto_pro.ops.tile.placement import place
from pypto_pro.schema import Effect, Form, Handle, kernel_op, macro
from pypto_pro.staging.builder import builder, fail, named, site, span_of
from pypto_pro.staging.merging import pick
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Group, Struct, Tile

__all__ = ["make_tile_group"]

HAND_OVER = "pl._hand_over"
CURSOR = StructType("Cursor", (("slot", I64),))
SlotIds = int | Sequence[int]


@macro()
def make_tile_group(
    *,
    type: TileType,
    addrs: int | Sequence[int] | None = None,
    mutex_ids: Sequence[SlotIds] | str | None = None,
    depth: int | None = None,
    fwd_ids: Sequence[int] | None = None,
    bwd_ids: Sequence[int] | None = None,
) -> Group:
    """`depth` tiles of one type, at the listed addresses, side by side from one, or wherever there is room.

    `mutex_ids` gives each slot an id from 0 to 31, or a list of them; with "auto" the compiler chooses, and slots that
    overlap share an id. With `auto_mutex`, every operation on a slot holds its ids. Without `addrs`, the ids
    default to "auto" and `depth` to 1.

    `next()` moves the group's cursor on and gives that slot, the first time slot 0; `current()` and
    `previous()` give the slot at and before the cursor, which starts at the last one; `group[i]` ignores the cursor.

    In a pipelined loop, `fwd_ids` and `bwd_ids` hand the group from one stage to another. Each gives every slot an
    event id from 0 to 15: the first says that the slot is full, the second that it is free again.
    """
    if isinstance(mutex_ids, str) and mutex_ids != "auto":
        fail("bad-call", f'mutex_ids must be a list or "auto", not {mutex_ids!r}', at="mutex_ids")
    if addrs is None and mutex_ids is None:
        mutex_ids = "auto"
    listed = None if isinstance(mutex_ids, str) else mutex_ids
    depth = _depth(depth, mutex_ids=listed or None, addrs=addrs, fwd_ids=fwd_ids, bwd_ids=bwd_ids)
    if addrs is None or isinstance(addrs, int):
        _check_room(type, depth)
    starts = [addrs + slot * type.size for slot in range(depth)] if isinstance(addrs, int) else addrs
    addresses: Sequence[int | None] = starts or [None] * depth
    ids = _slot_ids(listed) if listed else [None if mutex_ids else ()] * depth
    name = site().targets[0] if len(site().targets) == 1 else "group"
    slots = []
    for slot, (address, held) in enumerate(zip(addresses, ids, strict=True)):
        with named(f"{name}_{slot}" if depth > 1 else name):
            slots.append(place(type, address, held, at=("type", "addrs")))
    with named(f"{name}_cursor"):
        group = Group(tuple(slots), structs.struct(CURSOR.name, slot=depth - 1) if depth > 1 else None)
    if group.cursor is not None:
        _watch_for_idle_slots(group)
    for parameter, events in (("fwd_ids", fwd_ids), ("bwd_ids", bwd_ids)):
        for event in events or ():
            check_id(parameter, event, CROSS_CORE_IDS)
    if fwd_ids or bwd_ids:
        cursor = [] if group.cursor is None else [group.cursor]
        _hand_over(slots, cursor, name=name, forward=fwd_ids or (), backward=bwd_ids or ())
    return group


@kernel_op(Form(""), effect=Effect.READS)
def _hand_over(
    slots: Handle[Sequence[Tile]],
    cursor: Handle[Sequence[Struct]],
    *,
    name: str,
    forward: Sequence[int],
    backward: Sequence[int],
) -> None:
    """Only tells the pipeline pass of the group, and is then dead code."""


@macro(prefix="group")
def next(group: Group) -> Tile:
    """Move the cursor on, and give its slot."""
    group.uses.add("rotated")
    if group.cursor is not None:
        structs.set_field(group.cursor, "slot", _position(group, 1))
    return _slot(group, _position(group, 0))


@macro(prefix="group")
def current(group: Group) -> Tile:
    """The slot at the cursor."""
    group.uses.add("at cursor")
    return _slot(group, _position(group, 0))


@macro(prefix="group")
def previous(group: Group) -> Tile:
    """The slot before the cursor."""
    group.uses.add("before cursor")
    return _slot(group, _position(group, len(group.slots) - 1))


METHODS = {"next": next, "current": current, "previous": previous}


def subscript(group: Group, index: Integer) -> Tile:
    group.uses.add("indexed")
    return _slot(group, structs.checked_index(index, len(group.slots)))


def _position(group: Group, ahead: int) -> Integer:
    if group.cursor is None:
        return 0
    slot = Scalar(structs.get_field(group.cursor, "slot").expr, non_negative=True)
    return (slot + ahead) % len(group.slots) if ahead else slot


def _slot(group: Group, position: Integer) -> Tile:
    targets, first = site().targets, getattr(group.slots[0].expr, "name", "")
    with named(targets[0] if len(targets) == 1 else f"{first.removesuffix('_0')}_slot"):
        tile: Tile = pick(position, group.slots)
    return tile


def _depth(depth: int | None, **lists: object) -> int:
    counts = {"depth": depth} | {name: len(entries) for name, entries in lists.items() if isinstance(entries, Sequence)}
    given = [(name, count) for name, count in counts.items() if count is not None]
    if not given and lists["addrs"] is None:
        return 1
    if not given:
        fail("bad-call", f"{site().name} needs depth= or mutex_ids= to know how many tiles to make")
    first, depth = given[0]
    if depth < 1:
        fail("bad-value", f"a group needs at least one tile, but {first} gives {depth}", at=first)
    for name, count in given:
        if count != depth:
            fail("bad-shape", f"{first} gives the group {depth} slots, but {name} gives it {count}", at=name)
    return depth


def _check_room(type: TileType, depth: int) -> None:
    """Only against nonsense, which would take for ever to make. A pass checks the addresses, with a map."""
    memory = MEMORIES[type.target_memory]
    if depth * memory.alignment > memory.size:
        fail("memory-overflow", f"{memory.name} has no room for {depth} tiles", at="depth")


def _slot_ids(mutex_ids: Sequence[SlotIds]) -> list[tuple[int, ...]]:
    slots = [(ids,) if isinstance(ids, int) else tuple(ids) for ids in mutex_ids]
    for ids in slots:
        if wrong := [id for id in ids if not 0 <= id < MUTEX_IDS]:
            fail("out-of-range", f"a mutex id must be in [0, {MUTEX_IDS - 1}], got {wrong[0]}", at="mutex_ids")
        if len(set(ids)) < len(ids):
            fail("bad-value", f"a slot lists a mutex id twice: {list(ids)}", at="mutex_ids")
        if not ids or len(ids) != len(slots[0]):
            fail("bad-call", "every slot must have the same number of mutex ids, at least one", at="mutex_ids")
    return slots


def _watch_for_idle_slots(group: Group) -> None:
    current, span = builder(), span_of()

    def check() -> None:
        if group.uses == {"at cursor"}:
            message = f"only the last of this group's {len(group.slots)} slots is ever used: nothing moves its cursor"
            help = "take each new slot with next(); current() gives the same one again"
            current.diagnostics.append(Diagnostic("unused-slot", span, message, help, severity="warning"))

    current.at_end.append(check)
