"""`saturate=OFF` that CTRL is sure to override. That is a mistake only if it changes a lane, which a run shows."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.core.enums import SaturateMode
from pypto_pro.core.types import RegType
from pypto_pro.ops.ctrl import WRITE_CTRL
from pypto_pro.ops.vf.conversions import can_saturate


def check_saturation(function: ir.Function) -> Iterator[Diagnostic]:
    calls = list(function.calls())
    if any(call.op == WRITE_CTRL for call in calls):
        return
    for call in calls:
        match call:
            case ir.Call(
                args=(ir.Var(type=RegType(src)) | ir.Call(type=RegType(src)), *_),
                options={"saturate": ir.Const(SaturateMode.OFF, span=span)},
                type=RegType(dst),
            ) if dst.is_int() and can_saturate(src, dst):
                message = f"this conversion to {dst.name} saturates all the same, as CTRL says when a kernel starts"
                help = "call pl.set_ctrl_spr(60, 60, 0) first, so that each conversion's own saturate= counts"
                yield Diagnostic("ignored-saturate", span, message, help, severity="warning", is_mild=True)
