"""Splits each `vf.lanes` loop into its full trips, which pay nothing for the tail, and one last trip.

That trip is a loop of 0 or 1 trips rather than an `if`, since a branch in a vector function costs its hardware loops.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.analysis.lane_loops import LaneLoop, Spread, is_lane_loop, lane_loops
from pypto_pro.core.dtypes import U16, unsigned
from pypto_pro.core.enums import CompareMode, DuplicatePos, MaskPattern, MergeMode
from pypto_pro.core.types import MaskType, RegType, Type
from pypto_pro.ir.names import NewVariables
from pypto_pro.schema.lanes import LANES_OF_SIZE
from pypto_pro.schema.op import IMPLICIT


def split_lane_loops(function: ir.Function) -> ir.Function:
    scopes = [statement for statement in ir.walk(function.body) if isinstance(statement, ir.VectorScope)]
    loops = {found.loop.counter: found for scope in scopes for found in lane_loops(scope)}
    if not loops:
        return function
    new = NewVariables.for_function(function)

    def split(statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.For) and is_lane_loop(statement):
            found = loops[statement.counter]
            around = [outer for outer in loops.values() if outer.may_have_tail and outer.contains(found)]
            fills = [fill for outer in around for fill in _Splitter(outer, new).fill_for(found)]
            return [*fills, *_Splitter(found, new).split(statement)]
        return [statement]

    return replace(function, body=ir.replace_each(function.body, split))


class _Splitter:
    def __init__(self, found: LaneLoop, new: NewVariables):
        self._found, self._new = found, new
        self._span = found.loop.span
        self._tail: ir.Block = []

    def split(self, loop: ir.For) -> ir.Block:
        """`loop` is the one that was found, with the loops inside it already split."""
        found, body = self._found, loop.body[1:]
        full = replace(loop, body=[ir.Assign((found.mask,), self._all_lanes(), self._span), *body])
        if not found.may_have_tail:
            return [full]
        self._build_tail(loop, body)
        if _constant(found.tail_trips) == 1:
            return self._tail if _constant(loop.stop) == 0 else [full, *self._tail]
        counter = self._new.named(f"{loop.counter.name}_tail", U16)
        return [full, replace(loop, counter=counter, stop=found.tail_trips, body=self._tail)]

    def fill_for(self, inner: LaneLoop) -> ir.Block:
        """An inner loop may have more lanes than this one's last trip, and needs a uniform value in all of them."""
        cut = self._found.cut_by_mask()
        for variable, spread in inner.at_entry.items():
            if spread is Spread.UNIFORM and variable in cut:
                self._fill_from_first_lane(variable)
        return self._tail

    def _build_tail(self, loop: ir.For, body: ir.Block) -> None:
        found = self._found
        mask = self._save(self._call("vf.update_mask", MaskType(), found.tail_lanes, dtype=found.dtype))
        old = {
            variable: self._new.named(f"old_{variable.name}", variable.type)
            for variable, spread in found.carried.items()
            if spread is not Spread.UNIFORM
        }
        self._tail += [ir.Assign((copy,), variable, self._span) for variable, copy in old.items()]

        renamed = {each: self._new.like(each) for each in ir.written(body) if each not in found.shared}
        trip = replace(loop.stop, type=U16) if isinstance(loop.stop, ir.Const) else loop.stop
        values: dict[ir.Var, ir.Expr] = {**renamed, found.mask: mask, loop.counter: trip}
        self._tail += ir.replace_each(body, lambda statement: [_renamed(statement, renamed, values)])

        for variable, copy in old.items():
            self._keep_old_lanes(variable, copy, mask)
        for variable in found.uniform:
            self._fill_from_first_lane(variable)

    def _keep_old_lanes(self, variable: ir.Var, old: ir.Var, mask: ir.Var) -> None:
        base, fresh = self._as_lanes(old), self._as_lanes(variable)
        self._assign(variable, self._call("vf.move_acc", fresh.type, base, fresh, mask, mode=MergeMode.MERGING))

    def _fill_from_first_lane(self, variable: ir.Var) -> None:
        """The tail has at least that lane."""
        every = self._save(self._all_lanes())
        if isinstance(variable.type, RegType):
            self._assign(variable, self._broadcast(self._as_lanes(variable), every))
            return
        dtype = unsigned(self._found.dtype)
        one, zero = ir.Const(1, dtype), ir.Const(0, dtype)
        flags = self._save(self._call("vf._fill", RegType(dtype), one, variable, dtype=dtype, mode=MergeMode.ZEROING))
        first = self._save(self._broadcast(flags, every))
        self._assign(variable, self._call("vf._compare", MaskType(), first, zero, every, relation=CompareMode.NE))

    def _broadcast(self, register: ir.Expr, mask: ir.Var) -> ir.Call:
        options = {"mode": MergeMode.ZEROING, "pos": DuplicatePos.LOWEST}
        return self._call("vf._broadcast", register.type, register, mask, **options)

    def _as_lanes(self, variable: ir.Var) -> ir.Expr:
        """A narrower register holds its values in the low bits of the loop's lanes."""
        dtype = self._found.dtype
        if isinstance(variable.type, RegType) and variable.type.dtype.size < dtype.size:
            return ir.Call(ir.Builtin.CAST, (variable,), type=RegType(unsigned(dtype)))
        return variable

    def _all_lanes(self) -> ir.Call:
        dtype = LANES_OF_SIZE[self._found.dtype.size]
        return self._call("vf.create_mask", MaskType(), pattern=MaskPattern.ALL, dtype=dtype)

    def _call(self, op: str, type: Type | None, *operands: ir.Expr, **options: object) -> ir.Call:
        constants = {name: ir.Const(value) for name, value in {**options, IMPLICIT: True}.items()}
        return ir.Call(op, operands, constants, type, self._span)

    def _save(self, call: ir.Call) -> ir.Var:
        assert call.type
        result = self._new.temporary(call.type)
        self._tail.append(ir.Assign((result,), call, self._span))
        return result

    def _assign(self, variable: ir.Var, call: ir.Call) -> None:
        if call.type != variable.type:
            call = ir.Call(ir.Builtin.CAST, (self._save(call),), type=variable.type)
        self._tail.append(ir.Assign((variable,), call, self._span))


def _constant(expr: ir.Expr) -> int | None:
    return expr.value if isinstance(expr, ir.Const) else None


def _renamed(
    statement: ir.Statement, targets: Mapping[ir.Var, ir.Var], values: Mapping[ir.Var, ir.Expr]
) -> ir.Statement:
    """The statement itself, leaving out its blocks."""
    match statement:
        case ir.Assign():
            written = tuple(targets.get(target, target) for target in statement.targets)
            return replace(statement, targets=written, value=ir.substitute(statement.value, values))
        case ir.If():
            return replace(statement, condition=ir.substitute(statement.condition, values))
        case ir.For():
            counter = targets.get(statement.counter, statement.counter)
            return replace(statement, counter=counter, stop=ir.substitute(statement.stop, values))
    return statement
