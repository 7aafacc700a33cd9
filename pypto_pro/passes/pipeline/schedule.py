"""Rewrites one core's loop so that each stage runs in its step."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.tiles import Placed
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import BOOL, I64
from pypto_pro.passes.pipeline.core_function import CoreFunction, number, plus, spliced
from pypto_pro.passes.pipeline.loops import Pipeline
from pypto_pro.passes.pipeline.memory import ITERATION
from pypto_pro.passes.pipeline.queues import Queues, Work, substituted
from pypto_pro.passes.pipeline.shapes import Shapes
from pypto_pro.passes.pipeline.signals import Signals
from pypto_pro.passes.pipeline.tracing import Tracer


def schedule(
    function: CoreFunction, region: ir.Statement, pipeline: Pipeline, signals: Signals, followed: Sequence[Placed]
) -> ir.Block:
    """What replaces `region`, which is the pipelined loop or a statement around it."""
    stages, span = pipeline.on(function.core), pipeline.loop(function.core).span
    shapes = Shapes(function, pipeline.parts(function.core))
    queues, tracer = Queues(function, region, stages, shapes), Tracer(function, pipeline, shapes)
    step, iterations = function.new.named("step", I64), function.new.named("iterations", I64)
    advance = ir.Assign((step,), plus(step, 1), span)
    changes = tracer.marked_statements()
    delayed: list[Work] = []
    for stage in stages:
        iteration = plus(step, -stage.delay)
        fed = queues.feed(stage, spliced(stage.node.body, changes))
        own_work = substituted(fed.body, {ITERATION: iteration})
        body = [*tracer.at_stage(stage, iteration), *signals.around(stage, own_work, iteration)]
        late_signals = [Work(delay, block) for delay, block in signals.lagging(stage)]
        work = [*fed.before, Work(stage.delay, [replace(stage.node, body=body)]), *late_signals, *fed.after]
        delayed += [each for each in work if each.delay]
        guarded = _guarded(work, lambda delay: _has_begun(step, delay), stage.node.span)
        if stage is stages[-1]:
            changes[id(stage.node)] = [*guarded, advance, *tracer.at_iteration(step)]
        else:
            changes[id(stage.node)] = [*guarded, *tracer.after_stage(stage, step)]
    runs_again = any(isinstance(outer, ir.For | ir.Loop) for outer in pipeline.around(function.core, region))
    return [
        ir.Assign((step,), number(0), span),
        *signals.initial(),
        *tracer.begin(followed),
        *spliced([region], changes),
        ir.Assign((iterations,), step, span),
        *_drain(function, delayed, advance, iterations),
        *tracer.end(iterations, runs_again),
        *signals.final(),
    ]


def _drain(function: CoreFunction, work: Sequence[Work], advance: ir.Assign, iterations: ir.Var) -> ir.Block:
    """The steps in which no new iteration begins."""
    if not work:
        return []
    (step,), span = advance.targets, advance.span

    def has_iteration(delay: int) -> ir.Expr:
        is_left = ir.Call(ir.Builtin.LT, (plus(step, -delay), iterations), type=BOOL)
        return ir.Call(ir.Builtin.ALL, (_has_begun(step, delay), is_left), type=BOOL)

    # The copies of the stages get variables of their own: a register cannot be shared by two vector scopes.
    stages: ir.Block = [node for each in work for node in each.block if isinstance(node, ir.Stage)]
    renamed = {variable: function.new.like(variable) for variable in ir.written(stages)}
    body = [*substituted(_guarded(work, has_iteration, span), renamed), advance]
    steps = number(max(each.delay for each in work))
    return [ir.For(function.new.named("drain", I64), number(0), steps, number(1), 1, body, span)]


def _has_begun(step: ir.Var, delay: int) -> ir.Expr:
    return ir.Call(ir.Builtin.GE, (step, number(delay)), type=BOOL)


def _guarded(work: Sequence[Work], has_iteration: Callable[[int], ir.Expr], span: Span) -> ir.Block:
    result: ir.Block = []
    for delay, run in itertools.groupby(work, key=lambda each: each.delay if each.needs_iteration else 0):
        block = [statement for each in run for statement in each.block]
        if delay:
            result.append(ir.If(has_iteration(delay), block, [], span))
        else:
            result += block
    return result
