"""Chooses the ids of tiles that leave them to the compiler, so that any two slots that overlap share one."""

from __future__ import annotations

from collections import Counter

from pypto_pro import ir
from pypto_pro.analysis.tiles import placed_tiles, with_option
from pypto_pro.core.dtypes import I64
from pypto_pro.core.machine import UNRESERVED_MUTEX_IDS
from pypto_pro.passes.transforms.locks import locked_by_hand


def choose_mutex_ids(function: ir.Function) -> ir.Function:
    tiles = list(placed_tiles(function))
    ids = {tile: list(tile.mutex_ids) for tile in tiles if tile.mutex_ids}
    uses = Counter(id for held in ids.values() for id in held)
    # An id that the author locks by hand might be held already, so it is the last to be shared.
    by_hand = locked_by_hand(function)
    chosen: dict[str, ir.Pack] = {}
    # Small tiles first: they get ids of their own, and a tile that covers several of them takes all of those.
    for tile in sorted((tile for tile in tiles if tile.mutex_ids is None), key=lambda tile: tile.end - tile.start):
        held: list[int] = []
        for other, theirs in ids.items():
            if tile.overlaps(other) and set(held).isdisjoint(theirs):
                held.append(min(theirs, key=uses.__getitem__))
        if not held:
            held = [min(range(UNRESERVED_MUTEX_IDS), key=lambda id: (id in by_hand, uses[id]))]
        ids[tile] = held
        uses.update(held)
        chosen[tile.name] = ir.Pack(tuple(ir.Const(id, I64) for id in sorted(held)))
    return with_option(function, "mutex_ids", chosen)
