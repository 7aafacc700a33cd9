"""`torch.npu.memory`. The device has the host's memory and caches none, so reserved and allocated are the same."""

from __future__ import annotations

import dataclasses
import os

from pypto_pro.emulation.allocator import Allocation
from pypto_pro.emulation.cards import Device, check_device
from pypto_pro.emulation.npu.streams import synchronize

TOTAL_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")

_COUNTERS = {
    "allocation": Allocation.blocks_in_use,
    "active": Allocation.blocks_in_use,
    "allocated_bytes": Allocation.bytes_in_use,
    "active_bytes": Allocation.bytes_in_use,
    "reserved_bytes": Allocation.bytes_in_use,
}


def memory_stats_as_nested_dict(device: Device = None) -> dict[str, dict[str, dict[str, int]]]:
    check_device(device)
    return {name: {"all": dataclasses.asdict(counter)} for name, counter in _COUNTERS.items()}


def memory_stats(device: Device = None) -> dict[str, int]:
    stats = {}
    for name, pools in memory_stats_as_nested_dict(device).items():
        for figure, amount in pools["all"].items():
            stats[f"{name}.all.{figure}"] = amount
    return stats


def memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["allocated_bytes.all.current"]


def max_memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["allocated_bytes.all.peak"]


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The free and the total bytes."""
    return max(TOTAL_BYTES - memory_allocated(device), 0), TOTAL_BYTES


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    return "\n".join(f"{name:32}{amount:16,}" for name, amount in memory_stats(device).items())


def reset_peak_memory_stats(device: Device = None) -> None:
    check_device(device)
    for counter in _COUNTERS.values():
        counter.peak = counter.current


def reset_accumulated_memory_stats(device: Device = None) -> None:
    check_device(device)
    for counter in _COUNTERS.values():
        counter.allocated = counter.freed = 0


def empty_cache() -> None:
    """There is nothing to give back, but a board waits for the device first."""
    synchronize()


memory_reserved = memory_allocated
max_memory_reserved = max_memory_allocated
reset_max_memory_allocated = reset_peak_memory_stats
