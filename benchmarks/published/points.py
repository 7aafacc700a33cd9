"""The published figures, what each is compared with, and which are held out of calibration."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

KINDS = ("vf", "transfer", "cube", "kernel")


@dataclass(frozen=True)
class Point:
    id: str
    kind: str
    series: str | None
    """The points of a series are variants of one job."""
    value: float
    unit: str
    """`us` is a whole launch. `cycles` and `ticks` are the time of the vector pipe."""
    instrument: str
    """`board`, `simulator` (the vendor's) or `unstated`."""
    sku: str = "950"
    """As far as the source tells it."""
    fidelity: str = "exact"
    """How well the source fixes the work: `exact`, `approximate` or `outline`."""
    is_repeated: bool = False
    """Whether the figure comes from repeated calls in one program."""
    busy_us: dict[str, float] = field(default_factory=dict)
    """The profiler's time for each pipe, on an average core. It is shown, but not scored."""
    source: str = ""
    """Where its authors published it. The measurement is theirs."""

    @property
    def chip(self) -> str:
        """Every source that names a SKU names a 950PR, and most have 32 cube cores."""
        return "950PR_9579" if self.sku == "950PR_9579" else "950PR_9589"

    @property
    def l2(self) -> Literal["cold", "warm"]:
        return "warm" if self.is_repeated else "cold"

    @property
    def quantity(self) -> str:
        """What the value is compared with, as an attribute of an estimate."""
        return "microseconds" if self.unit == "us" else 'busy["V"]'

    @property
    def is_scored(self) -> bool:
        """Otherwise it only takes part in its series' ranking.

        An outline leaves too much to guess, and the totals in ticks fit no known clock.
        """
        return self.fidelity != "outline" and self.unit != "ticks"


def load() -> list[Point]:
    stored = json.loads(Path(__file__).with_name("points.json").read_text(encoding="utf-8"))
    return [Point(**fields) for fields in stored["points"]]


def held_out(points: Sequence[Point]) -> set[str]:
    """The ids of the points that calibration must not see.

    Within each kind, the series are put in the order of their names' SHA-256, and the first,
    fourth, seventh and so on are held out. So are the points of no series, among themselves.
    A series that spans two kinds has that of its first id. The rule reads no value, and is given
    all published points, so rebuilding another moves none.
    """
    members: dict[str, list[Point]] = defaultdict(list)
    for point in sorted(points, key=lambda point: point.id):
        members[point.series or point.id].append(point)

    strata: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for name, (first, *_) in members.items():
        strata[first.kind, first.series is None].append(name)

    chosen: set[str] = set()
    for names in strata.values():
        names.sort(key=lambda name: hashlib.sha256(name.encode()).digest())
        for name in names[::3]:
            chosen.update(point.id for point in members[name])
    return chosen
