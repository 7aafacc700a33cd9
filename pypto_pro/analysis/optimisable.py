"""Which kernels the CPU target may build a second time, with optimisation."""

from __future__ import annotations

from pypto_pro import ir
from pypto_pro.core.dtypes import BOOL, DataType
from pypto_pro.ir.builtins import Builtin

MOST_STATEMENTS = 3000
"""The compiler's time and memory grow faster than the kernel does."""
MOST_VECTOR_STATEMENTS = 1000
"""Of one vector function, whose build takes over a second for each hundred statements."""


def is_optimisable(kernel: ir.Kernel) -> bool:
    """It would gain, and an optimiser cannot change what it computes."""
    statements = [statement for function in kernel.functions for statement in ir.walk(function.body)]
    if len(statements) > MOST_STATEMENTS or any(isinstance(each, ir.Launch) for each in statements):
        return False
    lengths = [len(list(ir.walk(each.body))) for each in statements if isinstance(each, ir.VectorScope)]
    if not lengths or max(lengths) > MOST_VECTOR_STATEMENTS:
        return False
    return not any(_may_be_undefined(call) for function in kernel.functions for call in function.calls())


def _may_be_undefined(call: ir.Call) -> bool:
    """C++ gives these no meaning for some values, and a compiler that folds one may answer unlike the processor."""
    if call.op in (Builtin.SHL, Builtin.SHR):
        return not isinstance(call.args[1], ir.Const)
    if call.op != Builtin.CAST:
        return False
    source, target = call.args[0].type, call.type
    if not isinstance(source, DataType) or not isinstance(target, DataType):
        return False
    return source.is_float() and not target.is_float() and target is not BOOL
