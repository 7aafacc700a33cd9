"""Overlaps the stages of a loop across the cube and vector cores.

Each iteration of the serial loop is a *task*. Each iteration of the rewritten loop is a *beat*, in which a stage with
delay d works on the task that began d beats earlier. More beats after the loop let the delayed stages finish.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro._errors import PyptoProError
from pypto_pro.diagnostics import Diagnostic
from pypto_pro.machine import Core
from pypto_pro.passes.pipeline.channels import connect, hand_overs, unused_ids
from pypto_pro.passes.pipeline.half import Half
from pypto_pro.passes.pipeline.hazards import is_bookkeeping, picks_by_counter, shallow_tiles
from pypto_pro.passes.pipeline.loops import Pipeline, find_pipelines
from pypto_pro.passes.pipeline.schedule import Changes, schedule, spliced
from pypto_pro.passes.pipeline.signals import Signals


def pipeline_loops(kernel: ir.Kernel, preload: int | Sequence[int] | None) -> tuple[ir.Kernel, list[Diagnostic]]:
    """The rewritten kernel, and warnings. Without a `preload` nothing is rewritten."""
    halves = {function.core: Half(function) for function in kernel.functions}
    groups = hand_overs(halves)
    if preload is None:
        return kernel, unused_ids(groups, [])
    warnings: list[Diagnostic] = []
    changes: Changes = {}
    connected = []
    for pipeline in find_pipelines(kernel, preload):
        channels = connect(pipeline, halves, groups)
        shallow = shallow_tiles(pipeline, halves)
        signals = {core: Signals(halves[core], channels) for core in pipeline.nests}
        changes |= _rewrite(pipeline, halves, signals, may_stream=not shallow)
        warnings += shallow
        connected += channels
    functions = tuple(replace(function, body=spliced(function.body, changes)) for function in kernel.functions)
    return replace(kernel, functions=functions), warnings + unused_ids(groups, connected)


def _rewrite(pipeline: Pipeline, halves: dict[Core, Half], signals: dict[Core, Signals], may_stream: bool) -> Changes:
    """Tasks stream on through as many of the loops around them as is safe, so that the cores seldom run dry."""

    def at(level: int) -> Changes:
        regions = {core: nest[-level] for core, nest in pipeline.nests.items()}
        return {id(r): schedule(halves[core], r, pipeline, signals[core]) for core, r in regions.items()}

    changes = at(1)
    if not may_stream or any(picks_by_counter(pipeline.loop(core)) for core in pipeline.nests):
        return changes
    for level in range(2, min(map(len, pipeline.nests.values())) + 1):
        outer = {core: nest[-level] for core, nest in pipeline.nests.items()}
        is_alike = len({statement.span for statement in outer.values()}) == 1
        if not is_alike or not all(is_bookkeeping(s, pipeline.loop(core)) for core, s in outer.items()):
            break
        try:
            changes = at(level)
        except PyptoProError:  # that loop's own statements need the stages to have finished
            break
    return changes
