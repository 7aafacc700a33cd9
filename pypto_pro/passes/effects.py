"""Which of its parameters' memory a kernel may read, and which it may write."""

from __future__ import annotations

from collections import defaultdict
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
        sources: dict[ir.Var, list[ir.Var]] = defaultdict(list)
        for statement in ir.walk(function.body):
            if isinstance(statement, ir.Assign):
                for target in statement.targets:
                    if isinstance(target.type, PointerType):
                        sources[target] += _pointers(statement.value)
        reads, writes = [], []
        for call in function.calls():
            if (op := OPS.get(call.op)) and (op.reads or op.writes):
                arguments = op.arguments(call)
                reads += [arguments[name] for name in op.reads if name in arguments]
                writes += [arguments[name] for name in op.writes if name in arguments]
        found.read.update(ir.reachable(_pointers(*reads), sources))
        found.written.update(ir.reachable(_pointers(*writes), sources))
    return found


def _pointers(*roots: ir.Expr) -> list[ir.Var]:
    return [variable for variable in ir.variables(*roots) if isinstance(variable.type, PointerType)]
