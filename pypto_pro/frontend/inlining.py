"""Expands helpers and vector functions where they are called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import Core
from pypto_pro.frontend import names, statements, unassigned
from pypto_pro.frontend.directives import check_comments
from pypto_pro.frontend.frames import POISON, RESULT, AlreadyReported, Edge, Frame, assigned_names
from pypto_pro.frontend.outside import as_constant, depend_on_function, settle
from pypto_pro.frontend.source import Definition
from pypto_pro.schema.binding import Argument, bind
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging.builder import Scope, builder, fail, warn
from pypto_pro.staging.merging import Conflict, Homes, leaves, parts, with_parts
from pypto_pro.staging.scalars import Number, as_expr, is_integer
from pypto_pro.staging.values import Pointer, Tile, describe

MAX_CALL_DEPTH = 40


def call_helper(
    caller: Frame,
    definition: Definition,
    positional: Sequence[Argument],
    keywords: Mapping[str, Argument],
    targets: tuple[str, ...],
) -> object:
    current = builder()
    if current.scope:
        help = f"decorate {definition.name} with @pl.vector_function, or call it in the kernel"
        fail("wrong-place", "a vector function can call only other vector functions", help)
    frame, arguments = enter(caller, definition, positional, keywords)
    frame.targets = targets
    assign_parameters(frame, {name: argument.value for name, argument in arguments.items()})
    with current.into([]) as body:
        statements.run(frame, frame.definition.node.body)
        if frame.reachable:
            statements.leave(frame, None)
    result = _result(frame, body, targets[0] if len(targets) == 1 else f"{frame.definition.name}_result")
    if len(frame.returns) == 1 and frame.returns[0].block is body:
        body = body[:-1]
    else:  # `return` is a `break` out of this loop
        body = [ir.Loop(body, current.span)]
        if frame.has_returned:
            body.insert(0, ir.Assign((frame.has_returned,), as_expr(False), current.span))
    if frame.translation.keeps_stages and getattr(frame.definition.function, "is_pipeline_stage", False):
        if result is not None:
            fail("bad-pipeline", f"the stage {frame.definition.name} returns a value", "leave its results in tiles")
        body = [ir.Stage(frame.definition.name, body, current.span)]
    current.block += body
    return result


def call_vector_function(
    caller: Frame, definition: Definition, positional: Sequence[Argument], keywords: Mapping[str, Argument]
) -> None:
    current = builder()
    if current.in_simt:
        fail("wrong-place", "a SIMT function cannot call a vector function", "call both from the kernel, in turn")
    frame, arguments = enter(caller, definition, positional, keywords)
    if current.scope:
        assign_parameters(frame, _with_own_cursors({name: argument.value for name, argument in arguments.items()}))
        statements.run(frame, definition.node.body)
        return
    if not runs_here("a vector function", Core.VECTOR):
        return
    tiles = _tiles_among(arguments)
    # Scalar arguments are worked out before the scope, where the device compiler allows any arithmetic.
    values = {name: names.snapshot(frame, a.value, name, borrowing=True) for name, a in arguments.items()}
    scope = current.scope = Scope(current.span)
    try:
        with current.into([]) as body:
            assign_parameters(frame, _with_own_cursors(values))
            statements.run(frame, definition.node.body)
    finally:
        current.scope = None
    current.block += [*scope.prelude, ir.VectorScope(tiles, body, current.span)]


def enter(
    caller: Frame, definition: Definition, positional: Sequence[Argument], keywords: Mapping[str, Argument]
) -> tuple[Frame, dict[str, Argument]]:
    chain = [frame.definition.function for frame in caller.chain()]
    if definition.function in chain:
        fail("recursion", f"{definition.name} calls itself, and calls are inlined", "write it as a pl.range loop")
    if len(chain) > MAX_CALL_DEPTH:
        fail("too-large", f"calls nest more than {MAX_CALL_DEPTH} deep here")
    span, signature = builder().span, definition.signature()
    depend_on_function(definition.function)
    arguments = bind(definition.name, signature, span, positional, keywords)
    for name, argument in arguments.items():
        if argument.value is signature.parameters[name].default:
            argument.value = as_constant(settle(argument.value))
        _check_annotation(definition, name, signature.parameters[name].annotation, argument)
    builder().diagnostics += check_comments(definition)
    return Frame(definition, caller.translation, caller, span), arguments


def _check_annotation(definition: Definition, name: str, annotation: object, argument: Argument) -> None:
    """Only the kind is checked, and only for scalars: any integer fits any integer annotation."""
    if not isinstance(annotation, DataType):
        return
    if not (isinstance(argument.value, Number) if annotation.is_float() else is_integer(argument.value)):
        message = (
            f"{name} of {definition.name} is annotated pl.{annotation!r}, but it is given {describe(argument.value)}"
        )
        raise error("wrong-type", argument.span, message)


def assign_parameters(frame: Frame, values: Mapping[str, object]) -> None:
    unassigned.clear_flags(frame)
    changed = assigned_names(frame.definition.node)
    names.assign(frame, {name: value for name, value in values.items() if name not in changed}, borrowing=True)
    names.assign(frame, {name: value for name, value in values.items() if name in changed})


def _with_own_cursors(values: Mapping[str, object]) -> dict[str, object]:
    """Each argument of a vector function has a cursor of its own, even if one tile is given twice."""
    seen: Counter[Tile | Pointer] = Counter()

    def separate(value: object) -> object:
        if isinstance(value, Tile | Pointer):
            seen[value] += 1
            return _same_place(value, seen[value] - 1)
        if (pieces := parts(value)) is not None:
            return with_parts(value, {key: separate(piece) for key, piece in pieces.items()})
        return value

    return {name: separate(value) for name, value in values.items()}


def _same_place(value: Tile | Pointer, repeat: int) -> Tile | Pointer:
    """Cursors go by expression, so each repeat gets another one for the same address."""
    if not repeat:
        return value
    if isinstance(value, Pointer):
        return _same_place(
            replace(value, expr=ir.Call(ir.Builtin.ADD, (value.expr, as_expr(0)), type=value.type)), repeat - 1
        )
    current = builder()
    assert current.scope and isinstance(value.expr, ir.Var)
    shared, key = current.scope.shared, ("repeat", value, repeat)
    if key not in shared:
        with current.before_scope():
            shared[key] = replace(value, expr=current.save(value.expr, value.expr.name))
    alias: Tile = shared[key]
    return alias


def _tiles_among(arguments: Mapping[str, Argument]) -> tuple[ir.Var, ...]:
    tiles = []
    for argument in arguments.values():
        for leaf in leaves(argument.value):
            if isinstance(leaf, Pointer):
                help = "pl.load it into a Vec tile, and pass that"
                raise error("wrong-place", argument.span, "a vector function cannot reach global memory", help)
            if isinstance(leaf, Tile) and isinstance(leaf.expr, ir.Var):
                tiles.append(leaf.expr)
    return tuple(dict.fromkeys(tiles))


def _report_missing_results(frame: Frame) -> None:
    """It is advice until a launch takes a path that returns nothing."""
    name = frame.definition.name
    message = f"some paths through {name} return nothing, and there its result is undefined"
    warn("undefined-name", message, "return a value on every path; the result is never None", is_mild=True)
    for edge in frame.returns:
        if edge.values[RESULT] is None:
            with builder().into([]) as check:
                unassigned.report_unless(False, f"the result of {name}")
            edge.block[-1:-1] = check  # before its jump


def _result(frame: Frame, body: ir.Block, name: str) -> object:
    if not frame.returns:  # it loops for ever
        return None
    if any(edge.values[RESULT] is POISON for edge in frame.returns):
        raise AlreadyReported
    if len(frame.returns) == 1 and frame.returns[0].block is body:
        return frame.returns[0].values[RESULT]
    edges = [Edge(edge.block, {name: edge.values[RESULT]}) for edge in frame.returns if edge.values[RESULT] is not None]
    if not edges:
        return None
    is_discarded = frame.caller is not None and frame.call == frame.caller.discarded_call
    if len(edges) < len(frame.returns) and not is_discarded:
        _report_missing_results(frame)
    result = names.join(edges, [name], Homes(), lasting=True)[name]
    if isinstance(result, Conflict):
        fail("wrong-type", f"{frame.definition.name} must always return the same type, but {result.reason}")
    return result
