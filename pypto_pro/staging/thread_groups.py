"""The cooperative groups of SIMT threads, as values."""

from __future__ import annotations

from dataclasses import dataclass

from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Aggregate


@dataclass(frozen=True)
class ThreadGroup(Aggregate):
    noun = "a group of threads"


@dataclass(frozen=True)
class ThreadGrid(ThreadGroup):
    noun = "a grid of threads"


@dataclass(frozen=True)
class ThreadBlock(ThreadGroup):
    noun = "a thread block"


@dataclass(frozen=True)
class LaneGroup(ThreadGroup):
    """Any lanes of one warp."""

    noun = "a group of lanes"
    mask: Scalar
    """UINT32, with a bit for each member."""
    meta_rank: Scalar
    meta_size: Scalar
    """Which of the parts of its parent it is, and how many there are."""


@dataclass(frozen=True)
class TiledGroup(LaneGroup):
    """Consecutive lanes, which start at a multiple of their number."""

    noun = "a tiled partition"
    width: Integer
