"""Reading and assigning names.

A name holds constants, variables that never change, and its own variables, but never those of another name. That is
what lets an assignment simply overwrite the variable behind its target.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pypto_pro import ir
from pypto_pro.core.diagnostics import did_you_mean
from pypto_pro.core.types import OBJECT_TYPES, MaskType, RegType
from pypto_pro.frontend import unassigned
from pypto_pro.frontend.frames import POISON, AlreadyReported, Edge, Frame, assigned_names
from pypto_pro.frontend.outside import look_up
from pypto_pro.ops import vf
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.merging import Conflict, Homes, Move, is_static_dict, merge, moves, parts, with_parts
from pypto_pro.staging.scalars import Value


def read(frame: Frame, name: str) -> object:
    if name in frame.values:
        value = frame.values[name]
        if value is POISON:
            raise AlreadyReported
        if isinstance(value, Conflict):
            fail("undefined-name", f"'{name}' is potentially undefined here: {value.reason}", value.help)
        unassigned.check_read(frame, name)
        return value
    if name in assigned_names(frame.definition.node):
        for loop in frame.loops:
            if frame.branch_depth > loop.branch_depth:
                loop.expected.add(name)
        help = "assign it first; what a section assigns exists only on that kind of core"
        fail("undefined-name", f"'{name}' is read before anything is assigned to it", help)
    if name in frame.translation.constants:
        return frame.translation.constants[name]
    try:
        return look_up(frame.definition, name)
    except KeyError:
        if name == "vf":
            return vf
    known = [*frame.values, *frame.translation.constants, *frame.definition.names()]
    fail("undefined-name", f"name '{name}' is not defined", did_you_mean(name, known))


def assign(frame: Frame, values: Mapping[str, object], *, borrowing: bool = False) -> None:
    """Assign to all the names at once.

    With `borrowing`, other names' variables are shared: for parameters, while the caller cannot change them.
    """
    held = {name: _own(frame, value, name, frame.homes, borrowing) for name, value in values.items()}
    builder().block += in_parallel(_reuse_temporaries([m for name in held for m in moves(held[name], values[name])]))
    frame.values.update(held)
    unassigned.note_assigned(frame, held)


def snapshot(frame: Frame, value: object, name: str, *, borrowing: bool = False) -> Any:
    """The value as it is now, whatever is stored or (unless `borrowing`) assigned later."""
    held = _own(frame, value, name, Homes(), borrowing)
    builder().block += in_parallel(_reuse_temporaries(list(moves(held, value))))
    return held


def join(edges: Sequence[Edge], names: Iterable[str], homes: Homes, *, lasting: bool = False) -> dict[str, object]:
    """What the names hold where `edges` meet. A name that only some of them assign keeps its value from those."""
    joined: dict[str, object] = {}
    for name in sorted(names):
        values = [edge.values[name] for edge in edges if edge.values.get(name, POISON) is not POISON]
        if values:
            joined[name] = merge(values, name, homes, lasting=lasting or len(values) < len(edges))
        elif any(name in edge.values for edge in edges):
            joined[name] = POISON
    for edge in edges:
        arrive(edge, joined)
    return joined


def note_unassigned(frame: Frame, edges: Sequence[Edge], names: Iterable[str]) -> None:
    """After a join: on a path that does not assign a name, it holds what an earlier iteration left in it."""
    partial = {n: frame.values[n] for n in names if n in frame.values and any(n not in edge.values for edge in edges)}
    for loop in frame.loops:
        loop.partial += partial.items()


def arrive(edge: Edge, joined: Mapping[str, object]) -> None:
    """Add to the edge whatever makes the variables of `joined` hold its values."""
    given = {name: value for name, value in edge.values.items() if name in joined and value is not POISON}
    statements = in_parallel([move for name in sorted(given) for move in moves(joined[name], given[name])])
    match edge.block:
        case [*_, ir.Jump() as jump]:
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


def _own(frame: Frame, value: object, path: str, homes: Homes, borrowing: bool) -> Any:
    if (pieces := parts(value)) is not None and not is_static_dict(value):
        return with_parts(value, {k: _own(frame, v, f"{path}.{k}", homes, borrowing) for k, v in pieces.items()})
    if not isinstance(value, Value) or isinstance(value.expr, ir.Const):
        return value
    expr = value.expr
    is_temporary = expr in builder().reusable and not isinstance(expr.type, OBJECT_TYPES)
    if isinstance(expr, ir.Var) and not is_temporary and (borrowing or _can_be_shared(frame, expr)):
        return value
    assert expr.type
    return replace(value, expr=homes.get(path, expr.type))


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
    """Let the statement that has just computed a value write the name's variable itself.

    For registers this is part of the language: an accumulating or merging operation finds the old value there.
    """
    current = builder()
    remaining = []
    for target, value in assignments:
        at = _producer(current.block, value, target) if value in current.reusable else None
        others = [other for variable, other in assignments if variable is not target]
        statement = None if at is None else current.block[at]
        if at is not None and isinstance(statement, ir.Assign) and _can_write(statement, value, target, others):
            current.block[at] = replace(
                statement, targets=tuple(target if t == value else t for t in statement.targets)
            )
        else:
            remaining.append((target, value))
    current.reusable.difference_update(value for _, value in assignments)
    return remaining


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
    disguised = [operand for operand in operands if isinstance(operand.type, RegType) and operand != target]
    return {temporary, target}.isdisjoint(ir.variables(*others, *disguised))
