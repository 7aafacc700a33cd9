"""Which scalar expressions convert a float. bisheng has no instruction for that in a vector loop."""

from __future__ import annotations

from pypto_pro import ir
from pypto_pro.core.dtypes import BF16, F16, DataType
from pypto_pro.ir.builtins import BUILTINS


def converts_a_float(expr: ir.Expr) -> bool:
    if not (isinstance(expr, ir.Call) and expr.op in BUILTINS and isinstance(expr.type, DataType)):
        return False
    source = expr.args[0].type
    if source in (F16, BF16):  # the scalar unit computes these in FP32, so any operator on them converts
        return True
    if expr.op == ir.Builtin.CAST and isinstance(source, DataType):
        return source.is_float() or expr.type.is_float()
    return False
