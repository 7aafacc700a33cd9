"""Decides what a vector scope needs to be given, if it is to be a function of its own."""

from __future__ import annotations

from backend_cce.emit.lifetimes import Lifetimes
from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import MemorySpace


def parameters_of(scope: ir.VectorScope, lifetimes: Lifetimes) -> list[ir.Var] | None:
    """The kernel's variables that the scope uses, or None if it must stay in the kernel.

    A `__simd_vf__` function takes only copies, so it cannot reach a struct or change a variable of the kernel.
    """
    statements = list(ir.walk(scope.body))
    counters = {statement.counter for statement in statements if isinstance(statement, ir.For)}

    def is_local(variable: ir.Var) -> bool:
        life = lifetimes.lives.get(variable)
        return variable in counters or (life is not None and life.scope is scope)

    if not all(map(is_local, ir.written(scope.body))):
        return None
    read = (variable for statement in statements for variable in ir.variables(*ir.expressions(statement)))
    parameters = [variable for variable in dict.fromkeys(read) if not is_local(variable)]
    return parameters if all(map(_can_be_passed, parameters)) else None


def _can_be_passed(variable: ir.Var) -> bool:
    if isinstance(variable.type, types.PointerType):
        return variable.type.space is not MemorySpace.DDR
    return isinstance(variable.type, DataType)
