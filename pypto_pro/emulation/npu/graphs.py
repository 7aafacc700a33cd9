"""Graphs: launches and operators that are captured once, and replayed on the same memory."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.emulation import capture, ordering
from pypto_pro.emulation.npu import streams

Pool = tuple[int, int]

_pools = itertools.count(1)


def graph_pool_handle() -> Pool:
    """Sharing a pool changes nothing here: each graph keeps all its tensors."""
    return 0, next(_pools)


class NPUGraph:
    def __init__(self) -> None:
        self._pool = graph_pool_handle()
        self._steps: list[Callable[[], None]] | None = None

    def capture_begin(self, pool: Pool | None = None, capture_error_mode: str = "global") -> None:
        stream = streams.id_of(None)
        if capture.active is not None:
            raise _misuse("another graph is being captured", "end that capture first")
        if self._steps is not None:
            raise _misuse("this graph has been captured already", "make a new NPUGraph, or reset() this one")
        if stream == ordering.DEFAULT_STREAM:
            raise _misuse("the default stream cannot be captured", "use `with torch.npu.graph(g):`")
        self._pool = pool or self._pool
        capture.active = capture.Capture({stream})

    def capture_end(self) -> None:
        if capture.active is None:
            raise _misuse("no graph is being captured", "call capture_begin() first")
        self._steps = capture.active.steps
        capture.active = None

    def replay(self) -> None:
        """Do the captured work on the current stream, in the order in which it was captured."""
        if self._steps is None:
            raise _misuse("this graph has no finished capture", "use `with torch.npu.graph(g):` first")
        if streams.is_current_stream_capturing():
            raise _misuse("a graph cannot be replayed during a capture", "capture its work again")
        for step in self._steps:
            step()

    def reset(self) -> None:
        self._steps = None

    def pool(self) -> Pool:
        return self._pool


@contextlib.contextmanager
def graph(
    npu_graph: NPUGraph,
    pool: Pool | None = None,
    stream: streams.Stream | None = None,
    auto_dispatch_capture: bool = False,
    capture_error_mode: str = "global",
) -> Iterator[None]:
    """Capture the block's work, on `stream` or on a stream of its own."""
    if capture.active is None:
        streams.synchronize()
    with _capture_stream() if stream is None else stream:
        npu_graph.capture_begin(pool, capture_error_mode)
        try:
            yield
        except BaseException:
            capture.active = None  # half a graph must not be replayed
            raise
        npu_graph.capture_end()


@functools.cache
def _capture_stream() -> streams.Stream:
    return streams.Stream()


def _misuse(message: str, help: str) -> Exception:
    return error("graph-capture", calling_line(), message, help)
