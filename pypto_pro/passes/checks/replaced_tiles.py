"""A tile that a loop makes is gone once the loop has made the next, since both have the same bytes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.accesses import accesses
from pypto_pro.analysis.aliases import references
from pypto_pro.analysis.loop_tiles import tiles_made_in_loops
from pypto_pro.analysis.tiles import placed_tiles
from pypto_pro.core.diagnostics import Diagnostic, Note, Span
from pypto_pro.core.types import TileType


def check_replaced_tiles(function: ir.Function) -> Iterator[Diagnostic]:
    """Before placement. A tile whose author gave its address is only a name for those bytes, and may be kept."""
    markers = tiles_made_in_loops(function.body)
    pinned = {tile.name for tile in placed_tiles(function)}
    markers = {key: tile for key, tile in markers.items() if tile.name not in pinned}
    if not markers:
        return
    flow = _Flow(markers)
    flow.run(function.body, frozenset(), _Exits())
    for use, making in flow.stale_uses.items():
        message = "this tile was made in an earlier iteration, and the loop has made another in its bytes since"
        help = "make a group of two before the loop, with pl.make_tile_group(type=..., depth=2), and take next()"
        yield Diagnostic("bad-tile", use, message, help, (Note(making, "each iteration makes its tile here"),))


class _Holding(NamedTuple):
    """A variable that may refer to a tile made in a loop."""

    variable: ir.Var
    tile: ir.Var
    replaced_at: Span | None


_State = frozenset[_Holding]


class _Exits:
    def __init__(self) -> None:
        self.breaks: set[_Holding] = set()
        self.continues: set[_Holding] = set()


class _Flow:
    """A forward dataflow analysis: what each variable may hold on some path."""

    def __init__(self, markers: dict[int, ir.Var]):
        self._markers, self._tiles = markers, set(markers.values())
        self._at_loop_tops: dict[int, _State] = {}
        self.stale_uses: dict[Span, Span] = {}

    def run(self, block: ir.Block, state: _State, exits: _Exits) -> _State:
        for statement in block:
            self._check_uses(statement, state)
            match statement:
                case ir.Assign():
                    state = self._assign(statement, state)
                case ir.If(_, then, otherwise):
                    state = self.run(then, state, exits) | self.run(otherwise, state, exits)
                case ir.For() | ir.Loop():
                    state = self._loop(statement, state)
                case ir.Jump(kind):
                    if kind == "break":
                        exits.breaks.update(state)
                    elif kind == "continue":
                        exits.continues.update(state)
                    return frozenset()
                case ir.Stage(_, body):
                    state = self.run(body, state, exits)
        return state

    def _loop(self, loop: ir.For | ir.Loop, state: _State) -> _State:
        state |= self._at_loop_tops.get(id(loop), frozenset())  # or nested loops would take exponential time
        while True:
            exits = _Exits()
            repeating = self.run(loop.body, state, exits) | exits.continues
            if repeating <= state:
                break
            state |= repeating
        self._at_loop_tops[id(loop)] = state
        return state | exits.breaks if isinstance(loop, ir.For) else frozenset(exits.breaks)

    def _assign(self, statement: ir.Assign, state: _State) -> _State:
        if tile := self._markers.get(id(statement)):
            return frozenset(each._replace(replaced_at=statement.span) if each.tile == tile else each for each in state)
        if not statement.targets or not isinstance(statement.targets[0].type, TileType):
            return state
        target, sources = statement.targets[0], references(statement.value)
        kept = [each for each in state if each.variable != target]
        inherited = [each._replace(variable=target) for each in state if each.variable in sources]
        new = [_Holding(target, source, None) for source in sources if source in self._tiles]
        return frozenset([*kept, *inherited, *new])

    def _check_uses(self, statement: ir.Statement, state: _State) -> None:
        replaced = {each.variable: each.replaced_at for each in state if each.replaced_at}
        if not replaced:
            return
        for access in accesses(statement):
            if access.pipe and isinstance(access.target, ir.Var) and access.target in replaced:
                self.stale_uses[statement.span] = replaced[access.target]
