"""Turns the replay's tables, which go by lines of C++, into an `Estimate`."""

from __future__ import annotations

import ctypes
import functools
from collections import Counter, defaultdict
from operator import attrgetter
from typing import Any

from backend_cce.source import KernelSource
from pypto_pro.core.chips import Chip
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.machine import Core
from pypto_pro.timing.estimate import (
    PIPES,
    BlockTime,
    Cause,
    CoreTime,
    Estimate,
    Interval,
    Limit,
    Line,
    NotModelled,
    Roofline,
    Stall,
    VectorFunction,
    Wait,
)
from pypto_pro.timing.interface import SPACES, Estimator, interval_rows, rows

# Both enums list their members as result.h does.
_CAUSES = tuple(Cause)
_LIMITS = tuple(Limit)


def _line_of(span: Span) -> Line:
    return Line(span.file, span.line, span.text.strip())


class _Lines(dict[int, Line]):
    """By the line of C++. Only those that the tables name are made."""

    def __init__(self, source: KernelSource):
        self._source = source

    def __missing__(self, number: int) -> Line:
        line = self[number] = _line_of(self._source.spans.get(number, self._source.span))
        return line


class Reader:
    """It has a method for each field that an `Estimate` reads late."""

    def __init__(self, estimator: Estimator, result: Any, source: KernelSource):
        self._estimator = estimator  # the result lasts as long as this does
        self._result = result
        self._source = source
        self._lines = _Lines(source)

    def estimate(self, chip: Chip, l2: str) -> Estimate:
        result = self._result
        return Estimate(
            kernel=self._source.python_name,
            line=_line_of(self._source.span),
            source=self._source,
            blocks=result.blocks.count,
            chip=chip,
            l2=l2,
            cycles=round(result.cycles),
            launch_cycles=round(result.launch_cycles),
            omitted_intervals=result.omitted_intervals,
            read=lambda name: getattr(self, name)(),
        )

    def bytes(self) -> dict[str, int]:
        return {f"{SPACES[row.source]}->{SPACES[row.target]}": row.bytes for row in rows(self._result.paths)}

    def block_times(self) -> tuple[BlockTime, ...]:
        return tuple(BlockTime(round(row.start), round(row.end)) for row in rows(self._result.blocks))

    def cores(self) -> tuple[CoreTime, ...]:
        return self._cores

    @functools.cached_property
    def _cores(self) -> tuple[CoreTime, ...]:
        return tuple(map(self._core, rows(self._result.cores)))

    @staticmethod
    def _core(row: Any) -> CoreTime:
        busy = dict(zip(PIPES, map(round, row.busy), strict=True))
        return CoreTime(Core.CUBE if row.is_cube else Core.VECTOR, row.index, busy)

    def busy(self) -> dict[str, int]:
        busiest = [self._cores[core] for core in {row.core for row in rows(self._result.lines)}]
        return {pipe: max((core.busy[pipe] for core in busiest), default=0) for pipe in PIPES}

    def lines(self) -> dict[Line, int]:
        by_core: defaultdict[int, Counter[Line]] = defaultdict(Counter)
        for row in rows(self._result.lines):
            by_core[row.core][self._lines[row.line]] += round(row.cycles)
        largest: Counter[Line] = Counter()
        for lines in by_core.values():
            largest |= lines
        return dict(largest.most_common())

    def not_modelled(self) -> tuple[NotModelled, ...]:
        found = [NotModelled(row.what.decode(), self._lines[row.line]) for row in rows(self._result.gaps)]
        found += [NotModelled(what, _line_of(span)) for what, span in self._source.slow_paths]
        return tuple(dict.fromkeys(found))

    def roofline(self) -> Roofline:
        result = self._result
        return Roofline(
            cube_flops=round(result.cube_flops),
            vector_flops=round(result.vector_flops),
            memory_bytes=round(result.memory_bytes),
            l2_bytes=round(result.l2_bytes),
            peak_cube_flops=result.peak_cube_flops,
            peak_vector_flops=result.peak_vector_flops,
            peak_memory_bytes=result.peak_memory_bytes,
            peak_l2_bytes=result.peak_l2_bytes,
            peak_core_load_bytes=self._estimator.model.pypto_timing_core_load_rate(),
            peak_core_store_bytes=self._estimator.model.pypto_timing_core_store_rate(),
        )

    def waits(self) -> tuple[Wait, ...]:
        cycles: Counter[tuple[Core, str, Line, Cause, int, str, Line]] = Counter()
        counts = cycles.copy()
        for row in rows(self._result.waits):
            waiter = self._cores[row.core].kind, PIPES[row.pipe], self._lines[row.line]
            key = *waiter, _CAUSES[row.cause], row.id, PIPES[row.other_pipe], self._lines[row.other_line]
            cycles[key] += round(row.cycles)
            counts[key] += row.count
        return tuple(Wait(*key, total, counts[key]) for key, total in cycles.most_common() if total)

    def vector_functions(self) -> tuple[VectorFunction, ...]:
        stalls: defaultdict[tuple[Line, str], Counter[tuple[Line, Limit]]] = defaultdict(Counter)
        calls: Counter[tuple[Line, str]] = Counter()
        for row in rows(self._result.stalls):
            function = self._lines[row.function], row.name.decode()
            stalls[function][self._lines[row.line], _LIMITS[row.limit]] += round(row.cycles)
            calls[function] += row.calls
        functions = []
        for function, parts in stalls.items():
            path = tuple(Stall(line, limit, cycles) for (line, limit), cycles in parts.most_common())
            functions.append(VectorFunction(*function, calls[function], parts.total(), path))
        return tuple(sorted(functions, key=lambda function: -function.cycles))

    def timeline(self) -> tuple[Interval, ...]:
        cores = [core.name for core in self._cores]
        text_at = functools.cache(lambda address: ctypes.string_at(address).decode())
        intervals = [
            Interval(cores[core], PIPES[pipe], round(start), round(end), self._lines[line], text_at(name), block)
            for core, block, pipe, line, name, start, end in interval_rows(self._result.intervals)
        ]
        return tuple(sorted(intervals, key=attrgetter("start")))
