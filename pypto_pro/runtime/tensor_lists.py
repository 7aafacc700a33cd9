"""Lists of tensors: packing one, and finding the memory behind it for the CPU target."""

from __future__ import annotations

import bisect
import ctypes
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.core.marks import builtin
from pypto_pro.runtime.launch import Buffer
from pypto_pro.runtime.target import npu_module

MAX_LISTED = 2048
"""The model tells at most 4096 tensors and tiles apart."""
_WORD_BYTES = 8
_NO_SHAPES = 0xFFFF_FFFF


@builtin
def make_list_tensor_desc(addrs: Iterable[int], shape: Sequence[Any] | None = None) -> Any:
    """Pack the `data_ptr()`s of npu tensors into an int64 tensor. Move it to the device, and pass it for a `pl.Ptr`.

    `shape` is one shape for all, or one for each, all of one rank. The list does not keep its tensors alive.
    """
    import torch

    addresses = _integers(addrs, "addrs must be a list of data_ptr() values")
    if not addresses:
        raise error("bad-call", calling_line(), "a list needs at least one tensor, but addrs is empty")
    if not all(0 <= address < 2**63 for address in addresses):
        raise error("out-of-range", calling_line(), "an address must be in [0, 2**63)")
    if shape is None:
        body = [len(addresses) << 32, _NO_SHAPES]
    else:
        shapes = _shapes(shape, len(addresses))
        body = [len(addresses) << 32 | len(shapes[0]), *shapes[0]]
        for extents in shapes[1:]:
            body += [0, *extents]
    start_of_addresses = _WORD_BYTES * (1 + len(body))
    return torch.tensor([start_of_addresses, *body, *addresses], dtype=torch.int64, device="cpu")


def _shapes(shape: Sequence[Any], count: int) -> list[list[int]]:
    rule = "shape must be a list of integers, or one such list for each tensor"
    is_nested = isinstance(shape, Sequence) and len(shape) > 0 and isinstance(shape[0], Sequence)
    shapes = [_integers(each, rule) for each in shape] if is_nested else [_integers(shape, rule)] * count
    if len(shapes) != count:
        raise error("bad-shape", calling_line(), f"there are {count} addresses, but {len(shapes)} shapes")
    for extents in shapes:
        if len(extents) != len(shapes[0]):
            raise error("bad-shape", calling_line(), f"the shapes {shapes[0]} and {extents} differ in rank")
        if not extents or not all(0 < extent < 2**63 for extent in extents):
            raise error("bad-shape", calling_line(), f"a shape needs at least one axis, each positive, not {extents}")
    return shapes


def _integers(values: Iterable[Any], rule: str) -> list[int]:
    try:
        # A tensor of one element would pass for its value.
        return [operator.index(None if hasattr(value, "data_ptr") else value) for value in values]  # type: ignore[arg-type]
    except TypeError:
        raise error("wrong-type", calling_line(), rule) from None


class Listed(NamedTuple):
    """The memory from an address in a list to the end of its allocation."""

    name: str
    address: int
    size: int
    storage_offset: int


def listed_tensors(lists: Sequence[Buffer]) -> list[Listed]:
    """Each word that points into the emulated device's memory counts, since a list may lie anywhere in its buffer."""
    live_memory = getattr(npu_module(), "_live_memory", None)
    allocations: list[tuple[int, int]] = sorted(live_memory()) if live_memory else []
    found: list[Listed] = []
    for buffer in lists:
        data = ctypes.string_at(buffer.address, buffer.size - buffer.size % _WORD_BYTES) if buffer.size else b""
        first = len(found)
        for word in memoryview(data).cast("Q"):
            position = bisect.bisect_right(allocations, word, key=operator.itemgetter(0))
            start, size = allocations[position - 1] if position else (0, 0)
            if word < start + size:
                name = f"{buffer.parameter}[{len(found) - first}]"
                found.append(Listed(name, word, start + size - word, word - start))
    if len(found) > MAX_LISTED:
        message = f"this launch lists {len(found)} tensors, and the CPU target takes {MAX_LISTED}"
        raise error("launch-value", calling_line(), message, "split the list over several launches")
    return found
