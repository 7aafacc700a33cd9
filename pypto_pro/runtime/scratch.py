"""Copies of the memory that a launch writes, so that the launch can be tried without effect."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from backend_cce.source import KernelSource
from pypto_pro.runtime import arrays
from pypto_pro.runtime.launch import Argument, Buffer

_ALIGNMENT = 512
"""A copy keeps its offset from such a boundary, on which both the checks and the time depend."""


@dataclass
class _Region:
    """Arguments that overlap. They get one copy, so that they still do."""

    start: int
    end: int
    buffers: dict[int, Buffer]
    """By slot, the lowest address first."""

    @property
    def first(self) -> Buffer:
        return next(iter(self.buffers.values()))


def _written_regions(source: KernelSource, arguments: Sequence[Argument]) -> list[_Region]:
    buffers = [(slot, each) for slot, each in enumerate(arguments) if isinstance(each, Buffer) and each.size]
    regions: list[_Region] = []
    for slot, buffer in sorted(buffers, key=lambda pair: pair[1].address):
        if not regions or buffer.address >= regions[-1].end:
            regions.append(_Region(buffer.address, buffer.address, {}))
        regions[-1].end = max(regions[-1].end, buffer.address + buffer.size)
        regions[-1].buffers[slot] = buffer
    return [region for region in regions if any(source.slots[slot].is_written for slot in region.buffers)]


class HostScratch:
    """For the CPU target. `arguments` point to the copies."""

    def __init__(self, source: KernelSource, arguments: Sequence[Argument]):
        self.arguments = list(arguments)
        for region in _written_regions(source, arguments):
            padding = arrays.storage_offset(region.first) % _ALIGNMENT
            copy = np.zeros(padding + region.end - region.start, np.uint8)
            ctypes.memmove(copy.ctypes.data + padding, region.start, region.end - region.start)
            for slot, buffer in region.buffers.items():
                view = copy[padding + buffer.address - region.start :]
                self.arguments[slot] = replace(buffer, address=view.ctypes.data, owner=view)


class DeviceScratch:
    """For an NPU. `arguments` point to the copies, which are made on the current stream."""

    def __init__(self, source: KernelSource, arguments: Sequence[Argument]):
        self.arguments = list(arguments)
        self._copies: list[tuple[Any, Any]] = []
        for region in _written_regions(source, arguments):
            original = _covering_tensor(region)
            copy = original.clone()
            self._copies.append((copy, original))
            for slot, buffer in region.buffers.items():
                # The owner stays, as it tells the launcher the device and the format.
                address = copy.data_ptr() + buffer.address - original.data_ptr()
                self.arguments[slot] = replace(buffer, address=address)

    def reset(self) -> None:
        """Undo what a launch has written."""
        for copy, original in self._copies:
            copy.copy_(original)


def _covering_tensor(region: _Region) -> Any:
    tensor = region.first.owner.detach()
    if arrays.private_format(tensor):  # torch_npu would rearrange a flat view of it
        return tensor
    offset = arrays.storage_offset(region.first)
    first = (offset - offset % _ALIGNMENT) // tensor.itemsize
    end = -(-(offset + region.end - region.start) // tensor.itemsize)
    end = min(end, tensor.untyped_storage().nbytes() // tensor.itemsize)
    return tensor.as_strided((end - first,), (1,), first)
