"""Keeps what has been built, in a per-user folder, under a hash of all that went into it."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pypto_pro._errors import error
from pypto_pro.diagnostics import calling_line


def root() -> Path:
    if chosen := os.environ.get("PYPTO_PRO_CACHE"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    base = os.environ.get("XDG_CACHE_HOME", "")
    # The XDG specification has a relative path ignored.
    return Path(base if os.path.isabs(base) else os.path.expanduser("~/.cache"), "pypto_pro").absolute()


def cached(kind: str, key: Iterable[str | bytes], build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for `key`. It is called, with an empty folder, only if there is none yet.

    The folder is renamed once `build` returns, so nothing in it may depend on its path.
    """
    folder = root() / kind / digest(key)
    if os.path.isdir(folder):
        return folder
    with _locked(folder) as lock:
        if not folder.is_dir():
            _publish(folder, build)
        # Whoever still waits on this file, or makes another, finds the folder. After a failure it has to stay.
        lock.unlink(missing_ok=True)
    return folder


def digest(key: Iterable[str | bytes]) -> str:
    state = hashlib.sha256()
    for part in key:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        state.update(len(data).to_bytes(8, "little") + data)
    return state.hexdigest()[:32]


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[Path]:
    path = folder.with_suffix(".lock")
    with _explained():
        root().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.parent.mkdir(exist_ok=True)
        file = path.open("w")
    with file:
        with _explained():
            fcntl.flock(file, fcntl.LOCK_EX)
        yield path


def _publish(folder: Path, build: Callable[[Path], object]) -> None:
    # A killed build's compiler may still be writing, so its folder is never used again.
    prefix = f"{folder.name}.partial-"
    for abandoned in folder.parent.glob(prefix + "*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with _explained():
        partial = Path(tempfile.mkdtemp(prefix=prefix, dir=folder.parent))
    try:
        build(partial)
        with _explained():
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as failure:
        message = f"cannot use {root()} as the build cache: {failure.strerror}"
        raise error(
            "cache", calling_line(), message, "set PYPTO_PRO_CACHE to a local folder you can write to"
        ) from None
