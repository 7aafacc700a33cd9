"""Translates `for` and `while`. `carried.py` deals with the names that their bodies assign."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.core.dtypes import I64, U16
from pypto_pro.core.machine import VECTOR_LOOP_TRIPS
from pypto_pro.frontend import carried, expressions, names, statements, streams, unassigned, unrolling
from pypto_pro.frontend.frames import Frame, assigned_names
from pypto_pro.ops.control import Range
from pypto_pro.ops.tile.streams import Stream
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Array, Record, describe, is_static


def run(frame: Frame, node: ast.For | ast.While) -> None:
    if node.orelse:
        help = "set a flag before `break`, and test it"
        fail("unsupported-python", "a loop in a kernel cannot have an `else`", help)
    earlier_returns = len(frame.returns)
    if isinstance(node, ast.For):
        _for(frame, node)
    else:
        _while(frame, node)
    if len(frame.returns) > earlier_returns and frame.has_returned:
        # An inlined `return` is a `break`, which has left only this loop so far.
        current = builder()
        leave: ir.Block = [ir.Jump("break", current.span)]
        current.block.append(ir.If(frame.has_returned, leave, [], current.span))


def jump(frame: Frame, node: ast.Break | ast.Continue) -> None:
    if unrolling.is_innermost(frame):
        unrolling.jump(frame, "break" if isinstance(node, ast.Break) else "continue")
        return
    loop = frame.loops[-1]
    edge = frame.edge(loop.assigned)
    if isinstance(node, ast.Break):
        loop.breaks.append(edge)
        statements.jump(frame, "break")
    else:
        loop.continues.append(edge)
        statements.jump(frame, "continue")


def _for(frame: Frame, node: ast.For) -> None:
    current = builder()
    steps = expressions.evaluate(frame, node.iter)
    if isinstance(steps, Stream):
        streams.run(frame, node, steps)
        return
    if isinstance(steps, tuple | Record | Array) or (is_static(steps) and isinstance(steps, Iterable)):
        unrolling.run(frame, node, steps)
        return
    if not isinstance(steps, Range):
        help = "use pl.range, pl.share, pl.stream, vf.lanes, or a sequence whose length is known at compile time"
        fail("unsupported-python", f"`for` cannot run over {describe(steps)}", help)
    if not isinstance(node.target, ast.Name):
        fail("unsupported-python", "pl.range gives one integer at a time, so the loop needs one name")
    name = node.target.id
    start, stop, step = (scalars.widen(bound) for bound in (steps.start, steps.stop, steps.step))
    make_loop = _vector_loop if current.scope else _scalar_loop
    loop, position = make_loop(frame, name, start, stop, step)
    is_reassigned = any(name in assigned_names(statement) for statement in node.body)

    def iterate() -> None:
        # A plain counter needs no variable of its own, unless the body assigns to its name.
        if is_reassigned or not _is_counter(position, loop):
            names.assign(frame, {name: position})
        else:
            frame.values[name] = position
            unassigned.note_assigned(frame, [name])
        counters = current.scope.counters if current.scope else []
        counters.append(loop.counter)
        statements.run(frame, node.body)
        counters.pop()

    is_constant = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
    surely_runs = is_constant and (stop - start) * step > 0
    body = carried.translate_body(frame, node, iterate, surely_runs=surely_runs)
    current.block.append(replace(loop, body=body))


def _is_counter(position: Scalar, loop: ir.For) -> bool:
    return position == scalars.convert(Scalar(loop.counter), I64)


def _scalar_loop(frame: Frame, name: str, start: Integer, stop: Integer, step: Integer) -> tuple[ir.For, Scalar]:
    current = builder()
    # As in Python, the bounds are evaluated once, whatever the body assigns.
    start, stop, step = names.snapshot(frame, Range(start, stop, step), name).bounds
    if scalars.is_non_negative(step):
        direction = 1
    elif isinstance(step, int):
        direction = -1
    else:
        direction = 0  # only the run will tell
    counter = current.variable(name, I64)
    first, end, stride = map(scalars.as_expr, (start, stop, step))
    loop = ir.For(counter, first, end, stride, direction, [], current.span)
    return loop, scalars.loop_counter(counter, start, stop, step)


def _vector_loop(frame: Frame, name: str, start: Integer, stop: Integer, step: Integer) -> tuple[ir.For, Scalar]:
    """A hardware loop counts from 0 by 1 in 16 bits, so Python's counter is worked out from that."""
    current = builder()
    if not isinstance(step, int):
        help = "loop over the number of steps, and multiply"
        fail("device-limit", "bisheng cannot compile a run-time step inside a vector function", help)
    start = names.snapshot(frame, start, f"{name}_start")
    distance = stop - start if step > 0 else start - stop
    trips = (distance + (abs(step) - 1)) // abs(step)
    if isinstance(trips, int) and trips > VECTOR_LOOP_TRIPS:
        message = f"the trips of a vector loop must be in [0, {VECTOR_LOOP_TRIPS}], got {trips}"
        fail("out-of-range", message)
    counter = current.variable(name, U16)
    bound = scalars.as_expr(max(trips, 0)) if isinstance(trips, int) else _count_trips(trips, name)
    loop = ir.For(counter, scalars.as_expr(0), bound, scalars.as_expr(1), 1, [], current.span)
    return loop, start + scalars.widen(Scalar(counter)) * step


def _count_trips(trips: Scalar, name: str) -> ir.Var:
    """In front of the vector function if possible: inside it, scalar work with a branch costs the hardware loop."""
    current, span = builder(), builder().span
    assert current.scope
    count = ir.Call(ir.Builtin.TRIPS, (trips.expr,), type=U16, span=span)
    depends_on_scope = not current.scope.inside.isdisjoint(ir.variables(count))
    if depends_on_scope or ir.may_fault(count):
        return current.save(count, f"{name}_trips")
    with current.before_scope():
        current.span = span
        return current.save(count, f"{name}_trips")


def _while(frame: Frame, node: ast.While) -> None:
    current = builder()

    def iterate() -> None:
        test = expressions.condition(frame, node.test)
        if test is False:
            jump(frame, ast.Break())
        elif isinstance(test, Scalar):
            with current.into([]) as leave:
                jump(frame, ast.Break())
            is_done = scalars.as_expr(scalars.negate(test))
            current.block.append(ir.If(is_done, leave, [], current.span))
            frame.reachable = True
        statements.run(frame, node.body)

    # Its test is part of its body, so that always starts.
    body = carried.translate_body(frame, node, iterate, surely_runs=True)
    current.block.append(ir.Loop(body, current.span))
