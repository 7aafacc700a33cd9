"""A launch whose arguments have been checked, as both launchers take it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line

DEFAULT_TIMEOUT = 600
"""The seconds that a launcher gives its C++ compiler."""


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


def refuse_captured_tiling() -> NoReturn:
    message = "a tiling object is copied to the device at each launch, which a graph cannot capture"
    raise error("launch-value", calling_line(), message, "pass a packed uint8 tensor that outlives the graph")
