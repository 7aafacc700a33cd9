"""Reading and assigning names.

A name holds constants, variables that never change, and its own variables, but never those of another name. That is
what lets an assignment simply overwrite the variable behind its target.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pypto_pro import ir
from pypto_pro.core.annotations import DTypeVar
from pypto_pro.core.diagnostics import did_you_mean
from pypto_pro.core.types import OBJECT_TYPES, MaskType, RegType
from pypto_pro.frontend import unassigned
from pypto_pro.frontend.captured import look_up
from pypto_pro.frontend.frames import POISON, AlreadyReported, Edge, Frame, assigned_names
from pypto_pro.frontend.repeats import check_repeats
from pypto_pro.library import vf
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.merging import Conflict, Move, VariableSlots, is_opaque, merge, moves, parts, with_parts
from pypto_pro.staging.scalars import Value


def read(frame: Frame, name: str) -> object:
    if name in frame.values:
        value = frame.values[name]
        if value is POISON:
            raise AlreadyReported
        if isinstance(value, Conflict):
            message = f"'{name}' is potentially undefined here: {value.reason}"
            fail("undefined-name", message, value.help)
        unassigned.check_read(frame, name)
        return value
    if name in assigned_names(frame.definition.node):
        # Under a condition, an earlier iteration may have assigned it. The loop then tries again.
        for loop in frame.loops:
            if frame.branch_depth > loop.branch_depth:
                loop.expected.add(name)
        help = "assign it first; what a section assigns exists only on that kind of core"
        fail("undefined-name", f"'{name}' is read before anything is assigned to it", help)
    if name in frame.translation.constants:
        return frame.translation.constants[name]
    try:
        return _with_chosen_dtype(frame, look_up(frame.definition, name))
    except KeyError:
        if name == "vf":  # it needs no import
            return vf
    known = [*frame.values, *frame.translation.constants, *frame.definition.names()]
    fail("undefined-name", f"name '{name}' is not defined", did_you_mean(name, known))


def _with_chosen_dtype(frame: Frame, value: object) -> object:
    """A `pl.DTypeVar` that the kernel's parameters use reads as the dtype that they chose."""
    if isinstance(value, DTypeVar):
        return frame.translation.dtypes.get(value.name, value)
    return value


def assign(frame: Frame, values: Mapping[str, object], *, borrowing: bool = False) -> None:
    """Assign to all the names at once.

    With `borrowing`, other names' variables are shared. That suits parameters, since the caller
    cannot change its variables during the call.
    """
    for value in values.values():
        check_repeats(value)
    held = {name: _hold(frame, value, name, frame.slots, borrowing) for name, value in values.items()}
    assignments = [move for name in held for move in moves(held[name], values[name])]
    builder().block += in_parallel(_reuse_temporaries(assignments))
    frame.values.update(held)
    unassigned.note_assigned(frame, held)


def snapshot(frame: Frame, value: object, name: str, *, borrowing: bool = False) -> Any:
    """The value as it is now, whatever is stored or (unless `borrowing`) assigned later."""
    held = _hold(frame, value, name, VariableSlots(), borrowing)
    assignments = list(moves(held, value))
    builder().block += in_parallel(_reuse_temporaries(assignments))
    return held


def join(
    edges: Sequence[Edge], names: Iterable[str], slots: VariableSlots, *, must_persist: bool = False
) -> dict[str, object]:
    """What the names hold where `edges` meet. A name that only some assign keeps its value from those."""
    joined: dict[str, object] = {}
    for name in sorted(names):
        assigned = [edge.values[name] for edge in edges if name in edge.values]
        valid = [value for value in assigned if value is not POISON]
        if valid:
            is_partial = len(valid) < len(edges)
            joined[name] = merge(valid, name, slots, must_persist=must_persist or is_partial)
        elif assigned:
            joined[name] = POISON
    for edge in edges:
        add_moves(edge, joined)
    return joined


def note_unassigned(frame: Frame, edges: Sequence[Edge], names: Iterable[str]) -> None:
    """After a join: on a path that does not assign a name, it holds what an earlier iteration left."""
    for name in names:
        is_partial = any(name not in edge.values for edge in edges)
        if is_partial and name in frame.values:
            for loop in frame.loops:
                loop.partial.append((name, frame.values[name]))


def add_moves(edge: Edge, joined: Mapping[str, object]) -> None:
    """End the edge with the assignments that make the variables of `joined` hold its values."""
    assignments: list[Move] = []
    with builder().into([]) as statements:
        for name in sorted(edge.values):
            if name in joined and edge.values[name] is not POISON:
                assignments += moves(joined[name], edge.values[name])
    statements += in_parallel(assignments)
    match edge.block:
        case [*_, ir.Jump() as jump]:  # they go in front of it
            edge.block[-1:-1] = [replace(statement, span=jump.span) for statement in statements]
        case block:
            block += statements


def in_parallel(assignments: Sequence[Move]) -> ir.Block:
    """Statements that have the effect of making all the assignments at once."""
    current = builder()
    saves: ir.Block = []
    writes: ir.Block = []
    written: set[ir.Var] = set()
    for target, value in assignments:
        if written and not written.isdisjoint(ir.variables(value)):
            saved = current.variable(f"new_{target.name}", target.type)
            saves.append(ir.Assign((saved,), value, current.span))
            value = saved
        writes.append(ir.Assign((target,), value, current.span))
        written.add(target)
    return saves + writes


def _hold(frame: Frame, value: object, path: str, slots: VariableSlots, borrowing: bool) -> Any:
    """The value as a name holds it: each part that could change is replaced by a variable of `slots`."""
    if is_opaque(value):
        return value
    if (pieces := parts(value)) is not None:
        held = {key: _hold(frame, piece, f"{path}.{key}", slots, borrowing) for key, piece in pieces.items()}
        return with_parts(value, held)
    if not isinstance(value, Value) or isinstance(value.expr, ir.Const):
        return value
    expr = value.expr
    # A temporary is given up, so that its statement can write the name's variable instead.
    is_temporary = expr in builder().reusable and not isinstance(expr.type, OBJECT_TYPES)
    if isinstance(expr, ir.Var) and not is_temporary and (borrowing or _can_be_shared(frame, expr)):
        return value
    assert expr.type
    return replace(value, expr=slots.get(path, expr.type))


def _can_be_shared(frame: Frame, variable: ir.Var) -> bool:
    """Whether a name may refer to this variable rather than to a copy, since nothing will change it."""
    scope = builder().scope
    if isinstance(variable.type, RegType | MaskType):
        # `b = a` copies a register, unless that was left behind by a function that has returned.
        return scope is not None and variable in scope.inlined
    if scope is not None and variable not in scope.inside:
        return True
    return variable not in frame.translation.mutable


def _reuse_temporaries(assignments: list[Move]) -> list[Move]:
    """Turn `t = f(x); y = t` into `y = f(x)`. Gives the assignments that are still needed."""
    current = builder()
    remaining = []
    for target, value in assignments:
        if value in current.reusable:
            others = [other for variable, other in assignments if variable is not target]
            if _retarget(current.block, value, target, others):
                continue
        remaining.append((target, value))
    current.reusable.difference_update(value for _, value in assignments)
    return remaining


def _retarget(block: ir.Block, temporary: ir.Expr, target: ir.Var, others: list[ir.Expr]) -> bool:
    """Let the statement that computed `temporary` write `target`, if it can. `others` are read later."""
    at = _producer(block, temporary, target)
    if at is None:
        return False
    statement = block[at]
    if not isinstance(statement, ir.Assign) or not _can_write(statement, temporary, target, others):
        return False
    targets = tuple(target if each == temporary else each for each in statement.targets)
    block[at] = replace(statement, targets=targets)
    return True


def _producer(block: ir.Block, temporary: ir.Expr, target: ir.Var) -> int | None:
    """The last statement; or for a register, whose copy is an instruction, the last that mentions either."""
    for at in reversed(range(len(block))):
        statement = block[at]
        if not isinstance(statement, ir.Assign):
            break
        mentioned = {*statement.targets, *ir.variables(statement.value)}
        if not isinstance(target.type, RegType | MaskType) or temporary in mentioned or target in mentioned:
            return at
    return None


def _can_write(statement: ir.Assign, temporary: ir.Expr, target: ir.Var, others: list[ir.Expr]) -> bool:
    if temporary not in statement.targets or target in statement.targets:
        return False
    # A register seen as another dtype is a source that a converting instruction must not overwrite.
    operands = statement.value.args if isinstance(statement.value, ir.Call) else ()
    registers = [operand for operand in operands if isinstance(operand.type, RegType)]
    reinterpreted = [register for register in registers if register != target]
    return {temporary, target}.isdisjoint(ir.variables(*others, *reinterpreted))
