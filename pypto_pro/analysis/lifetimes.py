"""The stretch of a function in which each tile's contents matter, so that other tiles may use its bytes outside it.

Statements are numbered in source order. A lifetime runs from a tile's first use to its last, and takes in all of any
loop that may carry its contents from one iteration to the next.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.accesses import Access, accesses, accesses_in
from pypto_pro.analysis.aliases import Aliases, references
from pypto_pro.core.machine import MEMORIES
from pypto_pro.core.types import TileType
from pypto_pro.ops.tile import elementwise
from pypto_pro.ops.tile.placement import MADE_HERE
from pypto_pro.ops.tile.transfer import LOAD
from pypto_pro.ops.tile.views import NARROW
from pypto_pro.schema import Role, State
from pypto_pro.staging.probes import SHOW, is_look

_ELEMENTWISE = frozenset(f"pl.{name}" for name in elementwise.__all__)


class Lifetime(NamedTuple):
    first: int
    last: int


class Beginning(NamedTuple):
    """Where a lifetime begins, on each path that may lead to a use."""

    statement: ir.Statement
    """The first use, or the loop that carries it."""
    bypasses: list[tuple[ir.If, bool]]
    """The branches that go round that statement: each one's `if`, and whether it is the `else`."""


@dataclass
class _Region:
    """A block of statements."""

    outer: _Region | None
    is_loop: bool
    first: int
    last: int = 0
    other_branch: tuple[ir.If, bool] | None = None

    def holds(self, position: int) -> bool:
        return self.first <= position <= self.last


class _Point(NamedTuple):
    position: int
    region: _Region
    variable: ir.Var
    """The name under which the statement reaches the tile."""


def lifetimes(function: ir.Function) -> dict[str, Lifetime | None]:
    """By the name of each tile whose bytes are used. None if its mutex does not order all of those uses."""
    return _Analysis(function).result()


def beginnings(function: ir.Function) -> dict[ir.Var, Beginning]:
    """For each tile whose bytes are used."""
    return _Analysis(function).beginnings()


class _Analysis:
    def __init__(self, function: ir.Function):
        self._core = function.core
        self._aliases = Aliases(function.body)
        self._writes = ir.written(function.body)
        self._narrowed = {
            tile
            for call in function.calls()
            if call.op == NARROW
            for variable in references(call.args[0])
            for tile in self._aliases.objects_of(variable)
        }
        self._has_vector_mask = any(
            access.target is State.VECTOR_MASK and access.role.writes for access in accesses_in(function.body)
        )
        self._uses: dict[ir.Var, list[_Point]] = defaultdict(list)
        self._makings: dict[ir.Var, list[_Point]] = defaultdict(list)
        self._overwrites: set[tuple[int, ir.Var]] = set()
        self._unordered: set[ir.Var] = set()
        self._position = 0
        self._statements: dict[int, ir.Statement] = {}
        self._visit(function.body, None, is_loop=False, is_pipelined=False)

    def result(self) -> dict[str, Lifetime | None]:
        return {tile.name: None if tile in self._unordered else self._lifetime(tile) for tile in self._uses}

    def beginnings(self) -> dict[ir.Var, Beginning]:
        found = {}
        for tile, uses in self._uses.items():
            first, last = uses[0], uses[-1]
            loop_body = _carrying_loop(first, self._birth(tile))
            statement = self._statements[loop_body.first - 1 if loop_body else first.position]
            found[tile] = Beginning(statement, _bypasses(loop_body or first.region, last.position))
        return found

    def _visit(self, block: ir.Block, outer: _Region | None, is_loop: bool, is_pipelined: bool) -> _Region:
        region = _Region(outer, is_loop, self._position + 1)
        for statement in block:
            # These take no position, so that the debugger's build, which has more of them, has the same lifetimes.
            if is_look(statement) or _sets_a_constant(statement):
                continue
            self._position += 1
            self._statements[self._position] = statement
            self._record(statement, region, is_pipelined)
            if isinstance(statement, ir.VectorScope | ir.Launch):  # it holds its tiles from start to end
                continue
            repeats = isinstance(statement, ir.For | ir.Loop)
            # The stages of a pipelined loop will not run in source order.
            has_stages = repeats and any(isinstance(inner, ir.Stage) for inner in ir.walk([statement]))
            for inner in ir.blocks(statement):
                visited = self._visit(inner, region, repeats, is_pipelined or has_stages)
                if isinstance(statement, ir.If):
                    visited.other_branch = statement, inner is statement.then
        region.last = self._position
        return region

    def _record(self, statement: ir.Statement, region: _Region, is_pipelined: bool) -> None:
        call = ir.call_in(statement)
        if call and call.op == MADE_HERE:
            (made,) = references(call.args[0])
            for tile in self._aliases.declarations(made):
                self._makings[tile].append(_Point(self._position, region, made))
            return
        found = [access for access in accesses(statement) if _touches_a_tile(access)]
        for access in found:
            variable = access.target
            assert isinstance(variable, ir.Var) and isinstance(variable.type, TileType)
            is_own_memory = MEMORIES[variable.type.target_memory].core is self._core
            tiles = self._aliases.roots(variable)
            # After pl.reshape a tile has another's bytes, but keeps its own mutex.
            is_rebound = len(tiles) > len(self._aliases.declarations(variable))
            is_printed = call is not None and call.op == SHOW  # which no pipe does
            if is_pipelined or is_rebound or not (is_printed or (access.needs_lock and is_own_memory)):
                self._unordered |= tiles
            for tile in tiles:
                self._uses[tile].append(_Point(self._position, region, variable))
            if call and self._overwrites_all(call, access, found):
                self._overwrites.add((self._position, variable))

    def _overwrites_all(self, call: ir.Call, access: Access, operands: list[Access]) -> bool:
        """Whether the call gives every element of that tile a value that owes nothing to its old one."""
        is_dense = call.op == LOAD or (call.op in _ELEMENTWISE and not self._has_vector_mask)
        if not is_dense or access.role is not Role.OUT:
            return False
        variables = [operand.target for operand in operands if isinstance(operand.target, ir.Var)]
        assert isinstance(access.target, ir.Var)
        tiles = self._aliases.roots(access.target)
        users = sum(not tiles.isdisjoint(self._aliases.roots(variable)) for variable in variables)
        return users == 1 and all(map(self._is_whole, variables))

    def _is_whole(self, variable: ir.Var) -> bool:
        """It is no view, and all of it is always valid."""
        assert isinstance(variable.type, TileType)
        axes = zip(variable.type.valid_shape, variable.type.shape, strict=True)
        objects = self._aliases.objects_of(variable)
        is_view = objects != self._aliases.declarations(variable)
        return not is_view and self._narrowed.isdisjoint(objects) and all(valid in (-1, full) for valid, full in axes)

    def _lifetime(self, tile: ir.Var) -> Lifetime:
        first, last = self._uses[tile][0], self._uses[tile][-1]
        birth = self._birth(tile)
        opening, closing = _carrying_loop(first, birth), _carrying_loop(last, birth)
        return Lifetime(opening.first if opening else first.position, closing.last if closing else last.position)

    def _birth(self, tile: ir.Var) -> int:
        """The latest statement that comes before every use on every path, and voids what the tile held; or 0."""
        uses = self._uses[tile]
        first, last = uses[0], uses[-1]
        candidates = [making for making in self._makings[tile] if making.position <= first.position]
        # Of a group, only the slot that was picked is overwritten. So no other name may reach the tile.
        names = {use.variable for use in uses}
        is_only_slot = self._aliases.roots(first.variable) == {tile}
        is_only_name = len(names) == 1 and self._writes[first.variable] == 1
        if (first.position, first.variable) in self._overwrites and (is_only_slot or is_only_name):
            candidates.append(first)
        return max((each.position for each in candidates if each.region.holds(last.position)), default=0)


def _sets_a_constant(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Const)


def _touches_a_tile(access: Access) -> bool:
    is_tile = isinstance(access.target, ir.Var) and isinstance(access.target.type, TileType)
    return is_tile and (access.needs_lock or access.role.reads or access.role.writes)


def _bypasses(region: _Region | None, last: int) -> list[tuple[ir.If, bool]]:
    """The other branch of each `if` around a region, as far out as the use at `last`."""
    found = []
    while region and not region.holds(last):
        if region.other_branch:
            found.append(region.other_branch)
        region = region.outer
    return found


def _carrying_loop(use: _Point, birth: int) -> _Region | None:
    """The outermost loop around a use whose iterations do not each begin the tile anew."""
    outermost = None
    region: _Region | None = use.region
    while region and not region.holds(birth):
        if region.is_loop:
            outermost = region
        region = region.outer
    return outermost
