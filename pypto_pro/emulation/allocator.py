"""Counts the memory that the emulated device's tensors hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pypto_pro.emulation.ordering import History

GRANULE_BYTES = 512
"""torch_npu's allocator hands out multiples of this."""


@dataclass
class Counter:
    current: int = 0
    peak: int = 0
    allocated: int = 0
    freed: int = 0

    def add(self, amount: int) -> None:
        self.current += amount
        self.allocated += amount
        self.peak = max(self.peak, self.current)

    def remove(self, amount: int) -> None:
        self.current -= amount
        self.freed += amount


class Extent(NamedTuple):
    address: int
    size: int
    history: History
    """That of its storage."""


class Allocation:
    """Is counted for as long as it lives."""

    # On the class, since a module's globals may be gone when the last tensor is freed.
    bytes_in_use = Counter()
    blocks_in_use = Counter()
    live: ClassVar[dict[int, Extent]] = {}
    """The memory of each, by its `id`."""

    def __init__(self, address: int, size: int, history: History):
        self._size = size + -size % GRANULE_BYTES
        if self._size:
            self.bytes_in_use.add(self._size)
            self.blocks_in_use.add(1)
            self.live[id(self)] = Extent(address, size, history)

    def __del__(self) -> None:
        if self._size:
            self.bytes_in_use.remove(self._size)
            self.blocks_in_use.remove(1)
            del self.live[id(self)]


def live_memory() -> list[tuple[int, int]]:
    return [(extent.address, extent.size) for extent in list(Allocation.live.values())]
