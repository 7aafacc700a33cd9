"""Decides whether each finding raises, warns or stays silent."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

from pypto_pro._errors import error, exception, warn
from pypto_pro.core.diagnostics import Diagnostic, Span, calling_line, did_you_mean, listing
from pypto_pro.core.kinds import CLASSES, HOW_TO_ALLOW, Verdict, is_mistake, verdict
from pypto_pro.core.scoped import Scoped
from pypto_pro.frontend.directives import ACTIONS, requests

MODES = ("fast", "checked", "strict")

_collected: ContextVar[list[Diagnostic] | None] = ContextVar("collected", default=None)
_collected_by_all: list[list[Diagnostic]] = []
_must_check = Scoped("must_check", False)


def mode() -> str:
    chosen = os.environ.get("PYPTO_PRO_MODE") or "checked"
    if chosen not in MODES:
        raise error("bad-environment", calling_line(), f"PYPTO_PRO_MODE must be {listing(MODES)}, not {chosen!r}")
    return "checked" if chosen == "fast" and _must_check.get() else chosen


def checking() -> contextlib.AbstractContextManager[None]:
    """Within the block, fast mode checks too."""
    return _must_check.set(True)


def allowed_kinds() -> frozenset[str]:
    """Those that PYPTO_PRO_ALLOW turns into warnings."""
    return _parse_kinds(os.environ.get("PYPTO_PRO_ALLOW", ""))


@functools.lru_cache(maxsize=1)
def _parse_kinds(text: str) -> frozenset[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    for name in names:
        if name != "all" and name not in CLASSES:
            message = f"PYPTO_PRO_ALLOW names {name!r}, which is no kind of mistake"
            help = "list kinds with commas, such as race,outside-tensor, or write all. A fault cannot be allowed"
            raise error("bad-environment", calling_line(), message, did_you_mean(name, CLASSES) or help)
    return frozenset(CLASSES if "all" in names else names)


@contextlib.contextmanager
def collect(*, all_threads: bool = False) -> Iterator[list[Diagnostic]]:
    """Gather mistakes and advice in a list. Within the block they are neither raised nor shown; faults still raise."""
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
        places = finding.span, *(note.span for note in finding.notes)
        key = finding.kind, finding.severity, finding.is_mild, *places
        first = firsts.get(key)
        firsts[key] = dataclasses.replace(first, count=first.count + finding.count) if first else finding
    return list(firsts.values())


def mistakes_among(findings: Iterable[Diagnostic], kernel: Span) -> tuple[Diagnostic, ...]:
    """Those of the compiler's findings that each launch must report again."""
    return tuple(each for each in findings if is_mistake(each) and _action(each, kernel) != "ignore")


def report(findings: Iterable[Diagnostic], kernel: Span, *, once: bool = False) -> None:
    """Raise the faults and mistakes, and show the advice, of the kernel whose `def` is at `kernel`.

    `once` is for the compiler's findings, which `collect` keeps one copy of, however often the kernel is launched.
    """
    collected = _collection()
    allowed_kinds()  # a misspelt kind is refused even if nothing is found
    faults, errors, warnings = [], [], []
    for finding in findings:
        if finding.severity == "error":
            faults.append(finding)
            continue
        decided = _verdict(finding, kernel)
        if decided is Verdict.IGNORE:
            continue
        as_error = dataclasses.replace(finding, severity="error")
        if decided is Verdict.RAISE_AS_ASKED:
            errors.append(as_error)
        elif collected is not None:
            kept = as_error if decided is Verdict.RAISE_AS_MISTAKE else finding
            if not (once and kept in collected):
                collected.append(kept)
        elif decided is Verdict.RAISE_AS_MISTAKE:
            errors.append(with_way_out(as_error))
        elif decided is Verdict.RAISE_AS_STRICT:
            errors.append(as_error)
        else:
            warnings.append(finding)
    try:
        for warning in warnings:
            warn(warning)
    finally:  # a filter may raise a warning, which must not hide an error
        if faults or errors:
            raise exception([*faults, *errors]) from None


def would_raise(finding: Diagnostic, kernel: Span) -> bool:
    """Whether `report` would raise it now."""
    if finding.severity == "error":
        return True
    decided = _verdict(finding, kernel)
    if _collection() is not None:
        return decided is Verdict.RAISE_AS_ASKED
    return decided not in (Verdict.IGNORE, Verdict.WARN)


def _collection() -> list[Diagnostic] | None:
    return _collected.get(_collected_by_all[-1] if _collected_by_all else None)


def _verdict(finding: Diagnostic, kernel: Span) -> Verdict:
    return verdict(
        _action(finding, kernel),
        is_mistake=is_mistake(finding),
        is_allowed=finding.kind in allowed_kinds(),
        is_strict=mode() == "strict",
    )


def with_way_out(mistake: Diagnostic) -> Diagnostic:
    way_out = HOW_TO_ALLOW.format(kind=mistake.kind)
    return dataclasses.replace(mistake, help=f"{mistake.help}\n{way_out}".lstrip())


def _action(diagnostic: Diagnostic, kernel: Span) -> str | None:
    """What a `# pypto:` comment asks for: on any line that the diagnostic names, or else on the kernel's `def`."""
    named = (diagnostic.span, *(note.span for note in diagnostic.notes))
    for span in (*(each for place in named for each in (place, *place.callers())), kernel):
        for action, kind in requests(span.text):
            if kind == diagnostic.kind and action in ACTIONS:
                return action
    return None
