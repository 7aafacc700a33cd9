"""`for` over a sequence whose length is known at compile time. The body is translated once for each item."""

from __future__ import annotations

import ast
from typing import Any

from pypto_pro import ir
from pypto_pro.frontend import expressions, least_size, names, statements
from pypto_pro.frontend.frames import Frame, UnrolledLoop, assigned_names
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.merging import leaves, pin
from pypto_pro.staging.values import Mask, Reg


def run(frame: Frame, node: ast.For, sequence: object) -> None:
    items = expressions.elements(sequence)
    least_size.check_loop(frame, node, len(items))
    items = _protected(frame, node, items)
    loop = UnrolledLoop(len(frame.loops), frame.branch_depth)
    trips, carried = builder().guards.unrolled, frame.carried
    trips.append(0)
    frame.unrolled.append(loop)
    try:
        for trip, item in enumerate(items):
            trips[-1], loop.jump = trip, None
            frame.carried = {}  # an inner loop may carry other types in each trip
            _assign_item(frame, node.target, item)
            statements.run(frame, node.body)
            if loop.jump:
                frame.reachable = True
            if loop.jump == "break" or not frame.reachable:
                break
    finally:
        trips.pop()
        frame.unrolled.pop()
        frame.carried = carried


def is_innermost(frame: Frame) -> bool:
    """Whether the innermost loop around this point is unrolled."""
    return bool(frame.unrolled) and frame.unrolled[-1].loop_depth == len(frame.loops)


def jump(frame: Frame, kind: ir.JumpKind) -> None:
    loop = frame.unrolled[-1]
    if frame.branch_depth > loop.branch_depth:
        message = f"this loop is unrolled, so its `{kind}` cannot depend on a run-time value"
        fail("unsupported-python", message, "put the rest of the body under an `if`, or loop over pl.range")
    loop.jump = kind
    frame.reachable = False


def _protected(frame: Frame, node: ast.For, items: tuple[Any, ...]) -> tuple[Any, ...]:
    """The items as they are now: the body may assign to a name, or store to an array, that one was read from."""
    pin(items)
    assigned = tuple(frame.values.get(name) for name in assigned_names(node))
    changing = set(ir.variables(*(leaf.expr for leaf in leaves(assigned))))

    def protect(item: object) -> object:
        is_safe = changing.isdisjoint(ir.variables(*(leaf.expr for leaf in leaves(item))))
        return names.snapshot(frame, item, "item", borrowing=is_safe)

    return tuple(map(protect, items))


def _assign_item(frame: Frame, target: ast.expr, item: object) -> None:
    values = expressions.unpack(target, item)
    if not all(isinstance(name, str) for name in values):
        fail("unsupported-python", "a loop can assign only to names")
    names.assign(frame, values)
    if scope := builder().scope:
        # The author wrote no copy, so these may share the registers of the items.
        held = leaves(tuple(frame.values[name] for name in values))
        scope.inlined.update(ir.variables(*(leaf.expr for leaf in held if isinstance(leaf, Reg | Mask))))
