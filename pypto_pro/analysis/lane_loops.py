"""The `vf.lanes` loops of a vector function, and what their last trip must do for the registers that outlive it."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.liveness import Liveness
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import MaskPattern
from pypto_pro.core.types import MaskType, RegType
from pypto_pro.ops.vf.loops import LOOP_MASK
from pypto_pro.schema import OPS
from pypto_pro.schema.op import OLD_VALUE
from pypto_pro.staging.probes import is_look

_HISTOGRAMS = ("vf.histograms", "vf.histogram_acc")


class Spread(IntEnum):
    """How a register's active lanes compare. A lanewise result is as high in this order as its highest operand."""

    UNIFORM = 0
    UNKNOWN = 1
    VARYING = 2


_Spreads = dict[ir.Var, Spread]


class LaneLoop(NamedTuple):
    loop: ir.For
    mask: ir.Var
    dtype: DataType
    tail_lanes: ir.Expr
    tail_trips: ir.Expr
    carried: _Spreads
    """The registers and masks that it updates and that are read later, as a trip leaves them."""
    uniform: list[ir.Var]
    """Those that are read later with the same value in every active lane, whether or not they had an old one."""
    shared: frozenset[ir.Var]
    """The variables that outlive a trip."""
    at_entry: _Spreads
    """The registers and masks that it reads from the code before it."""

    @property
    def may_have_tail(self) -> bool:
        return not (isinstance(self.tail_trips, ir.Const) and self.tail_trips.value == 0)

    @property
    def may_have_full_trips(self) -> bool:
        return not (isinstance(self.loop.stop, ir.Const) and self.loop.stop.value == 0)

    def contains(self, other: LaneLoop) -> bool:
        return any(statement is other.loop for statement in ir.walk(self.loop.body))

    def cut_by_mask(self) -> set[ir.Var]:
        """The variables whose lanes past the end the last trip may clear."""
        cut = {self.mask}
        assignments = [statement for statement in ir.walk(self.loop.body) if isinstance(statement, ir.Assign)]
        count = 0
        while len(cut) > count:
            count = len(cut)
            for statement in assignments:
                if not cut.isdisjoint(ir.variables(statement.value)):
                    cut.update(statement.targets)
        return cut


def is_lane_loop(statement: ir.Statement) -> bool:
    if not isinstance(statement, ir.For) or not statement.body:
        return False
    call = ir.call_in(statement.body[0])
    return call is not None and call.op == LOOP_MASK


def lane_loops(scope: ir.VectorScope) -> Iterator[LaneLoop]:
    if not any(map(is_lane_loop, ir.walk(scope.body))):
        return
    # A register that only the debugger looks at is not carried, but it must keep its variable in the last trip.
    liveness = Liveness(scope.body, loops_surely_run=False, counts_looks=False)
    visible = Liveness(scope.body, loops_surely_run=False) if any(map(is_look, ir.walk(scope.body))) else liveness
    flow = _Flow()
    flow.run(scope.body, {}, in_lane_loop=False)
    written_before: set[ir.Var] = set()
    for statement in ir.walk(scope.body):
        if isinstance(statement, ir.For) and is_lane_loop(statement):
            shared = visible.after[id(statement)] | visible.carried[id(statement)]
            yield _describe(statement, liveness, flow, written_before, shared)
        written_before.update(ir.targets(statement))


def _describe(
    loop: ir.For, liveness: Liveness, flow: _Flow, written_before: set[ir.Var], shared: frozenset[ir.Var]
) -> LaneLoop:
    opening = loop.body[0]
    assert isinstance(opening, ir.Assign) and isinstance(opening.value, ir.Call)
    dtype = OPS[LOOP_MASK].ask(lambda dtype: dtype, opening.value)
    live_after, live_before = liveness.after[id(loop)], liveness.carried[id(loop)]
    spreads = flow.after_trip[loop.counter]
    bins = _histogram_bins(loop.body)
    results = [each for each in ir.written(loop.body) if each in live_after and _has_lanes(each) and each not in bins]
    carried = {each: spreads[each] for each in results if each in written_before or each in live_before}
    uniform = [each for each in results if spreads[each] is Spread.UNIFORM]
    tail_lanes, tail_trips = opening.value.args
    at_entry = {each: spread for each, spread in flow.before_loop[loop.counter].items() if each in live_before}
    return LaneLoop(loop, opening.targets[0], dtype, tail_lanes, tail_trips, carried, uniform, shared, at_entry)


def _has_lanes(variable: ir.Var) -> bool:
    return isinstance(variable.type, RegType | MaskType)


def _histogram_bins(body: ir.Block) -> set[ir.Var]:
    """Their lanes do not go with the loop's elements, so none is past the end."""
    bins: set[ir.Var] = set()
    for statement in ir.walk(body):
        if not isinstance(statement, ir.Assign):
            continue
        value = statement.value
        is_copy = isinstance(value, ir.Var) and value in bins
        if is_copy or (isinstance(value, ir.Call) and value.op in _HISTOGRAMS):
            bins.update(statement.targets)
    return bins


class _Flow:
    """Follows the spread of each register and mask forward through a vector function."""

    def __init__(self) -> None:
        # Both are by each loop's counter.
        self.before_loop: dict[ir.Var, _Spreads] = {}
        self.after_trip: dict[ir.Var, _Spreads] = {}

    def run(self, block: ir.Block, before: _Spreads, in_lane_loop: bool) -> _Spreads:
        spreads = dict(before)
        for statement in block:
            if isinstance(statement, ir.Assign):
                targets = list(filter(_has_lanes, statement.targets))
                if targets:
                    spreads |= dict.fromkeys(targets, _spread_of(statement.value, spreads, in_lane_loop))
            elif isinstance(statement, ir.If):
                spreads = self._branch(statement, spreads, in_lane_loop)
            elif isinstance(statement, ir.For | ir.Loop):
                spreads = self._loop(statement, spreads, in_lane_loop or is_lane_loop(statement))
        return spreads

    def _branch(self, branch: ir.If, before: _Spreads, in_lane_loop: bool) -> _Spreads:
        sides = [(self.run(side, before, in_lane_loop), ir.written(side)) for side in ir.blocks(branch)]
        spreads = dict(before)
        for variable in filter(_has_lanes, ir.written([branch])):
            found = {after[variable] for after, _ in sides if variable in after}
            assigned = {after[variable] for after, written in sides if variable in written}
            if assigned == {Spread.VARYING}:  # a side that leaves it alone keeps its old value too
                spreads[variable] = Spread.VARYING
            else:
                spreads[variable] = found.pop() if len(found) == 1 else Spread.UNKNOWN
        return spreads

    def _loop(self, loop: ir.For | ir.Loop, before: _Spreads, in_lane_loop: bool) -> _Spreads:
        at_top = before
        while True:
            at_end = self.run(loop.body, at_top, in_lane_loop)
            joined = {each: max(spread, at_top.get(each, spread)) for each, spread in at_end.items()}
            if joined == at_top:
                break
            at_top = joined
        if isinstance(loop, ir.For):
            self.before_loop[loop.counter] = before
            self.after_trip[loop.counter] = at_end
        return at_top


def _spread_of(value: ir.Expr, spreads: _Spreads, in_lane_loop: bool) -> Spread:
    def highest(*operands: ir.Expr) -> Spread:
        registers = filter(_has_lanes, ir.variables(*operands))
        return max((spreads.get(each, Spread.UNKNOWN) for each in registers), default=Spread.UNIFORM)

    if not isinstance(value, ir.Call) or value.op not in OPS or OPS[value.op].is_lanewise:
        return highest(value)
    op = OPS[value.op]
    arguments = op.arguments(value)
    if op.name == LOOP_MASK:
        return Spread.UNIFORM
    if op.name == "vf.create_mask":
        is_uniform = op.ask(lambda pattern: pattern in (MaskPattern.ALL, MaskPattern.ALLF), value)
        return Spread.UNIFORM if is_uniform else Spread.VARYING
    if op.name == "vf._broadcast":
        return highest(arguments["preg"], arguments.get(OLD_VALUE, ir.Const(None)))
    if op.name == "vf.gather":
        return highest(arguments["index"], arguments["preg"])
    if op.name == "vf._load_one" and op.ask(lambda dist: dist.startswith("BRC"), value):
        return Spread.UNIFORM
    # Outside such a loop, a load may bring back what an earlier reduction has left in every lane.
    is_load = "tile" in arguments
    return Spread.UNKNOWN if is_load and not in_lane_loop else Spread.VARYING
