"""Finds work on two streams that touches the same memory with no wait in between.

The emulated device does work when it is submitted. So that a missing wait still shows, each piece of work gets a tick
of one counter, and each stream has a vector clock: for every other stream, the last tick that it has waited for. The
host has such a clock too, and what the host has waited for precedes all work that is submitted afterwards.
"""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

from pypto_pro.core.diagnostics import Diagnostic, Note, calling_frame, calling_line, line_span
from pypto_pro.emulation.footprint import Footprint

DEFAULT_STREAM = 0
_HOST = -1
"""Stands for a stream in what the host does itself."""
REMEMBERED_ACCESSES = 64
"""For each storage and stream. Older ones are forgotten, so that a long loop takes no more time or memory."""

Clock = dict[int, int]


class Access(NamedTuple):
    """How one piece of work touches one storage."""

    history: History
    footprint: Footprint
    is_write: bool
    subject: str
    """What a report calls the tensor."""


class Work(NamedTuple):
    """An operator or a launch."""

    name: str
    stream: int
    tick: int
    file: str
    line: int
    is_fill: bool


@dataclass
class History:
    """The latest work that touched each part of one storage: by stream, oldest first."""

    by_stream: dict[int, dict[tuple[Footprint, bool], Work]] = field(default_factory=dict)

    def add(self, footprint: Footprint, is_write: bool, work: Work) -> None:
        entries = self.by_stream.setdefault(work.stream, {})
        key = footprint, is_write
        entries.pop(key, None)
        entries[key] = work
        if len(entries) > REMEMBERED_ACCESSES:
            entries.pop(list(entries)[0], None)  # noqa: RUF015  (another thread may be adding)

    def conflicts(self, access: Access, stream: int) -> Iterator[tuple[Work, bool]]:
        """Work that `access` conflicts with and `stream` has not waited for, and whether it wrote."""
        for other, entries in list(self.by_stream.items()):
            if other == stream:
                continue
            waited_for = max(_host.get(other, 0), _clocks.get(stream, {}).get(other, 0))
            for (footprint, is_write), work in reversed(list(entries.items())):
                if work.tick <= waited_for:
                    break
                if (is_write or access.is_write) and footprint.overlaps(access.footprint):
                    yield work, is_write

    def is_finished(self) -> bool:
        """Whether the host has waited for all of it."""
        latest = [list(entries.values())[-1] for entries in list(self.by_stream.values()) if entries]
        return all(work.tick <= _host.get(work.stream, 0) for work in latest)


_ticks = itertools.count(1)
_host: Clock = {}
_clocks: dict[int, Clock] = {}
"""Of the streams that have been used since the host last waited for the whole device."""
after_host_waits: list[Callable[[], None]] = []


def snapshot(stream: int) -> Clock:
    """All that is done once the work now on `stream` is done."""
    return dict(_clocks.get(stream, {}))


def stream_waits(stream: int, clock: Clock) -> None:
    _merge(_clocks.setdefault(stream, {}), clock)


def host_waits(clock: Clock) -> None:
    _merge(_host, clock)
    for listener in after_host_waits:
        listener()


def host_waits_for_device() -> None:
    for stream in list(_clocks):
        host_waits(_clocks.pop(stream, {}))


def enqueue(name: str, stream: int, is_fill: bool = False) -> Work:
    """The next piece of work on `stream`, from the user's current line."""
    frame = calling_frame()
    work = Work(name, stream, next(_ticks), frame.f_code.co_filename, frame.f_lineno, is_fill)
    _clocks.setdefault(stream, {})[stream] = work.tick
    return work


def submit(name: str, stream: int, accesses: Iterable[Access], is_fill: bool = False) -> None:
    """Record work on `stream`, and report the first conflict that it has not waited for."""
    work = enqueue(name, stream, is_fill)
    findings = []
    for access in accesses:
        for earlier, earlier_wrote in access.history.conflicts(access, stream):
            if _is_in_backward():
                # On a board, autograd moves each step to its forward stream, and puts in the waits.
                stream_waits(stream, snapshot(earlier.stream))
            else:
                findings.append(_race(access, work, earlier, earlier_wrote))
        access.history.add(access.footprint, access.is_write, work)
    if findings:
        _report(min(findings, key=lambda finding: finding.is_mild))


def use_on_host(name: str, access: Access) -> None:
    """Report the first copy to or from pinned memory that this conflicts with."""
    for earlier, earlier_wrote in access.history.conflicts(access, _HOST):
        message = (
            f"{name} {'writes' if access.is_write else 'reads'} {access.subject} on the host, while a non-blocking "
            f"copy on {_stream_name(earlier.stream)} may still be {'writing' if earlier_wrote else 'reading'} it"
        )
        advice = "call synchronize() on the stream or on an event first, or leave out non_blocking=True"
        note = Note(line_span(earlier.file, earlier.line), "the copy was queued here")
        _report(Diagnostic("stream-race", calling_line(), message, advice, (note,), "warning"))
        return


def _report(finding: Diagnostic) -> None:
    # Importing the runtime takes a while, and a program that launches no kernel never needs it.
    importlib.import_module("pypto_pro.runtime.report").report([finding], finding.span)


def _race(access: Access, work: Work, earlier: Work, earlier_wrote: bool) -> Diagnostic:
    verb = "writes" if access.is_write else "reads"
    earlier_verb = "writing" if earlier_wrote else "reading"
    message = (
        f"{work.name} {verb} {access.subject} on {_stream_name(work.stream)}, "
        f"while {_stream_name(earlier.stream)} may still be {earlier_verb} it"
    )
    advice = "wait for that stream first, with wait_stream(), an event or synchronize()"
    note = Note(line_span(earlier.file, earlier.line), f"{earlier.name} was queued here")
    # Upstream's manual hands freshly filled tensors to a new stream. A fill is over long before a launch starts.
    is_mild = earlier.is_fill and earlier.stream == DEFAULT_STREAM
    return Diagnostic("stream-race", calling_line(), message, advice, (note,), "warning", is_mild=is_mild)


def _stream_name(stream: int) -> str:
    return "the default stream" if stream == DEFAULT_STREAM else f"stream {stream}"


def _is_in_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


def _merge(clock: Clock, other: Clock) -> None:
    for stream, tick in other.items():
        clock[stream] = max(clock.get(stream, 0), tick)
