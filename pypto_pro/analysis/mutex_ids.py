"""Works out which mutex ids each tile variable holds, as constants where it can and otherwise at run time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases, references
from pypto_pro.core.dtypes import I64
from pypto_pro.core.types import TileType

NO_ID = -1
"""Pads the ids of a tile that has fewer than others held by the same variable."""


@dataclass(frozen=True)
class MutexId:
    expr: ir.Expr
    possible: frozenset[int]


class MutexIds:
    """Ids follow the tile: through aliases, slices, branches, loops and run-time indices."""

    def __init__(self, function: ir.Function):
        self._aliases = Aliases(function.body)

    def of(self, tile: ir.Var) -> list[MutexId]:
        choices = {_declared_ids(self._aliases.objects[root]) for root in self._aliases.declarations(tile)}
        result = []
        for n in range(max(map(len, choices), default=0)):
            possible = frozenset(ids[n] if n < len(ids) else NO_ID for ids in choices)
            # No Python name can contain "@".
            expr = _constant(*possible) if len(possible) == 1 else ir.Var(f"{tile.name}@mutex{n or ''}", I64)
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


def _declared_ids(declaration: ir.Assign) -> tuple[int, ...]:
    assert isinstance(declaration.value, ir.Call)
    ids = declaration.value.options.get("mutex_ids")
    return tuple(id.value for id in ids.items if isinstance(id, ir.Const)) if isinstance(ids, ir.Pack) else ()


def _chosen(tile: ir.Expr, ids: Sequence[ir.Expr]) -> ir.Expr:
    if not (isinstance(tile, ir.Call) and tile.op == "pick"):
        return ids[0]
    index, first = tile.args[0], ids[0]
    if isinstance(first, ir.Const) and all(id == _constant(first.value + n) for n, id in enumerate(ids)):
        return ir.Call("add", (index, first), type=I64) if first.value else index
    return ir.Call("pick", (index, ir.Pack(tuple(ids))), type=I64)


def _constant(id: int) -> ir.Const:
    return ir.Const(id, I64)
