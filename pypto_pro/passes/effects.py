"""Which of its parameters' memory a kernel may read, and which it may write."""

from __future__ import annotations

from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.analysis.accesses import accesses_in
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.types import PointerType


class Effects(NamedTuple):
    read: set[ir.Var]
    written: set[ir.Var]


def effects(kernel: ir.Kernel) -> Effects:
    found = Effects(set(), set())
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
    return found
