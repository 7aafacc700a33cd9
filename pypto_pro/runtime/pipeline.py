"""How a kernel asks for its loop to be pipelined across the cube and vector cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.core.marks import builtin
from pypto_pro.frontend.source import capture

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class PipelineConfig:
    """`preload` is how many iterations a core runs ahead: one count, or one for each pipelined loop.

    With `sync_only` the stages get their signals, but keep their serial order.
    """

    preload: int | Sequence[int] = 2
    sync_only: bool = False

    def __post_init__(self) -> None:
        counts = tuple(self.preload) if isinstance(self.preload, list | tuple) else (self.preload,)
        if not counts or any(type(count) is not int or count < 0 for count in counts):
            message = f"preload must be an int of 0 or more, or a sequence of them, not {self.preload!r}"
            raise error("bad-option", calling_line(), message)
        if self.sync_only not in (True, False):
            raise error("bad-option", calling_line(), f"sync_only must be True or False, not {self.sync_only!r}")
        if isinstance(self.preload, list):
            object.__setattr__(self, "preload", counts)

    @property
    def counts(self) -> int | tuple[int, ...]:
        if isinstance(self.preload, int):
            return 0 if self.sync_only else self.preload
        return tuple(0 if self.sync_only else count for count in self.preload)


@builtin
def stage(function: Function) -> Function:
    """Mark a helper as one stage of a pipelined loop."""
    capture(function).function.__dict__["is_pipeline_stage"] = True
    return function
