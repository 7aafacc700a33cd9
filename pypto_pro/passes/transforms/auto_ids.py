"""Chooses the ids of tiles that leave them to the compiler, so that any two slots that overlap share one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pypto_pro import ir
from pypto_pro.analysis.tiles import Placed, placed_tiles, with_option
from pypto_pro.core.dtypes import I64
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import UNRESERVED_MUTEX_IDS
from pypto_pro.passes.transforms.locks import locked_by_hand

_PAGE_BYTES = 1024


class _Neighbours:
    """The tiles that have ids so far, indexed by the pages of memory that they touch."""

    def __init__(self) -> None:
        self._entries: list[tuple[Placed, Sequence[int]]] = []
        self._pages: dict[tuple[MemorySpace, int], list[int]] = defaultdict(list)
        self._seen: set[object] = set()

    def add(self, tile: Placed, ids: Sequence[int]) -> None:
        twin = tile.space, tile.start, tile.end, tuple(ids)
        if twin not in self._seen:
            self._seen.add(twin)
            for page in _pages_of(tile):
                self._pages[page].append(len(self._entries))
            self._entries.append((tile, ids))

    def ids_overlapping(self, tile: Placed) -> Iterator[Sequence[int]]:
        for number in sorted({number for page in _pages_of(tile) for number in self._pages[page]}):
            other, ids = self._entries[number]
            if tile.overlaps(other):
                yield ids


def _pages_of(tile: Placed) -> list[tuple[MemorySpace, int]]:
    return [(tile.space, page) for page in range(tile.start // _PAGE_BYTES, tile.end // _PAGE_BYTES + 1)]


def choose_mutex_ids(function: ir.Function) -> ir.Function:
    tiles = list(placed_tiles(function))
    neighbours = _Neighbours()
    uses: Counter[int] = Counter()
    for tile in tiles:
        if tile.mutex_ids:
            neighbours.add(tile, tile.mutex_ids)
            uses.update(tile.mutex_ids)
    # An id that the author locks by hand might be held already, so it is the last to be shared.
    by_hand = locked_by_hand(function)
    chosen: dict[str, ir.Pack] = {}
    # Small tiles first: they get ids of their own, and a tile that covers several of them takes all of those.
    for tile in sorted((tile for tile in tiles if tile.mutex_ids is None), key=lambda tile: tile.end - tile.start):
        held: list[int] = []
        for theirs in neighbours.ids_overlapping(tile):
            if set(held).isdisjoint(theirs):
                held.append(min(theirs, key=uses.__getitem__))
        if not held:
            held = [min(range(UNRESERVED_MUTEX_IDS), key=lambda id: (id in by_hand, uses[id]))]
        neighbours.add(tile, held)
        uses.update(held)
        chosen[tile.name] = ir.Pack(tuple(ir.Const(id, I64) for id in sorted(held)))
    return with_option(function, "mutex_ids", chosen)
