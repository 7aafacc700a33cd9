"""Software pipelining: overlaps the stages of a loop across the cube and vector cores.

An *iteration* is one trip of the loop as it was written, and a *step* one trip of the rewritten loop. In step s, a
stage with delay d works on iteration s - d. More steps after the loop drain the delayed stages.

The result must be that of the serial loop:

- `queues` and `shapes` give a delayed stage the scalars, fields and valid shapes of its own iteration.
- `hazards` refuses what can be seen at compile time to go wrong.
- `tracing` lets the CPU target check the rest, which depends on addresses and branches.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro._errors import PyptoProError
from pypto_pro.analysis.tiles import Placed
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.core.machine import Core
from pypto_pro.passes.pipeline.channels import connect, hand_overs, unused_ids
from pypto_pro.passes.pipeline.core_function import Changes, CoreFunction, spliced
from pypto_pro.passes.pipeline.deadlock import check_progress
from pypto_pro.passes.pipeline.hazards import find_hazards, is_bookkeeping, picks_by_counter
from pypto_pro.passes.pipeline.loops import Pipeline, find_pipelines
from pypto_pro.passes.pipeline.memory import slots_by_iteration
from pypto_pro.passes.pipeline.schedule import schedule
from pypto_pro.passes.pipeline.signals import Signals
from pypto_pro.passes.pipeline.tracing import tiles_to_follow


def pipeline_loops(kernel: ir.Kernel, preload: int | Sequence[int] | None) -> tuple[ir.Kernel, list[Diagnostic]]:
    """The rewritten kernel, and findings. Without a `preload` nothing is rewritten."""
    functions = _functions(kernel)
    groups = hand_overs(functions)
    if preload is None:
        return kernel, unused_ids(groups, [])
    if any(group.memory for group in groups):
        kernel = _changed(kernel, slots_by_iteration(find_pipelines(kernel, preload), functions, groups))
        functions = _functions(kernel)
        groups = hand_overs(functions)
    findings: list[Diagnostic] = []
    changes: Changes = {}
    connected = []
    for pipeline in find_pipelines(kernel, preload):
        channels = connect(pipeline, functions, groups)
        check_progress(channels)
        hazards = find_hazards(pipeline, functions)
        signals = {core: Signals(functions[core], channels) for core in pipeline.nests}
        followed = tiles_to_follow(pipeline, functions, groups)
        changes |= _rewrite(pipeline, functions, signals, followed, may_stream=not hazards)
        findings += hazards
        connected += channels
    return _changed(kernel, changes), findings + unused_ids(groups, connected)


def _functions(kernel: ir.Kernel) -> dict[Core, CoreFunction]:
    return {function.core: CoreFunction(function) for function in kernel.functions}


def _changed(kernel: ir.Kernel, changes: Changes) -> ir.Kernel:
    rewritten = tuple(replace(function, body=spliced(function.body, changes)) for function in kernel.functions)
    return replace(kernel, functions=rewritten)


def _rewrite(
    pipeline: Pipeline,
    functions: Mapping[Core, CoreFunction],
    signals: Mapping[Core, Signals],
    followed: Mapping[Core, list[Placed]],
    may_stream: bool,
) -> Changes:
    """Iterations stream on through as many of the outer loops as is safe, so that the cores seldom run dry."""

    def schedule_level(level: int) -> Changes:
        regions = {core: nest[-level] for core, nest in pipeline.nests.items()}
        return {
            id(region): schedule(functions[core], region, pipeline, signals[core], followed[core])
            for core, region in regions.items()
        }

    changes = schedule_level(1)
    if not may_stream or any(picks_by_counter(pipeline.loop(core)) for core in pipeline.nests):
        return changes
    depth = min(len(nest) for nest in pipeline.nests.values())
    for level in range(2, depth + 1):
        outer = {core: nest[-level] for core, nest in pipeline.nests.items()}
        is_one_loop = len({statement.span for statement in outer.values()}) == 1
        if not is_one_loop or not all(is_bookkeeping(outer[core], pipeline.loop(core)) for core in outer):
            break
        try:
            changes = schedule_level(level)
        except PyptoProError:  # that loop's own statements need the stages to have finished
            break
    return changes
