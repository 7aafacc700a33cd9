"""Rewrites one core's loop so that each stage runs in its beat."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.diagnostics import Span
from pypto_pro.dtypes import BOOL, I64
from pypto_pro.passes.pipeline.half import Half
from pypto_pro.passes.pipeline.loops import Pipeline
from pypto_pro.passes.pipeline.queues import Queues, Step, substituted
from pypto_pro.passes.pipeline.signals import Signals, number, plus

Changes = dict[int, ir.Block]
"""What replaces statements, by their identity."""


def schedule(half: Half, region: ir.Statement, pipeline: Pipeline, signals: Signals) -> ir.Block:
    """What replaces `region`, which is the pipelined loop or a statement around it."""
    stages, span = pipeline.on(half.core), pipeline.loop(half.core).span
    queues, beat = Queues(half, region, stages), half.fresh("beat", I64)
    advance = ir.Assign((beat,), plus(beat, 1), span)
    changes: Changes = {}
    delayed: list[Step] = []
    for stage in stages:
        before, body, after = queues.feed(stage)
        node = replace(stage.node, body=signals.around(stage, body, plus(beat, -stage.delay)))
        steps = [*before, Step(stage.delay, [node]), *itertools.starmap(Step, signals.lagging(stage)), *after]
        changes[id(stage.node)] = _guarded(steps, lambda delay: _has_begun(beat, delay), stage.node.span)
        delayed += [step for step in steps if step.delay]
    changes[id(stages[-1].node)].append(advance)
    start, loop = ir.Assign((beat,), number(0), span), spliced([region], changes)
    return [start, *signals.initial(), *loop, *_drain(half, delayed, advance), *signals.final()]


def spliced(block: ir.Block, changes: Changes) -> ir.Block:
    result: ir.Block = []
    for statement in block:
        if id(statement) in changes:
            result += changes[id(statement)]
        else:
            result.append(ir.with_blocks(statement, [spliced(inner, changes) for inner in ir.blocks(statement)]))
    return result


def _drain(half: Half, steps: Sequence[Step], advance: ir.Assign) -> ir.Block:
    """The beats in which no new task begins."""
    if not steps:
        return []
    (beat,), span, tasks = advance.targets, advance.span, half.fresh("tasks", I64)

    def has_task(delay: int) -> ir.Expr:
        is_left = ir.Call("lt", (plus(beat, -delay), tasks), type=BOOL)
        return ir.Call("all", (_has_begun(beat, delay), is_left), type=BOOL)

    # The copies of the stages get variables of their own: a register cannot be shared by two vector scopes.
    stages: ir.Block = [node for step in steps for node in step.block if isinstance(node, ir.Stage)]
    renamed = {variable: half.fresh(variable.name, variable.type) for variable in ir.written(stages)}
    body = [*substituted(_guarded(steps, has_task, span), renamed), advance]
    beats = number(max(step.delay for step in steps))
    return [
        ir.Assign((tasks,), beat, span),
        ir.For(half.fresh("drain", I64), number(0), beats, number(1), 1, body, span),
    ]


def _has_begun(beat: ir.Var, delay: int) -> ir.Expr:
    return ir.Call("ge", (beat, number(delay)), type=BOOL)


def _guarded(steps: Sequence[Step], has_task: Callable[[int], ir.Expr], span: Span) -> ir.Block:
    result: ir.Block = []
    for delay, run in itertools.groupby(steps, key=lambda step: step.delay if step.needs_task else 0):
        block = [statement for step in run for statement in step.block]
        result += [ir.If(has_task(delay), block, [], span)] if delay else block
    return result
