"""Where the device compiler falls back on code whose cost is unpublished."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pypto_pro import ir
from pypto_pro.core.diagnostics import Diagnostic, Span
from pypto_pro.ops.tile import conv_transfers, convolution

SOFTWARE_LOOP = "software loop"
_HARDWARE_LOOP_LEVELS = 4
_UNTIMED = {
    convolution.IMG2COL: "img2col",
    conv_transfers.LOAD: "change of layout",
    conv_transfers.STORE: "change of layout",
}
"""These are estimated as plain copies of as many bytes."""


def slow_paths(kernel: ir.Kernel, diagnostics: Iterable[Diagnostic]) -> Iterator[tuple[str, Span]]:
    for diagnostic in diagnostics:
        if diagnostic.kind == "register-pressure":
            yield "register spills", diagnostic.span
    for function in kernel.functions:
        yield from ((_UNTIMED[call.op], call.span) for call in function.calls() if call.op in _UNTIMED)
        for statement in ir.walk(function.body):
            if isinstance(statement, ir.VectorScope):
                yield from ((SOFTWARE_LOOP, loop.span) for loop in _software_loops(statement.body))


def _software_loops(body: ir.Block) -> Iterator[ir.For]:
    """A hardware loop has no branch, and only so many levels."""
    for loop in ir.walk(body):
        if not isinstance(loop, ir.For):
            continue
        has_branch = any(isinstance(statement, ir.If) for statement in ir.walk(loop.body))
        if has_branch or _levels(loop.body) >= _HARDWARE_LOOP_LEVELS:
            yield loop


def _levels(block: ir.Block) -> int:
    return max((1 + _levels(loop.body) for loop in block if isinstance(loop, ir.For)), default=0)
