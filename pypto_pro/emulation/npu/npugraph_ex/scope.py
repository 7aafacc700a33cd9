"""Settings that hold for a `with` block."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

import torch

from pypto_pro.emulation.compiling import untraced
from pypto_pro.emulation.npu import limits
from pypto_pro.emulation.npu.streams import Stream, current_stream


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.outer_limits: list[tuple[Stream, limits.Limit | None]] = []
        """What to go back to, for which stream, as this thread leaves its `with` blocks."""
        self.is_in_npugraph = False
        """Other backends would drop a scope from their graphs, so under them it breaks the graph."""


state = _ThreadState()


@contextlib.contextmanager
def limit_core_num(op_aicore_num: int, op_vectorcore_num: int, stream: Stream | None = None) -> Iterator[None]:
    """Limit the cube and vector cores of `stream`, or of the current one."""
    enter, leave = (enter_node, leave_node) if state.is_in_npugraph else (enter_limit, leave_limit)
    enter(op_aicore_num, op_vectorcore_num, stream)
    try:
        yield
    finally:
        leave()


@untraced
def enter_limit(cube_num: int, vector_num: int, stream: Stream | None) -> None:
    if stream is None:
        stream = current_stream()
    before = limits.of_streams.get(stream.stream_id)
    limits.set_stream_limit(stream, cube_num, vector_num)
    state.outer_limits.append((stream, before))


@untraced
def leave_limit() -> None:
    stream, before = state.outer_limits.pop()
    limits.reset_stream_limit(stream)
    if before:
        limits.of_streams[stream.stream_id] = before


# The same two as nodes of a graph, which do nothing while it is being traced.
def enter_node(cube_num: int, vector_num: int, stream: Stream | None) -> None:
    if not torch._guards.active_fake_mode():
        enter_limit(cube_num, vector_num, stream)


def leave_node() -> None:
    if not torch._guards.active_fake_mode():
        leave_limit()
