"""Decides whether each finding raises, warns or stays silent."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

from pypto_pro._errors import error, exception, warn
from pypto_pro.diagnostics import Diagnostic, Span, calling_line, listing
from pypto_pro.frontend.directives import ACTIONS, requests

MODES = ("fast", "checked", "strict")

_collected: ContextVar[list[Diagnostic] | None] = ContextVar("collected", default=None)
_collected_by_all: list[list[Diagnostic]] = []


def mode() -> str:
    chosen = os.environ.get("PYPTO_PRO_MODE") or "checked"
    if chosen not in MODES:
        raise error("bad-environment", calling_line(), f"PYPTO_PRO_MODE must be {listing(MODES)}, not {chosen!r}")
    return chosen


@contextlib.contextmanager
def collect(*, all_threads: bool = False) -> Iterator[list[Diagnostic]]:
    """Gather warnings in a list. Within the block they are not shown, and strict mode does not raise them."""
    found: list[Diagnostic] = []
    token = _collected.set(found)
    if all_threads:
        _collected_by_all.append(found)
    try:
        yield found
    finally:
        _collected.reset(token)
        if all_threads:
            _collected_by_all.pop()


def merged(findings: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Those of one kind that name the same places become the first of them, with the sum of their counts."""
    firsts: dict[tuple[object, ...], Diagnostic] = {}
    for finding in findings:
        key = finding.kind, finding.severity, finding.span, *(note.span for note in finding.notes)
        first = firsts.get(key)
        firsts[key] = dataclasses.replace(first, count=first.count + finding.count) if first else finding
    return list(firsts.values())


def report(diagnostics: Iterable[Diagnostic], kernel: Span) -> None:
    """Show the warnings and raise the errors, of the kernel whose `def` is at `kernel`."""
    collected = _collected.get(_collected_by_all[-1] if _collected_by_all else None)
    faults, promoted, warnings = [], [], []
    for diagnostic in diagnostics:
        if diagnostic.severity == "error":
            faults.append(diagnostic)
        elif (action := _action(diagnostic, kernel)) == "ignore":
            continue
        elif action == "error" or (collected is None and mode() == "strict"):
            promoted.append(dataclasses.replace(diagnostic, severity="error"))
        else:
            warnings.append(diagnostic)
    try:
        for warning in warnings:
            warn(warning) if collected is None else collected.append(warning)
    finally:  # a filter may raise a warning, which must not hide a fault
        if faults or promoted:
            raise exception([*faults, *promoted]) from None


def _action(diagnostic: Diagnostic, kernel: Span) -> str | None:
    """What a `# pypto:` comment asks for: on any line that the diagnostic names, or else on the kernel's `def`."""
    named = (diagnostic.span, *(note.span for note in diagnostic.notes))
    for span in (*(each for place in named for each in (place, *place.callers())), kernel):
        for action, kind in requests(span.text):
            if kind == diagnostic.kind and action in ACTIONS:
                return action
    return None
