"""Errors and rankings of estimates, and whether they meet the goals."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from benchmarks.published.points import Point

MEAN_GOAL = 0.15
WORST_GOAL = 0.40
TIE = 1.20
"""Two published times are a tie unless the longer is over this many times the shorter."""

HEADER = "| Point | Instrument | Published | Estimate | Error |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Result:
    point: Point
    estimate: float
    busy_us: dict[str, float] = field(default_factory=dict)

    @property
    def error(self) -> float:
        return self.estimate / self.point.value - 1


def row(result: Result) -> str:
    point = result.point
    error = f"{result.error:+.1%}" if point.is_scored else "ranked only"
    unit = "us" if point.unit == "us" else "cycles"
    published, estimate = f"{point.value:.1f} {point.unit}", f"{result.estimate:.1f} {unit}"
    return f"| {point.id} | {point.instrument} | {published} | {estimate} | {error} |"


def pipe_rows(result: Result) -> Iterator[str]:
    for pipe, published in result.point.busy_us.items():
        if pipe in result.busy_us:
            yield f"| ... {pipe} busy | | {published:.1f} us | {result.busy_us[pipe]:.1f} us | |"


def gaps(results: Sequence[Result]) -> list[tuple[Result, Result]]:
    """Each pair within a series that is no tie, with the one that was published as faster first."""
    by_time = sorted(results, key=lambda result: result.point.value)
    return [
        (fast, slow)
        for fast, slow in itertools.combinations(by_time, 2)
        if fast.point.series is not None
        and fast.point.series == slow.point.series
        and slow.point.value > TIE * fast.point.value
    ]


def misranked(results: Sequence[Result]) -> list[tuple[Result, Result]]:
    return [(fast, slow) for fast, slow in gaps(results) if fast.estimate >= slow.estimate]


def summary(results: Sequence[Result]) -> Iterator[str]:
    scored = [result for result in results if result.point.is_scored]
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in scored:
        groups[f"Kind: {result.point.kind}"].append(result)
    for result in scored:
        groups[f"Instrument: {result.point.instrument}"].append(result)
    if scored:
        groups["All"] = scored
        yield "| Points | Number | Mean error | Worst error | Worst point |\n|---|---|---|---|---|"
    for name, group in groups.items():
        mean, worst = _mean_error(group), max(group, key=lambda result: abs(result.error))
        yield f"| {name} | {len(group)} | {mean:.1%} | {abs(worst.error):.1%} | {worst.point.id} |"

    wrong = misranked(results)
    yield f"\nGaps above {TIE - 1:.0%} that are ranked wrongly: {len(wrong)} of {len(gaps(results))}"
    for fast, slow in wrong:
        published, estimated = slow.point.value / fast.point.value, slow.estimate / fast.estimate
        pair = f"{slow.point.id} over {fast.point.id}"
        yield f"- {pair}: published {published:.2f}x, estimated {estimated:.2f}x"


def missed_goals(results: Sequence[Result]) -> Iterator[str]:
    scored = [result for result in results if result.point.is_scored]
    if scored and _mean_error(scored) > MEAN_GOAL:
        yield f"the mean error is over {MEAN_GOAL:.0%}"
    far_off = [result.point.id for result in scored if abs(result.error) > WORST_GOAL]
    if far_off:
        yield f"the error is over {WORST_GOAL:.0%} for {', '.join(far_off)}"
    if misranked(results):
        yield "a gap within a series is ranked wrongly"


def _mean_error(results: Sequence[Result]) -> float:
    return fmean(abs(result.error) for result in results)
