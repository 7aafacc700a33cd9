"""Builds one call of an operation: binds and checks its arguments, then expands it or adds it to the IR."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from inspect import Parameter
from typing import Any

from pypto_pro import ir
from pypto_pro._errors import exception
from pypto_pro.core import types
from pypto_pro.core.diagnostics import Diagnostic, Span
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import PipeType
from pypto_pro.core.machine import PIPES, Core
from pypto_pro.schema.binding import Argument, bind, usage
from pypto_pro.schema.forms import Cell, Expansion, Row
from pypto_pro.schema.implicit import InPlace, implicit, is_building_implicitly, made_explicit
from pypto_pro.schema.kinds import Kind
from pypto_pro.schema.lanes import LANES_OF_SIZE, check_loop_width, implied_width, loop_mask, with_hints
from pypto_pro.schema.matching import find_row, typed_literals
from pypto_pro.schema.op import DESTINATION, IMPLICIT, OLD_VALUE, OPS, Effect, Op, Place, apply
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import Site, builder, fail, site, span_of
from pypto_pro.staging.constants import is_double
from pypto_pro.staging.destination import NO_DESTINATION, Destination
from pypto_pro.staging.scalars import Number, Scalar, Value
from pypto_pro.staging.values import (
    ACTIVE,
    AddrReg,
    Aggregate,
    Group,
    Mask,
    Pointer,
    Reg,
    Tile,
    describe,
    tile_pointer,
    wrap,
)

_PLAIN_RESULTS: dict[type, types.Type] = {Mask: types.MaskType(), AddrReg: types.AddressType()}
_FILL_A_REGISTER = "vf.full(number, dtype=...) makes a register that holds it in every lane"


def invoke(
    op: Op, call: Site, positional: Sequence[Argument], keywords: Mapping[str, Argument], destination: Destination
) -> Any:
    current = builder()
    outer, current.site = current.site, call
    try:
        _check_place(op)
        wanted = None
        if op.place is Place.VECTOR_FUNCTION and op.results and "dtype" not in op.kinds:
            # Any register operation may state its result's dtype.
            keywords = dict(keywords)
            wanted = keywords.pop("dtype", None)
        bound = bind(call.name, op.signature, call.span, positional, keywords, op.aliases)
        call.spans = {name: argument.span for name, argument in bound.items()}
        call.values = values = checked_values(op, call.name, bound)
        if wanted:
            call.spans["dtype"] = wanted.span
            values["dtype"] = _coerce(op, call.name, "dtype", Kind((DataType, type(None))), wanted.value)
        values[DESTINATION] = destination
        start, left_out = len(current.block), len(current.left_to_other_core)
        result = _build(op, values) if op.forms else _expand(op, values)
        if len(current.left_to_other_core) > left_out:  # its operands mean nothing on this core
            current.block[start:] = [s for s in current.block[start:] if not scalars.is_requirement(s)]
        return result
    finally:
        current.site = outer


def checked_values(op: Op, shown: str, bound: Mapping[str, Argument]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, argument in bound.items():
        kind, variadic = op.kinds[name], op.signature.parameters[name].kind
        if variadic is Parameter.VAR_POSITIONAL:
            values[name] = tuple(_coerce(op, shown, name, kind, value) for value in argument.value)
        elif variadic is Parameter.VAR_KEYWORD:
            values[name] = {key: _coerce(op, shown, key, kind, value) for key, value in argument.value.items()}
        elif argument.value is None and name in op.options:
            values[name] = op.options[name][0]
        else:
            values[name] = _coerce(op, shown, name, kind, argument.value)
    return values


def run_body(op: Op, values: Mapping[str, Any]) -> Any:
    arguments = op.signature.bind_partial()
    arguments.arguments.update({name: values[name] for name in op.kinds})
    hidden = {DESTINATION: values[DESTINATION]} if op.takes_destination else {}
    return op.function(*arguments.args, **arguments.kwargs, **hidden)


def runs_here(what: str, core: Core) -> bool:
    """Whether to build work that only `core` can do. Outside any section, the other kind of core leaves it out."""
    current = builder()
    if core is current.core:
        return True
    message, help = f"{what} runs on a {core.value} core", f"put it under `with pl.section_{core.value}():`"
    if current.in_section:
        fail("wrong-place", f"{message}, but this is a {current.core.value} section", help)
    current.left_to_other_core.append(Diagnostic("wrong-place", span_of(), f"{message}, and the kernel has none", help))
    return False


def _check_place(op: Op) -> None:
    inside, in_simt = builder().scope is not None, builder().in_simt
    if op.place is Place.SIMT and not in_simt:
        help = 'put it in a function decorated with @pl.vector_function(mode="simt", max_threads=...), and launch that'
        fail("wrong-place", f"{site().name} can be used only inside a SIMT function", help)
    if op.place in (Place.KERNEL, Place.VECTOR_FUNCTION) and in_simt:
        help = "a thread has scalar Python, elements of tiles and tensors, pl.range and pl.simt"
        fail("wrong-place", f"{site().name} cannot be used inside a SIMT function", help)
    if op.place is Place.VECTOR_FUNCTION and not inside:
        help = "put it in a function decorated with @pl.vector_function"
        fail("wrong-place", f"{site().name} can be used only inside a vector function", help)
    if op.place is Place.KERNEL and inside:
        help = "do this in the kernel, before or after calling the vector function"
        fail("wrong-place", f"{site().name} cannot be used inside a vector function", help)


def _coerce(op: Op, shown: str, name: str, kind: Kind, value: object) -> object:
    for entry in value if isinstance(value, tuple | list) else (value,):
        if isinstance(entry, int) and not is_double(entry):
            fail("out-of-range", f"{describe(entry)} must be representable in a dtype", at=name)
    if isinstance(value, Tile) and value.is_for_convolution and not op.takes_conv_tiles:
        help = "a convolution tile is for pl.load, pl.set_validshape, pl.img2col and pl.move"
        fail("bad-layout", f"{shown} cannot take {describe(value)}", help, at=name)
    if isinstance(value, Tile) and Pointer in kind.classes and builder().scope:
        return tile_pointer(value)
    if isinstance(value, Tile) and value.is_fractal_slice and not op.takes_fractal_slices:
        message = f"{shown} cannot take a slice of a tile in layout {value.layout.name}"
        help = "such a slice is for pl.load, pl.store, a matmul's accumulator, and the source of pl.move or pl.insert"
        fail("bad-layout", message, help, at=name)
    if kind.accepts(value):
        return tuple(value) if isinstance(value, list) else value
    plain = tuple(map(scalars.known, value)) if isinstance(value, tuple | list) else scalars.known(value)
    if kind.accepts(plain):
        return plain
    entries = plain if isinstance(plain, tuple) and kind.element else (plain,)
    culprit = next(entry for entry in entries if not (kind.element and kind.element.accepts(entry)) or entry is plain)
    if isinstance(culprit, Scalar) and (kind if culprit is plain else kind.element or kind).accepts(1):
        fail("not-constant", f"{name} of {shown} must be known at compile time, but it is a run-time value", at=name)
    given = describe(culprit) if culprit is plain else f"a list that holds {describe(culprit)}"
    fail("wrong-type", f"{name} must be {kind}, but {shown} got {given}", _remedy(op, shown, kind, culprit), at=name)


def _remedy(op: Op, shown: str, kind: Kind, culprit: object) -> str:
    if isinstance(culprit, Group) and {Tile, Pointer} & set(kind.classes):
        return "take one of its tiles, with .next(), .current() or an index"
    takes_number = any(other.accepts(1.0) for other in op.kinds.values())
    if Reg in kind.classes and isinstance(culprit, Number):
        return f"{_FILL_A_REGISTER}\n{usage(shown, op.signature)}" if takes_number else _FILL_A_REGISTER
    on_registers = op.name.replace("pl.", "vf.")
    if isinstance(culprit, Reg) and on_registers != op.name and on_registers in OPS:
        return f"{on_registers} works on registers"
    if Reg in kind.classes and isinstance(culprit, Mask):
        return f"vf.where(mask, 1, 0) makes a register of a mask\n{usage(shown, op.signature)}"
    # Its arguments may be in the wrong order.
    is_wanted_elsewhere = isinstance(culprit, Value | Aggregate) and any(k.accepts(culprit) for k in op.kinds.values())
    return usage(shown, op.signature) if is_wanted_elsewhere else ""


def _check_options(op: Op, values: Mapping[str, Any]) -> None:
    """A macro's options do not reach the IR, where a pass checks those of the others."""
    for name in op.options:
        if problem := op.unsupported(name, values[name], span_of(name), site().name):
            raise exception([problem])


def _expand(op: Op, values: dict[str, Any]) -> Any:
    _check_options(op, values)
    result = run_body(op, values)
    wanted = None if "dtype" in op.kinds else values.get("dtype")
    if wanted and isinstance(result, Reg) and result.dtype is not wanted:
        message = f"unsupported dtype: {site().name} gives {result.dtype.name} here, not {wanted.name}"
        fail("unsupported-dtype", message, at="dtype")
    return result


def active_mask(width: int) -> Mask:
    """What a mask that is left out stands for, on lanes of `width` bytes. 0 is for any width."""
    mask = loop_mask()
    if mask is not None:
        check_loop_width(mask, width)
        return mask
    call = replace(site())
    dtype = Argument(LANES_OF_SIZE[width or 1], call.span)
    with implicit():
        every: Mask = invoke(OPS["vf.create_mask"], call, [], {"dtype": dtype}, NO_DESTINATION)
    return every if width else replace(every, dtype=None)


def _filled_numbers(op: Op, values: Mapping[str, Any]) -> dict[str, Reg]:
    numbers = [name for name in op.operands if isinstance(values[name], Number)]
    registers = [values[name] for name in op.operands if isinstance(values[name], Reg)]
    if not registers:
        fail("wrong-type", f"{site().name} needs a register, but got only numbers", _FILL_A_REGISTER, at=numbers[0])
    filled = {}
    for name in numbers:
        span = span_of(name)
        number, dtype = Argument(values[name], span), Argument(registers[0].dtype, span)
        with implicit():
            filled[name] = invoke(OPS["vf.full"], replace(site()), [number], {"dtype": dtype}, NO_DESTINATION)
    return filled


def _build(op: Op, values: dict[str, Any]) -> Any:
    if op.fills_numbers:
        values |= _filled_numbers(op, values)
    if values.get("preg") is ACTIVE:
        takes_mask = op.takes_mask is None or apply(op.takes_mask, values)
        values["preg"] = active_mask(implied_width(op, values)) if takes_mask else None
    if op.place is Place.SIMT:
        values |= typed_literals(op, values)
    arguments = {name: _as_expr(values[name], span_of(name), name in op.operands) for name in op.kinds}
    row = find_row(op, arguments, values.get("dtype"))
    for name in op.operands:
        cell = row.cells[name]
        if cell.cls is Scalar and cell.dtype and values[name] is not None:
            arguments[name] = scalars.convert_exactly(values[name], cell.dtype, at=name).expr
    if op.check:
        apply(op.check, values)
    if not _is_for_this_core(op, values):
        return None
    if isinstance(row.form, Expansion):
        return _expand_form(op, row, arguments, values)
    results = [apply(op.result, values) if op.result else _result_type(row.cells[name]) for name in op.results]
    destination: Destination = values[DESTINATION]
    merges = bool(op.merges and apply(op.merges, values))
    if op.accumulates:
        _check_accumulator(row, destination)
    options = {name: arguments[name] for name in op.kinds if name not in op.operands and values[name] is not None}
    old = destination.old_register
    if (op.accumulates or merges) and old is not None and old.expr.type == results[0]:
        options[OLD_VALUE] = old.expr
    if op.effect is Effect.COMPUTES and is_building_implicitly():
        options[IMPLICIT] = ir.Const(True)
    args = tuple(arguments[name] for name in op.operands)
    call = ir.Call(op.name, args, options, results[0] if len(results) == 1 else None, span_of())
    made = with_hints(op, values, [wrap(expr) for expr in _emit(op, call, results, destination)])
    if merges and not destination.names:
        # It merges into nothing. Left reusable, it would now and then land in a name's register after all.
        builder().reusable.difference_update(result.expr for result in made)
    return made[0] if len(made) == 1 else tuple(made) or None


def _expand_form(op: Op, row: Row, arguments: Mapping[str, ir.Expr], values: Mapping[str, Any]) -> Any:
    _check_options(op, values)
    converted = {name: wrap(arguments[name]) for name in op.operands if row.cells[name].cls is Scalar}
    assert callable(row.form.code)
    with implicit():
        result = apply(row.form.code, {**values, **converted})
    block = builder().block
    assert ir.targets(block[-1]) == (result.expr,), f"an expansion of {op.name} must end with its result"
    if not is_building_implicitly():  # the author asked for this result, so it stays
        block[-1] = made_explicit(block[-1])
    # What is known of its lanes follows from the operation, not from the way in which it was carried out.
    return with_hints(op, values, [wrap(result.expr)])[0]


def _as_expr(value: object, span: Span, is_operand: bool) -> ir.Expr:
    if isinstance(value, Value):
        return value.expr
    if isinstance(value, tuple | list):
        return ir.Pack(tuple(_as_expr(item, span, is_operand) for item in value))
    if isinstance(value, int | float) and (is_operand or not isinstance(value, bool)):
        return ir.Const(value, scalars.dtype_of(value), span)
    return ir.Const(value, None, span)


def _is_for_this_core(op: Op, values: Mapping[str, Any]) -> bool:
    facts: tuple[Any, Any] = op.core, op.pipe
    core, pipe = (apply(fact, values) if callable(fact) else fact for fact in facts)
    if core is None and pipe not in (None, PipeType.ALL, *PIPES[builder().core]):
        core = next(kind for kind in Core if pipe in PIPES[kind])
    if core is None or runs_here(site().name, core):
        return True
    if op.results:
        fail("wrong-place", f"only a {core.value} core can do this", f"put it under `with pl.section_{core.value}():`")
    return False


def _result_type(cell: Cell) -> types.Type:
    if cell.cls in _PLAIN_RESULTS:
        return _PLAIN_RESULTS[cell.cls]
    assert cell.dtype
    return types.RegType(cell.dtype) if cell.cls is Reg else cell.dtype


def _check_accumulator(row: Row, destination: Destination) -> None:
    dtype, old = row.cells["dst"].dtype, destination.old_register
    assert dtype
    if old is not None and old.dtype is dtype:
        return
    problem = "it is not assigned"
    if destination.names:
        held = destination.old_values[0]
        problem = f"{destination.names[0]} holds {'nothing' if held is None else describe(held)}"
    message = f"{site().name} adds to the register that it is assigned to, but {problem}"
    fail("wrong-type", message, f"assign it to a name that already holds a register of {dtype.name}")


def _emit(op: Op, call: ir.Call, results: list[types.Type], destination: Destination) -> Sequence[ir.Expr]:
    if op.effect is Effect.PURE:
        return [call]
    current = builder()
    old = call.options.get(OLD_VALUE)
    if isinstance(destination, InPlace) and isinstance(old, ir.Var):
        targets: tuple[ir.Var, ...] = (old,)
        current.reusable.discard(old)
    else:
        targets = tuple(new_variable(type) for type in results)
    block = current.declarations if op.effect is Effect.DECLARES else current.block
    block.append(ir.Assign(targets, call, call.span))
    if op.effect is Effect.DECLARES:
        current.stable.update(targets)
    elif op.effect is Effect.CREATES:
        current.objects += targets
    return targets


def new_variable(type: types.Type) -> ir.Var:
    """For a call's result. What is aliased rather than copied keeps this variable, so it gets the user's name now."""
    current = builder()
    if isinstance(type, DataType | types.RegType | types.MaskType | types.PointerType):
        return current.temporary(type)
    targets = current.site.targets if current.site else ()
    if len(targets) == 1:
        return current.variable(targets[0], type)
    if isinstance(type, types.ArrayType | types.StructType):
        return current.temporary(type)
    return current.variable("tile" if isinstance(type, types.TileType) else "reg", type)
