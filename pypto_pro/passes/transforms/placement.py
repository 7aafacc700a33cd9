"""Gives an address to each tile that has none.

Each gets bytes of its own if all fit that way. If not, tiles whose lifetimes do not meet share bytes, and
`choose_mutex_ids` then orders them, as it does any tiles that overlap.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.analysis.launches import launches
from pypto_pro.analysis.lifetimes import Lifetime, beginnings, lifetimes
from pypto_pro.analysis.mx_scales import SCALE_RATIO, scaled_tiles
from pypto_pro.analysis.tiles import Placed, declared_tiles, memory_map, with_option
from pypto_pro.core.diagnostics import Note
from pypto_pro.core.dtypes import I64
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import MEMORIES, SIMT_UB_BYTES
from pypto_pro.ops.tile.placement import BEGIN_LIFETIME
from pypto_pro.passes.transforms.dead_code import remove_dead_code
from pypto_pro.passes.transforms.free_space import FreeSpace, Request, peak, share

Key = Hashable
"""Stands for one tile in the functions of both kinds of core, where its names may differ."""
_Keyed = Sequence[tuple[ir.Function, Mapping[str, Key]]]
_MAX_NOTES = 24


def place_tiles(kernel: ir.Kernel, auto_mutex: bool = True) -> ir.Kernel:
    """A tile that nothing uses is left without an address, to be dropped with the other dead code."""
    keyed = [(function, _keys(function)) for function in kernel.functions]
    tiles: dict[Key, Placed] = {}
    scales: dict[Key, Key] = {}
    for function, keys in keyed:
        alive = remove_dead_code(function)
        used = {tile.name for tile in declared_tiles(alive)}
        tiles |= {keys[t.name]: t for t in declared_tiles(function) if t.has_address or t.name in used}
        scales |= {keys[data.name]: keys[scale.name] for data, scale in scaled_tiles(alive).items()}
    arrangement = _Arrangement(tiles, keyed, auto_mutex)
    arrangement.place_scaled(scales)
    for space in MEMORIES:
        arrangement.place_rest(space)
    placed = arrangement.placed
    functions = []
    for function, keys in keyed:
        addresses = {name: ir.Const(placed[key].start, I64) for name, key in keys.items() if key in placed}
        sharing = {name for name, key in keys.items() if key in arrangement.sharing}
        functions.append(with_option(_mark_lifetimes(function, sharing), "address", addresses))
    return replace(kernel, functions=tuple(functions))


def _mark_lifetimes(function: ir.Function, sharing: set[str]) -> ir.Function:
    """So that the CPU target does not take another tile's data for that of a tile which is not yet written."""
    if not sharing:
        return function
    markers: dict[int, ir.Block] = defaultdict(list)
    in_branches: dict[tuple[int, bool], ir.Block] = defaultdict(list)
    for tile, (first, bypasses) in beginnings(function).items():
        if tile.name in sharing:
            markers[id(first)].append(_marker(tile, first))
            for choice, is_else in bypasses:
                in_branches[id(choice), is_else].append(_marker(tile, choice))

    def mark(block: ir.Block) -> ir.Block:
        marked: ir.Block = []
        for statement in block:
            marked += markers[id(statement)]
            blocks = [mark(inner) for inner in ir.blocks(statement)]
            if isinstance(statement, ir.If):
                # Between the two branches in source order, where the earlier tiles have ended and no later has begun.
                then, otherwise = blocks
                if not (then and isinstance(then[-1], ir.Jump)):
                    then += in_branches[id(statement), False]
                blocks = [then, in_branches[id(statement), True] + otherwise]
            marked.append(ir.with_blocks(statement, blocks))
        return marked

    return replace(function, body=mark(function.body))


def _marker(tile: ir.Var, at: ir.Statement) -> ir.Assign:
    return ir.Assign((), ir.Call(BEGIN_LIFETIME, (tile,), span=at.span), at.span)


def _keys(function: ir.Function) -> dict[str, Key]:
    """A tile is known by the call that made it, which may have made several."""
    made: Counter[Key] = Counter()
    keys: dict[str, Key] = {}
    for tile in declared_tiles(function):
        call = tile.span, tile.space, tile.room
        made[call] += 1
        keys[tile.name] = call, made[call]
    return keys


class _Arrangement:
    def __init__(self, tiles: Mapping[Key, Placed], keyed: _Keyed, auto_mutex: bool):
        self._tiles, self._keyed, self._auto_mutex = tiles, keyed, auto_mutex
        self._free = {space: FreeSpace(memory.size, memory.alignment) for space, memory in MEMORIES.items()}
        self.placed: dict[Key, Placed] = {}
        self.sharing: set[Key] = set()
        for key, tile in tiles.items():
            if tile.has_address:
                self._put(key, tile.start)

    def place_scaled(self, scales: Mapping[Key, Key]) -> None:
        """MX scales lie at a fixed fraction of their data's address, so each pair is placed together."""
        for data, scale in scales.items():
            if data in self.placed and scale not in self.placed:
                self._put_dictated(scale, self.placed[data].start // SCALE_RATIO, self.placed[data])
            elif scale in self.placed and data not in self.placed:
                self._put_dictated(data, self.placed[scale].start * SCALE_RATIO, self.placed[scale])
        for data in self._largest_first([key for key in scales if key not in self.placed]):
            start = self._lowest_for_pair(self._tiles[data], self._tiles[scales[data]])
            if start is None:
                raise self._no_room(data, {})
            self._put(data, start)
            self._put(scales[data], start // SCALE_RATIO)

    def place_rest(self, space: MemorySpace) -> None:
        waiting = self._largest_first(self._waiting(space))
        requests: dict[Key, Request] = {}
        if self._fit_apart(waiting, self._usable(space)) is None:
            requests = self._shareable(waiting)
            free = self._usable(space)
            apart = self._fit_apart([key for key in waiting if key not in requests], free)
            shared = share(requests, free) if apart is not None else None
            if apart is not None and shared is not None:
                for key, start in (apart | shared).items():
                    self._put(key, start)
                self.sharing.update(shared)
                return
        for key in waiting:
            lowest = self._free[space].lowest(self._tiles[key].room)
            if lowest is None:
                raise self._no_room(key, requests)
            self._put(key, lowest)

    def _waiting(self, space: MemorySpace) -> list[Key]:
        return [key for key, tile in self._tiles.items() if tile.space is space and key not in self.placed]

    def _largest_first(self, keys: Sequence[Key]) -> list[Key]:
        """So that small tiles fill the gaps."""
        return sorted(keys, key=lambda key: -self._tiles[key].room)

    def _put(self, key: Key, start: int) -> None:
        tile = self.placed[key] = self._tiles[key].at(start)
        self._free[tile.space].take(start, tile.room)

    def _usable(self, space: MemorySpace) -> FreeSpace:
        """A copy of what is free, less the cache of any SIMT threads."""
        free = self._free[space].copy()
        if space is MemorySpace.Vec and any(any(launches(function)) for function, _ in self._keyed):
            free.take(SIMT_UB_BYTES, MEMORIES[space].size - SIMT_UB_BYTES)
        return free

    def _fit_apart(self, keys: Sequence[Key], free: FreeSpace) -> dict[Key, int] | None:
        """Takes bytes of its own for each from `free`."""
        addresses = {}
        for key in keys:
            start = free.lowest(self._tiles[key].room)
            if start is None:
                return None
            free.take(start, self._tiles[key].room)
            addresses[key] = start
        return addresses

    def _shareable(self, waiting: Sequence[Key]) -> dict[Key, Request]:
        """Only the mutex ids that the compiler chooses can order two tiles in the same bytes."""
        if not self._auto_mutex:
            return {}
        found: dict[Key, Lifetime | None] = {}
        for function, keys in self._keyed:
            for name, lifetime in lifetimes(function).items():
                if name in keys:
                    found[keys[name]] = None if keys[name] in found else lifetime
        requests = {}
        for key in waiting:
            tile, lifetime = self._tiles[key], found.get(key)
            # Ids follow a tile's own bytes, so they would not cover spare room after them.
            if lifetime and tile.mutex_ids is None and tile.room == tile.end - tile.start:
                requests[key] = Request(tile.room, lifetime)
        return requests

    def _lowest_for_pair(self, data: Placed, scale: Placed) -> int | None:
        start = self._free[data.space].lowest(data.room)
        while start is not None:
            scale_start = self._free[scale.space].lowest(scale.room, at_least=start // SCALE_RATIO)
            if scale_start is None:
                return None
            if scale_start == start // SCALE_RATIO:
                return start
            start = self._free[data.space].lowest(data.room, at_least=scale_start * SCALE_RATIO)
        return None

    def _put_dictated(self, key: Key, start: int, partner: Placed) -> None:
        tile = self._tiles[key]
        if self._free[tile.space].lowest(tile.room, at_least=start) != start:
            message = f"{tile.name} must lie at {start:#x} to go with {partner.name}, but there is no room there"
            help = f"MX scales lie at their data tile's address >> 4; move {partner.name}, or leave out its address"
            raise error("memory-overflow", tile.span, message, help, memory_map(self.placed.values(), tile.space))
        self._put(key, start)

    def _no_room(self, key: Key, requests: Mapping[Key, Request]) -> Exception:
        tile = self._tiles[key]
        memory = MEMORIES[tile.space]
        message = f"{tile.name} needs {tile.room} bytes, but {memory.name} ({memory.size} bytes) has no gap that large"
        total = sum(each.room for each in self._tiles.values() if each.space is tile.space)
        if total > tile.room:
            message += f"; its tiles need {total} bytes in all"
        at_once = total - sum(request.size for request in requests.values()) + peak(requests.values())
        if at_once < total:
            message += f", and {at_once} at one time"
        help = "make the tiles smaller or the groups shallower, or let tiles share bytes with pl.reinterpret"
        if requests:
            help += "\ntiles whose lifetimes do not meet share bytes: make each inside the loop that needs it"
        rest = [self._tiles[other] for other in self._largest_first(self._waiting(tile.space)) if other != key]
        notes = [Note(other.span, f"{other.name} needs {other.room} bytes too") for other in rest[:_MAX_NOTES]]
        residents = memory_map(self.placed.values(), tile.space)[:_MAX_NOTES]
        return error("memory-overflow", tile.span, message, help, [*residents, *notes])
