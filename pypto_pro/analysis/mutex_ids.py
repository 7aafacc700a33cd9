"""Works out which mutex ids each tile variable holds, as constants where it can and otherwise at run time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases, references
from pypto_pro.core.dtypes import I64
from pypto_pro.core.types import TileType
from pypto_pro.ir.names import NewVariables

NO_ID = -1
"""Pads the ids of a tile that has fewer than others held by the same variable."""


class MutexId(NamedTuple):
    expr: ir.Expr
    possible: frozenset[int]


class MutexIds:
    """Ids follow the tile: through aliases, slices, branches, loops and run-time indices."""

    def __init__(self, function: ir.Function):
        self._aliases = Aliases(function.body)
        self._new = NewVariables.for_function(function)
        self._variables: dict[tuple[ir.Var, int], ir.Var] = {}

    def of(self, tile: ir.Var) -> list[MutexId]:
        choices = {_declared_ids(self._aliases.objects[root]) for root in self._aliases.declarations(tile)}
        result = []
        for n in range(max(map(len, choices), default=0)):
            possible = frozenset(ids[n] if n < len(ids) else NO_ID for ids in choices)
            expr = _constant(*possible) if len(possible) == 1 else self._variable(tile, n)
            result.append(MutexId(expr, possible))
        return result

    def tracking(self, statement: ir.Statement) -> ir.Block:
        """The assignments that keep run-time ids in step with the tile that `statement` assigns."""
        match statement:
            case ir.Assign((ir.Var(type=TileType()) as tile,), value):
                held = [self.of(source) for source in references(value)]
            case _:
                return []
        result: ir.Block = []
        for n, id in enumerate(self.of(tile)):
            if isinstance(id.expr, ir.Var):
                choices = [ids[n].expr if n < len(ids) else _constant(NO_ID) for ids in held]
                result.append(ir.Assign((id.expr,), _chosen(value, choices), statement.span))
        return result

    def _variable(self, tile: ir.Var, position: int) -> ir.Var:
        """The variable that holds one of the tile's ids at run time."""
        if (tile, position) not in self._variables:
            self._variables[tile, position] = self._new.named(f"{tile.name}_mutex{position or ''}", I64)
        return self._variables[tile, position]


def _declared_ids(declaration: ir.Assign) -> tuple[int, ...]:
    assert isinstance(declaration.value, ir.Call)
    ids = declaration.value.options.get("mutex_ids")
    return tuple(id.value for id in ids.items if isinstance(id, ir.Const)) if isinstance(ids, ir.Pack) else ()


def _chosen(tile: ir.Expr, ids: Sequence[ir.Expr]) -> ir.Expr:
    if not (isinstance(tile, ir.Call) and tile.op == ir.Builtin.PICK):
        return ids[0]
    index, first = tile.args[0], ids[0]
    if isinstance(first, ir.Const) and all(id == _constant(first.value + n) for n, id in enumerate(ids)):
        return ir.Call(ir.Builtin.ADD, (index, first), type=I64) if first.value else index
    return ir.Call(ir.Builtin.PICK, (index, ir.Pack(tuple(ids))), type=I64)


def _constant(id: int) -> ir.Const:
    return ir.Const(id, I64)
