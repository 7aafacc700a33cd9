"""Which of its parameters' memory a kernel may write."""

from __future__ import annotations

from collections import defaultdict

from pypto_pro import ir
from pypto_pro.schema import OPS
from pypto_pro.types import PointerType


def written_parameters(kernel: ir.Kernel) -> set[ir.Var]:
    return {variable for function in kernel.functions for variable in _written(function)} & set(kernel.parameters)


def _written(function: ir.Function) -> set[ir.Var]:
    """The pointers that are written through, and all that they may have been derived from."""
    sources: dict[ir.Var, list[ir.Expr]] = defaultdict(list)
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.Assign):
            for target in statement.targets:
                sources[target].append(statement.value)
    operations = [(OPS[call.op], call) for call in function.calls() if call.op in OPS]
    pending = [op.arguments(call)[name] for op, call in operations for name in op.writes]
    written: set[ir.Var] = set()
    while pending:
        for variable in ir.variables(pending.pop()):
            if isinstance(variable.type, PointerType) and variable not in written:
                written.add(variable)
                pending += sources[variable]
    return written
