"""What a pass works on, and the adapters that make a pass of a check or of a transform."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.core.diagnostics import Diagnostic


@dataclass
class Compilation:
    """One kernel on its way through the passes, with the options of `@pl.jit` that steer them."""

    kernel: ir.Kernel
    auto_mutex: bool = True
    preload: int | Sequence[int] | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    sanitizer: bool = False

    def errors(self) -> tuple[Diagnostic, ...]:
        return distinct(diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error")


def distinct(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """A line that is inlined twice, or translated for both kinds of core, is reported once."""
    first: dict[object, Diagnostic] = {}
    for diagnostic in diagnostics:
        place = replace(diagnostic.span, caller=None, in_library=None)
        first.setdefault((diagnostic.kind, diagnostic.is_mild, place), diagnostic)
    return tuple(first.values())


class Pass(NamedTuple):
    name: str
    run: Callable[[Compilation], None]


def check(rule: Callable[[ir.Function], Iterable[Diagnostic]], *, needs_sanitizer: bool = False) -> Pass:
    """Applies the rule to the function of each kind of core."""

    def run(compilation: Compilation) -> None:
        if needs_sanitizer and not compilation.sanitizer:
            return
        for function in compilation.kernel.functions:
            compilation.diagnostics += rule(function)

    return Pass(rule.__name__, run)


def transform(rewrite: Callable[[ir.Function], ir.Function], *, needs_auto_mutex: bool = False) -> Pass:
    """Rewrites the function of each kind of core."""

    def run(compilation: Compilation) -> None:
        if needs_auto_mutex and not compilation.auto_mutex:
            return
        functions = tuple(rewrite(function) for function in compilation.kernel.functions)
        compilation.kernel = replace(compilation.kernel, functions=functions)

    return Pass(rewrite.__name__, run)
