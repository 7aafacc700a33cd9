"""Comments that silence or promote warnings: `# pypto: ignore[race]` and `# pypto: error[race]`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from pypto_pro.diagnostics import Diagnostic, did_you_mean
from pypto_pro.frontend.source import Definition

ACTIONS = ("ignore", "error")
WARNINGS = frozenset(
    """
    advancing-store bad-valid-shape cast-width compact-mismatch device-hazard divergent-barrier division-overflow
    ignored-argument ignored-comment ignored-decorator ignored-mask ignored-saturate ignored-stride launch-type
    mask-width misaligned-offset misplaced-scale missing-mem-bar missing-post missing-priming-load missing-squeeze
    mixed-comparison negative-shift outside-tensor outside-tile packed-stride race rebound-variable register-dtype
    register-pressure shallow-tile shape-mismatch shared-cache-line small-operand tile-overlap too-many-trips
    two-accumulators unbalanced-flag unbalanced-lock unbalanced-phase unboxed-source undefined-data undefined-name
    unsupported-option unused-event-ids unused-slot wrapped-constant zero-divisor
    """.split()  # noqa: SIM905
)
"""Every kind that the compiler, a launch or the model reports as a warning."""

_COMMENT = re.compile(r"#\s*pypto:(.*)")
_DIRECTIVE = re.compile(r"\b(\w+)\[([^]]*)]")


def requests(line: str) -> Iterator[tuple[str, str]]:
    """Each action that the line's comment asks for, with its kind. Either may be misspelt."""
    comment = _COMMENT.search(line)
    for action, kinds in _DIRECTIVE.findall(comment[1] if comment else ""):
        for kind in kinds.split(","):
            yield action, kind.strip()


def check_comments(definition: Definition) -> Iterator[Diagnostic]:
    """A comment that does nothing would leave its author believing that a kind is an error."""
    for span in definition.lines_with("pypto:"):
        if comment := _COMMENT.search(span.text):
            place = replace(span, column=comment.start(), end_column=len(span.text.rstrip()))
            if mistake := _mistake(list(requests(span.text))):
                yield Diagnostic("ignored-comment", place, *mistake, severity="warning")


def _mistake(asked: list[tuple[str, str]]) -> tuple[str, str] | None:
    known = [kind for action, kind in asked if action in ACTIONS]
    if not known:
        return "this comment asks for nothing", "write `# pypto: ignore[kind]` or `# pypto: error[kind]`"
    for kind in known:
        if kind and kind not in WARNINGS:
            help = did_you_mean(kind, WARNINGS) or "only a warning can be silenced or made an error"
            return f"no warning has the kind {kind!r}", help
    return None
