"""A register that a `vf.lanes` loop carries must have a clear value in the lanes past the end."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import dropwhile, permutations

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
            for outer, inner in permutations(loops, 2):
                if outer.may_have_tail and outer.contains(inner):
                    yield from _check_inner_results(outer, inner)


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


def _check_inner_results(outer: LaneLoop, inner: LaneLoop) -> Iterator[Diagnostic]:
    """The lanes of an inner loop's result are not the outer loop's, whose last mask would leave some of them out."""
    made_in_outer = ir.written(outer.loop.body)
    if any(spread is not Spread.UNIFORM and each in made_in_outer for each, spread in inner.at_entry.items()):
        return  # the inner loop works on the outer one's lanes
    # Whether the outer mask has cut it, for each register that has the inner loop's lanes.
    is_cut = {each: False for each, spread in inner.carried.items() if spread is Spread.VARYING}
    inside = {id(statement) for statement in ir.walk([inner.loop])}
    for statement in dropwhile(lambda each: each is not inner.loop, ir.walk(outer.loop.body)):
        if id(statement) in inside or not isinstance(statement, ir.Assign):
            continue
        operands = list(ir.variables(statement.value))
        sources = [is_cut[each] for each in operands if each in is_cut]
        loses_lanes = bool(sources) and (any(sources) or outer.mask in operands)
        call = ir.call_in(statement)
        if call and call.op in _REDUCTIONS and loses_lanes:
            message = (
                "this reduces the result of an inner vf.lanes loop, "
                "but the last trip of the outer loop would leave out some of its lanes"
            )
            help = "reduce in each trip of the inner loop, as in `total += vf.sum(x)`, or move that loop out"
            yield Diagnostic("ambiguous-tail", statement.span, message, help)
        keeps_lanes = call is None or call.op not in OPS or OPS[call.op].is_lanewise
        for target in statement.targets:
            if sources and keeps_lanes:
                is_cut[target] = loses_lanes
            else:
                is_cut.pop(target, None)


def _last_write(loop: ir.For, variable: ir.Var) -> Span:
    return [statement.span for statement in ir.walk(loop.body) if variable in ir.targets(statement)][-1]
