"""The exception of `jit(sanitizer=True)`, which gives our findings under upstream's names."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pypto_pro._errors import PyptoProError, RuntimeFailure
from pypto_pro.core.diagnostics import Diagnostic, Span
from pypto_pro.runtime.report import collect, report

_UPSTREAM_KINDS = {
    "outside-tensor": "GM_OUT_OF_BOUNDS",
    "outside-tile": "TILE_OUT_OF_BOUNDS",
    "bad-valid-shape": "TILE_OUT_OF_BOUNDS",
    "tile-overlap": "TILE_OVERLAP",
    "unbalanced-lock": "MUTEX_UNLOCK_BEFORE_LOCK",
}


@dataclass
class SanitizerFinding:
    kind: str
    message: str
    location: str = "<unknown>"
    """`file:line`."""
    hint: str = ""
    level: str = "ERROR"

    def __str__(self) -> str:
        text = f"{self.kind}: {self.message} at {self.location}"
        return f"{text}\n help: {self.hint}" if self.hint else text


class SanitizerReplayError(RuntimeFailure):
    """`findings` has those that upstream has a name for. `diagnostics` has all, races too."""

    def __init__(self, findings: Sequence[SanitizerFinding]):
        self.findings = list(findings)
        self.detail = "\n".join(map(str, findings))
        super().__init__(self.detail)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.findings,), vars(self)


@contextlib.contextmanager
def raising_findings() -> Iterator[None]:
    """Turn an error of the block into a SanitizerReplayError, if upstream's sanitizer would find any of it."""
    try:
        yield
    except PyptoProError as problem:
        findings = _findings(problem.diagnostics)
        if not findings:
            raise
        converted = SanitizerReplayError(findings)
        converted.diagnostics = problem.diagnostics
        converted.span, converted.hint = problem.span, problem.hint
        raise converted from None


@contextlib.contextmanager
def without_leniency(kernel: Span) -> Iterator[None]:
    """Within the block, an access out of bounds is a mistake even where its data is never used."""
    faults: Sequence[Diagnostic] = ()
    try:
        with collect() as found:
            yield
    except PyptoProError as problem:
        if not problem.diagnostics:
            raise
        faults = problem.diagnostics
    report([*faults, *map(_as_mistake, found)], kernel)


def _as_mistake(collected: Diagnostic) -> Diagnostic:
    """With the severity that it was found with, since `report` takes an error for a fault."""
    is_mild = collected.is_mild and collected.kind not in _UPSTREAM_KINDS
    return replace(collected, severity="warning", is_mild=is_mild)


def _findings(diagnostics: Sequence[Diagnostic]) -> list[SanitizerFinding]:
    """One of each kind for a line, though several of our checks may have seen it."""
    firsts: dict[tuple[str, str], SanitizerFinding] = {}
    for diagnostic in diagnostics:
        if diagnostic.kind in _UPSTREAM_KINDS:
            finding = _finding(diagnostic)
            firsts.setdefault((finding.kind, finding.location), finding)
    return list(firsts.values())


def _finding(diagnostic: Diagnostic) -> SanitizerFinding:
    kind = _UPSTREAM_KINDS[diagnostic.kind]
    if diagnostic.kind == "unbalanced-lock" and "still locked" in diagnostic.message:
        kind = "UNPAIRED_MUTEX_LOCK"
    span = diagnostic.span
    return SanitizerFinding(kind, diagnostic.message, f"{span.file}:{span.line}", diagnostic.help)
