"""Times calls against each other, so that a busy machine slows them alike."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from time import perf_counter
from typing import Any, TypeVar
from unittest import mock

T = TypeVar("T")

_TURN = 0.02
"""Seconds for which a call is repeated before the next has its turn, so that it also runs with warm caches."""
_VERY_SLOW = 10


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
    """The least wall time of each, when they take turns."""
    return least(lambda: [call.turn() for call in calls], seconds)


def least(measure: Callable[[], Sequence[float]], seconds: float) -> list[float]:
    """The least of each figure that `measure` gives. It is repeated for `seconds`, and twice unless it is very slow."""
    start = perf_counter()
    rounds = [measure()]
    while perf_counter() - start < (seconds if len(rounds) > 1 else max(seconds, _VERY_SLOW)):
        rounds.append(measure())
    return [min(figures) for figures in zip(*rounds, strict=True)]


def in_fresh_process(function: Callable[..., T], *args: Any, environment: Mapping[str, str]) -> T:
    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
