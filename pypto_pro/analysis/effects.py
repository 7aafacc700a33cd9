"""Which of its parameters' memory a kernel may read, and which it may write."""

from __future__ import annotations

from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.accesses import accesses_in
from pypto_pro.analysis.aliases import Aliases, references
from pypto_pro.core.types import PointerType
from pypto_pro.ops.tensor_lists import WORDS


class Effects(NamedTuple):
    read: set[ir.Var]
    written: set[ir.Var]
    nz: set[ir.Var]
    """Those that a transfer takes to be in the NZ format."""
    lists: set[ir.Var]
    """Those that hold the addresses of further tensors."""


def effects(kernel: ir.Kernel) -> Effects:
    found = Effects(set(), set(), set(), set())
    for function in kernel.functions:
        aliases = Aliases(function.body)
        for access in accesses_in(function.body):
            if not (isinstance(access.target, ir.Var) and isinstance(access.target.type, PointerType)):
                continue
            parameters = aliases.roots(access.target).intersection(kernel.parameters)
            if access.role.reads:
                found.read.update(parameters)
            if access.role.writes:
                found.written.update(parameters)
            if _is_nz_transfer(access.statement):
                found.nz.update(parameters)
        lists = (pointer for call in function.calls() if call.op == WORDS for pointer in references(call))
        for pointer in lists:
            found.lists.update(aliases.roots(pointer).intersection(kernel.parameters))
    return found


def _is_nz_transfer(statement: ir.Statement) -> bool:
    if not (isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Call)):
        return False
    return statement.value.options.get("layout") == ir.Const("NZ")
