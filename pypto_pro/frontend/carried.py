"""Finds what a loop carries from one iteration to the next.

Those values must be in variables before the body is translated, but only the body shows what the
variables have to hold: a sum that starts at 0 may turn out to be a float. So the body is
translated again until they reach a fixed point, which they nearly always do at once.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.core.dtypes import U64
from pypto_pro.frontend import names, unassigned
from pypto_pro.frontend.frames import POISON, Edge, Frame, LoopExits, assigned_names
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder
from pypto_pro.staging.merging import Conflict, VariableSlots, is_same, leaves, merge
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Pointer, Tile

_REMADE = Conflict(
    "it is a struct, slice or tile group that this loop makes anew, which cannot outlive its iteration",
    "make it once before the loop, and assign to its fields",
)


Values = Mapping[str, object]


def translate_body(
    frame: Frame, node: ast.For | ast.While, iterate: Callable[[], None], *, surely_runs: bool
) -> ir.Block:
    """Translate the body with `iterate`, and leave the frame as it is after the loop."""
    current, assigned = builder(), assigned_names(node)
    entry = frame.edge(assigned)
    found_before = frame.carried.get(node, {})
    carried = _merge_carried(frame, _as_run_time(entry.values), [found_before], set(found_before))
    made_unsigned: set[str] = set()
    while True:
        roll_back = _checkpoint(frame)
        older_objects = len(current.objects)
        frame.maybe_unassigned = unassigned.maybe_unassigned_after([entry], carried)
        exits, body = _attempt(frame, assigned, carried, iterate)

        # An object that the body makes has one storage, which the next iteration overwrites.
        remade = set(current.objects[older_objects:])
        aliases = _aliases(body, remade)
        repeating = [_without(edge.values, remade | aliases) for edge in exits.continues]
        leaving = [edge.values for edge in exits.breaks]
        read_early = exits.expected | _overwritten(exits.partial, repeating)
        merged = _merge_carried(frame, carried, [*repeating, *leaving], read_early)
        for name in sorted(_unsigned_states(carried, repeating, body) - made_unsigned):
            if not _is_negative_constant(entry.values.get(name)):
                merged[name] = Scalar(frame.slots.get(name, U64))
                made_unsigned.add(name)
        if _is_fixed_point(carried, merged) and not _relied_on_lost_count(carried, merged, body):
            break
        frame.carried[node] = carried = merged
        roll_back()

    edges = [*exits.continues, *exits.breaks]
    for edge in (entry, *edges):
        names.add_moves(edge, carried)
    # Names that no iteration takes from the one before can still be read after the loop.
    left_behind = names.join(edges, assigned - carried.keys(), frame.slots, must_persist=True)
    for name in left_behind:
        if any(_holds(edge.values.get(name), aliases) for edge in exits.continues):
            left_behind[name] = _REMADE
    frame.resume(assigned, {**left_behind, **merged})
    names.note_unassigned(frame, [entry], assigned)

    ways_out: list[Edge] = exits.breaks if isinstance(node, ast.While) else edges
    if not surely_runs:
        ways_out = [entry, *ways_out]
    frame.maybe_unassigned = unassigned.maybe_unassigned_after(ways_out, assigned)
    frame.reachable = isinstance(node, ast.For) or bool(exits.breaks)
    return body


def _checkpoint(frame: Frame) -> Callable[[], None]:
    """A function that forgets what an attempt records from now on."""
    current = builder()
    logs: list[list[Any]] = [current.diagnostics, current.declarations, current.at_end, frame.returns]
    lengths = [len(log) for log in logs]

    def roll_back() -> None:
        for log, length in zip(logs, lengths, strict=True):
            del log[length:]

    return roll_back


def _attempt(
    frame: Frame, assigned: frozenset[str], carried: Values, iterate: Callable[[], None]
) -> tuple[LoopExits, ir.Block]:
    exits = LoopExits(assigned, frame.branch_depth)
    frame.resume(assigned, carried)
    frame.loops.append(exits)
    try:
        with builder().into([]) as body:
            iterate()
            if frame.reachable:  # the end of the body is a `continue`
                exits.continues.append(frame.edge(assigned))
    finally:
        frame.loops.pop()
    return exits, body


def _as_run_time(values: Values) -> Values:
    """A number that the loop assigns will hardly stay constant, and saying so now saves an attempt."""
    result = dict(values)
    for name, value in values.items():
        if isinstance(value, int | float) and abs(value) < 2**63:
            result[name] = Scalar(scalars.as_expr(value))
    return result


def _merge_carried(frame: Frame, before: Values, arriving: Sequence[Values], read_early: set[str]) -> dict[str, object]:
    """What the names hold at the top of the body. `read_early` are carried although `before` lacks them."""
    carried: dict[str, object] = {}
    for name in sorted({*before, *read_early}):
        assigned = [values[name] for values in (before, *arriving) if name in values]
        valid = [value for value in assigned if value is not POISON]
        if valid:
            carried[name] = merge(valid, name, frame.slots, must_persist=True)
        elif name in before:
            carried[name] = POISON
    return carried


def _unsigned_states(carried: Values, repeating: Sequence[Values], body: ir.Block) -> set[str]:
    """The signed names that each iteration reads, and leaves a UINT64 in. Such a hash needs all its 64 bits."""
    found = set()
    for name, value in carried.items():
        if not (repeating and isinstance(value, Scalar) and value.dtype.is_signed_int()):
            continue
        results = [values.get(name) for values in repeating]
        if all(isinstance(result, Scalar) and result.dtype is U64 for result in results) and value.expr in ir.read(
            body
        ):
            found.add(name)
    return found


def _is_negative_constant(value: object) -> bool:
    number = scalars.known(value)
    return isinstance(number, int) and number < 0


def _relied_on_lost_count(before: Values, after: Values, body: ir.Block) -> bool:
    """Whether the body may have made a UINT64 of a number that starts at a constant, but can become negative."""
    counts_before, counts_after = (
        {leaf.expr for leaf in leaves(tuple(values.values())) if isinstance(leaf, Scalar) and leaf.is_plain_count}
        for values in (before, after)
    )
    if not counts_before - counts_after:
        return False
    return any(call.op == scalars.KEEP or call.type is U64 for call in ir.calls(body))


def _overwritten(partial: list[tuple[str, object]], repeating: Sequence[Values]) -> set[str]:
    """The partly assigned names in which an iteration leaves something else for the next to read."""
    found = set()
    for name, at_join in partial:
        for values in repeating:
            if name not in values or is_same(at_join, values[name]):
                continue
            if not isinstance(merge([at_join, values[name]], name, VariableSlots()), Conflict):
                found.add(name)
    return found


def _aliases(body: ir.Block, objects: set[ir.Var]) -> set[ir.Var]:
    """The variables in which the body keeps a reference to one of the objects, or to a part of one."""
    return Aliases(body).aliases(objects) - objects if objects else set()


def _holds(value: object, variables: set[ir.Var]) -> bool:
    return bool(variables) and any(leaf.expr in variables for leaf in leaves(value))


def _without(values: Values, remade: set[ir.Var]) -> Values:
    return {name: _REMADE if _holds(value, remade) else value for name, value in values.items()}


def _is_fixed_point(before: Values, after: Values) -> bool:
    if before.keys() != after.keys():
        return False
    return all(_is_unchanged(before[name], after[name]) for name in before)


def _is_unchanged(before: object, after: object) -> bool:
    # `is_same` ignores these two hints, but the body was translated on the strength of them.
    if isinstance(before, Pointer) and isinstance(after, Pointer) and before.columns != after.columns:
        return False
    if isinstance(before, Tile) and isinstance(after, Tile) and before.extents != after.extents:
        return False
    return isinstance(before, Conflict) or is_same(before, after)
