"""Translates `for` and `while`. `carried.py` deals with the names that their bodies assign."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import replace

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.core.dtypes import I64, U16
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import MEMORIES, VECTOR_LOOP_TRIPS
from pypto_pro.frontend import carried, expressions, names, statements, streams, unassigned, unrolling
from pypto_pro.frontend.frames import Frame, assigned_names, jumps_out_of
from pypto_pro.ops.control import Range
from pypto_pro.ops.tile.streams import Stream
from pypto_pro.ops.vf.addressing import AXIS
from pypto_pro.ops.vf.carriers import lanes_of
from pypto_pro.ops.vf.loops import Lanes, _mask_of_trip
from pypto_pro.schema.lanes import under_loop_mask
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.merging import pin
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
    if not isinstance(steps, Range | Lanes):
        help = "use pl.range, pl.share, pl.stream, vf.lanes, or a sequence whose length is known at compile time"
        fail("unsupported-python", f"`for` cannot run over {describe(steps)}", help)
    if not isinstance(node.target, ast.Name):
        fail("unsupported-python", f"{steps.noun} gives one integer at a time, so the loop needs one name")
    name = node.target.id
    if isinstance(steps, Lanes):
        _lane_loop(frame, node, name, steps)
        return
    start, stop, step = (scalars.widen(bound) for bound in (steps.start, steps.stop, steps.step))
    make_loop = _vector_loop if current.scope else _scalar_loop
    loop, position = make_loop(frame, name, start, stop, step)
    is_constant = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
    surely_runs = is_constant and (stop - start) * step > 0
    body = _counted_body(frame, node, name, loop, position, surely_runs)
    current.block.append(replace(loop, body=body))


def _counted_body(
    frame: Frame, node: ast.For, name: str, loop: ir.For, position: Scalar, surely_runs: bool
) -> ir.Block:
    current = builder()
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

    return carried.translate_body(frame, node, iterate, surely_runs=surely_runs)


def _lane_loop(frame: Frame, node: ast.For, name: str, steps: Lanes) -> None:
    """The body is translated once, under a mask that stands for any trip's. A pass then splits off the tail."""
    current = builder()
    for jump in jumps_out_of(node.body):
        message = f"a vf.lanes loop cannot contain `{type(jump).__name__.lower()}`"
        raise error("device-limit", frame.span(jump), message, "shorten the loop, or put the rest under an `if`")
    lanes = lanes_of(steps.dtype)
    full_trips, tail_lanes, tail_trips = _lane_counts(steps.count, lanes, name)
    counter = current.variable(name, U16)
    zero, one = scalars.as_expr(0), scalars.as_expr(1)
    loop = ir.For(counter, zero, scalars.as_expr(full_trips), one, 1, [], current.span)
    with current.into([]) as opening:
        mask = _mask_of_trip(tail_lanes, tail_trips, dtype=steps.dtype, most_trips=_most_trips(steps.count, lanes))
    pin(mask)
    with under_loop_mask(mask):
        position = scalars.convert(Scalar(counter), I64) * lanes
        surely_runs = isinstance(steps.count, int) and steps.count > 0
        body = _counted_body(frame, node, name, loop, position, surely_runs)
    for call in ir.calls(body):
        if call.op == AXIS and counter in ir.variables(call):
            help = "use the loop's variable as the offset, or loop with pl.range"
            raise error("wrong-place", call.span, "an address register cannot follow a vf.lanes loop", help)
    current.block.append(replace(loop, body=opening + body))


def _most_trips(count: Integer, lanes: int) -> int | None:
    bound = scalars.upper_bound(count)
    if isinstance(count, int) or bound is None or bound > MEMORIES[MemorySpace.Vec].size:
        return None
    return (bound + lanes - 1) // lanes


def _lane_counts(count: Integer, lanes: int, name: str) -> tuple[Integer, Integer, Integer]:
    """The full trips, the lanes that are left over, and the trips that those take: 0 or 1."""
    if isinstance(count, int):
        full_trips, tail_lanes = divmod(max(count, 0), lanes)
        _check_trips(full_trips)
        return full_trips, tail_lanes, int(tail_lanes > 0)
    scope = builder().scope
    assert scope
    key = ("lane counts", count.expr, lanes)
    counts: tuple[Integer, Integer, Integer] | None = scope.shared.get(key)
    if counts is None:
        if not scalars.is_non_negative(count):
            count = scalars.bounded(scalars.as_expr(scalars.binary("max", count, 0)), I64.limits[1])
        left_over = count % lanes
        counts = (
            Scalar(_count_trips(count // lanes, name)),
            Scalar(_count_trips(left_over, name, "tail_lanes")),
            Scalar(_count_trips((left_over + (lanes - 1)) // lanes, name, "tail_trips")),
        )
        if scope.inside.isdisjoint(ir.variables(*map(scalars.as_expr, counts))):
            scope.shared[key] = counts
    return counts


def _check_trips(trips: Integer) -> None:
    if isinstance(trips, int) and trips > VECTOR_LOOP_TRIPS:
        fail("out-of-range", f"the trips of a vector loop must be in [0, {VECTOR_LOOP_TRIPS}], got {trips}")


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
    _check_trips(trips)
    counter = current.variable(name, U16)
    bound = scalars.as_expr(max(trips, 0)) if isinstance(trips, int) else _count_trips(trips, name)
    loop = ir.For(counter, scalars.as_expr(0), bound, scalars.as_expr(1), 1, [], current.span)
    return loop, start + scalars.widen(Scalar(counter)) * step


def _count_trips(trips: Scalar, name: str, purpose: str = "trips") -> ir.Var:
    """In front of the vector function if possible: inside it, scalar work with a branch costs the hardware loop."""
    current, span = builder(), builder().span
    assert current.scope
    count = ir.Call(ir.Builtin.TRIPS, (trips.expr,), type=U16, span=span)
    depends_on_scope = not current.scope.inside.isdisjoint(ir.variables(count))
    if depends_on_scope or ir.may_fault(count):
        return current.save(count, f"{name}_{purpose}")
    with current.before_scope():
        current.span = span
        return current.save(count, f"{name}_{purpose}")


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
