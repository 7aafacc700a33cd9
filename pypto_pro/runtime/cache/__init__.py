"""Keeps what has been built, in a per-user folder, under a hash of all that went into it."""

from __future__ import annotations

import contextlib
import errno
import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.runtime.cache import entries, limit, privacy

Key = Iterable[str | bytes]
Build = Callable[[Path], object]

_LAYOUT = "2"
"""Keeps entries apart from those of versions that lay them out otherwise."""
_FULL = (errno.ENOSPC, errno.EDQUOT)
_CANNOT_WRITE = (*_FULL, errno.EROFS)


def root() -> Path:
    if chosen := os.environ.get("PYPTO_PRO_CACHE"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    # Not platformdirs: its import would add 3 ms to each process's first kernel.
    base = os.environ.get("XDG_CACHE_HOME", "")
    # The XDG specification has a relative path ignored.
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "pypto_pro").absolute()


@contextlib.contextmanager
def held(kind: str, key: Key, build: Build, notice: str = "") -> Iterator[Path]:
    """The folder that `build` filled for `key`. Neither the size limit nor `clear` removes it while it is held.

    `build` is called, with an empty folder, only if there is none yet or it is damaged. That folder is then renamed,
    so nothing in it may depend on its path. `notice` is shown by every process that has to wait for the build.
    """
    folder = _folder(kind, key)
    with contextlib.ExitStack() as holding:
        if not entries.hold(folder, holding):
            _make(folder, build, notice, holding)
        yield folder


@contextlib.contextmanager
def held_if_there(kind: str, key: Key) -> Iterator[Path | None]:
    """The same, with nothing built."""
    folder = _folder(kind, key)
    with contextlib.ExitStack() as holding:
        yield folder if entries.hold(folder, holding) else None


def cached(kind: str, key: Key, build: Build) -> Path:
    """As `held`, but free to be removed."""
    with held(kind, key, build) as folder:
        return folder


def kept_bytes(kind: str, key: Key, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for `key`. It is quick to make again, so a cache that cannot be used is no error here."""
    make = functools.cache(make)
    try:
        with held(kind, key, lambda new: (new / "data").write_bytes(make())) as folder:
            return (folder / "data").read_bytes()
    except (OSError, PyptoProError):
        return make()


def clear() -> tuple[list[entries.Entry], list[entries.Entry]]:
    """Remove every entry that is not in use. Returns those removed and those left."""
    removed: list[entries.Entry] = []
    left: list[entries.Entry] = []
    try:
        for entry in entries.find(root()):
            (removed if entries.remove(entry.folder) else left).append(entry)
        entries.sweep(root())
        limit.forget(root())
    except OSError as failure:
        raise error("cache", calling_line(), f"cannot clear {root()}: {failure.strerror}") from None
    return removed, left


def digest(key: Key) -> str:
    state = hashlib.sha256()
    for part in key:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:32]


def _folder(kind: str, key: Key) -> Path:
    folder = root() / kind / digest([_LAYOUT, *key])
    privacy.require_private(folder.parents[1], folder.parent, folder)
    return folder


def _make(folder: Path, build: Build, notice: str, holding: contextlib.ExitStack) -> None:
    most = limit.chosen()
    top = folder.parents[1]
    with contextlib.ExitStack() as building:
        with _explained():
            top.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.parent.mkdir(mode=0o755, exist_ok=True)
            privacy.require_private(top, folder.parent)  # another user may have made them first
            if notice and os.access(folder.parent, os.W_OK):
                print(f"pypto_pro: {notice}", file=sys.stderr)
            building.enter_context(entries.building(folder))
            if entries.hold(folder, holding):
                return
            partial = entries.start(folder)
        try:
            build(partial)
        except (OSError, PyptoProError) as failure:
            _blame_the_folder(failure, partial)
            raise
        with _explained():
            entries.publish(partial, folder, holding)
    limit.count(top, folder, most)


def _blame_the_folder(failure: Exception, partial: Path) -> None:
    """A build that failed for want of a place to write must not look like a fault of the kernel or the compiler."""
    if not partial.is_dir():
        raise error("cache", calling_line(), f"{root()} was deleted during a build", "launch again") from None
    for code in _CANNOT_WRITE:
        if os.strerror(code) in str(failure):  # in Python's words or a compiler's
            raise _unusable(code) from None


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        raise _unusable(failure.errno or errno.EIO) from None


def _unusable(code: int) -> PyptoProError:
    advice = "set PYPTO_PRO_CACHE to a local folder you can write to"
    if code in _FULL:
        advice = f"make room, as `pypto-pro cache clear` does, or {advice}"
    return error("cache", calling_line(), f"cannot use {root()} as the build cache: {os.strerror(code)}", advice)
