"""The limits of the vector unit's registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pypto_pro import ir
from pypto_pro.analysis.registers import Pressure, RegisterFile
from pypto_pro.core.diagnostics import Diagnostic, Note, Span
from pypto_pro.core.enums import SqueezeMode
from pypto_pro.core.types import AddressType


def check_registers(function: ir.Function) -> Iterator[Diagnostic]:
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.VectorScope):
            yield from _check_counts(statement.body)
            yield from _check_addresses(statement.body, (), set())
            found: list[Diagnostic] = []
            _follow_squeezes(statement.body, None, found)
            yield from found


def _check_counts(body: ir.Block) -> Iterator[Diagnostic]:
    pressure = Pressure(body)
    peaks: dict[RegisterFile, int] = {}
    places: dict[RegisterFile, Span] = {}
    for statement in ir.walk(body):
        for file, count in pressure.at(statement).items():
            if count > peaks.get(file, file.size):
                peaks[file] = count
                places[file] = statement.span
    for file, count in peaks.items():
        message = f"{count} {file.name} are in use here, and the chip has {file.size}"
        if file.spills:
            help = "the rest go to UB, which is slow, and bisheng fails beyond 6 KiB; split the vector function"
            yield Diagnostic("register-pressure", places[file], message, help, severity="warning")
        else:
            yield Diagnostic("device-limit", places[file], message, "finish with one before starting another")


def _check_addresses(block: ir.Block, loops: Sequence[ir.For], outer: set[ir.Var]) -> Iterator[Diagnostic]:
    usable = set(outer)
    for statement in block:
        if any(isinstance(v.type, AddressType) and v not in usable for v in ir.variables(*ir.expressions(statement))):
            message = "an address register can be used only inside the loop or branch that makes it"
            yield Diagnostic("device-limit", statement.span, message, "pass an integer offset here")
        if isinstance(statement, ir.Assign) and (call := ir.call_in(statement)) and call.op == "vf._address":
            usable.update(statement.targets)
            yield from _check_axes(call, loops)
        for inner in ir.blocks(statement):
            yield from _check_addresses(inner, [*loops, statement] if isinstance(statement, ir.For) else loops, usable)


def _check_axes(call: ir.Call, loops: Sequence[ir.For]) -> Iterator[Diagnostic]:
    axes = [part for part in ir.parts(*call.args) if isinstance(part, ir.Call) and part.op == "vf._axis"]
    outermost = loops[-len(axes)]
    fixed = ir.fixed_values([outermost])
    strides = [ir.substitute(axis.args[1], fixed) for axis in axes]
    if not ir.written([outermost]).keys().isdisjoint(ir.variables(*strides)):
        help = "a loop whose variable is given to vf.create_addr_reg must count from 0 by 1"
        yield Diagnostic(
            "device-limit", call.span, "the strides of an address register cannot change in its loops", help
        )
    if branch := next((statement for statement in ir.walk(outermost.body) if isinstance(statement, ir.If)), None):
        message = "an address register follows hardware loops, and a run-time `if` makes this one a software loop"
        notes = (Note(branch.span, "the branch"),)
        yield Diagnostic("device-hazard", call.span, message, "pass an integer offset instead", notes, "warning")


def _follow_squeezes(block: ir.Block, waiting: Span | None, found: list[Diagnostic]) -> Span | None:
    """`waiting`, like the result, is the squeeze whose count no path has stored yet."""
    for statement in block:
        if isinstance(statement, ir.If):
            ends = [_follow_squeezes(inner, waiting, found) for inner in ir.blocks(statement)]
            waiting = ends[0] and ends[1]
        elif isinstance(statement, ir.For):
            for _ in range(min(statement.stop.value, 2) if isinstance(statement.stop, ir.Const) else 2):
                waiting = _follow_squeezes(statement.body, waiting, found)
        elif (call := ir.call_in(statement)) and call.op == "vf.squeeze_store_unalign":
            waiting = None
        elif call and call.op == "vf._squeeze" and call.options["gather_mode"] == ir.Const(SqueezeMode.STORE_REG):
            if waiting:
                message = "two squeezes that record their count, with no squeezed store between them, hang the core"
                help = "store with vf.squeeze_store_unalign, or pass gather_mode=pl.SqueezeMode.NO_STORE_REG"
                earlier = "the same one, a trip earlier" if waiting == call.span else "the earlier one"
                found.append(Diagnostic("device-limit", call.span, message, help, (Note(waiting, earlier),)))
            waiting = call.span
    return waiting
