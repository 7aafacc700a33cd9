"""The tiles that a function declares, and where they lie."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.core.diagnostics import Note, Span
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.types import TileType
from pypto_pro.ops.tile.placement import DECLARE
from pypto_pro.schema import OPS


class Placed(NamedTuple):
    name: str
    space: MemorySpace
    start: int
    end: int
    span: Span
    mutex_ids: tuple[int, ...] | None
    """None if they are still to be chosen."""
    room: int
    """The bytes from `start` that automatic placement gives to no other tile."""
    has_address: bool

    def at(self, start: int) -> Placed:
        return self._replace(start=start, end=start + self.end - self.start, has_address=True)

    def overlaps(self, other: Placed) -> bool:
        return self.space is other.space and self.start < other.end and other.start < self.end

    def __str__(self) -> str:
        return f"{self.name} takes {self.start:#x} to {self.end:#x} ({self.end - self.start} bytes)"


def declared_tiles(function: ir.Function) -> Iterator[Placed]:
    for statement in function.body:
        match statement:
            case ir.Assign((ir.Var(name, TileType() as type),), ir.Call() as call) if call.op == DECLARE:
                start, ids, room = OPS[DECLARE].ask(lambda address, mutex_ids, room: (address, mutex_ids, room), call)
                size = type.packed_size
                tile = Placed(name, type.target_memory, 0, size, statement.span, ids, max(room or 0, size), False)
                yield tile if start is None else tile.at(start)


def placed_tiles(function: ir.Function) -> Iterator[Placed]:
    return (tile for tile in declared_tiles(function) if tile.has_address)


def with_option(function: ir.Function, option: str, values: Mapping[str, ir.Expr]) -> ir.Function:
    """Sets an option in the declarations of the tiles that `values` names."""

    def fill(statement: ir.Statement) -> ir.Statement:
        match statement:
            case ir.Assign((ir.Var(name),), ir.Call() as call) if name in values:
                return replace(statement, value=replace(call, options={**call.options, option: values[name]}))
        return statement

    return replace(function, body=list(map(fill, function.body)))


def memory_map(tiles: Iterable[Placed], space: MemorySpace) -> tuple[Note, ...]:
    residents = sorted((tile for tile in tiles if tile.space is space), key=lambda tile: tile.start)
    return tuple(Note(tile.span, str(tile)) for tile in residents)
