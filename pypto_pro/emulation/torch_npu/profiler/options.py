"""What a profile is told. The estimates have one level of detail, so most of it changes nothing."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from enum import Enum
from typing import Any

import torch.profiler
from torch.profiler import ProfilerAction as ProfilerAction

Schedule = Callable[[int], ProfilerAction]

ProfilerActivity = Enum("ProfilerActivity", "CPU NPU")
ProfilerLevel = Enum("ProfilerLevel", "Level0 Level1 Level2 Level_none")
ExportType = Enum("ExportType", "Db Text")
HostSystem = Enum("HostSystem", "CPU MEM DISK NETWORK OSRT NUMA")


class AiCMetrics(Enum):
    PipeUtilization = 0
    ArithmeticUtilization = 1
    Memory = 2
    MemoryL0 = 3
    MemoryUB = 4
    ResourceConflictRatio = 5
    L2Cache = 6
    MemoryAccess = 7
    AiCoreNone = 8


class _ExperimentalConfig:
    def __init__(self, *settings: Any, **named_settings: Any):
        """Accepted and unused: the table always has the columns of `AiCMetrics.PipeUtilization`."""


def supported_activities() -> set[ProfilerActivity]:
    return set(ProfilerActivity)


def schedule(
    wait: int, active: int, warmup: int = 0, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Schedule:
    """As torch's, but by position too, and with no warning about a missing warm-up, which estimates do without."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return torch.profiler.schedule(
            wait=wait,
            warmup=warmup,
            active=active,
            repeat=repeat,
            skip_first=skip_first,
            skip_first_wait=skip_first_wait,
        )
