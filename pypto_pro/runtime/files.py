"""Writes a file in a folder of the user's."""

from __future__ import annotations

import os
import shutil
from pathlib import Path


def replace(path: Path, data: bytes, *, durable: bool = False) -> None:
    """By renaming: a reader sees the old file or the new, and nothing is written through a link.

    A file keeps its permissions. With `durable`, the data is on the disk before it takes the name.
    """
    partial = path.with_name(f".pypto-pro-{os.urandom(8).hex()}.partial")
    file = partial.open("xb")
    try:
        with file:
            if path.is_file():
                shutil.copymode(path, partial)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_free_for(path: Path, data: bytes) -> bool:
    """Whether putting `data` there would lose nothing."""
    if not os.path.lexists(path):
        return True
    return path.is_file() and not path.is_symlink() and path.read_bytes() == data
