"""Decides where each variable is declared, since the IR has no declarations."""

from __future__ import annotations

from collections import defaultdict

from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.diagnostics import Span
from pypto_pro.schema import Effect, op_in


class Life:
    def __init__(self, first: ir.Statement | None, path: tuple[int, ...], scope: ir.VectorScope | None):
        self.first = first
        """The assignment that comes before every other use, in a block around all of them, if there is one."""
        self.path = path
        """The blocks around the first use."""
        self.scope = scope
        """The vector scope that holds every use, if one does."""
        self.assignments = 0
        self.assigned_at: Span | None = None
        """Its first assignment in the text."""
        self.is_read = False
        self.is_object = False
        """A tile, struct or array itself, rather than a reference to one."""


class Lifetimes:
    def __init__(self, function: ir.Function):
        self.lives: dict[ir.Var, Life] = {}
        self._given = set(function.parameters)
        self._visit(function.body, (), None)
        self._early: dict[int, list[ir.Var]] = defaultdict(list)
        for variable, life in self.lives.items():
            if not self.is_declared_by(variable, life.first):
                self._early[id(life.scope) if life.scope else 0].append(variable)

    def is_declared_by(self, variable: ir.Var, statement: ir.Statement | None) -> bool:
        life = self.lives[variable]
        if statement is None or life.first is not statement:
            return False
        if life.is_object:  # a reference to it may leave its block, unless that is the function's
            return len(life.path) == 1
        # The device compiler wants registers at the top of their scope, but an address register inside its loop.
        return not isinstance(variable.type, types.RegType | types.MaskType | types.UnalignType)

    def declared_early(self, scope: ir.VectorScope | None) -> list[ir.Var]:
        """Those to declare at the top of a vector scope, or of the function."""
        return self._early[id(scope) if scope else 0]

    def is_fixed(self, variable: ir.Var) -> bool:
        """Whether its declaration gives it its only value."""
        life = self.lives[variable]
        return life.assignments == 1 and self.is_declared_by(variable, life.first)

    def _visit(self, block: ir.Block, path: tuple[int, ...], scope: ir.VectorScope | None) -> None:
        path = (*path, id(block))
        for statement in block:
            if isinstance(statement, ir.Launch):  # its body is another function
                for variable in statement.parameters():
                    self._use(variable, None, path, scope)
                continue
            if not isinstance(statement, ir.VectorScope):
                for variable in ir.variables(*ir.expressions(statement)):
                    self._use(variable, None, path, scope)
            if isinstance(statement, ir.Assign):
                for target in statement.targets:
                    self._use(target, statement, path, scope)
                    self.lives[target].assignments += 1
                    self.lives[target].assigned_at = self.lives[target].assigned_at or statement.span
                    self.lives[target].is_object |= _makes_object(statement)
            elif isinstance(statement, ir.For):
                self._given.add(statement.counter)
            for inner in ir.blocks(statement):
                self._visit(inner, path, statement if isinstance(statement, ir.VectorScope) else scope)

    def _use(
        self, variable: ir.Var, assignment: ir.Assign | None, path: tuple[int, ...], scope: ir.VectorScope | None
    ) -> None:
        if variable in self._given:
            return
        life = self.lives.setdefault(variable, Life(assignment, path, scope))
        life.is_read |= assignment is None
        if path[: len(life.path)] != life.path:
            life.first = None
        if scope is not life.scope:
            life.scope = None


def _makes_object(statement: ir.Assign) -> bool:
    op = op_in(statement)
    return op is not None and op.effect in (Effect.CREATES, Effect.DECLARES)
