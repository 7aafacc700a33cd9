"""The statements that take and release a mutex."""

from __future__ import annotations

from pypto_pro import ir
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import I64
from pypto_pro.core.enums import PipeType
from pypto_pro.ops.sync import LOCK


def lock_statement(op: str, pipe: PipeType, id: ir.Expr, span: Span) -> ir.Assign:
    """`op` is LOCK or UNLOCK."""
    return ir.Assign((), ir.Call(op, (ir.Const(pipe), id, ir.Const(0, I64)), span=span), span)


def locked_by_hand(function: ir.Function) -> set[int | None]:
    """The ids that it takes already. None stands for any that are chosen at run time."""
    ids = (call.args[1] for call in function.calls() if call.op == LOCK)
    return {id.value if isinstance(id, ir.Const) else None for id in ids}
