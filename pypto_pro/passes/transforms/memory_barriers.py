"""Adds the `mem_bar` that `vf.load_as` and `vf.store_as` need against other accesses of their vector function.

Two accesses need one if they may touch the same bytes and one is a store, unless the stored value comes from that
very load. A barrier goes outside as many loops as it can. Accesses of the long forms are left to their author.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.accesses import accesses
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.analysis.footprints import Addresses, Footprint
from pypto_pro.analysis.lane_loops import is_lane_loop
from pypto_pro.analysis.tiles import declared_tiles
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.enums import MemBarMode
from pypto_pro.core.types import PointerType
from pypto_pro.schema import OPS, Place

_BARRIER = "vf.mem_bar"
_MODES = {(True, False): MemBarMode.VST_VLD, (False, True): MemBarMode.VLD_VST, (True, True): MemBarMode.VST_VST}
"""By whether the earlier and the later access are stores."""

_Modes = frozenset[MemBarMode]
_Sources = dict[ir.Var, frozenset[int]]
"""The loads that each register's value surely comes from."""


class _Access(NamedTuple):
    number: int
    is_store: bool
    is_ordered: bool
    tiles: frozenset[ir.Var]
    footprint: Footprint
    sources: frozenset[int]
    fenced_before: _Modes = frozenset()
    """The barriers that surely run between the start of the block and the access."""
    fenced_after: _Modes = frozenset()
    """The same from the access to the end of the block."""


@dataclass
class _Ordered:
    """A block with its barriers, and what it does."""

    block: ir.Block = field(default_factory=list)
    accesses: list[_Access] = field(default_factory=list)
    fences: _Modes = frozenset()

    def fence(self, mode: MemBarMode) -> None:
        modes = frozenset(_MODES.values() if mode is MemBarMode.VV_ALL else [mode])
        self.fences |= modes
        fenced = [each._replace(fenced_after=each.fenced_after | modes) for each in self.accesses]
        self.accesses = fenced

    def add_barrier(self, needed: set[MemBarMode], span: Span) -> None:
        if needed:
            self.block.append(_barrier(needed, span))
            self.fence(_covering(needed))


def _covering(needed: set[MemBarMode]) -> MemBarMode:
    return next(iter(needed)) if len(needed) == 1 else MemBarMode.VV_ALL


def _barrier(needed: set[MemBarMode], span: Span) -> ir.Assign:
    return ir.Assign((), ir.Call(_BARRIER, (), {"mode": ir.Const(_covering(needed))}, None, span), span)


def _may_jump(block: ir.Block) -> bool:
    """Whether a `break` or a `continue` may leave it. Those of its own loops do not."""
    for statement in block:
        if isinstance(statement, ir.Jump):
            return True
        if isinstance(statement, ir.If) and any(map(_may_jump, ir.blocks(statement))):
            return True
    return False


def insert_memory_barriers(function: ir.Function) -> ir.Function:
    """After placement, since tiles at one address share their bytes."""
    if not any(map(_is_ordered, function.calls())):
        return function
    memory = _Memory(function)

    def order(statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.VectorScope) and any(map(_is_ordered, ir.calls(statement.body))):
            return [replace(statement, body=_Orderer(memory, statement).order(statement.body, {}).block)]
        return [statement]

    return replace(function, body=ir.replace_each(function.body, order))


def _is_ordered(call: ir.Call) -> bool:
    return "ordered" in call.options


class _Memory:
    def __init__(self, function: ir.Function):
        self.aliases = Aliases(function.body)
        self._placed = {tile.name: tile for tile in declared_tiles(function) if tile.has_address}

    def may_share(self, first: Iterable[ir.Var], second: frozenset[ir.Var]) -> bool:
        return any(self._overlap(one.name, other.name) for one in first for other in second)

    def _overlap(self, one: str, other: str) -> bool:
        if one in self._placed and other in self._placed:
            return self._placed[one].overlaps(self._placed[other])
        return one == other


class _Orderer:
    def __init__(self, memory: _Memory, scope: ir.VectorScope):
        self._memory = memory
        self._addresses = Addresses(scope.body)
        self._count = 0

    def order(self, block: ir.Block, sources: _Sources) -> _Ordered:
        result = _Ordered()
        before_jumps: list[_Access] = []
        for statement in block:
            call = ir.call_in(statement)
            if call and call.op == _BARRIER:
                result.block.append(statement)
                result.fence(OPS[_BARRIER].ask(lambda mode: mode, call))
                continue
            if isinstance(statement, ir.Assign):
                found = self._assignment(statement, sources)
            else:
                statement, found = self._compound(statement, sources)
            result.add_barrier(self._needed(result.accesses, found), statement.span)
            result.block.append(statement)
            result.accesses += [each._replace(fenced_before=each.fenced_before | result.fences) for each in found]
            if _may_jump([statement]):
                before_jumps += result.accesses
        # A path that jumps out of the block skips its later barriers.
        result.accesses += before_jumps
        return result

    def _assignment(self, statement: ir.Assign, sources: _Sources) -> list[_Access]:
        call, found = ir.call_in(statement), []
        inputs = frozenset[int]().union(*(sources.get(each, ()) for each in ir.variables(statement.value)))
        if call and call.op in OPS and OPS[call.op].place is Place.VECTOR_FUNCTION:
            for access in accesses(statement):
                if isinstance(access.target, ir.Var) and isinstance(access.target.type, PointerType):
                    self._count += 1
                    tiles = frozenset(self._memory.aliases.roots(access.target))
                    footprint = self._addresses.footprint(call)
                    found.append(_Access(self._count, access.role.writes, _is_ordered(call), tiles, footprint, inputs))
        sources |= dict.fromkeys(statement.targets, inputs.union(each.number for each in found))
        self._addresses.assign(statement)
        return found

    def _compound(self, statement: ir.Statement, sources: _Sources) -> tuple[ir.Statement, list[_Access]]:
        for variable in ir.written([statement]):
            sources.pop(variable, None)
        blocks, found = [], []
        for block in ir.blocks(statement):
            self._addresses.forget(statement)
            if isinstance(statement, ir.For):
                self._addresses.count(statement.counter)
            inner = self.order(block, dict(sources))
            if isinstance(statement, ir.For):
                self._close_loop(statement, inner)
            blocks.append(inner.block)
            found += inner.accesses
        self._addresses.forget(statement)
        return ir.with_blocks(statement, blocks), found

    def _close_loop(self, loop: ir.For, body: _Ordered) -> None:
        """Orders each trip before the next, and widens the accesses to those of all trips."""
        trips = _most_trips(loop)
        if trips > 1:
            earlier = [
                each._replace(number=0, footprint=each.footprint.in_earlier_trips(loop.counter))
                for each in body.accesses
            ]
            needed = self._needed(earlier, body.accesses)
            if needed and _may_jump(body.block):  # and so miss one at the end
                body.block.insert(0, _barrier(needed, loop.span))
            else:
                body.add_barrier(needed, loop.span)
        body.accesses = [
            each._replace(footprint=each.footprint.over_all_trips(loop.counter, trips)) for each in body.accesses
        ]

    def _needed(self, earlier: list[_Access], later: list[_Access]) -> set[MemBarMode]:
        needed: set[MemBarMode] = set()
        stores_after_stores = []
        for second in later:
            for first in earlier:
                mode = _MODES.get((first.is_store, second.is_store))
                if mode is None or mode in first.fenced_after or mode in second.fenced_before:
                    continue
                if not self._conflict(first, second):
                    continue
                if mode is MemBarMode.VST_VST:
                    stores_after_stores.append(second)
                else:
                    needed.add(mode)
        # A store waits for the loads that give its value, so it waits for whatever those wait for.
        waiting_loads = {each.number for each in later if not each.is_store and MemBarMode.VST_VLD in needed}
        if any(waiting_loads.isdisjoint(store.sources) for store in stores_after_stores):
            needed.add(MemBarMode.VST_VST)
        return needed

    def _conflict(self, first: _Access, second: _Access) -> bool:
        if not (first.is_ordered or second.is_ordered) or first.number in second.sources:
            return False
        return first.footprint.may_overlap(second.footprint) and self._memory.may_share(first.tiles, second.tiles)


def _most_trips(loop: ir.For) -> float:
    has_tail = False
    if is_lane_loop(loop):
        opening = ir.call_in(loop.body[0])
        assert opening
        if isinstance(bound := opening.options.get("most_trips"), ir.Const):
            return max(int(bound.value), 1)
        _, tail_trips = opening.args
        has_tail = not isinstance(tail_trips, ir.Const) or tail_trips.value > 0
    if not isinstance(loop.stop, ir.Const):
        return math.inf
    return max(int(loop.stop.value) + has_tail, 1)
