"""Streams and events. Work is done when it is submitted, so a wait returns at once, and only tells `ordering`."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from typing import Any

import torch

from pypto_pro.core.chips import DEFAULT_CHIP
from pypto_pro.emulation import ordering
from pypto_pro.emulation.cards import Device, check_device
from pypto_pro.emulation.compiling import untraced

_CURRENT = "pypto_pro.current_stream"
"""A key in torch's thread-local state, which autograd's threads inherit from the caller of `backward`."""


class _Interrupted(threading.local):
    """The streams to go back to, as this thread leaves its `with` blocks."""

    def __init__(self) -> None:
        self.streams: list[Stream] = []


_interrupted = _Interrupted()
_limits: dict[int, dict[str, int]] = {}


class Event:
    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False):
        self._enable_timing = enable_timing
        self._time: float | None = None
        self._clock: ordering.Clock = {}

    @untraced
    def record(self, stream: Stream | None = None) -> None:
        self._time = time.perf_counter()
        self._clock = ordering.snapshot(id_of(stream))

    @untraced
    def wait(self, stream: Stream | None = None) -> None:
        ordering.stream_waits(id_of(stream), self._clock)

    @untraced
    def synchronize(self) -> None:
        ordering.host_waits(self._clock)

    def query(self) -> bool:
        """A program that is told that the work is done may rely on it."""
        self.synchronize()
        return True

    def elapsed_time(self, end_event: Event) -> float:
        """Milliseconds on the host, which say nothing about a real device."""
        if self._time is None or end_event._time is None or not (self._enable_timing and end_event._enable_timing):
            raise RuntimeError("both events must be made with enable_timing=True and recorded")
        self.synchronize()
        end_event.synchronize()
        return (end_event._time - self._time) * 1000


class Stream(torch.Stream):
    _ids = itertools.count(ordering.DEFAULT_STREAM)
    _latest_id = ordering.DEFAULT_STREAM

    def __new__(cls, device: Device = None, priority: int = 0) -> Stream:
        check_device(device)
        kind = torch._C._autograd.DeviceType.PrivateUse1.value
        return super().__new__(cls, stream_id=next(cls._ids), device_index=0, device_type=kind)

    def __init__(self, device: Device = None, priority: int = 0):
        self.npu_stream = self._as_parameter_ = self.stream_id
        self.priority = priority
        Stream._latest_id = self.stream_id

    @untraced
    def __enter__(self) -> Stream:
        _interrupted.streams.append(current_stream())
        set_stream(self)
        return self

    @untraced
    def __exit__(self, *exception: object) -> None:
        set_stream(_interrupted.streams.pop())

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Any) -> None:
        event.wait(self)

    @untraced
    def wait_stream(self, stream: Any) -> None:
        ordering.stream_waits(self.stream_id, ordering.snapshot(id_of(stream)))

    @untraced
    def synchronize(self) -> None:
        ordering.host_waits(ordering.snapshot(self.stream_id))

    def query(self) -> bool:
        self.synchronize()
        return True


_DEFAULT_STREAM = Stream()


def has_side_streams() -> bool:
    return Stream._latest_id != ordering.DEFAULT_STREAM


def id_of(stream: Any) -> int:
    """Of anything that a launch takes as its stream."""
    if stream is None:
        stream = current_stream()
    if isinstance(stream, torch.Stream):
        return stream.stream_id
    handle = stream.npu_stream if hasattr(stream, "npu_stream") else stream._as_parameter_
    return getattr(handle, "value", handle) or ordering.DEFAULT_STREAM


@untraced
def synchronize(device: Device = None) -> None:
    check_device(device)
    ordering.host_waits_for_device()


def default_stream(device: Device = None) -> Stream:
    check_device(device)
    return _DEFAULT_STREAM


@untraced
def current_stream(device: Device = None) -> Stream:
    if torch._C._is_key_in_tls(_CURRENT):
        check_device(device)
        return torch._C._get_obj_in_tls(_CURRENT)  # type: ignore[no-any-return]
    return default_stream(device)


@untraced
def set_stream(stream: Stream | None) -> None:
    if stream is None:
        return
    if stream.stream_id == ordering.DEFAULT_STREAM:
        torch._C._remove_obj_from_tls(_CURRENT)
    else:
        torch._C._stash_obj_in_tls(_CURRENT, stream)


def stream(stream: Stream | None) -> contextlib.AbstractContextManager[object]:
    return contextlib.nullcontext() if stream is None else stream


def is_current_stream_capturing() -> bool:
    return False


def get_stream_limit(stream: Stream) -> dict[str, int]:
    all_cores = {"cube_core_num": DEFAULT_CHIP.cube_cores, "vector_core_num": DEFAULT_CHIP.vector_cores}
    return all_cores | _limits.get(stream.stream_id, {})


def set_stream_limit(stream: Stream, cube_num: int = -1, vector_num: int = -1) -> None:
    cubes, vectors = DEFAULT_CHIP.cube_cores, DEFAULT_CHIP.vector_cores
    if not (-1 <= cube_num <= cubes and -1 <= vector_num <= vectors):
        raise ValueError(f"the device has {cubes} cube and {vectors} vector cores")
    given = {"cube_core_num": cube_num, "vector_core_num": vector_num}
    _limits.setdefault(stream.stream_id, {}).update({name: count for name, count in given.items() if count != -1})


def reset_stream_limit(stream: Stream) -> None:
    _limits.pop(stream.stream_id, None)
