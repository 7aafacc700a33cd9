"""What bisheng cannot compile inside a vector function, although a host compiler can."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.conversions import converts_a_float
from pypto_pro.analysis.liveness import Live, Liveness
from pypto_pro.core.diagnostics import Diagnostic, Span
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import VECTOR_LOOP_DEPTH
from pypto_pro.ops.structs import GET_ELEMENT, SET_ELEMENT

_IN_THE_KERNEL = "work it out in the kernel and pass it in"


def check_device_rules(function: ir.Function) -> Iterator[Diagnostic]:
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.VectorScope):
            yield from _check_block(statement.body, depth=0)
            yield from _find_hazards(statement.body)


def _check_block(block: ir.Block, depth: int) -> Iterator[Diagnostic]:
    for statement in block:
        if isinstance(statement, ir.Loop):
            yield _refusal(statement.span, "`while`", "use `for` with pl.range")
        if isinstance(statement, ir.For) and depth == VECTOR_LOOP_DEPTH:
            yield _refusal(statement.span, f"more than {VECTOR_LOOP_DEPTH} nested loops", "loop in the kernel instead")
        for expr in ir.parts(*ir.expressions(statement)):
            if isinstance(expr, ir.Call) and (what := _scalar_problem(expr)):
                yield _refusal(expr.span, what, _IN_THE_KERNEL)
            elif depth and converts_a_float(expr):
                help = "fill an integer register with vf.full or vf.arange, and convert that with vf.astype"
                yield _refusal(statement.span, "a scalar float conversion that changes from trip to trip", help)
        for inner in ir.blocks(statement):
            yield from _check_block(inner, depth + isinstance(statement, ir.For))


def _find_hazards(body: ir.Block) -> Iterator[Diagnostic]:
    """What some versions of bisheng are reported to have crashed on or miscompiled, or is not documented to work."""
    liveness = Liveness(body)
    for statement in ir.walk(body):
        if isinstance(statement, ir.For):
            yield from _check_subscripts(statement)
            yield from _loop_hazards(statement, liveness.carried[id(statement)])
        elif isinstance(statement, ir.If) and (merged := _scalars([statement], liveness.after[id(statement)])):
            yield _hazard(merged[0].span, "a scalar that is set in a branch and used after it", _IN_THE_KERNEL)


def _check_subscripts(loop: ir.For) -> Iterator[Diagnostic]:
    """Such a subscript keeps the array in memory, which the scalar unit cannot reach from a vector loop."""
    varying = ir.written([loop]).keys() - ir.fixed_values([loop]).keys()
    for call in ir.calls(loop.body):
        if call.op in (GET_ELEMENT, SET_ELEMENT) and not varying.isdisjoint(ir.variables(call.args[1])):
            help = "move this loop to the kernel, and pass the element in"
            yield _refusal(call.span, "a subscript of an array that changes from trip to trip", help)


def _loop_hazards(loop: ir.For, carried: Live) -> Iterator[Diagnostic]:
    for update in _scalars(loop.body, carried):
        yield _hazard(update.span, "a scalar that one trip hands to the next", "work it out from the loop's variable")
    varying = ir.written([loop]).keys() - ir.fixed_values([loop]).keys()
    for statement in ir.walk(loop.body):
        if isinstance(statement, ir.Jump):
            yield _hazard(statement.span, f"`{statement.kind}`", "shorten the range, or put the rest under an `if`")
        elif isinstance(statement, ir.For) and not varying.isdisjoint(ir.variables(statement.stop)):
            # A mistake, unlike the rest: upstream's tests record that such a loop ran once on a board.
            message = "bisheng miscompiles an inner loop whose bound follows the outer loop inside a vector function"
            help = "move the outer loop to the kernel, or use a fixed bound and a mask"
            yield Diagnostic("device-hazard", statement.span, message, help, severity="warning")


def _scalars(block: ir.Block, among: Live) -> list[ir.Assign]:
    """The statements that set one of these variables, if it is a number."""
    numbers = {variable for variable in among if isinstance(variable.type, DataType)}
    return [s for s in ir.walk(block) if isinstance(s, ir.Assign) and not numbers.isdisjoint(s.targets)]


def _scalar_problem(call: ir.Call) -> str | None:
    if call.op == ir.Builtin.SELECT:
        return "a choice between two scalars"
    if isinstance(call.type, DataType) and call.type.is_float():
        if call.op in (ir.Builtin.DIV, ir.Builtin.FLOORDIV, ir.Builtin.MOD):
            return "scalar float division"
        if call.op in (ir.Builtin.MIN, ir.Builtin.MAX):
            return f"{call.op} of scalar floats"
    return None


def _refusal(span: Span, what: str, help: str) -> Diagnostic:
    return Diagnostic("device-limit", span, f"bisheng cannot compile {what} inside a vector function", help)


def _hazard(span: Span, what: str, help: str) -> Diagnostic:
    message = f"bisheng may refuse or miscompile {what} inside a vector function"
    return Diagnostic("device-hazard", span, message, help, severity="warning", is_mild=True)
