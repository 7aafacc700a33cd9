"""Places in Python source, and what we have to say about them."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Literal

Severity = Literal["error", "warning"]
_NOT_THE_USERS = ("pypto_pro", "backend_cce", "contextlib", "functools", "torch")
"""Our calls pass through these. torch stands before any launch once torch.compile is imported."""


@dataclass(frozen=True)
class Span:
    """A piece of one source line. Columns count characters from 0."""

    file: str
    line: int
    column: int = 0
    end_column: int = 0
    text: str = ""
    """The whole line, as it was when the function was defined."""
    caller: Span | None = None
    """The call that inlined the function holding this line."""
    in_library: Span | None = None
    """The place in our library that this call has reached. It is never shown, but tells spans apart."""

    def __str__(self) -> str:
        return f"{short_path(self.file)}:{self.line}:{self.column + 1}"

    def callers(self) -> Iterator[Span]:
        span = self.caller
        while span:
            yield span
            span = span.caller


NOWHERE = Span("<unknown>", 0)


@dataclass(frozen=True)
class Note:
    """A further place involved in a diagnostic."""

    span: Span
    message: str


@dataclass(frozen=True)
class Diagnostic:
    kind: str
    span: Span
    message: str
    help: str = ""
    notes: tuple[Note, ...] = ()
    severity: Severity = "error"
    """A fault is found as an error. The rest are found as warnings, and `kinds.py` says which of them become errors."""
    count: int = 1
    """How often it happened in one launch."""
    is_mild: bool = False
    """It is the harmless case of a kind that is otherwise a mistake."""

    def __str__(self) -> str:
        repeats = f" ({self.count} times)" if self.count > 1 else ""
        lines = [f"{self.span}: {self.severity}[{self.kind}]: {self.message}{repeats}", *_quote(self.span)]
        lines += [f" called from {caller}" for caller in self.span.callers()]
        for note in self.notes:
            lines += [f" note: {note.span}: {note.message}", *_quote(note.span)]
        if self.help:
            lines += [f" help: {line}" for line in self.help.splitlines()]
        return "\n".join(lines)


def calling_line() -> Span:
    """The innermost line of the user's that is running now. Slow: call it only to report something."""
    frame = calling_frame()
    # The globals find source in an archive. Python 3.15 warns of those that have no spec, as under runpy.
    module_globals = frame.f_globals if frame.f_globals.get("__spec__") else None
    return line_span(frame.f_code.co_filename, frame.f_lineno, module_globals)


def calling_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and not _is_the_users(frame.f_code.co_filename, frame.f_globals.get("__name__", "")):
        frame = frame.f_back
    return frame


def line_span(file: str, line: int, module_globals: dict[str, object] | None = None) -> Span:
    try:
        text = linecache.getline(file, line, module_globals).rstrip()
    except UnicodeDecodeError:  # zipimport knows no coding lines, so the place is shown without its text
        text = ""
    return Span(file, line, len(text) - len(text.lstrip()), len(text), text)


@functools.lru_cache(maxsize=256)
def _is_the_users(file: str, module: str) -> bool:
    is_generated = file.startswith("<eval_with_key>") or "/torch/_functorch/" in file  # by torch.compile
    return not is_generated and module.partition(".")[0] not in _NOT_THE_USERS


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """Help that names the closest of `known`, or nothing if none is close."""
    import difflib  # late: only an error needs it

    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {prefix}{close[0]}?" if close else ""


def listing(items: Iterable[object], conjunction: str = "or") -> str:
    """`a, b or c`, without repeats."""
    *rest, last = dict.fromkeys(str(item) for item in items)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def _quote(span: Span) -> list[str]:
    if not span.text.strip():
        return []
    gutter = " " * len(str(span.line))
    start, end = _width(span.text[: span.column]), _width(span.text[: span.end_column])
    indent, carets = " " * start, "^" * max(1, end - start)
    return [f" {span.line} | {span.text.expandtabs(4).rstrip()}", f" {gutter} | {indent}{carets}"]


def _width(text: str) -> int:
    """Terminal columns: a Chinese character takes two, and a combining accent none."""
    import wcwidth  # late: it is slow to import, and only a report needs it

    return wcwidth.width(text.expandtabs(4), control_codes="ignore")


def short_path(file: str) -> str:
    try:
        return file.removeprefix(os.getcwd().rstrip(os.sep) + os.sep)
    except OSError:  # the working folder was deleted
        return file
