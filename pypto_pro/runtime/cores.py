"""How many blocks a launch starts, given the cores that its stream may use. Both targets follow this."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from backend_cce.source import KernelSource
from pypto_pro._errors import error
from pypto_pro.core.chips import current_chip
from pypto_pro.core.diagnostics import calling_line, listing
from pypto_pro.core.machine import MAX_BLOCKS, Core
from pypto_pro.runtime.launch import Argument, Buffer
from pypto_pro.runtime.target import npu_module

CoreCounts = Mapping[Core, int]


def block_count(
    requested: int | None, source: KernelSource, stream: Any, arguments: Sequence[Argument], target: str
) -> int:
    """`requested` is None for a launch without brackets."""
    if requested is None and not source.reads_block_count:
        requested = 1
    if requested is None or _may_be_limited(target):
        on_chip, allowed = _cores(stream, arguments, target)
        if requested is None:
            requested = blocks_at_once(source.cores, on_chip)
        requested = _within_limit(requested, source, on_chip, allowed)
    if requested > MAX_BLOCKS:
        message = f"the block count must be in [1, {MAX_BLOCKS}], not {requested}"
        raise error("launch-value", calling_line(), message, "let each block loop over its share of the work")
    return requested


def blocks_at_once(kinds: Collection[Core], cores: CoreCounts) -> int:
    """How many blocks these cores hold. A block with both kinds takes a cube core and two vector cores."""
    if Core.CUBE not in kinds:
        return cores[Core.VECTOR]
    if Core.VECTOR not in kinds:
        return cores[Core.CUBE]
    return min(cores[Core.CUBE], cores[Core.VECTOR] // 2)


def room_for_blocks(source: KernelSource, stream: Any, arguments: Sequence[Argument], target: str) -> int:
    """How many blocks of this launch can run at once."""
    _, allowed = _cores(stream, arguments, target)
    return blocks_at_once(source.cores, allowed)


def device_index(npu: Any, arguments: Sequence[Argument]) -> int:
    homes = (each.owner.device.index for each in arguments if isinstance(each, Buffer) and each.owner is not None)
    return int(next(homes, npu.current_device()))


def device_cores(npu: Any, device: int) -> CoreCounts:
    properties = npu.get_device_properties(device)
    return {Core.CUBE: properties.cube_core_num, Core.VECTOR: properties.vector_core_num}


def allowed_cores(npu: Any, stream: Any, device: int) -> CoreCounts:
    """Asked anew each time, since a scope may have changed the limit."""
    if isinstance(stream, npu.Stream) and hasattr(npu, "get_stream_limit"):
        limit = npu.get_stream_limit(stream)
    elif hasattr(npu, "get_device_limit"):  # torch_npu cannot be asked about a bare handle
        limit = npu.get_device_limit(device)
    else:
        return device_cores(npu, device)
    return {Core.CUBE: limit["cube_core_num"], Core.VECTOR: limit["vector_core_num"]}


def _may_be_limited(target: str) -> bool:
    if target != "cpu":
        return True
    npu = npu_module()
    return bool(getattr(npu, "is_emulated", False) and npu._has_limits())


def _cores(stream: Any, arguments: Sequence[Argument], target: str) -> tuple[CoreCounts, CoreCounts]:
    """Those on the chip, and those that the launch may use."""
    if not _may_be_limited(target):
        chip = current_chip()
        cores = {Core.CUBE: chip.cube_cores, Core.VECTOR: chip.vector_cores}
        return cores, cores
    npu = npu_module()
    device = 0 if target == "cpu" else device_index(npu, arguments)
    if stream is None:
        stream = npu.current_stream(device)
    return device_cores(npu, device), allowed_cores(npu, stream, device)


def _within_limit(requested: int, source: KernelSource, on_chip: CoreCounts, allowed: CoreCounts) -> int:
    room = blocks_at_once(source.cores, allowed)
    is_limited = room < blocks_at_once(source.cores, on_chip)
    if not is_limited or requested <= room:
        return requested
    if room and source.reads_block_count:
        return room
    limit = listing((f"{allowed[core]} {core.value}" for core in source.cores), "and")
    message = f"the stream's limit of {limit} cores leaves room for {room} of the {requested} blocks"
    advice = "raise the limit"
    if room:
        # With fewer blocks, it would leave the work of the others undone.
        message += ", and the kernel never reads pl.get_block_num()"
        advice += ", or share the work with pl.range(pl.get_block_idx(), n, pl.get_block_num())"
    raise error("core-limit", calling_line(), message, advice)
