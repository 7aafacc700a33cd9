"""What bisheng cannot compile inside a vector function, although a host compiler can."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.diagnostics import Diagnostic, Span
from pypto_pro.dtypes import DataType
from pypto_pro.machine import VECTOR_LOOP_DEPTH

_IN_THE_KERNEL = "work it out in the kernel and pass it in"


def check_device_rules(function: ir.Function) -> Iterator[Diagnostic]:
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.VectorScope):
            yield from _check_block(statement.body, depth=0)


def _check_block(block: ir.Block, depth: int) -> Iterator[Diagnostic]:
    for statement in block:
        if isinstance(statement, ir.Loop):
            yield _refusal(statement.span, "`while`", "use `for` with pl.range")
        if isinstance(statement, ir.For) and depth == VECTOR_LOOP_DEPTH:
            yield _refusal(statement.span, f"more than {VECTOR_LOOP_DEPTH} nested loops", "loop in the kernel instead")
        for expr in ir.parts(*ir.expressions(statement)):
            if isinstance(expr, ir.Call) and (what := _scalar_problem(expr)):
                yield _refusal(expr.span, what, _IN_THE_KERNEL)
        for inner in ir.blocks(statement):
            yield from _check_block(inner, depth + isinstance(statement, ir.For))


def _scalar_problem(call: ir.Call) -> str | None:
    if call.op == "select":
        return "a choice between two scalars"
    if isinstance(call.type, DataType) and call.type.is_float():
        if call.op in ("div", "floordiv", "mod"):
            return "scalar float division"
        if call.op in ("min", "max"):
            return f"{call.op} of scalar floats"
    return None


def _refusal(span: Span, what: str, help: str) -> Diagnostic:
    return Diagnostic("device-limit", span, f"bisheng cannot compile {what} inside a vector function", help)
