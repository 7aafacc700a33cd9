"""Comments that silence or promote findings: `# pypto: ignore[race]` and `# pypto: error[race]`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from pypto_pro.core.diagnostics import Diagnostic, Span, did_you_mean
from pypto_pro.core.kinds import CLASSES
from pypto_pro.frontend.source import Definition

ACTIONS = ("ignore", "error")

_COMMENT = re.compile(r"#\s*pypto:(.*)")
_DIRECTIVE = re.compile(r"\b(\w+)\[([^]]*)]")


def requests(line: str) -> Iterator[tuple[str, str]]:
    """Each action that the line's comment asks for, with its kind. Either may be misspelt."""
    comment = _COMMENT.search(line)
    for action, kinds in _DIRECTIVE.findall(comment[1] if comment else ""):
        for kind in kinds.split(","):
            yield action, kind.strip()


def check_comments(definition: Definition) -> Iterator[Diagnostic]:
    """Find the comments that do nothing."""
    for span in definition.lines_with("pypto:"):
        if comment := _COMMENT.search(span.text):
            place = replace(span, column=comment.start(), end_column=len(span.text.rstrip()))
            findings = list(_check_requests(place))
            # One finding is shown for a line, so a mistake goes before advice.
            yield from sorted(findings, key=lambda finding: finding.is_mild)


def _check_requests(place: Span) -> Iterator[Diagnostic]:
    """A misspelt `ignore` hides nothing, but a misspelt `error` leaves off a check that its author believes is on."""
    how_to_write = "write `# pypto: ignore[kind]` or `# pypto: error[kind]`"

    def finding(message: str, help: str, meant: str) -> Diagnostic:
        return Diagnostic("ignored-comment", place, message, help, severity="warning", is_mild=meant != "error")

    asked = list(requests(place.text))
    if not asked:
        meant = "error" if "error" in place.text[place.column :].lower() else ""
        yield finding("this comment asks for nothing", how_to_write, meant)
    for action, kind in asked:
        if action not in ACTIONS:
            import difflib  # late: only a misspelt comment needs it

            closest = difflib.get_close_matches(action.lower(), ACTIONS, n=1)
            if closest or not any(other in ACTIONS for other, _ in asked):
                yield finding("this comment asks for nothing", how_to_write, "".join(closest))
        elif kind and kind not in CLASSES:
            help = did_you_mean(kind, CLASSES) or "only a mistake or advice can be silenced or made an error"
            yield finding(f"no mistake or advice has the kind {kind!r}", help, action)
