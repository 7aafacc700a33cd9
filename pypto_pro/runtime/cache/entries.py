"""The cache on disk: how an entry is made, checked, told from other files and removed.

    KIND/HASH/                an entry. Whoever uses it holds a shared lock on its record
    KIND/HASH/pypto-record    the size and checksum of each file. Its time is that of the entry's last use
    KIND/HASH.pypto-lock      held by whoever builds the entry
    KIND/HASH.pypto-partial/  where it is built

PYPTO_PRO_CACHE may name a folder that holds other things too, so nothing else is ever counted or removed.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pypto_pro.runtime.cache import locks, privacy

_RECORD, _LOCK, _PARTIAL = "pypto-record", ".pypto-lock", ".pypto-partial"
_NAME = re.compile(rf"[0-9a-f]{{32}}({re.escape(_LOCK)}|{re.escape(_PARTIAL)})?")
_BLOCK = 4096
_PIECE = 64 * 1024


class Entry(NamedTuple):
    last_used: int
    folder: Path
    size: int


def hold(folder: Path, holding: contextlib.ExitStack) -> bool:
    """Whether the entry is there and whole. If so, it is not removed until `holding` is closed."""
    with contextlib.suppress(OSError, ValueError, TypeError), contextlib.ExitStack() as attempt:
        record = attempt.enter_context(locks.shared(folder / _RECORD))
        # Loading a truncated library kills the process, so this cannot wait for a failure.
        files = json.loads(os.read(record, os.fstat(record).st_size))
        if all(_checksum(folder / name) == checksum for name, checksum in files):
            with contextlib.suppress(OSError):  # a read-only cache
                os.utime(record)
            holding.push(attempt.pop_all())
            return True
    return False


@contextlib.contextmanager
def building(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """The sole right to build an entry. When it ends, nothing is left of this build or of a killed one."""
    lock = folder.with_suffix(_LOCK)
    with locks.exclusive(lock, wait=wait):
        try:
            yield
        finally:
            shutil.rmtree(folder.with_suffix(_PARTIAL), ignore_errors=True)
            with contextlib.suppress(OSError):
                lock.unlink()


def start(folder: Path) -> Path:
    """An empty folder to build the entry in. A killed build's compiler may still be writing, so it is a new one."""
    shutil.rmtree(folder.with_suffix(_PARTIAL), ignore_errors=True)
    partial = folder.with_suffix(_PARTIAL) / os.urandom(4).hex()
    partial.parent.mkdir(mode=0o700, exist_ok=True)
    partial.mkdir()
    return partial


def publish(partial: Path, folder: Path, holding: contextlib.ExitStack) -> None:
    """Make what was built in `partial` the entry, in place of a damaged one, and hold it."""
    files = [(str(path.relative_to(partial)), _checksum(path)) for path in partial.rglob("*") if path.is_file()]
    (partial / _RECORD).write_text(json.dumps(files))
    for path in (partial, *partial.rglob("*")):  # whatever the umask
        if (mode := path.stat().st_mode) & privacy.OTHERS_WRITE:
            path.chmod(mode & ~privacy.OTHERS_WRITE)
    holding.enter_context(locks.shared(partial / _RECORD))
    with contextlib.ExitStack() as damaged:
        with contextlib.suppress(OSError):  # or whoever is removing it would go on in the new one
            damaged.enter_context(locks.shared(folder / _RECORD))
        with contextlib.suppress(FileNotFoundError):
            folder.rename(partial.with_suffix(".damaged"))
    partial.rename(folder)


def size(folder: Path) -> int:
    """The room that it takes on a usual file system."""
    total = 0
    for parent, _, names in os.walk(folder):
        total += _BLOCK
        for name in names:
            length = os.lstat(os.path.join(parent, name)).st_size
            total += math.ceil(length / _BLOCK) * _BLOCK
    return total


def find(root: Path) -> list[Entry]:
    """The entries, from the least recently used."""
    found = []
    for path in _with_our_names(root):
        with contextlib.suppress(OSError):  # no entry, or no longer one
            found.append(Entry((path / _RECORD).lstat().st_mtime_ns, path, size(path)))
    return sorted(found)


def remove(folder: Path) -> bool:
    """Remove an entry, unless it is in use."""
    record = folder / _RECORD
    try:
        with locks.exclusive(record, create=False, wait=False):
            # This writes nothing, as the disk may be full. Until the record goes, what is left is a damaged entry.
            for path in set(folder.iterdir()) - {record}:
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            record.unlink()
    except BlockingIOError:
        return False
    except FileNotFoundError:
        pass
    with contextlib.suppress(OSError):  # it may have been built again already
        folder.rmdir()
    return True


def sweep(root: Path) -> None:
    """Remove what killed builds have left."""
    for folder in {path.with_suffix("") for path in _with_our_names(root) if path.suffix}:
        with contextlib.suppress(OSError), building(folder, wait=False):
            pass


def _with_our_names(root: Path) -> Iterator[Path]:
    for kind in _children(root):
        if not kind.is_symlink():
            yield from (Path(e.path) for e in _children(kind.path) if _NAME.fullmatch(e.name) and not e.is_symlink())


def _children(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []


def _checksum(path: Path) -> str:
    length = checksum = 0
    with open(path, "rb", buffering=0) as file:
        # In pieces, since fresh memory for a whole precompiled header would take longer than its checksum.
        while piece := file.read(_PIECE):
            length += len(piece)
            checksum = zlib.crc32(piece, checksum)
    return f"{length} {checksum:08x}"
