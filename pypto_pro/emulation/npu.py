"""`torch.npu` for the emulated device. Work is done when it is submitted, so there is never anything to wait for."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from pypto_pro.machine import CUBE_CORES, VECTOR_CORES

is_emulated = True
"""How the runtime, and programs, tell this module from the real one."""

Device = torch.device | str | int | None


def __getattr__(name: str) -> Any:
    raise AttributeError(f"torch.npu.{name} is not part of pypto_pro's emulated npu device")


# The device


@dataclass(frozen=True)
class DeviceProperties:
    name: str = "Ascend950PR_9579"
    total_memory: int = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cube_core_num: int = CUBE_CORES
    vector_core_num: int = VECTOR_CORES
    multi_processor_count: int = VECTOR_CORES


def check_device(device: Device) -> None:
    """Programs often name their own card of a shared server, so any index is taken to mean the only device."""
    if isinstance(device, str | torch.device):
        device = torch.device(device)
        if device.type != "npu":
            raise ValueError(f"Expected a npu device, but got: {device}")
        device = device.index
    if device is not None and device > 0:
        warnings.warn(f"there is one emulated device, so npu:{device} means npu:0", stacklevel=1)  # shown once


def is_available() -> bool:
    return True


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0


def get_device_properties(device: Device = None) -> DeviceProperties:
    check_device(device)
    return DeviceProperties()


def get_device_name(device: Device = None) -> str:
    return get_device_properties(device).name


def set_device(device: Device) -> None:
    check_device(device)


def synchronize(device: Device = None) -> None:
    check_device(device)


def device(device: Device) -> contextlib.AbstractContextManager[None]:
    check_device(device)
    return contextlib.nullcontext()


def init() -> None:
    """The device is always ready."""


def empty_cache() -> None:
    """Memory goes back to the host as soon as it is free."""


def set_compile_mode(jit_compile: bool = False) -> None:
    """torch's operators run on the CPU in either mode."""


def get_amp_supported_dtype() -> list[torch.dtype]:
    """None, so that `torch.autocast("npu")` warns and turns itself off."""
    return []


def _is_in_bad_fork() -> bool:
    return False


is_initialized = is_bf16_supported = is_available
config = SimpleNamespace(allow_internal_format=True)


# Random numbers, which come from the CPU's generator


def manual_seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def seed() -> None:
    torch.default_generator.seed()


def initial_seed() -> int:
    return torch.default_generator.initial_seed()


def get_rng_state(device: Device = None) -> torch.Tensor:
    check_device(device)
    return torch.default_generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    check_device(device)
    torch.default_generator.set_state(new_state)


manual_seed_all, seed_all = manual_seed, seed


# Streams and events


class Event:
    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False):
        self._enable_timing = enable_timing
        self._time: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        """Milliseconds on the host, which say nothing about a real device."""
        if self._time is None or end_event._time is None or not (self._enable_timing and end_event._enable_timing):
            raise RuntimeError("both events must be made with enable_timing=True and recorded")
        return (end_event._time - self._time) * 1000

    def query(self) -> bool:
        return True

    def wait(self, stream: Stream | None = None) -> None: ...

    def synchronize(self) -> None: ...


class Stream(torch.Stream):
    _ids = itertools.count()

    def __new__(cls, device: Device = None, priority: int = 0) -> Stream:
        check_device(device)
        kind = torch._C._autograd.DeviceType.PrivateUse1.value
        return super().__new__(cls, stream_id=next(cls._ids), device_index=0, device_type=kind)

    def __init__(self, device: Device = None, priority: int = 0):
        self.npu_stream = self._as_parameter_ = self.stream_id
        self.priority = priority

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    def wait_event(self, event: Any) -> None: ...

    def wait_stream(self, stream: Any) -> None: ...

    def synchronize(self) -> None: ...


_limits: dict[int, dict[str, int]] = {}
_thread = threading.local()


def get_stream_limit(stream: Stream) -> dict[str, int]:
    return {"cube_core_num": CUBE_CORES, "vector_core_num": VECTOR_CORES} | _limits.get(stream.stream_id, {})


def set_stream_limit(stream: Stream, cube_num: int = -1, vector_num: int = -1) -> None:
    if not (-1 <= cube_num <= CUBE_CORES and -1 <= vector_num <= VECTOR_CORES):
        raise ValueError(f"the device has {CUBE_CORES} cube and {VECTOR_CORES} vector cores")
    given = {"cube_core_num": cube_num, "vector_core_num": vector_num}
    _limits.setdefault(stream.stream_id, {}).update({name: count for name, count in given.items() if count != -1})


def reset_stream_limit(stream: Stream) -> None:
    _limits.pop(stream.stream_id, None)


def default_stream(device: Device = None) -> Stream:
    check_device(device)
    return _DEFAULT_STREAM


def current_stream(device: Device = None) -> Stream:
    return getattr(_thread, "stream", default_stream(device))


def set_stream(stream: Stream | None) -> None:
    if stream is not None:
        _thread.stream = stream


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    previous = current_stream()
    set_stream(stream)
    try:
        yield
    finally:
        set_stream(previous)


def is_current_stream_capturing() -> bool:
    return False


_DEFAULT_STREAM = Stream()
