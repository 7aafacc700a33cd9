"""The bytes of UB that a load or a store in a vector function may touch."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import REGISTER_BYTES
from pypto_pro.core.types import PointerType, RegType
from pypto_pro.ops.vf.carriers import carrier
from pypto_pro.schema import OPS

_BYTES_BY_DISTRIBUTION = {"NORM": REGISTER_BYTES, "UNPK": 128, "PK": 128, "UNPK4": 64, "PK4": 64, "BRC": 4, "ONEPT": 4}
_MOST_BYTES = 2 * REGISTER_BYTES


class Linear(NamedTuple):
    """`constant` plus each term times its factor. A term is a loop's counter, or does not change in the function."""

    terms: Mapping[ir.Expr, int]
    constant: int = 0

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        terms = dict(self.terms)
        for term, own in other.terms.items():
            terms[term] = terms.get(term, 0) + own * factor
        return Linear({term: n for term, n in terms.items() if n}, self.constant + other.constant * factor)

    def times(self, factor: int) -> Linear:
        return Linear({}).plus(self, factor)


class Footprint(NamedTuple):
    """From `start` up to `end` bytes past the sum of `terms`, one of which is a pointer. By default, anywhere."""

    terms: Mapping[ir.Expr, int] | None = None
    start: float = -math.inf
    end: float = math.inf

    def may_overlap(self, other: Footprint) -> bool:
        return self.terms != other.terms or (self.start < other.end and other.start < self.end)

    def over_all_trips(self, counter: ir.Var, trips: float) -> Footprint:
        if not self.terms or counter not in self.terms:
            return self
        reach = self.terms[counter] * (trips - 1)
        terms = {term: factor for term, factor in self.terms.items() if term != counter}
        return Footprint(terms, self.start + min(reach, 0), self.end + max(reach, 0))

    def in_earlier_trips(self, counter: ir.Var) -> Footprint:
        stride = self.terms.get(counter, 0) if self.terms else 0
        if stride > 0:
            return self._replace(start=-math.inf, end=self.end - stride)
        if stride < 0:
            return self._replace(start=self.start - stride, end=math.inf)
        return self


class Addresses:
    """Follows the integers and pointers of one vector function, statement by statement."""

    def __init__(self, body: ir.Block):
        self._changing = ir.written(body)
        self._values: dict[ir.Var, Linear] = {}

    def assign(self, statement: ir.Assign) -> None:
        value = self._linear(statement.value) if len(statement.targets) == 1 else None
        for target in statement.targets:
            self._values.pop(target, None)
            if value is not None:
                self._values[target] = value

    def forget(self, statement: ir.Statement) -> None:
        """What a branch or a loop assigns is unknown on the way in and on the way out."""
        for variable in ir.written([statement]):
            self._values.pop(variable, None)

    def count(self, counter: ir.Var) -> None:
        self._values[counter] = Linear({counter: 1})

    def footprint(self, call: ir.Call) -> Footprint:
        if call.op == "vf._scatter_consecutive":
            return self._of_scatter(OPS[call.op].arguments(call))
        if call.op not in ("vf._load_one", "vf._store_one"):
            return Footprint()
        op = OPS[call.op]
        arguments = op.arguments(call)
        pointer, offset = self._linear(arguments["tile"]), self._linear(arguments["offset"])
        dist, advances = op.ask(lambda dist, post: (dist, post), call)
        if pointer is None or offset is None or advances:
            return Footprint()
        register = arguments["src"].type if "src" in arguments else call.type
        assert isinstance(register, RegType)
        address = pointer.plus(offset, carrier(register.dtype).size)
        size = _BYTES_BY_DISTRIBUTION.get(dist.partition("_")[0], _MOST_BYTES)
        return Footprint(address.terms, address.constant, address.constant + size)

    def _of_scatter(self, arguments: Mapping[str, ir.Expr]) -> Footprint:
        pointer, offset = self._linear(arguments["tile"]), self._linear(arguments["offset"])
        if pointer is None or offset is None:
            return Footprint()
        tile, size = arguments["tile"].type, arguments["size"]
        assert isinstance(tile, PointerType) and isinstance(size, ir.Const)
        address = pointer.plus(offset, tile.dtype.size)
        return Footprint(address.terms, address.constant, address.constant + size.value)

    def _linear(self, expr: ir.Expr) -> Linear | None:
        """A pointer is taken in bytes."""
        is_integer = isinstance(expr.type, DataType) and expr.type.is_int()
        if not is_integer and not isinstance(expr.type, PointerType):
            return None
        if isinstance(expr, ir.Const):
            return Linear({}, int(expr.value))
        if isinstance(expr, ir.Var) and expr in self._changing:
            return self._values.get(expr)
        if isinstance(expr, ir.Call) and (result := self._arithmetic(expr)):
            return result
        is_builtin = not isinstance(expr, ir.Call) or expr.op not in OPS  # an operation may read memory
        is_fixed = is_builtin and self._changing.keys().isdisjoint(ir.variables(expr))
        return Linear({expr: 1}) if is_fixed else None

    def _arithmetic(self, call: ir.Call) -> Linear | None:
        if call.op == ir.Builtin.CAST:
            can_wrap = isinstance(call.type, DataType) and call.type.bits < 32
            return None if can_wrap else self._linear(call.args[0])
        if call.op not in (ir.Builtin.ADD, ir.Builtin.SUB, ir.Builtin.MUL):
            return None
        left, right = map(self._linear, call.args)
        if left is None or right is None:
            return None
        if call.op == ir.Builtin.SUB:
            return left.plus(right, -1)
        if call.op == ir.Builtin.ADD:
            return left.plus(right, call.type.dtype.size if isinstance(call.type, PointerType) else 1)
        if not right.terms:
            return left.times(right.constant)
        return None if left.terms else right.times(left.constant)
