"""`torch.npu` for the emulated device."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from pypto_pro.core.chips import current_chip
from pypto_pro.emulation import cards
from pypto_pro.emulation.cards import Device, check_device
from pypto_pro.emulation.generator import default_generator
from pypto_pro.emulation.npu import amp, limits, memory, npugraph_ex, random
from pypto_pro.emulation.npu.amp import (
    get_amp_supported_dtype,
    get_autocast_dtype,
    is_autocast_enabled,
    set_autocast_dtype,
    set_autocast_enabled,
)
from pypto_pro.emulation.npu.graphs import NPUGraph, graph, graph_pool_handle
from pypto_pro.emulation.npu.limits import (
    get_device_limit,
    get_stream_limit,
    reset_stream_limit,
    set_device_limit,
    set_stream_limit,
)
from pypto_pro.emulation.npu.memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    memory_stats_as_nested_dict,
    memory_summary,
    reset_accumulated_memory_stats,
    reset_max_memory_allocated,
    reset_peak_memory_stats,
)
from pypto_pro.emulation.npu.random import (
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from pypto_pro.emulation.npu.streams import (
    Event,
    Stream,
    current_stream,
    default_stream,
    is_current_stream_capturing,
    set_stream,
    stream,
    synchronize,
)

__all__ = [
    "Event",
    "NPUGraph",
    "Stream",
    "amp",
    "config",
    "current_device",
    "current_stream",
    "default_generators",
    "default_stream",
    "device",
    "device_count",
    "empty_cache",
    "get_amp_supported_dtype",
    "get_autocast_dtype",
    "get_device_limit",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "get_rng_state_all",
    "get_stream_limit",
    "graph",
    "graph_pool_handle",
    "init",
    "initial_seed",
    "is_autocast_enabled",
    "is_available",
    "is_bf16_supported",
    "is_current_stream_capturing",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_stats_as_nested_dict",
    "memory_summary",
    "npugraph_ex",
    "random",
    "reset_accumulated_memory_stats",
    "reset_max_memory_allocated",
    "reset_peak_memory_stats",
    "reset_stream_limit",
    "seed",
    "seed_all",
    "set_autocast_dtype",
    "set_autocast_enabled",
    "set_compile_mode",
    "set_device",
    "set_device_limit",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "set_stream_limit",
    "stream",
    "synchronize",
]

is_emulated = True
"""How the runtime, and programs, tell this module from the real one."""

_initialized = True
"""Activation checkpointing restores the device's generator only if this is set."""

_has_limits = limits.any_is_set
"""Spares most launches the questions that a real device must be asked."""

config = SimpleNamespace(allow_internal_format=True)
default_generators = (default_generator,)


def __getattr__(name: str) -> Any:
    if name == "_submit":  # for the runtime, which the device does not import until a kernel is launched
        globals()[name] = importlib.import_module("pypto_pro.emulation.launches").submit
        return globals()[name]
    if name == "_live_memory":  # for the runtime too
        return importlib.import_module("pypto_pro.emulation.allocator").live_memory
    raise AttributeError(f"torch.npu.{name} is not part of pypto_pro's emulated npu device")


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    total_memory: int
    cube_core_num: int
    vector_core_num: int
    multi_processor_count: int


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def is_bf16_supported(including_emulation: bool = False) -> bool:
    return True


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def get_device_properties(device: Device = None) -> DeviceProperties:
    check_device(device)
    chip = current_chip()
    return DeviceProperties(chip.device_name, memory.TOTAL_BYTES, chip.cube_cores, chip.vector_cores, chip.vector_cores)


def get_device_name(device: Device = None) -> str:
    return get_device_properties(device).name


def set_device(device: Device) -> None:
    # Index 0 may come from a tensor's label, or from current_device, and then means the selected card.
    cards.selected = check_device(device) or cards.selected


@contextlib.contextmanager
def device(device: Device) -> Iterator[None]:
    previous = cards.selected
    set_device(device)
    try:
        yield
    finally:
        cards.selected = previous


def init() -> None:
    """The device is always ready."""


def set_compile_mode(jit_compile: bool = False) -> None:
    """torch's operators run on the CPU in either mode."""


def _is_in_bad_fork() -> bool:
    return False
