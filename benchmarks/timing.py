"""Times calls against each other, so that a busy machine slows them alike."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any
from unittest import mock

_TURN = 0.02
"""Seconds for which a call is repeated before the next has its turn, so that it also runs with warm caches."""
_FEWEST_TURNS = 2


@dataclass(frozen=True)
class Timed:
    call: Callable[[], Any]
    environment: Mapping[str, str] = field(default_factory=dict)

    def once(self) -> Any:
        with mock.patch.dict(os.environ, self.environment):
            return self.call()

    def turn(self) -> float:
        best, end = math.inf, perf_counter() + _TURN
        with mock.patch.dict(os.environ, self.environment):
            while True:
                start = perf_counter()
                self.call()
                now = perf_counter()
                best = min(best, now - start)
                if now >= end:
                    return best


def fastest(calls: Sequence[Timed], seconds: float) -> list[float]:
    """The least wall time of each. They take turns for `seconds`, or twice if that is longer."""
    end = perf_counter() + seconds
    turns: list[list[float]] = []
    while len(turns) < _FEWEST_TURNS or perf_counter() < end:
        turns.append([call.turn() for call in calls])
    return [min(times) for times in zip(*turns, strict=True)]
