"""The rows that compare two times for a workload."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator

from benchmarks.contestants import CHECKED, CHECKED_TWICE, FAST, FAST_TWICE, PALLAS, TORCH, TRITON, Contestant
from benchmarks.table import Row, Target, duration
from benchmarks.timing import fastest
from benchmarks.workloads import Workload

_OVER_TORCH = {
    "softmax": (2, 5),
    "short_softmax": (2, 5),
    "exp_sub": (1.2, 2.5),
    "matmul": (1.1, 1.4),
    "attention": (1.5, 2.2),
}
"""The targets of fast mode and of checked mode."""


def over_torch(workload: Workload, seconds: float) -> Iterator[Row]:
    for who, limit in zip((FAST, CHECKED), _OVER_TORCH[workload.name], strict=True):
        yield _compare(who, TORCH, workload, Target(limit), seconds)


def checked_over_fast(workload: Workload, seconds: float) -> Iterator[Row]:
    yield _compare(CHECKED, FAST, workload, None, seconds)


def triton_over_fast(workload: Workload, seconds: float) -> Iterator[Row]:
    if workload.has_interpreters:
        yield _compare(TRITON, FAST, workload, Target(50, or_more=True), seconds)


def pallas_over_checked(workload: Workload, seconds: float) -> Iterator[Row]:
    if workload.has_interpreters:
        yield _compare(PALLAS, CHECKED, workload, Target(100, or_more=True), seconds)


def two_threads(workload: Workload, seconds: float) -> Iterator[Row]:
    target = Target(1.7, or_more=True)
    for one, two in (FAST, FAST_TWICE), (CHECKED, CHECKED_TWICE):
        if len(os.sched_getaffinity(0)) < 2:
            yield Row(f"{one.name} / {two.name}", str(workload), "needs two cores", None, target)
        else:
            yield _compare(one, two, workload, target, seconds)


def ten_times(workload: Workload, seconds: float) -> Iterator[Row]:
    """torch has a row too, since what it loses at the larger size is the doing of the CPU's caches."""
    sizes = workload.scaled(10), workload
    for who in FAST, CHECKED, TORCH:
        times = fastest([who.ready(size) for size in sizes], seconds)
        large, small = (time / math.prod(size.shapes[0]) for time, size in zip(times, sizes, strict=True))
        figure = f"{who.name}, time for each element: ten times the size / once"
        target = None if who is TORCH else Target(1.2)
        yield Row(figure, str(sizes[0]), f"{duration(large)} / {duration(small)}", large / small, target)


def _compare(top: Contestant, bottom: Contestant, workload: Workload, target: Target | None, seconds: float) -> Row:
    figure = f"{top.name} / {bottom.name}"
    for who in top, bottom:
        if not who.is_installed():
            return Row(figure, str(workload), f"{who.package} is not installed", None, target)
    above, below = fastest([top.ready(workload), bottom.ready(workload)], seconds)
    return Row(figure, str(workload), f"{duration(above)} / {duration(below)}", above / below, target)
