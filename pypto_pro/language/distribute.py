"""Upstream's kernels for several devices, which are not supported. Importing this works; using it does not."""

from typing import NoReturn

from pypto_pro.staging.builder import fail

_UPSTREAM_NAMES = {
    *("Protocol", "ReduceOp", "UrmaOption", "Window", "barrier", "buffer_channel"),
    *("channel", "create_window", "dump_topology", "remote_ptr", "remote_tensor"),
}


def __getattr__(name: str) -> NoReturn:
    message = f"pl.distribute.{name} is not supported: a kernel runs on one device"
    if name not in _UPSTREAM_NAMES:
        raise AttributeError(message)  # which tools that inspect modules rely on
    fail("unknown-operation", message, "exchange the data between launches, with torch.distributed")
