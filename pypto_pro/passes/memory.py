"""Every tile lies inside its memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pypto_pro import ir
from pypto_pro.diagnostics import Diagnostic, Note, Span
from pypto_pro.enums import MemorySpace
from pypto_pro.machine import MEMORIES
from pypto_pro.ops.tile.placement import DECLARE
from pypto_pro.schema import OPS
from pypto_pro.types import TileType


@dataclass(frozen=True)
class Placed:
    name: str
    space: MemorySpace
    start: int
    end: int
    span: Span
    mutex_ids: tuple[int, ...] | None
    """None if they are still to be chosen."""

    def overlaps(self, other: Placed) -> bool:
        return self.space is other.space and self.start < other.end and other.start < self.end

    def __str__(self) -> str:
        return f"{self.name} takes {self.start:#x} to {self.end:#x} ({self.end - self.start} bytes)"


def placed_tiles(function: ir.Function) -> Iterator[Placed]:
    for statement in function.body:
        match statement:
            case ir.Assign((ir.Var(name, TileType() as type),), ir.Call() as call) if call.op == DECLARE:
                start, ids = OPS[DECLARE].ask(lambda address, mutex_ids: (address, mutex_ids), call)
                size = type.shape[0] * type.shape[1] * type.dtype.bits // 8
                yield Placed(name, type.target_memory, start, start + size, statement.span, ids)


def check_memory(function: ir.Function) -> Iterator[Diagnostic]:
    tiles = sorted(placed_tiles(function), key=lambda tile: tile.start)
    for space, memory in MEMORIES.items():
        residents = [tile for tile in tiles if tile.space is space]
        if culprit := next((tile for tile in residents if tile.end > memory.size), None):
            message = f"{culprit}, but {memory.name} ends at {memory.size:#x} ({memory.size} bytes)"
            others = tuple(Note(tile.span, str(tile)) for tile in residents if tile is not culprit)
            help = "move the tiles closer together, or make them smaller"
            yield Diagnostic("memory-overflow", culprit.span, message, help, others)
