"""Every thread of a launch must reach each of its barriers."""

from __future__ import annotations

from collections.abc import Iterator

from pypto_pro import ir
from pypto_pro.analysis.launches import launches
from pypto_pro.core.diagnostics import Diagnostic, Note, Span
from pypto_pro.ops.simt.threads import BARRIER, differs_between_threads


def check_barriers(function: ir.Function) -> Iterator[Diagnostic]:
    for launch in launches(function):
        for barrier, cause in _Divergence(launch.body).barriers.items():
            message = "some threads may never reach this pl.simt.syncthreads, and the others would wait for ever"
            note = Note(cause, "this can go differently from thread to thread")
            help = "move the barrier to where every thread passes equally often"
            yield Diagnostic("divergent-barrier", barrier, message, help, (note,), "warning")


class _Divergence:
    """Finds the barriers under control flow that depends on the thread, each with the statement that decides."""

    def __init__(self, body: ir.Block):
        self.barriers: dict[Span, Span] = {}
        self._varying: set[ir.Var] = set()
        self._left_early: dict[int, Span] = {}
        """The loops that some threads leave sooner than others."""
        # A loop can carry a varying value back to an earlier statement.
        changed = True
        while changed:
            before = len(self._varying) + len(self._left_early)
            self._visit(body, None)
            changed = len(self._varying) + len(self._left_early) > before

    def _visit(self, block: ir.Block, cause: Span | None) -> dict[str, Span]:
        """`cause` is why only some threads are here. Returns the jumps out of the block that only some take."""
        jumps: dict[str, Span] = {}
        for statement in block:
            varies = any(map(self._varies, ir.parts(*ir.expressions(statement))))
            inner = cause or (statement.span if varies else None)
            match statement:
                case ir.Assign(_, ir.Call(op)) if op == BARRIER and cause:
                    self.barriers[statement.span] = cause
                case ir.Assign(targets) if inner:
                    self._varying.update(targets)
                case ir.Jump(kind) if cause:
                    jumps[kind] = cause
                case ir.If(_, then, otherwise):
                    jumps |= self._visit(then, inner) | self._visit(otherwise, inner)
                case ir.For() | ir.Loop():
                    jumps |= self._visit_loop(statement, inner)
            cause = cause or next(iter(jumps.values()), None)
        return jumps

    def _visit_loop(self, loop: ir.For | ir.Loop, cause: Span | None) -> dict[str, Span]:
        cause = cause or self._left_early.get(id(loop))
        if cause and isinstance(loop, ir.For):
            self._varying.add(loop.counter)
        jumps = self._visit(loop.body, cause)
        # An inlined helper is a loop that never repeats.
        repeats = "continue" in jumps or not any(isinstance(statement, ir.Jump) for statement in loop.body)
        if repeats and (early := jumps.get("break") or jumps.get("return")):
            self._left_early[id(loop)] = early
        return {kind: span for kind, span in jumps.items() if kind == "return"}

    def _varies(self, expr: ir.Expr) -> bool:
        return differs_between_threads(expr) if isinstance(expr, ir.Call) else expr in self._varying
