"""Launches of kernels with `jit(mode="simt")`: `kernel[grid, threads]` or `kernel[stream, grid, threads]`."""

from __future__ import annotations

import importlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from backend_cce.source import KernelSource
from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.annotations import is_count
from pypto_pro.core.chips import current_chip
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.core.machine import MAX_BLOCKS
from pypto_pro.frontend.variant import SimtShape
from pypto_pro.runtime.launch import Argument, Buffer
from pypto_pro.runtime.options import is_stream

Triple = tuple[int, int, int]
_COUNTER = "the counter of grid.sync"
_COUNTER_BYTES = 8


@dataclass(frozen=True)
class Geometry:
    grid: Triple
    threads: Triple

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    def compiled_shape(self, max_threads: int) -> SimtShape:
        return SimtShape(max_threads, self.threads, is_grid_flat=self.blocks == self.grid[0])


def as_geometry(blocks: int | Geometry | None, max_threads: int) -> Geometry:
    """An operator or a tuner may give only the blocks."""
    if isinstance(blocks, Geometry):
        return blocks
    return Geometry((blocks or 1, 1, 1), (max_threads, 1, 1))


def subscript(kernel: str, item: Any, max_threads: int) -> tuple[Any, Geometry]:
    """The stream and the geometry of `kernel[item]`."""
    help = _usage(kernel)
    if not isinstance(item, tuple) or len(item) not in (2, 3):
        raise wrong_form(kernel)
    stream = item[0] if len(item) == 3 else None
    if stream is not None and not is_stream(stream):
        message = f"the stream of {kernel} must be a torch.npu.Stream or None, not {stream!r}"
        raise error("launch-value", calling_line(), message, help)
    grid = _triple("blocks", item[-2], MAX_BLOCKS, help)
    return stream, Geometry(grid, _triple("threads", item[-1], max_threads, help))


def wrong_form(kernel: str) -> PyptoProError:
    message = f"{kernel} is a SIMT kernel, so it takes a grid and threads"
    return error("launch-value", calling_line(), message, _usage(kernel))


def _usage(kernel: str) -> str:
    return f"launch it as {kernel}[grid, threads](...) or {kernel}[stream, grid, threads](...)"


def _triple(what: str, given: Any, limit: int, help: str) -> Triple:
    extents = given if isinstance(given, tuple | list) else (given,)
    if not 1 <= len(extents) <= 3 or not all(map(is_count, extents)):
        message = f"the numbers of {what} must be one to three positive integers, not {given!r}"
        raise error("bad-shape", calling_line(), message, help)
    x, y, z = (*map(int, extents), 1, 1)[:3]
    if x * y * z > limit:
        message = f"the number of {what} must be in [1, {limit}], got {' x '.join(map(str, extents))}"
        raise error("out-of-range", calling_line(), message)
    return x, y, z


def hidden_arguments(
    geometry: Geometry, source: KernelSource, stream: Any, arguments: Sequence[Argument], target: str
) -> list[Argument]:
    """What follows the extents of the tensors; see `frontend.simt.run_kernel`."""
    hidden: list[Argument] = []
    if geometry.blocks != geometry.grid[0]:
        hidden += geometry.grid[:2]
    if source.syncs_blocks:
        hidden.append(_counter_on_device(stream, arguments) if target == "npu" else _counter_on_host(geometry))
    return hidden


def _counter_on_host(geometry: Geometry) -> Buffer:
    cores = current_chip().vector_cores
    if geometry.blocks > cores:
        message = f"this kernel's blocks wait for one another, and only {cores} of {geometry.blocks} can run at once"
        raise error("launch-value", calling_line(), message, f"launch at most {cores} blocks")
    counter = importlib.import_module("numpy").zeros(1, "int64")
    return Buffer(_COUNTER, counter.ctypes.data, _COUNTER_BYTES, counter)


def _counter_on_device(stream: Any, arguments: Sequence[Argument]) -> Buffer:
    """Made on the launch's stream, so that it is 0 before the kernel starts and is not reused before it ends."""
    torch = importlib.import_module("torch")
    if stream is not None and not isinstance(stream, torch.npu.Stream):
        message = "a kernel that calls grid.sync needs memory of its own, which torch cannot tie to a bare handle"
        raise error("launch-value", calling_line(), message, "pass a torch.npu.Stream or None")
    homes = (each.owner.device for each in arguments if isinstance(each, Buffer) and each.owner is not None)
    device = next(homes, "npu")
    with torch.npu.stream(stream):
        counter = torch.zeros(1, dtype=torch.int64, device=device)
    return Buffer(_COUNTER, counter.data_ptr(), _COUNTER_BYTES, counter)
