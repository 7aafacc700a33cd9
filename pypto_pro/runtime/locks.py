"""The locks that the threads of a process share. A signal handler may take one that its thread already holds."""

from __future__ import annotations

import os
import threading

compiler = threading.RLock()
"""Compiling changes the process's recursion limit."""

chip = threading.RLock()
"""There is one model of the chip, and ctypes lets other threads run during a launch."""


def _acquire_all() -> None:
    compiler.acquire()
    chip.acquire()


def _release_all() -> None:
    chip.release()
    compiler.release()


# A child has no other threads, so what one of them had begun would never end there. A fork waits for it.
os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all)
