"""Ways to find room in one memory."""

from __future__ import annotations

import bisect
import copy
import heapq
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from pypto_pro.analysis.lifetimes import Lifetime


class Request(NamedTuple):
    size: int
    lifetime: Lifetime


Requests = Mapping[Hashable, Request]
Addresses = dict[Hashable, int]


class FreeSpace:
    """The gaps of a memory, in order. Each starts at an aligned address."""

    def __init__(self, size: int, alignment: int):
        self._alignment = alignment
        self._gaps = [(0, size)]

    def copy(self) -> FreeSpace:
        result = copy.copy(self)
        result._gaps = list(self._gaps)
        return result

    def lowest(self, size: int, at_least: int = 0) -> int | None:
        """The lowest aligned address at which `size` bytes are free."""
        at_least = self._aligned(at_least)
        for at in range(self._first_gap_past(at_least), len(self._gaps)):
            start, end = self._gaps[at]
            if max(start, at_least) + size <= end:
                return max(start, at_least)
        return None

    def take(self, start: int, size: int) -> None:
        """Some of it may be taken already."""
        end = self._aligned(start + size)
        first = self._first_gap_past(start)
        past = bisect.bisect_left(self._gaps, end, key=lambda gap: gap[0])
        if first < past:
            remains = (self._gaps[first][0], start), (end, self._gaps[past - 1][1])
            self._gaps[first:past] = [(low, high) for low, high in remains if low < high]

    def release(self, start: int, size: int) -> None:
        """Undoes `take` for bytes that were free."""
        end = self._aligned(start + size)
        first = past = self._first_gap_past(start)
        if first > 0 and self._gaps[first - 1][1] == start:
            first -= 1
            start = self._gaps[first][0]
        if past < len(self._gaps) and self._gaps[past][0] == end:
            end = self._gaps[past][1]
            past += 1
        self._gaps[first:past] = [(start, end)]

    def _first_gap_past(self, address: int) -> int:
        return bisect.bisect_right(self._gaps, address, key=lambda gap: gap[1])

    def _aligned(self, address: int) -> int:
        return (address + self._alignment - 1) // self._alignment * self._alignment


def share(requests: Requests, free: FreeSpace) -> Addresses | None:
    """Addresses at which no two requests meet in both space and time. `free` is left as it is.

    To find them whenever they exist is NP-hard, so three quick orders are tried. The first is exact for lifetimes that
    nest, such as phases under tiles that outlast them.
    """

    def length(key: Hashable) -> int:
        return requests[key].lifetime.last - requests[key].lifetime.first

    largest_first = sorted(requests, key=lambda key: -requests[key].size)
    longest_first = sorted(largest_first, key=lambda key: -length(key))
    return (
        _stack(requests, longest_first, free)
        or _stack(requests, largest_first, free)
        or _sweep(requests, largest_first, free.copy())
    )


def peak(requests: Iterable[Request]) -> int:
    """The most bytes that are needed at one time."""
    changes = []
    for size, lifetime in requests:
        changes += [(lifetime.first, size), (lifetime.last + 1, -size)]
    needed = most = 0
    for _, change in sorted(changes):
        needed += change
        most = max(most, needed)
    return most


def _stack(requests: Requests, order: Iterable[Hashable], free: FreeSpace) -> Addresses | None:
    """Each goes on top of all that is placed within its lifetime."""
    # From `times[i]` until the next of them, the memory is used up to `heights[i]`.
    times, heights = [0], [0]
    addresses = {}
    for key in order:
        size, (first, last) = requests[key]
        left = bisect.bisect_right(times, first) - 1
        right = bisect.bisect_right(times, last)
        start = free.lowest(size, at_least=max(heights[left:right]))
        if start is None:
            return None
        addresses[key] = start
        low, high = bisect.bisect_left(times, first), bisect.bisect_right(times, last + 1)
        heights[low:high] = [start + size, heights[high - 1]]
        times[low:high] = [first, last + 1]
    return addresses


def _sweep(requests: Requests, order: Iterable[Hashable], free: FreeSpace) -> Addresses | None:
    """Each takes the lowest gap when its life begins, and gives it back when that ends."""
    alive: list[tuple[int, int, int]] = []
    addresses = {}
    for key in sorted(order, key=lambda key: requests[key].lifetime.first):
        size, (first, last) = requests[key]
        while alive and alive[0][0] < first:
            _, old_start, old_size = heapq.heappop(alive)
            free.release(old_start, old_size)
        start = free.lowest(size)
        if start is None:
            return None
        addresses[key] = start
        free.take(start, size)
        heapq.heappush(alive, (last, start, size))
    return addresses
