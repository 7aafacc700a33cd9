"""A register that a `vf.lanes` loop carries must have a clear value in the lanes past the end."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.lane_loops import LaneLoop, Spread, lane_loops
from pypto_pro.core.diagnostics import Diagnostic, Span
from pypto_pro.core.types import RegType


def check_lane_loops(function: ir.Function) -> Iterator[Diagnostic]:
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.VectorScope):
            for found in lane_loops(statement):
                yield from _check_carried(found)


def _check_carried(found: LaneLoop) -> Iterator[Diagnostic]:
    for variable, spread in found.carried.items():
        name = "this register" if variable.is_temporary else f"'{variable.name}'"
        if isinstance(variable.type, RegType) and variable.type.dtype.size > found.dtype.size:
            dtype = variable.type.dtype
            message = f"{name} holds {dtype.name}, but the vf.lanes loop that carries it steps by {found.dtype.name}"
            help = f"give vf.lanes dtype=pl.{dtype!r}, and convert the data with vf.load_as"
            yield Diagnostic("unsupported-dtype", _last_write(found.loop, variable), message, help)
        elif spread is Spread.UNKNOWN:
            message = (
                f"the compiler cannot tell whether {name} has the same value in every lane, "
                "so the lanes past the end could take the new value or keep the old"
            )
            help = (
                "if all its lanes are equal, say so before the loop with `x = vf.full(x)`; "
                "otherwise start another register from vf.full, and combine the two after the loop"
            )
            yield Diagnostic("ambiguous-tail", _last_write(found.loop, variable), message, help)


def _last_write(loop: ir.For, variable: ir.Var) -> Span:
    return [statement.span for statement in ir.walk(loop.body) if variable in ir.targets(statement)][-1]
