"""The picture of an estimated launch on the review page: the pipes of its first block's cores, as SVG paths."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pypto_pro.timing import Estimate, Interval, Line

_MOST_BLOCKS = 112
_PIPES = ("S", "MTE2", "MTE1", "M", "FIX", "V", "MTE3")
"""In the order in which data passes through them."""


@dataclass(frozen=True)
class Bars:
    """All that one line of Python did on one pipe."""

    line: Line
    name: str
    count: int
    cycles: int
    path: str


@dataclass(frozen=True)
class Row:
    core: str
    pipe: str
    bars: Sequence[Bars]


@dataclass(frozen=True)
class Timeline:
    rows: Sequence[Row]
    cycles: int
    """Where the picture ends."""
    is_cut: bool
    """Whether the cores work on after that."""
    blocks_shown: int
    blocks_path: str
    """One bar for each block, one below the other."""


def timeline(estimate: Estimate, most_intervals: int) -> Timeline:
    cores = {each.core for each in estimate.timeline if each.block == 0}
    intervals = [each for each in estimate.timeline if each.core in cores]
    end = _known_until(estimate, intervals)
    if len(intervals) > most_intervals:
        end = min(end, intervals[most_intervals].start)
    shown = [each for each in intervals[:most_intervals] if each.start < end]

    tracks: dict[tuple[str, str], dict[Line, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for each in shown:
        tracks[each.core, each.pipe][each.line].append(each)
    rows = [
        Row(core.name, pipe, [_bars(same) for same in tracks[core.name, pipe].values()])
        for core in estimate.cores
        for pipe in _PIPES
        if (core.name, pipe) in tracks
    ]

    step = -(-estimate.blocks // _MOST_BLOCKS)
    blocks = estimate.block_times[::step]
    blocks_path = "".join(_rectangle(block.start, block.end, row) for row, block in enumerate(blocks))
    return Timeline(rows, max(end, 1), end < estimate.cycles, len(blocks), blocks_path)


def _known_until(estimate: Estimate, intervals: Sequence[Interval]) -> int:
    """An estimate keeps only each core's earliest intervals. Past those, a pipe would seem to be idle."""
    if not estimate.omitted_intervals:
        return estimate.cycles
    ends: dict[tuple[str, str], int] = {}
    busy: Counter[tuple[str, str]] = Counter()
    for each in intervals:
        ends[each.core, each.pipe] = each.end
        busy[each.core, each.pipe] += each.end - each.start + 1  # both ends are rounded
    cut_ends = [
        ends[core.name, pipe]
        for core in estimate.cores
        for pipe in _PIPES
        if pipe != "S" and 0 < busy[core.name, pipe] < core.busy[pipe]
    ]
    return min(cut_ends, default=estimate.cycles)


def _bars(intervals: Sequence[Interval]) -> Bars:
    first = intervals[0]
    cycles = sum(each.end - each.start for each in intervals)
    path = "".join(_rectangle(each.start, each.end, 0) for each in intervals)
    return Bars(first.line, first.name, len(intervals), cycles, path)


def _rectangle(start: int, end: int, top: int) -> str:
    return f"M{start} {top}h{end - start}v1h{start - end}z"
