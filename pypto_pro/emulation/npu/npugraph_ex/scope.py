"""Settings that hold for a `with` block."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from pypto_pro.emulation.npu import limits
from pypto_pro.emulation.npu.streams import Stream, current_stream


@contextlib.contextmanager
def limit_core_num(op_aicore_num: int, op_vectorcore_num: int, stream: Stream | None = None) -> Iterator[None]:
    """Limit the cube and vector cores of `stream`, or of the current one."""
    if stream is None:
        stream = current_stream()
    before = limits.of_streams.get(stream.stream_id)
    limits.set_stream_limit(stream, op_aicore_num, op_vectorcore_num)
    try:
        yield
    finally:
        limits.reset_stream_limit(stream)
        if before:
            limits.of_streams[stream.stream_id] = before
