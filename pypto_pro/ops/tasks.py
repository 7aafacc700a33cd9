"""Order between kernels that a graph has fused into one. These are spelt `pl.system.<name>`."""

from __future__ import annotations

from pypto_pro.ops.sync import SYSTEM
from pypto_pro.schema import macro

__all__ = ["set_next_task_start", "wait_pre_task_end"]


@macro(prefix=SYSTEM)
def wait_pre_task_end(*, force: bool = True) -> None:
    """In a fused kernel, wait for the one before it.

    Our kernels are never fused, so the stream has already waited, and this emits nothing.
    """


@macro(prefix=SYSTEM)
def set_next_task_start(*, force: bool = True) -> None:
    """In a fused kernel, let the next one start.

    Our kernels are never fused, so the next starts when this one ends, and this emits nothing.
    """
