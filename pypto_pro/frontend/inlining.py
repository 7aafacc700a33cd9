"""Expands helpers, vector functions and SIMT functions where they are called.

`enter` binds a call's arguments in a new frame, and `inline` translates the body there. All kinds
of function go through these two. They differ only in what is built around the body.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import Core
from pypto_pro.frontend import counting, least_size, limits, names, returns, statements, unassigned
from pypto_pro.frontend.captured import as_constant, depend_on_function, settle
from pypto_pro.frontend.coalescing import coalesce_copies
from pypto_pro.frontend.directives import check_comments
from pypto_pro.frontend.frames import RESULT, Frame, assigned_names
from pypto_pro.frontend.source import Definition
from pypto_pro.schema.binding import Argument, bind
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging.builder import Scope, builder, fail
from pypto_pro.staging.merging import leaves, parts, with_parts
from pypto_pro.staging.scalars import Number, as_expr, is_integer
from pypto_pro.staging.values import Mask, Pointer, Reg, Tile, describe


def call_helper(
    caller: Frame,
    definition: Definition,
    positional: Sequence[Argument],
    keywords: Mapping[str, Argument],
    targets: tuple[str, ...],
) -> object:
    """The body becomes part of whatever calls it: a kernel, a vector function or a SIMT function."""
    current = builder()
    frame, arguments = enter(caller, definition, positional, keywords)
    # Register operations look at what their target holds, and a caller's names mean nothing here.
    if not current.scope:
        frame.targets = targets
    values = {name: argument.value for name, argument in arguments.items()}
    assign_parameters(frame, values)
    result, body = inline(frame)
    is_stage = getattr(definition.function, "is_pipeline_stage", False)
    if current.scope:
        _note_inlined_variables(current.scope, frame, tuple(values.values()), result)
    elif is_stage and frame.translation.keeps_stages:
        if result is not None:
            message = f"the stage {definition.name} returns a value"
            fail("bad-pipeline", message, "leave its results in tiles")
        body = [ir.Stage(definition.name, body, current.span)]
    current.block += body
    return result


def call_vector_function(
    caller: Frame,
    definition: Definition,
    positional: Sequence[Argument],
    keywords: Mapping[str, Argument],
) -> object:
    """A kernel's call opens a vector scope. Inside one, a vector function is just a helper."""
    current = builder()
    if current.in_simt:
        help = "call both from the kernel, in turn"
        fail("wrong-place", "a SIMT function cannot call a vector function", help)
    if current.scope:
        return call_helper(caller, definition, positional, keywords, ())
    frame, arguments = enter(caller, definition, positional, keywords)
    if not runs_here("a vector function", Core.VECTOR):
        return None
    _refuse_global_memory(arguments.values())
    tiles = tiles_among(arguments.values())
    # Scalar arguments are worked out before the scope, where bisheng allows any arithmetic.
    values = {name: names.snapshot(frame, argument.value, name, borrowing=True) for name, argument in arguments.items()}
    scope = current.scope = Scope(current.span)
    try:
        with current.into([]) as body:
            assign_parameters(frame, values)
            result, inlined = inline(frame)
            body += inlined
    finally:
        current.scope = None
    if result is not None:
        message = f"{definition.name} returns {describe(result)}, but nothing can be returned to a kernel"
        help = "store its results in a tile, or call it from a vector function"
        fail("wrong-place", message, help)
    body = coalesce_copies(body, scope.inlined)
    current.block += [*scope.prelude, ir.VectorScope(tiles, body, current.span)]
    return None


def call_tile_function(
    caller: Frame,
    definition: Definition,
    positional: Sequence[Argument],
    keywords: Mapping[str, Argument],
    targets: tuple[str, ...],
) -> object:
    """A helper that only a vector core runs, on tiles and scalars."""
    if builder().scope:
        message = f'{definition.name} has mode="simd_tile", so a function on registers or threads cannot call it'
        fail("wrong-place", message, "call both from the kernel, in turn")
    _refuse_global_memory([*positional, *keywords.values()])
    if not runs_here("a vector function", Core.VECTOR):
        return None
    return call_helper(caller, definition, positional, keywords, targets)


def inline(frame: Frame) -> tuple[object, ir.Block]:
    """Translate the frame's function. Gives its result, and the statements that compute it."""
    return counting.translate_or_count(frame, _translate_body)


def _translate_body(frame: Frame) -> tuple[object, ir.Block]:
    least_size.check_call(frame)
    with builder().into([]) as body:
        statements.run(frame, frame.definition.node.body)
        if frame.reachable and frame.caller:
            statements.leave(frame, None)
    result = returns.merged_result(frame, body)
    return result, returns.lower_jumps(frame, body)


def enter(
    caller: Frame, definition: Definition, positional: Sequence[Argument], keywords: Mapping[str, Argument]
) -> tuple[Frame, dict[str, Argument]]:
    chain = [frame.definition.function for frame in caller.chain()]
    if definition.function in chain:
        help = "write it as a pl.range loop"
        fail("recursion", f"{definition.name} calls itself, and calls are inlined", help)
    if len(chain) > limits.MAX_CALL_DEPTH:
        fail("too-large", f"calls nest more than {limits.MAX_CALL_DEPTH} deep here")
    span, signature = builder().span, definition.signature()
    depend_on_function(definition.function)
    arguments = bind(definition.name, signature, span, positional, keywords)
    for name, argument in arguments.items():
        if argument.value is signature.parameters[name].default:
            argument.value = as_constant(settle(argument.value))
        _check_annotation(definition, name, signature.parameters[name].annotation, argument)
    builder().diagnostics += check_comments(definition)
    caller.inlined_call = span
    return Frame(definition, caller.translation, caller, span), arguments


def _check_annotation(definition: Definition, name: str, annotation: object, argument: Argument) -> None:
    """Only the kind is checked, and only for scalars: any integer fits any integer annotation."""
    if not isinstance(annotation, DataType):
        return
    value = argument.value
    fits = isinstance(value, Number) if annotation.is_float() else is_integer(value)
    if not fits:
        message = f"{name} of {definition.name} is annotated pl.{annotation!r}, but it is given {describe(value)}"
        raise error("wrong-type", argument.span, message)


def assign_parameters(frame: Frame, values: Mapping[str, object]) -> None:
    if builder().scope:
        values = _with_own_cursors(values)
    unassigned.clear_flags(frame)
    reassigned = assigned_names(frame.definition.node)
    borrowed, copied = {}, {}
    for name, value in values.items():
        # Copying a register is an instruction, so its name gets a variable only once it is assigned.
        if name not in reassigned or _is_only_registers(value):
            borrowed[name] = value
        else:
            copied[name] = value
    names.assign(frame, borrowed, borrowing=True)
    names.assign(frame, copied)


def _is_only_registers(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_only_registers, value))
    return isinstance(value, Reg | Mask)


def _note_inlined_variables(scope: Scope, frame: Frame, given: object, result: object) -> None:
    """Those of the function's names, and those that carry what it returns."""
    scope.inlined.update(frame.slots.variables())
    returned = (result, *(edge.values[RESULT] for edge in frame.returns))
    scope.inlined |= _registers_in(returned) - _registers_in(given)


def _registers_in(value: object) -> set[ir.Var]:
    return set(ir.variables(*(leaf.expr for leaf in leaves(value) if isinstance(leaf, Reg | Mask))))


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
        plus_zero = ir.Call(ir.Builtin.ADD, (value.expr, as_expr(0)), type=value.type)
        return _same_place(replace(value, expr=plus_zero), repeat - 1)
    current = builder()
    assert current.scope and isinstance(value.expr, ir.Var)
    shared, key = current.scope.shared, ("repeat", value, repeat)
    if key not in shared:
        with current.before_scope():
            shared[key] = replace(value, expr=current.save(value.expr, value.expr.name))
    alias: Tile = shared[key]
    return alias


def tiles_among(arguments: Iterable[Argument]) -> tuple[ir.Var, ...]:
    """The tiles whose mutexes the call holds, each once."""
    values = tuple(argument.value for argument in arguments)
    tiles = [leaf.expr for leaf in leaves(values) if isinstance(leaf, Tile)]
    return tuple(dict.fromkeys(tile for tile in tiles if isinstance(tile, ir.Var)))


def _refuse_global_memory(arguments: Iterable[Argument]) -> None:
    for argument in arguments:
        if any(isinstance(leaf, Pointer) for leaf in leaves(argument.value)):
            message = "a vector function cannot reach global memory"
            help = "pl.load it into a Vec tile, and pass that"
            raise error("wrong-place", argument.span, message, help)
