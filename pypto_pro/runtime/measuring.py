"""Measures how long a launch takes on an NPU."""

from __future__ import annotations

import importlib
import statistics
from collections.abc import Sequence
from typing import Any

from backend_cce.source import KernelSource
from pypto_pro.core.chips import DEFAULT_CHIP
from pypto_pro.runtime import cores
from pypto_pro.runtime.launch import Argument, Launcher
from pypto_pro.runtime.scratch import DeviceScratch

_REPEATS = 7
_FLUSH_BYTES = 2 * DEFAULT_CHIP.l2_bytes


def microseconds(
    launcher: Launcher, source: KernelSource, blocks: int, stream: Any, arguments: Sequence[Argument]
) -> float:
    """The median of several launches, each from a cold L2. They write to copies of the arguments."""
    torch = importlib.import_module("torch")
    npu = torch.npu
    device = cores.device_index(npu, arguments)
    if not isinstance(stream, npu.Stream):  # events cannot be recorded on a bare handle
        stream = npu.current_stream(device)
    npu.synchronize(device)  # the arguments may come from another stream
    with npu.device(device), npu.stream(stream):
        scratch = DeviceScratch(source, arguments)
        filler = torch.empty(_FLUSH_BYTES, dtype=torch.uint8, device=torch.device("npu", device))
        launcher.launch(blocks, stream, scratch.arguments)  # the first also loads the kernel's code
        events = []
        for _ in range(_REPEATS):
            start, end = npu.Event(enable_timing=True), npu.Event(enable_timing=True)
            scratch.reset()
            # This also keeps the device busy while the host queues the launch, so the host's time is not counted.
            filler.zero_()
            start.record(stream)
            launcher.launch(blocks, stream, scratch.arguments)
            end.record(stream)
            events.append((start, end))
        npu.synchronize(device)
    return 1000 * float(statistics.median(start.elapsed_time(end) for start, end in events))


def device_of(arguments: Sequence[Argument]) -> tuple[str, int, int]:
    """The name of the NPU that holds them, and its numbers of cube and vector cores."""
    npu = importlib.import_module("torch").npu
    properties = npu.get_device_properties(cores.device_index(npu, arguments))
    return properties.name, properties.cube_core_num, properties.vector_core_num
