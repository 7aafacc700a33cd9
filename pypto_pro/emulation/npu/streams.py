"""Streams and events. Work is done when it is submitted, so a wait returns at once, and only tells `ordering`."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from typing import Any

import torch

from pypto_pro.emulation import capture, ordering
from pypto_pro.emulation.cards import Device, check_device
from pypto_pro.emulation.compiling import untraced

_CURRENT = "pypto_pro.current_stream"
"""A key in torch's thread-local state, which autograd's threads inherit from the caller of `backward`."""


class _Interrupted(threading.local):
    """The streams to go back to, as this thread leaves its `with` blocks."""

    def __init__(self) -> None:
        self.streams: list[Stream] = []


_interrupted = _Interrupted()


class Event:
    def __init__(self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False):
        self._enable_timing = enable_timing
        self._time: float | None = None
        self._clock: ordering.Clock = {}
        self._capture: capture.Capture | None = None

    @untraced
    def record(self, stream: Stream | None = None) -> None:
        self._time = time.perf_counter()
        self._clock = ordering.snapshot(id_of(stream))
        self._capture = capture.on_stream(id_of(stream))

    @untraced
    def wait(self, stream: Stream | None = None) -> None:
        ordering.stream_waits(id_of(stream), self._clock)
        if self._capture:
            self._capture.streams.add(id_of(stream))

    @untraced
    def synchronize(self) -> None:
        if self._capture and self._capture is capture.active:
            capture.refuse_wait("Event.synchronize")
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
        if joined := capture.on_stream(id_of(stream)):
            joined.streams.add(self.stream_id)

    @untraced
    def synchronize(self) -> None:
        if capture.on_stream(self.stream_id):
            capture.refuse_wait("Stream.synchronize")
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
    if capture.active:
        capture.refuse_wait("torch.npu.synchronize")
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
    return capture.on_stream(id_of(None)) is not None
