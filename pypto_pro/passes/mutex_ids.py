"""Works out which mutex ids each tile variable holds, as constants where it can and otherwise at run time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pypto_pro import ir
from pypto_pro.dtypes import I64
from pypto_pro.types import TileType

NO_ID = -1
"""Pads the ids of a tile that has fewer than others held by the same variable."""


@dataclass(frozen=True)
class MutexId:
    expr: ir.Expr
    possible: frozenset[int]


class MutexIds:
    """Ids follow the tile: through aliases, slices, branches, loops and run-time indices."""

    def __init__(self, function: ir.Function):
        self._possible: dict[ir.Var, set[tuple[int, ...]]] = defaultdict(set)
        heirs: dict[ir.Var, list[ir.Var]] = defaultdict(list)
        for statement in _tile_assignments(function.body):
            target, value = statement.targets[0], statement.value
            if isinstance(value, ir.Call) and isinstance(ids := value.options.get("mutex_ids"), ir.Pack):
                self._possible[target].add(tuple(id.value for id in ids.items if isinstance(id, ir.Const)))
            for source in _sources(value):
                heirs[source].append(target)
        pending = list(self._possible)
        while pending:
            source = pending.pop()
            for heir in heirs[source]:
                if not self._possible[source] <= self._possible[heir]:
                    self._possible[heir] |= self._possible[source]
                    pending.append(heir)

    def of(self, tile: ir.Var) -> list[MutexId]:
        choices = self._possible[tile]
        result = []
        for n in range(max(map(len, choices), default=0)):
            possible = frozenset(ids[n] if n < len(ids) else NO_ID for ids in choices)
            # No Python name can contain "@".
            expr = _constant(*possible) if len(possible) == 1 else ir.Var(f"{tile.name}@mutex{n or ''}", I64)
            result.append(MutexId(expr, possible))
        return result

    def tracking(self, statement: ir.Statement) -> ir.Block:
        """The assignments that keep run-time ids in step with the tile that `statement` assigns."""
        result: ir.Block = []
        for assignment in _tile_assignments([statement]) if isinstance(statement, ir.Assign) else ():
            sources = [self.of(source) for source in _sources(assignment.value)]
            for n, id in enumerate(self.of(assignment.targets[0])):
                if isinstance(id.expr, ir.Var):
                    choices = [ids[n].expr if n < len(ids) else _constant(NO_ID) for ids in sources]
                    result.append(ir.Assign((id.expr,), _chosen(assignment.value, choices), assignment.span))
        return result


def _tile_assignments(block: ir.Block) -> Iterator[ir.Assign]:
    for statement in ir.walk(block):
        if isinstance(statement, ir.Assign) and statement.targets and isinstance(statement.targets[0].type, TileType):
            yield statement


def _sources(value: ir.Expr) -> list[ir.Var]:
    """The tiles that an alias or a view is made from."""
    if isinstance(value, ir.Call):
        operands = value.args[1].items if value.op == "pick" and isinstance(value.args[1], ir.Pack) else value.args[:1]
    else:
        operands = (value,)
    return [operand for operand in operands if isinstance(operand, ir.Var)]


def _chosen(tile: ir.Expr, ids: Sequence[ir.Expr]) -> ir.Expr:
    if not (isinstance(tile, ir.Call) and tile.op == "pick"):
        return ids[0]
    index, first = tile.args[0], ids[0]
    if isinstance(first, ir.Const) and all(id == _constant(first.value + n) for n, id in enumerate(ids)):
        return ir.Call("add", (index, first), type=I64) if first.value else index
    return ir.Call("pick", (index, ir.Pack(tuple(ids))), type=I64)


def _constant(id: int) -> ir.Const:
    return ir.Const(id, I64)
