"""Figures, their targets, and both as Markdown."""

from __future__ import annotations

from dataclasses import dataclass

HEADER = "| Figure | Work | Measured | Result | Target | Verdict |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Target:
    limit: float
    or_more: bool = False

    def is_met(self, value: float) -> bool:
        return value >= self.limit if self.or_more else value <= self.limit


@dataclass(frozen=True)
class Row:
    figure: str
    work: str
    measured: str
    """What the value was worked out from, or why there is none."""
    value: float | None
    target: Target | None
    is_time: bool = False
    """Whether the value and the target are seconds, rather than ratios."""

    def __str__(self) -> str:
        show = duration if self.is_time else _ratio
        result = "" if self.value is None else show(self.value)
        goal = verdict = ""
        if self.target:
            goal = f"{show(self.target.limit)} or {'more' if self.target.or_more else 'less'}"
            verdict = "not measured" if self.value is None else "met" if self.target.is_met(self.value) else "missed"
        return f"| {' | '.join([self.figure, self.work, self.measured, result, goal, verdict])} |"


def duration(seconds: float) -> str:
    for unit, size in ("s", 1), ("ms", 1e-3), ("us", 1e-6):
        if seconds >= size:
            return f"{_digits(seconds / size)} {unit}"
    return f"{_digits(seconds * 1e9)} ns"


def _ratio(value: float) -> str:
    return f"{_digits(value)}x"


def _digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
