"""Which of its parameters' memory a kernel may read, and which it may write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.schema import OPS
from pypto_pro.types import PointerType


class Effects(NamedTuple):
    read: set[ir.Var]
    written: set[ir.Var]


def effects(kernel: ir.Kernel) -> Effects:
    """The pointers that are used, and all that they may have been derived from."""
    found = Effects(set(), set())
    for function in kernel.functions:
        sources: dict[ir.Var, list[ir.Expr]] = defaultdict(list)
        for statement in ir.walk(function.body):
            if isinstance(statement, ir.Assign):
                for target in statement.targets:
                    sources[target].append(statement.value)
        reads, writes = [], []
        for call in function.calls():
            if (op := OPS.get(call.op)) and (op.reads or op.writes):
                arguments = op.arguments(call)
                reads += [arguments[name] for name in op.reads if name in arguments]
                writes += [arguments[name] for name in op.writes if name in arguments]
        found.read.update(_pointers(reads, sources))
        found.written.update(_pointers(writes, sources))
    return found


def _pointers(pending: list[ir.Expr], sources: Mapping[ir.Var, list[ir.Expr]]) -> set[ir.Var]:
    found: set[ir.Var] = set()
    while pending:
        for variable in ir.variables(pending.pop()):
            if isinstance(variable.type, PointerType) and variable not in found:
                found.add(variable)
                pending += sources[variable]
    return found
