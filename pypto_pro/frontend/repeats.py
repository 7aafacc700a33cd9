"""Refuses a list that is small in memory but huge to walk, as `v = [v, v]` makes one in a few steps."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from pypto_pro.staging.builder import fail
from pypto_pro.staging.constants import is_number_table
from pypto_pro.staging.values import Record

MAX_ELEMENTS = 1_000_000
"""Of a list of constant numbers, or a string, that the kernel itself builds."""
MAX_PARTS = 100_000
"""Of any other list, with those of the lists in it. Each assignment looks at them all."""
MAX_REPEATED_ELEMENTS = 5_000_000
"""Numbers and characters. Printing or comparing a list goes through them all."""

USE_A_LOOP = "loop with pl.range, which is not unrolled, or keep the data in a tensor"
_CONTAINERS = (tuple, list, dict, Record, slice)
_LONG = 32


class _Size(NamedTuple):
    """With all that is in it, as often as it occurs."""

    parts: int
    elements: int


def check_repeats(value: object, most_parts: int = MAX_PARTS) -> None:
    """Only what occurs again counts, so a table of any length passes."""
    if not isinstance(value, _CONTAINERS):
        return
    sizes: dict[int, _Size] = {}
    repeated_parts = repeated_elements = 0

    def measure(item: object) -> _Size:
        nonlocal repeated_parts, repeated_elements
        if (size := sizes.get(id(item))) is not None:
            repeated_parts += size.parts
            repeated_elements += size.elements
            return size
        sizes[id(item)] = _Size(0, 0)  # for a container that leads back to itself
        members = _members(item)
        if _is_flat(members):
            size = _Size(0, len(members))
        else:
            inner = [measure(member) for member in members if _has_size(member)]
            size = _Size(len(members) + sum(each.parts for each in inner), sum(each.elements for each in inner))
        sizes[id(item)] = size
        return size

    if not _is_flat(_members(value)):
        measure(value)
    if repeated_parts > most_parts or repeated_elements > MAX_REPEATED_ELEMENTS:
        limit = most_parts if repeated_parts > most_parts else MAX_REPEATED_ELEMENTS
        fail("too-large", f"this repeats the lists or strings in it to more than {limit:,} elements", USE_A_LOOP)


def _has_size(item: object) -> bool:
    return isinstance(item, _CONTAINERS) or (isinstance(item, str | bytes) and len(item) >= _LONG)


def _members(container: Any) -> Collection[object]:
    if isinstance(container, slice):
        return container.start, container.stop, container.step
    members: Collection[object] = container.fields if isinstance(container, Record) else container
    return members.values() if isinstance(members, Mapping) else members


def _is_flat(members: Collection[object]) -> bool:
    """Whether it is a string or a long list of numbers, which the compiler does not walk."""
    if isinstance(members, str | bytes) or is_number_table(members):
        return True
    return type(members) is list and len(members) >= _LONG and set(map(type, members)) <= {bool, int, float}
