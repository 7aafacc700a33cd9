"""What becomes of `return` in an inlined function.

While the body is translated, each `return` leaves an edge in the frame and a `break` in the IR.
Afterwards the values are merged, and the jumps are given something to leave.
"""

from __future__ import annotations

from dataclasses import replace

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.frontend import names, unassigned
from pypto_pro.frontend.frames import POISON, RESULT, AlreadyReported, Edge, Frame
from pypto_pro.staging.builder import builder, fail, warn
from pypto_pro.staging.merging import Conflict, VariableSlots
from pypto_pro.staging.scalars import as_expr


def merged_result(frame: Frame, body: ir.Block) -> object:
    """The value of the call, whichever `return` was reached."""
    if any(edge.values[RESULT] is POISON for edge in frame.returns):
        raise AlreadyReported
    if _returns_only_at_end(frame, body):
        return frame.returns[0].values[RESULT]
    with_value = [edge for edge in frame.returns if edge.values[RESULT] is not None]
    if not with_value:
        return None
    is_discarded = frame.caller is not None and frame.call == frame.caller.discarded_call
    if len(with_value) < len(frame.returns) and not is_discarded:
        _report_missing_results(frame)

    function = frame.definition.name
    name = frame.targets[0] if len(frame.targets) == 1 else f"{function}_result"
    edges = [Edge(edge.block, {name: edge.values[RESULT]}) for edge in with_value]
    result = names.join(edges, [name], VariableSlots(), must_persist=True)[name]
    if isinstance(result, Conflict):
        fail("wrong-type", f"{function} must always return the same type, but {result.reason}")
    return result


def lower_jumps(frame: Frame, body: ir.Block) -> ir.Block:
    """The statements that stand in place of the call."""
    current = builder()
    if not frame.returns:  # it loops for ever, or its `return` is the C++ function's own
        return body
    if _returns_only_at_end(frame, body):
        return body[:-1]
    if current.scope:  # bisheng compiles neither `while` nor `return` there
        return _as_branches(body)
    statements: ir.Block = []
    if frame.has_returned:
        statements.append(ir.Assign((frame.has_returned,), as_expr(False), current.span))
    statements.append(ir.Loop(body, current.span))
    return statements


def _returns_only_at_end(frame: Frame, body: ir.Block) -> bool:
    return len(frame.returns) == 1 and frame.returns[0].block is body


def _report_missing_results(frame: Frame) -> None:
    """It is advice until a launch takes a path that returns nothing."""
    name = frame.definition.name
    message = f"some paths through {name} return nothing, and there its result is undefined"
    help = "return a value on every path; the result is never None"
    warn("undefined-name", message, help, is_mild=True)
    for edge in frame.returns:
        if edge.values[RESULT] is None:
            with builder().into([]) as check:
                unassigned.report_unless(False, f"the result of {name}")
            edge.block[-1:-1] = check  # before its jump


def _as_branches(block: ir.Block) -> ir.Block:
    """Drop the jumps, and move what follows `if c: return` into the `else`."""
    for at, statement in enumerate(block):
        if isinstance(statement, ir.Jump):
            return block[:at]
        if not isinstance(statement, ir.If) or not (jump := _first_return([statement])):
            continue
        then, otherwise, rest = statement.then, statement.otherwise, block[at + 1 :]
        if _always_returns(then):
            otherwise = otherwise + rest
        elif _always_returns(otherwise):
            then = then + rest
        elif not all(isinstance(later, ir.Jump) for later in rest):
            # Both branches would need a copy of the rest, which doubles with each such `if`.
            message = "bisheng cannot compile a `return` out of nested branches inside a vector function"
            help = "join the conditions with `and`, or assign the result and return it at the end"
            raise error("device-limit", jump.span, message, help)
        branch = replace(statement, then=_as_branches(then), otherwise=_as_branches(otherwise))
        return [*block[:at], branch]
    return block


def _first_return(block: ir.Block) -> ir.Jump | None:
    """Jumps inside a loop are that loop's own."""
    for statement in block:
        if isinstance(statement, ir.Jump):
            return statement
        if isinstance(statement, ir.If) and (jump := _first_return(statement.then + statement.otherwise)):
            return jump
    return None


def _always_returns(block: ir.Block) -> bool:
    match block:
        case [*_, ir.Jump()]:
            return True
        case [*_, ir.If() as last]:
            return _always_returns(last.then) and _always_returns(last.otherwise)
    return False
