"""The bytes of a storage that an operator or a kernel touches."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray


class Footprint(NamedTuple):
    start: int
    """In bytes, from the start of the storage."""
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements."""
    itemsize: int
    holes: bytes | None = None
    """A bit for each byte of a contiguous footprint, set if that byte is left out."""

    @classmethod
    def of(cls, tensor: torch.Tensor) -> Footprint:
        itemsize = tensor.itemsize
        return cls(int(tensor.storage_offset()) * itemsize, tensor.shape, tensor.stride(), itemsize)

    @classmethod
    def of_change(cls, start: int, before: bytes, after: bytes) -> Footprint | None:
        """The bytes that differ between two copies of the memory at `start`, if any do."""
        is_same = np.frombuffer(before, np.uint8) == np.frombuffer(after, np.uint8)
        if is_same.all():
            return None
        first = int(is_same.argmin())
        end = len(is_same) - int(is_same[::-1].argmin())
        return cls(start + first, (end - first,), (1,), 1, np.packbits(is_same[first:end]).tobytes())

    @property
    def end(self) -> int:
        last = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return self.start + (last + 1) * self.itemsize

    def overlaps(self, other: Footprint) -> bool:
        """Exactly: the even and the odd columns of a matrix do not."""
        if self.end <= other.start or other.end <= self.start:
            return False
        origin = min(self.start, other.start)
        marks = np.zeros(max(self.end, other.end) - origin, np.bool_)
        self._view(marks, origin)[...] = self._touched()
        return bool((other._view(marks, origin) & other._touched()).any())

    def _view(self, marks: NDArray[np.bool_], origin: int) -> NDArray[np.bool_]:
        """The entries of `marks`, which has one for each byte from `origin` on, that this spans."""
        byte_strides = [stride * self.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(
            marks[self.start - origin :], (*self.shape, self.itemsize), (*byte_strides, 1)
        )

    def _touched(self) -> NDArray[np.bool_] | bool:
        if self.holes is None:
            return True
        holes = np.unpackbits(np.frombuffer(self.holes, np.uint8), count=self.shape[0])
        return np.logical_not(holes)[:, None]


@functools.lru_cache(maxsize=1024)
def contiguous_footprint(start: int, size: int) -> Footprint:
    return Footprint(start, (size,), (1,), 1)
