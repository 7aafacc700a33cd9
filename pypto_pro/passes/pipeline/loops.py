"""Finds the loops that call stages, checks their shape, and gives each stage its delay."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.core.diagnostics import Note, Span
from pypto_pro.core.machine import Core
from pypto_pro.passes.pipeline.core_function import without_stages

MAX_DELAY = 64
"""Each step of delay costs a copy of every queued value."""

Nest = tuple[ir.Statement, ...]
"""A loop, after the statements around it, outermost first."""


@dataclass(frozen=True, eq=False)
class Stage:
    node: ir.Stage
    core: Core
    position: int
    delay: int

    @property
    def name(self) -> str:
        return self.node.name

    def note(self, message: str) -> Note:
        return Note(self.node.span, f"{self.name} {message}")


@dataclass(frozen=True)
class Part:
    """A stage, or the loop's own statements, which have no delay."""

    delay: int
    body: ir.Block

    def always_runs(self, statement: ir.Statement) -> bool:
        return any(statement is each for each in self.body)


@dataclass(frozen=True)
class Pipeline:
    nests: dict[Core, Nest]
    """The loop, in each per-core function that has stages in it."""
    stages: list[Stage]

    def loop(self, core: Core) -> ir.For:
        loop = self.nests[core][-1]
        assert isinstance(loop, ir.For)
        return loop

    def on(self, core: Core) -> list[Stage]:
        return [stage for stage in self.stages if stage.core is core]

    def parts(self, core: Core) -> list[Part]:
        own = Part(0, without_stages(self.loop(core).body))
        return [own, *(Part(stage.delay, stage.node.body) for stage in self.on(core))]

    def around(self, core: Core, region: ir.Statement) -> list[ir.Statement]:
        """The statements that enclose one of the nest."""
        return list(itertools.takewhile(lambda statement: statement is not region, self.nests[core]))

    @property
    def max_delay(self) -> int:
        return self.stages[-1].delay


def refuse(span: Span, message: str, help: str = "", notes: Sequence[Note] = ()) -> NoReturn:
    raise error("bad-pipeline", span, message, help, notes)


def find_pipelines(kernel: ir.Kernel, preload: int | Sequence[int]) -> list[Pipeline]:
    loops: dict[tuple[Span, int], dict[Core, Nest]] = defaultdict(dict)
    for function in kernel.functions:
        seen: Counter[Span] = Counter()
        for nest in _nests(function.body, ()):
            seen[span := nest[-1].span] += 1
            loops[span, seen[span]][function.core] = nest
    if not loops:
        help = "mark helpers with @pl.pipeline.stage, and call them in a pl.range loop"
        refuse(kernel.span, "this kernel has pipeline=, but no loop in it calls a stage", help)
    counts = [preload] * len(loops) if isinstance(preload, int) else preload
    if len(counts) != len(loops):
        notes = [Note(span, "this loop is pipelined") for span, _ in loops]
        message = f"preload gives {len(counts)} counts, but the pipelined loops number {len(loops)}"
        refuse(kernel.span, message, "give one count for each loop, or one int for all", notes)
    in_order = sorted(loops, key=lambda key: _position(key[0]))
    return [_pipeline(loops[key], count) for key, count in zip(in_order, counts, strict=True)]


def _nests(block: ir.Block, around: Nest) -> Iterator[Nest]:
    """A stage that is called outside every loop is an ordinary helper."""
    for statement in block:
        nest = (*around, statement)
        if isinstance(statement, ir.For) and any(isinstance(inner, ir.Stage) for inner in statement.body):
            _check_unconditional(statement)
            yield nest
        elif isinstance(statement, ir.Stage) and any(isinstance(outer, ir.For | ir.Loop) for outer in around):
            _refuse_inside(statement, around[-1])
        else:
            for inner in ir.blocks(statement):
                yield from _nests(inner, nest)


def _check_unconditional(loop: ir.For) -> None:
    for statement in loop.body:
        for inner in itertools.islice(ir.walk([statement]), 1, None):
            if isinstance(inner, ir.Stage):
                _refuse_inside(inner, statement)


def _refuse_inside(stage: ir.Stage, outer: ir.Statement) -> NoReturn:
    what, help = {
        ir.If: ("a run-time branch", "move the branch into the stage, or make its condition constant"),
        ir.For: ("a further loop", "call all the stages in one loop"),
        ir.Stage: ("another stage", "leave @pl.pipeline.stage off the inner one"),
    }.get(type(outer), ("a `while` loop, or a helper that returns early", "call it directly in a pl.range loop"))
    message = f"the stage {stage.name} must run once in each iteration of a pl.range loop, but it is inside {what}"
    refuse(stage.span, message, help, [Note(outer.span, "it is inside this")])


def _pipeline(nests: dict[Core, Nest], preload: int) -> Pipeline:
    bodies = {core: ir.blocks(nest[-1])[0] for core, nest in nests.items()}
    calls = [(node, core) for core, body in bodies.items() for node in body if isinstance(node, ir.Stage)]
    calls.sort(key=lambda call: _position(call[0].span))
    for (earlier, one), (later, other) in itertools.pairwise(calls):
        if one is other:
            message = f"stages must alternate between the cores, but {later.name} follows another {one.value} stage"
            refuse(later.span, message, "merge the two into one stage", [Note(earlier.span, "it follows this one")])
        if earlier.span == later.span:
            help = "call it under `with pl.section_cube():` or `with pl.section_vector():`"
            refuse(later.span, f"the stage {later.name} is called outside any section", help)
    _check_jumps(list(bodies.values()), calls[0][0], calls[-1][0])
    delays = [_delay(position, preload) for position in range(len(calls))]
    if delays[-1]:
        _check_traps(list(bodies.values()))
    if delays[-1] > MAX_DELAY:
        message = f"preload={preload} delays {calls[-1][0].name} by {delays[-1]} iterations; the limit is {MAX_DELAY}"
        refuse(calls[-1][0].span, message, "lower preload")
    return Pipeline(nests, [Stage(node, core, n, delays[n]) for n, (node, core) in enumerate(calls)])


def _delay(position: int, preload: int) -> int:
    """The stages of one core are `preload` iterations apart, and those of the second core one behind the first's."""
    if not preload:
        return 0
    earlier_on_core, is_second_core = divmod(position, 2)
    return earlier_on_core * preload + is_second_core


def _check_traps(bodies: list[ir.Block]) -> None:
    for statement in itertools.chain(*map(ir.walk, bodies)):
        if isinstance(statement, ir.Jump) and statement.kind == "trap":
            refuse(statement.span, "pl.trap would leave the delayed stages unfinished", "leave the loop with `break`")


def _check_jumps(bodies: list[ir.Block], first: ir.Stage, last: ir.Stage) -> None:
    """An iteration runs all of its stages or none, and both cores must agree which."""
    jumps = [list(_jumps(body, leaves=True)) for body in bodies]
    for jump in itertools.chain(*jumps):
        if jump.kind == "return":
            refuse(jump.span, "`return` would leave the delayed stages unfinished", "leave the loop with `break`")
        if _position(first.span) < _position(jump.span) < _position(last.span):
            refuse(jump.span, f"`{jump.kind}` cannot stand between two stages", "move it in front of the first stage")
        if not all(jump in others for others in jumps):
            message = f"only one kind of core takes this `{jump.kind}`, so the other would wait for ever"
            refuse(jump.span, message, "move it out of the section")


def _jumps(block: ir.Block, leaves: bool) -> Iterator[ir.Jump]:
    """Those that leave an iteration of the loop whose body is `block`. Traps have a rule of their own."""
    for statement in block:
        if isinstance(statement, ir.Jump) and statement.kind == "trap":
            continue
        if isinstance(statement, ir.Jump) and (leaves or statement.kind == "return"):
            yield statement
        if isinstance(statement, ir.Launch):  # its `return` ends a thread
            continue
        for inner in ir.blocks(statement):
            yield from _jumps(inner, leaves and not isinstance(statement, ir.For | ir.Loop))


def _position(span: Span) -> list[tuple[int, int]]:
    """Sorts statements as they run. Neither core's function holds the other's stages, so only the source tells."""
    return [(place.line, place.column) for place in reversed([span, *span.callers()])]
