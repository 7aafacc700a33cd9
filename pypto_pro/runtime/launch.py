"""A launch whose arguments have been checked, as both launchers take it."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pypto_pro.diagnostics import Span


@dataclass(slots=True)
class Buffer:
    """The memory behind a tensor or pointer parameter. `None` as an argument has address 0."""

    parameter: str
    address: int
    size: int
    owner: Any
    """The torch tensor or numpy array."""
    writable: bool = True


Argument = Buffer | bytes | int
"""One for each slot: a buffer, a packed tiling struct, or a scalar's bits as an unsigned 64-bit integer.

Signed integers are sign-extended; a float is the 32 bits of its FP32 value.
"""


class Launcher(Protocol):
    """A kernel that has been built for one target."""

    def launch(self, blocks: int, stream: Any, arguments: Sequence[Argument]) -> None: ...


def launch_site() -> Span:
    """The innermost line outside this package that is running now. Slow: call it only to report something."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("pypto_pro", "backend_cce"):
        frame = frame.f_back
    file, line = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(file, line, frame.f_globals).rstrip()
    return Span(file, line, len(text) - len(text.lstrip()), len(text), text)
