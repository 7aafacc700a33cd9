"""What a launch does to the tensors of a list, for the check of streams.

A list holds only addresses. So a kernel is taken to read the first byte of each tensor, and to write what it changes.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator

from backend_cce.source import Slot
from pypto_pro.emulation.allocator import Allocation, Extent
from pypto_pro.emulation.footprint import Footprint, contiguous_footprint
from pypto_pro.emulation.ordering import Access
from pypto_pro.runtime.launch import Buffer
from pypto_pro.runtime.tensor_lists import listed_tensors


class ListedMemory:
    """Made before the kernel runs, and asked afterwards."""

    def __init__(self, slot: Slot, buffer: Buffer):
        self._subject = f"a tensor in the list {buffer.parameter}"
        self._reads: list[Access] = []
        self._before: dict[int, tuple[Extent, bytes]] = {}
        extents = {extent.address: extent for extent in list(Allocation.live.values())}
        for tensor in listed_tensors([buffer]):
            extent = extents[tensor.address - tensor.storage_offset]
            if slot.is_read:
                first_byte = contiguous_footprint(tensor.storage_offset, 1)
                self._reads.append(Access(extent.history, first_byte, False, self._subject))
            if slot.is_written and extent.address not in self._before:
                self._before[extent.address] = extent, _contents(extent)

    def accesses(self) -> Iterator[Access]:
        yield from self._reads
        for extent, before in self._before.values():
            if changed := Footprint.of_change(0, before, _contents(extent)):
                yield Access(extent.history, changed, True, self._subject)


def _contents(extent: Extent) -> bytes:
    return bytes((ctypes.c_char * extent.size).from_address(extent.address))
