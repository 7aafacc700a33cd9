"""Which scalar parameters of a kernel become the `scale=` of a store or a move."""

from __future__ import annotations

from collections import defaultdict

from pypto_pro import ir
from pypto_pro.core.dtypes import DataType
from pypto_pro.schema import OPS


def scale_parameters(kernel: ir.Kernel) -> set[ir.Var]:
    found: set[ir.Var] = set()
    for function in kernel.functions:
        sources: dict[ir.Var, list[ir.Var]] = defaultdict(list)
        for statement in ir.walk(function.body):
            for target in ir.targets(statement):
                sources[target] += ir.variables(*ir.expressions(statement))
        scales = [scale for call in function.calls() for scale in _scalar_scales(call)]
        found |= ir.reachable(ir.variables(*scales), sources)
    return found.intersection(kernel.parameters)


def _scalar_scales(call: ir.Call) -> list[ir.Expr]:
    if call.op not in OPS:
        return []
    operands = zip(OPS[call.op].operands, call.args, strict=True)
    return [value for name, value in operands if name == "scale" and isinstance(value.type, DataType)]
