"""Turns what the model finds into diagnostics on the user's lines."""

from __future__ import annotations

from backend_cce.source import KernelSource
from pypto_pro.core.diagnostics import Diagnostic, Note, Span
from pypto_pro.runtime.model_interface import Finding


def as_text(data: bytes) -> str:
    return data.decode(errors="replace")


def as_diagnostic(finding: Finding, source: KernelSource) -> Diagnostic:
    def span(line: int) -> Span:
        return source.spans.get(line, source.span)

    notes = (finding.notes[index] for index in range(finding.note_count))
    return Diagnostic(
        as_text(finding.kind),
        span(finding.line),
        as_text(finding.message),
        as_text(finding.help),
        tuple(Note(span(note.line), as_text(note.message)) for note in notes),
        "error" if finding.is_fault else "warning",
        finding.count,
        finding.is_mild,
    )
