"""Translates `for` and `while`.

What a loop carries from one iteration to the next must be in variables before its body is translated, but only the
body shows what they have to hold: a sum that starts at 0 may turn out to be a float. So the body is translated
again until that settles, which it nearly always does at once.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.core.dtypes import I64, U16
from pypto_pro.core.machine import VECTOR_LOOP_TRIPS
from pypto_pro.frontend import expressions, names, statements, unassigned
from pypto_pro.frontend.frames import POISON, Frame, LoopExits, assigned_names
from pypto_pro.ops.control import Range
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.merging import Conflict, Homes, is_same, leaves, merge
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Pointer, Tile, describe

_REMADE = Conflict(
    "it is a struct, slice or tile group that this loop makes anew, which cannot outlive its iteration",
    "make it once before the loop, and assign to its fields",
)


def run(frame: Frame, node: ast.For | ast.While) -> None:
    if node.orelse:
        fail("unsupported-python", "a loop in a kernel cannot have an `else`", "set a flag before `break`, and test it")
    returns = len(frame.returns)
    if isinstance(node, ast.For):
        _for(frame, node)
    else:
        _while(frame, node)
    current = builder()
    if len(frame.returns) > returns and frame.has_returned:
        current.block.append(ir.If(frame.has_returned, [ir.Jump("break", current.span)], [], current.span))


def jump(frame: Frame, node: ast.Break | ast.Continue) -> None:
    loop = frame.loops[-1]
    (loop.breaks if isinstance(node, ast.Break) else loop.continues).append(frame.edge(loop.assigned))
    statements.jump(frame, type(node).__name__.lower())


def _for(frame: Frame, node: ast.For) -> None:
    current = builder()
    steps = expressions.evaluate(frame, node.iter)
    if not isinstance(steps, Range):
        help = "use pl.range, or a comprehension, which is unrolled: [work(item) for item in items]"
        fail("unsupported-python", f"`for` can run only over pl.range, not {describe(steps)}", help)
    if not isinstance(node.target, ast.Name):
        fail("unsupported-python", "pl.range gives one integer at a time, so the loop needs one name")
    name = node.target.id
    start, stop, step = (scalars.widen(bound) for bound in (steps.start, steps.stop, steps.step))
    loop, position = (_vector_loop if current.scope else _scalar_loop)(frame, name, start, stop, step)

    def iterate() -> None:
        # A plain counter needs no variable of its own, unless the body assigns to its name.
        if any(name in assigned_names(statement) for statement in node.body) or not _is_counter(position, loop):
            names.assign(frame, {name: position})
        else:
            frame.values[name] = position
            unassigned.note_assigned(frame, [name])
        counters = current.scope.counters if current.scope else []
        counters.append(loop.counter)
        statements.run(frame, node.body)
        counters.pop()

    is_constant = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
    body = _settle(frame, node, iterate, surely_runs=is_constant and (stop - start) * step > 0)
    current.block.append(replace(loop, body=body))


def _is_counter(position: Scalar, loop: ir.For) -> bool:
    return position == scalars.convert(Scalar(loop.counter), I64)


def _scalar_loop(frame: Frame, name: str, start: Integer, stop: Integer, step: Integer) -> tuple[ir.For, Scalar]:
    current = builder()
    start, stop, step = names.snapshot(frame, Range(start, stop, step), name).bounds
    direction = 1 if scalars.is_natural(step) else -1 if isinstance(step, int) else 0
    counter = current.variable(name, I64)
    bounds = (scalars.as_expr(bound) for bound in (start, stop, step))
    loop = ir.For(counter, next(bounds), next(bounds), next(bounds), direction, [], current.span)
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
        fail("out-of-range", f"the trips of a vector loop must be in [0, {VECTOR_LOOP_TRIPS}], got {trips}")
    counter = current.variable(name, U16)
    bound = scalars.as_expr(max(trips, 0)) if isinstance(trips, int) else _count_trips(trips, name)
    loop = ir.For(counter, scalars.as_expr(0), bound, scalars.as_expr(1), 1, [], current.span)
    return loop, start + scalars.widen(Scalar(counter)) * step


def _count_trips(trips: Scalar, name: str) -> ir.Var:
    """In front of the vector function if possible: inside it, scalar work with a branch costs the hardware loop."""
    current, span = builder(), builder().span
    assert current.scope
    count = ir.Call(ir.Builtin.TRIPS, (trips.expr,), type=U16, span=span)
    if ir.may_fault(count) or not current.scope.inside.isdisjoint(ir.variables(count)):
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
            current.block.append(ir.If(scalars.as_expr(scalars.negate(test)), leave, [], current.span))
            frame.reachable = True
        statements.run(frame, node.body)

    body = _settle(frame, node, iterate, surely_runs=True)  # its test is part of its body
    current.block.append(ir.Loop(body, current.span))


def _settle(frame: Frame, node: ast.For | ast.While, iterate: Callable[[], None], *, surely_runs: bool) -> ir.Block:
    """Translate the body with `iterate`, and leave the frame as it is after the loop."""
    current, assigned = builder(), assigned_names(node)
    entry = frame.edge(assigned)
    carried = _carry(frame, _as_run_time(entry.values), [frame.carried.get(node, {})], set(frame.carried.get(node, ())))
    while True:
        marks = [(log, len(log)) for log in (current.diagnostics, current.declarations, current.at_end, frame.returns)]
        made = len(current.objects)
        frame.doubtful = unassigned.doubtful_after([entry], carried)
        exits, body = _attempt(frame, assigned, carried, iterate)
        remade = set(current.objects[made:])
        aliases = _aliases(body, remade)
        repeating = [_without(edge.values, remade | aliases) for edge in exits.continues]
        expected = exits.expected | _overwritten(exits.partial, repeating)
        settled = _carry(frame, carried, repeating + [edge.values for edge in exits.breaks], expected)
        if settled.keys() == carried.keys() and all(_has_settled(carried[n], settled[n]) for n in carried):
            break
        frame.carried[node] = carried = settled
        for log, length in marks:
            del log[length:]
    edges = [*exits.continues, *exits.breaks]
    for edge in (entry, *edges):
        names.arrive(edge, carried)
    left = names.join(edges, assigned - carried.keys(), frame.homes, lasting=True)
    stale = {name: _REMADE for name in left if any(_holds(e.values.get(name), aliases) for e in exits.continues)}
    frame.resume(assigned, {**left, **stale, **settled})
    names.note_unassigned(frame, [entry], assigned)
    ways_out = exits.breaks if isinstance(node, ast.While) else edges
    frame.doubtful = unassigned.doubtful_after(ways_out if surely_runs else [entry, *ways_out], assigned)
    frame.reachable = isinstance(node, ast.For) or bool(exits.breaks)
    return body


def _attempt(
    frame: Frame, assigned: frozenset[str], carried: Mapping[str, object], iterate: Callable[[], None]
) -> tuple[LoopExits, ir.Block]:
    exits = LoopExits(assigned, frame.branch_depth)
    frame.resume(assigned, carried)
    frame.loops.append(exits)
    try:
        with builder().into([]) as body:
            iterate()
            exits.continues += [frame.edge(assigned)] * frame.reachable
    finally:
        frame.loops.pop()
    return exits, body


def _as_run_time(values: Mapping[str, object]) -> dict[str, object]:
    """A number that the loop assigns will hardly stay constant, and saying so now saves a second attempt."""
    return {
        name: Scalar(scalars.as_expr(value)) if isinstance(value, int | float) and abs(value) < 2**63 else value
        for name, value in values.items()
    }


def _carry(
    frame: Frame, before: Mapping[str, object], arriving: list[Mapping[str, object]], expected: set[str]
) -> dict[str, object]:
    carried: dict[str, object] = {}
    for name in sorted({*before, *expected}):
        values = [v[name] for v in (before, *arriving) if v.get(name, POISON) is not POISON]
        if values:
            carried[name] = merge(values, name, frame.homes, lasting=True)
        elif name in before:
            carried[name] = POISON
    return carried


def _overwritten(partial: list[tuple[str, object]], repeating: list[dict[str, object]]) -> set[str]:
    """The partly assigned names in which an iteration leaves something else, which the next one may then read."""
    pairs = [(name, [value, values[name]]) for name, value in partial for values in repeating if name in values]
    return {name for name, pair in pairs if not is_same(*pair) and not isinstance(merge(pair, name, Homes()), Conflict)}


def _aliases(body: ir.Block, objects: set[ir.Var]) -> set[ir.Var]:
    """The variables in which the body keeps a reference to one of the objects, or to a part of one."""
    return Aliases(body).aliases(objects) - objects if objects else set()


def _holds(value: object, variables: set[ir.Var]) -> bool:
    return bool(variables) and any(leaf.expr in variables for leaf in leaves(value))


def _without(values: Mapping[str, object], remade: set[ir.Var]) -> dict[str, object]:
    return {name: _REMADE if _holds(value, remade) else value for name, value in values.items()}


def _has_settled(before: object, after: object) -> bool:
    if isinstance(before, Pointer) and isinstance(after, Pointer) and before.columns != after.columns:
        return False
    if isinstance(before, Tile) and isinstance(after, Tile) and before.extents != after.extents:
        return False
    return isinstance(before, Conflict) or is_same(before, after)
