"""Gives an address to each tile that has none, clear of every other tile in the kernel."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.analysis.mx_scales import SCALE_RATIO, SCALES, scaled_tiles
from pypto_pro.analysis.tiles import Placed, declared_tiles, memory_map, with_option
from pypto_pro.core.diagnostics import Note
from pypto_pro.core.dtypes import I64
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import MEMORIES
from pypto_pro.passes.transforms.dead_code import remove_dead_code

Key = Hashable
"""Stands for one tile in the functions of both kinds of core, where its names may differ."""


def place_tiles(kernel: ir.Kernel) -> ir.Kernel:
    """A tile that nothing uses is left without an address, to be dropped with the other dead code."""
    if all(tile.has_address for function in kernel.functions for tile in declared_tiles(function)):
        return kernel
    keyed = [(function, _keys(function)) for function in kernel.functions]
    tiles: dict[Key, Placed] = {}
    scales: dict[Key, Key] = {}
    for function, keys in keyed:
        alive = remove_dead_code(function)
        used = {tile.name for tile in declared_tiles(alive)}
        tiles |= {keys[t.name]: t for t in declared_tiles(function) if t.has_address or t.name in used}
        scales |= {keys[data.name]: keys[scale.name] for data, scale in scaled_tiles(alive).items()}
    placed = _arrange(tiles, scales)
    functions = []
    for function, keys in keyed:
        addresses = {name: ir.Const(placed[key].start, I64) for name, key in keys.items() if key in placed}
        functions.append(with_option(function, "address", addresses))
    return replace(kernel, functions=tuple(functions))


def _keys(function: ir.Function) -> dict[str, Key]:
    """A tile is known by the call that made it, which may have made several."""
    made: Counter[Key] = Counter()
    keys: dict[str, Key] = {}
    for tile in declared_tiles(function):
        call = tile.span, tile.space, tile.room
        made[call] += 1
        keys[tile.name] = call, made[call]
    return keys


def _arrange(tiles: Mapping[Key, Placed], scales: Mapping[Key, Key]) -> dict[Key, Placed]:
    """Each goes at the lowest address that is free. The largest go first, so that small ones fill the gaps."""
    placed = {key: tile for key, tile in tiles.items() if tile.has_address}
    for data, scale in scales.items():
        if data in placed:
            placed[scale] = _dictated(tiles[scale].at(placed[data].start // SCALE_RATIO), placed[data], placed)
        elif scale in placed:
            placed[data] = _dictated(tiles[data].at(placed[scale].start * SCALE_RATIO), placed[scale], placed)
    waiting = [key for key in tiles if key not in placed and key not in scales.values()]
    for key in sorted(waiting, key=lambda key: (key not in scales, -tiles[key].room)):
        others = list(placed.values())
        for start in _candidates(tiles[key].space, others):
            trial = {key: tiles[key].at(start)}
            if key in scales:
                trial[scales[key]] = tiles[scales[key]].at(start // SCALE_RATIO)
            if all(_fits(tile, others) for tile in trial.values()):
                placed |= trial
                break
        else:
            raise _no_room(tiles[key], others, [tiles[other] for other in waiting if other not in placed])
    return placed


def _candidates(space: MemorySpace, others: Sequence[Placed]) -> list[int]:
    ends = [tile.start + tile.room for tile in others if tile.space is space]
    ends += [(tile.start + tile.room) * SCALE_RATIO for tile in others if tile.space is SCALES.get(space)]
    alignment = MEMORIES[space].alignment
    return sorted({math.ceil(end / alignment) * alignment for end in (0, *ends)})


def _fits(tile: Placed, others: Sequence[Placed]) -> bool:
    end = tile.start + tile.room
    neighbours = (other for other in others if other.space is tile.space)
    is_free = all(end <= other.start or other.start + other.room <= tile.start for other in neighbours)
    return is_free and end <= MEMORIES[tile.space].size


def _dictated(tile: Placed, partner: Placed, placed: Mapping[Key, Placed]) -> Placed:
    others = list(placed.values())
    if not _fits(tile, others):
        message = f"{tile.name} must lie at {tile.start:#x} to go with {partner.name}, but there is no room there"
        help = f"MX scales lie at their data tile's address >> 4; move {partner.name}, or leave out its address"
        raise error("memory-overflow", tile.span, message, help, memory_map(others, tile.space))
    return tile


def _no_room(tile: Placed, others: Sequence[Placed], waiting: Sequence[Placed]) -> Exception:
    memory = MEMORIES[tile.space]
    message = f"{tile.name} needs {tile.room} bytes, but {memory.name} ({memory.size} bytes) has no gap that large"
    rest = [Note(t.span, f"{t.name} needs {t.room} bytes too") for t in waiting if t.space is tile.space and t != tile]
    total = sum(each.room for each in (*others, *waiting) if each.space is tile.space)
    if total > tile.room:
        message += f"; its tiles need {total} bytes in all"
    help = "make the tiles smaller or the groups shallower, or let tiles share bytes with pl.reinterpret"
    return error("memory-overflow", tile.span, message, help, [*memory_map(others, tile.space), *rest])
