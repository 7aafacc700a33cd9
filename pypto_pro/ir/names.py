"""The one source of new variables, for the frontend and the passes alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from pypto_pro import ir
from pypto_pro.core.types import Type


class NewVariables:
    """Makes variables whose names differ from each other and from those of `existing`."""

    def __init__(self, existing: Iterable[ir.Var] = ()):
        self._taken = {variable.name for variable in existing}
        self._suffixes: Counter[str] = Counter()
        self._temporaries = 0

    @classmethod
    def for_function(cls, function: ir.Function) -> NewVariables:
        return cls([*function.parameters, *ir.written(function.body), *ir.read(function.body)])

    def named(self, name: str, type: Type) -> ir.Var:
        """Called `name` if that is free, and otherwise `name_1`, `name_2` and so on."""
        unique = name
        while unique in self._taken:
            self._suffixes[name] += 1
            unique = f"{name}_{self._suffixes[name]}"
        self._taken.add(unique)
        return ir.Var(unique, type)

    def temporary(self, type: Type) -> ir.Var:
        self._temporaries += 1
        while str(self._temporaries) in self._taken:
            self._temporaries += 1
        name = str(self._temporaries)
        self._taken.add(name)
        return ir.Var(name, type, is_temporary=True)

    def like(self, variable: ir.Var) -> ir.Var:
        """Another variable for the same purpose."""
        if variable.is_temporary:
            return self.temporary(variable.type)
        return self.named(variable.name, variable.type)
