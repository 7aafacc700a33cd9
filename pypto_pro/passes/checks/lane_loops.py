"""A register that a `vf.lanes` loop carries must have a clear value in the lanes past the end."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import dropwhile

from pypto_pro import ir
from pypto_pro.analysis.lane_loops import LaneLoop, Spread, lane_loops
from pypto_pro.core.diagnostics import Diagnostic, Span
from pypto_pro.core.types import RegType
from pypto_pro.schema import OPS

_REDUCTIONS = ("vf.reduce_sum", "vf.reduce_max", "vf.reduce_min")


def check_lane_loops(function: ir.Function) -> Iterator[Diagnostic]:
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.VectorScope):
            loops = list(lane_loops(statement))
            for found in loops:
                yield from _check_carried(found)
                yield from _check_reductions(statement, found, loops)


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


def _check_reductions(scope: ir.VectorScope, source: LaneLoop, loops: list[LaneLoop]) -> Iterator[Diagnostic]:
    """The lanes of one loop's result are not another loop's, whose last mask would leave some of them out."""
    masks = {other.mask for other in loops if _may_cut(other, source)}
    # Whether such a mask has cut it, for each register that has only the lanes of `source`.
    is_cut = {each: False for each, spread in source.carried.items() if spread is Spread.VARYING}
    if not masks or not is_cut:
        return
    inside = {id(statement) for statement in ir.walk([source.loop])}
    for statement in dropwhile(lambda each: each is not source.loop, ir.walk(scope.body)):
        if id(statement) in inside or not isinstance(statement, ir.Assign):
            continue
        operands = list(ir.variables(statement.value))
        registers = [each for each in operands if isinstance(each.type, RegType)]
        is_from_source = bool(registers) and all(each in is_cut for each in registers)
        loses_lanes = is_from_source and (any(is_cut[each] for each in registers) or not masks.isdisjoint(operands))
        call = ir.call_in(statement)
        if call and call.op in _REDUCTIONS and loses_lanes:
            message = (
                "this reduces the result of another vf.lanes loop, "
                "but the last trip of the loop around it would leave out some of its lanes"
            )
            help = "reduce it before this loop, or in each trip of its own loop, as in `total += vf.sum(x)`"
            yield Diagnostic("ambiguous-tail", statement.span, message, help)
        keeps_lanes = call is None or call.op not in OPS or OPS[call.op].is_lanewise
        for target in statement.targets:
            if is_from_source and keeps_lanes:
                is_cut[target] = loses_lanes
            else:
                is_cut.pop(target, None)


def _may_cut(other: LaneLoop, source: LaneLoop) -> bool:
    if other is source or not other.may_have_tail:
        return False
    if not other.contains(source):
        return other.may_have_full_trips  # a loop of one short trip is there to choose those lanes
    made_in_other = ir.written(other.loop.body)
    borrowed = [spread for each, spread in source.at_entry.items() if each in made_in_other]
    return all(spread is Spread.UNIFORM for spread in borrowed)  # or else it works on the other's lanes


def _last_write(loop: ir.For, variable: ir.Var) -> Span:
    return [statement.span for statement in ir.walk(loop.body) if variable in ir.targets(statement)][-1]
