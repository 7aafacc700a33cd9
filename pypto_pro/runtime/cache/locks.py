"""File locks, which hold between threads as between processes, and end with a process however it dies.

The filelock package does not serve here: its readers must write, and a read-only cache has to work.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def shared(path: Path) -> Iterator[int]:
    """Gives the file's descriptor. This works in a read-only folder."""
    with _locked(path, os.O_RDONLY, fcntl.LOCK_SH) as file:
        yield file


@contextlib.contextmanager
def exclusive(path: Path, *, create: bool = True, wait: bool = True) -> Iterator[int]:
    """The holder may delete the file. If another holds it and `wait` is false, this raises BlockingIOError."""
    flags = os.O_RDWR | os.O_CREAT if create else os.O_RDWR
    operation = fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB
    with _locked(path, flags, operation) as file:
        yield file


@contextlib.contextmanager
def _locked(path: Path, flags: int, operation: int) -> Iterator[int]:
    while True:
        file = os.open(path, flags | os.O_NOFOLLOW, 0o666)
        try:
            fcntl.flock(file, operation)
            if _is_still_at(path, file):
                yield file
                return
        finally:
            # Closing would not release it while a child that was forked meanwhile lives.
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_UN)
            os.close(file)


def _is_still_at(path: Path, file: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(file))
    except FileNotFoundError:
        return False
