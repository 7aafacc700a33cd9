"""The graph capture that is under way. Work on its streams is noted for replay, and not done."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line


@dataclass
class Capture:
    streams: set[int]
    """The one that it began on, and those that have waited for captured work since."""
    steps: list[Callable[[], None]] = field(default_factory=list)


active: Capture | None = None
"""A process has one at a time, as in torch_npu."""


def on_stream(stream: int) -> Capture | None:
    if active is not None and stream in active.streams:
        return active
    return None


def refuse_wait(what: str) -> None:
    message = f"{what} makes the host wait for the device, which a graph cannot capture"
    advice = "do it before the capture, or after a replay"
    raise error("graph-capture", calling_line(), message, advice)
