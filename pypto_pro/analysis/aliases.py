"""Follows tiles, structs and pointers through copies, views, branches, loops and run-time indices.

The analysis ignores the order of statements: a variable may refer to whatever is assigned to it anywhere.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from pypto_pro import ir
from pypto_pro.core.types import OBJECT_TYPES, PointerType, TileType
from pypto_pro.schema import Effect, Role, op_in

_REFERENCE_TYPES = (*OBJECT_TYPES, PointerType)
_Links = dict[ir.Var, list[ir.Var]]


def references(expr: ir.Expr) -> list[ir.Var]:
    """The tiles, structs, arrays and pointers that the value of `expr` may refer to, or into."""
    if isinstance(expr, ir.Pack):
        return [variable for item in expr.items for variable in references(item)]
    if not isinstance(expr.type, _REFERENCE_TYPES):
        return []
    if isinstance(expr, ir.Call):
        return [variable for argument in expr.args for variable in references(argument)]
    return [expr] if isinstance(expr, ir.Var) else []


class Aliases:
    """An object is a tile, a view, a struct or an array itself, as against a name for one."""

    def __init__(self, block: ir.Block):
        self.objects: dict[ir.Var, ir.Assign] = {}
        """With the statement that makes each, in source order."""
        self._sources: _Links = defaultdict(list)
        """What a variable is a name for, or points into."""
        self._parents: _Links = defaultdict(list)
        """The tile that a view is made from."""
        self._rebound: _Links = defaultdict(list)
        """The tiles whose bytes `pl.reshape` gives to another."""
        for statement in ir.walk(block):
            if isinstance(statement, ir.Assign):
                self._record(statement)
        self._order = {variable: position for position, variable in enumerate(self.objects)}
        self._links = _joined(self._sources, self._parents)
        self._storage_links = _joined(self._links, self._rebound_objects())

    def objects_of(self, variable: ir.Var) -> list[ir.Var]:
        """The objects that it may be. A view is an object apart from its parent, with a valid shape of its own."""
        return self._objects_among(ir.reachable([variable], self._sources))

    def declarations(self, variable: ir.Var) -> list[ir.Var]:
        """The declared tiles that it may be, or be a view of. It has their mutex ids."""
        found = self._objects_among(ir.reachable([variable], self._links))
        return [tile for tile in found if tile not in self._parents]

    def roots(self, variable: ir.Var) -> set[ir.Var]:
        """The declared tiles, structs and parameters whose memory it may reach."""
        found = ir.reachable([variable], self._storage_links)
        return {each for each in found if not self._links.get(each)}

    def aliases(self, objects: Iterable[ir.Var]) -> set[ir.Var]:
        """Those objects, and the variables that may refer to one of them or to a part of one."""
        users: _Links = defaultdict(list)
        for variable, sources in self._links.items():
            for source in sources:
                users[source].append(variable)
        return ir.reachable(objects, users)

    def _record(self, statement: ir.Assign) -> None:
        op, value = op_in(statement), statement.value
        if op and op.effect in (Effect.CREATES, Effect.DECLARES):
            (made,) = statement.targets
            self.objects[made] = statement
            if op.effect is Effect.CREATES and isinstance(made.type, TileType):
                self._parents[made] += references(value)
        elif statement.targets:
            if sources := references(value):
                self._sources[statement.targets[0]] += sources
        elif op and isinstance(value, ir.Call) and any(k.role is Role.OUT_HANDLE for k in op.kinds.values()):
            changed, *others = references(ir.Pack(value.args))
            self._rebound[changed] += others

    def _rebound_objects(self) -> _Links:
        """Every name of a rebound tile reaches the new bytes, and not only the one in the call."""
        links: _Links = defaultdict(list)
        for variable, others in self._rebound.items():
            for tile in self.objects_of(variable):
                links[tile] += others
        return links

    def _objects_among(self, variables: set[ir.Var]) -> list[ir.Var]:
        return sorted(variables & self.objects.keys(), key=self._order.__getitem__)


def _joined(first: _Links, second: _Links) -> _Links:
    return {variable: [*first.get(variable, ()), *second.get(variable, ())] for variable in (*first, *second)}
