"""One self-contained HTML page on which to review compiled kernels."""

from __future__ import annotations

import ast
import gc
import linecache
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from backend_cce.rendering import render
from pypto_pro import ir, timing
from pypto_pro.analysis.instructions import instructions
from pypto_pro.analysis.registers import MASKS, VECTORS, Pressure
from pypto_pro.analysis.tiles import Placed, placed_tiles
from pypto_pro.compiler import Compiled
from pypto_pro.core.diagnostics import Diagnostic, Span, short_path
from pypto_pro.core.machine import MASK_REGISTERS, MEMORIES, VECTOR_REGISTERS, Memory
from pypto_pro.ir.text import to_lines
from pypto_pro.tools.profile import summary
from pypto_pro.tools.profile.advice import advise
from pypto_pro.tools.profile.kernels import KernelProfile
from pypto_pro.tools.profile.timeline import timeline

MARK = "pypto-pro report"
START = f'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta name="generator" content="{MARK}">'
"""How every page begins."""
INTERVALS_OF_A_LAUNCH = 20_000
_INTERVALS_OF_A_PAGE = 60_000
"""Each takes about 25 bytes."""


@dataclass(frozen=True)
class Line:
    number: int | str
    text: str
    places: str
    """The Python line that it came from, then those of the calls that inlined it."""
    cycles: int = 0
    """The estimate, for a line of Python."""

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


@dataclass(frozen=True)
class MemoryPicture:
    memory: Memory
    lanes: list[list[Placed]]
    """Tiles that overlap are drawn in different lanes."""
    end: int


@dataclass(frozen=True)
class VectorLoop:
    span: Span
    depth: int
    instructions: Counter[str]
    """Those of one trip, less the loops inside it."""


@dataclass(frozen=True)
class VectorCall:
    span: Span
    instructions: Counter[str]
    loops: list[VectorLoop]
    registers: int
    masks: int


class _Places:
    """Short keys for Python lines, safe in an attribute whatever a file is called."""

    def __init__(self) -> None:
        self._files: dict[str, int] = {}

    def key(self, file: str, line: int) -> str:
        return f"f{self._files.setdefault(file, len(self._files))}-{line}"

    def of(self, span: Span | None) -> str:
        return " ".join(self.key(each.file, each.line) for each in (span, *span.callers())) if span else ""

    def of_lines(self, lines: Iterable[timing.Line]) -> str:
        return " ".join(self.key(line.file, line.number) for line in lines)


class _Sources:
    """Python files, each parsed once however many kernels it holds."""

    def __init__(self) -> None:
        self._functions: dict[str, dict[int, range]] = {}

    def functions_around(self, file: str, numbers: Iterable[int]) -> dict[int, str]:
        """The lines, by number, of the functions that hold these lines."""
        lines = linecache.getlines(file)
        if file not in self._functions:
            self._functions[file] = _innermost_functions("".join(lines))
        innermost = self._functions[file]
        extents = {innermost[number] for number in numbers if number in innermost}
        return {number: lines[number - 1].rstrip() for extent in extents for number in extent}


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A long page is built of so many objects, none of them garbage, that Python would walk its whole heap often."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def page(
    title: str,
    kernels: Sequence[Compiled],
    diagnostics: Sequence[Diagnostic],
    profiles: Sequence[KernelProfile] = (),
    too_long: Sequence[Compiled] = (),
) -> str:
    """`too_long` are those of the kernels that had a launch too long to estimate."""
    places, sources = _Places(), _Sources()
    profile_of = {id(profile.compiled): profile for profile in profiles}
    most_intervals = _INTERVALS_OF_A_PAGE // max(len(profiles), 1)
    sections = [
        {
            "name": compiled.ir.name,
            "cores": [core.value for core in compiled.source.cores],
            "panes": _panes(compiled, profile_of.get(id(compiled)), places, sources),
            "time": _time(profile_of.get(id(compiled)), most_intervals, places),
            "why_no_time": summary.no_estimate() if any(compiled is each for each in too_long) else None,
            "memories": list(_memories(compiled.ir)),
            "vector_calls": list(_vector_calls(compiled)),
        }
        for compiled in kernels
    ]
    return render(
        "review.html.j2",
        mark=MARK,
        title=title,
        kernels=sections,
        diagnostics=diagnostics,
        at=places.of,
        at_lines=places.of_lines,
        registers=VECTOR_REGISTERS,
        masks=MASK_REGISTERS,
    )


def _time(profile: KernelProfile | None, most_intervals: int, places: _Places) -> dict[str, object] | None:
    if profile is None:
        return None
    estimate = profile.longest
    return {
        "estimate": estimate,
        "headline": summary.headline(estimate),
        "facts": summary.facts(profile),
        "advice": advise(profile),
        "timeline": timeline(estimate, most_intervals),
        "inner_places": _places_in_vector_functions(profile.compiled.ir, places),
        "most_cycles": max(estimate.lines.values(), default=1),
    }


def _places_in_vector_functions(kernel: ir.Kernel, places: _Places) -> dict[str, str]:
    """By the place of each call, those of its statements. Any of them lights the call's bars."""
    inner: dict[str, set[str]] = defaultdict(set)
    for function in kernel.functions:
        for scope in ir.walk(function.body):
            if isinstance(scope, ir.VectorScope):
                for statement in ir.walk(scope.body):
                    inner[places.key(scope.span.file, scope.span.line)].update(places.of(statement.span).split())
    return {call: " ".join(sorted(keys)) for call, keys in inner.items()}


def _panes(
    compiled: Compiled, profile: KernelProfile | None, places: _Places, sources: _Sources
) -> dict[str, list[Line]]:
    source = compiled.source
    cycles = {(line.file, line.number): count for line, count in profile.longest.lines.items()} if profile else {}
    cpp = [(text, source.spans.get(number)) for number, text in enumerate(source.text.split("\n"), 1)]
    spans = [each for span in (source.span, *source.spans.values()) for each in (span, *span.callers())]
    return {
        "Python": list(_python(spans, cycles, places, sources)),
        "IR": [Line(n, text, places.of(span)) for n, (text, span) in enumerate(to_lines(compiled.ir), 1)],
        "C++": [Line(n, text, places.of(span)) for n, (text, span) in enumerate(cpp, 1)],
    }


def _python(
    spans: Iterable[Span], cycles: Mapping[tuple[str, int], int], places: _Places, sources: _Sources
) -> Iterator[Line]:
    """Every function that gave the kernel a line."""
    used: dict[str, dict[int, str]] = defaultdict(dict)
    for span in spans:
        used[span.file][span.line] = span.text
    for file, known in used.items():
        yield Line("", f"# {short_path(file)}", "")
        shown = known | sources.functions_around(file, known)
        for number in sorted(shown):
            if number - 1 not in shown:
                yield Line("", "", "")
            yield Line(number, shown[number], places.key(file, number), cycles.get((file, number), 0))


def _innermost_functions(text: str) -> dict[int, range]:
    """For each line that is in a function, the lines of the innermost one."""
    try:
        functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    except (SyntaxError, ValueError):  # edited since it ran
        return {}
    innermost: dict[int, range] = {}
    for function in functions:  # outer ones come first
        first = min([function.lineno, *(decorator.lineno for decorator in function.decorator_list)])
        extent = range(first, (function.end_lineno or 0) + 1)
        innermost.update(dict.fromkeys(extent, extent))
    return innermost


def _memories(kernel: ir.Kernel) -> Iterator[MemoryPicture]:
    # Both halves of a mixed kernel may declare the same tile.
    tiles = {(t.space, t.start, t.end, t.span): t for function in kernel.functions for t in placed_tiles(function)}
    for space, memory in MEMORIES.items():
        lanes: list[list[Placed]] = []
        for tile in sorted((tile for tile in tiles.values() if tile.space is space), key=lambda tile: tile.start):
            lane = next((lane for lane in lanes if lane[-1].end <= tile.start), None)
            if lane is None:
                lanes.append([tile])
            else:
                lane.append(tile)
        if lanes:
            yield MemoryPicture(memory, lanes, max(lane[-1].end for lane in lanes))


def _vector_calls(compiled: Compiled) -> Iterator[VectorCall]:
    for function in compiled.ir.functions:
        for scope in ir.walk(function.body):
            if isinstance(scope, ir.VectorScope):
                total = Counter(name for statement in ir.walk(scope.body) for name in instructions(statement))
                loops: list[VectorLoop] = []
                _count_trip(scope.body, 0, Counter(), loops)
                peak = Pressure(scope.body).peak(scope.body)
                yield VectorCall(scope.span, total, loops, peak[VECTORS], peak[MASKS])


def _count_trip(block: ir.Block, depth: int, counts: Counter[str], loops: list[VectorLoop]) -> None:
    """Add the block's own instructions to `counts`, and each loop in it to `loops`."""
    for statement in block:
        if isinstance(statement, ir.For):
            loop = VectorLoop(statement.span, depth, Counter())
            loops.append(loop)
            _count_trip(statement.body, depth + 1, loop.instructions, loops)
            continue
        counts.update(instructions(statement))
        for inner in ir.blocks(statement):
            _count_trip(inner, depth, counts, loops)
