"""Counts the memory that the emulated device's tensors hold."""

from __future__ import annotations

from dataclasses import dataclass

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


class Allocation:
    """Is counted for as long as it lives."""

    # On the class, since a module's globals may be gone when the last tensor is freed.
    bytes_in_use = Counter()
    blocks_in_use = Counter()

    def __init__(self, size: int):
        self._size = size + -size % GRANULE_BYTES
        if self._size:
            self.bytes_in_use.add(self._size)
            self.blocks_in_use.add(1)

    def __del__(self) -> None:
        if self._size:
            self.bytes_in_use.remove(self._size)
            self.blocks_in_use.remove(1)
