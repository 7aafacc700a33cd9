"""Writes files into a folder of the user's. It replaces or removes only what it wrote there itself, unchanged."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from pypto_pro.core.diagnostics import listing
from pypto_pro.runtime.files import replace

RECORD = ".pypto-pro-files.json"
"""For each file of ours, the hashes that it may have: two, if a build was interrupted."""

_MOST_NAMED = 5


class InTheWay(Exception):
    """Holds a message."""


def written(folder: Path) -> list[str]:
    """What is left of the last build."""
    return [name for name in _read_record(folder) if (folder / name).exists()]


def check(folder: Path, files: Mapping[str, bytes]) -> None:
    """Raises if writing `files` would destroy anything."""
    record = _read_record(folder)
    obstacles = {_obstacle(folder, name, [*record.get(name, ()), _hash(data)]) for name, data in files.items()}
    if names := sorted(str(path) for path in obstacles if path):
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED:] = [f"{len(names) - _MOST_NAMED} more"]
        raise InTheWay(f"would replace {listing(names, 'and')}, which pypto-pro did not write or which changed since")


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    check(folder, files)
    old = _read_record(folder)
    new = {name: [_hash(data)] for name, data in files.items()}
    either = {name: sorted({*old.get(name, ()), *new.get(name, ())}) for name in sorted({*old, *new})}
    _replace(folder / RECORD, json.dumps(either, indent=1).encode())
    for name in old.keys() - new.keys():
        if not _obstacle(folder, name, old[name]):
            _remove(folder, name)
    for name, data in files.items():
        _replace(folder / name, data)
    _replace(folder / RECORD, json.dumps(new, indent=1, sort_keys=True).encode())


def _read_record(folder: Path) -> dict[str, list[str]]:
    try:
        record = {Path(name): list(hashes) for name, hashes in json.loads((folder / RECORD).read_bytes()).items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, TypeError, AttributeError):
        raise InTheWay(f"cannot read {folder / RECORD}, which lists the files of the last build") from None
    return {str(name): hashes for name, hashes in record.items() if not name.is_absolute() and ".." not in name.parts}


def _obstacle(folder: Path, name: str, ours: list[str]) -> Path | None:
    """A link counts as one, because what it leads to is not in the folder."""
    if folder.exists() and not folder.is_dir():
        return folder
    for parent in reversed(Path(name).parents[:-1]):
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            return folder / parent
    path = folder / name
    if not os.path.lexists(path) or (path.is_file() and not path.is_symlink() and _hash(path.read_bytes()) in ours):
        return None
    return path


def _replace(path: Path, data: bytes) -> None:
    """By renaming, for a program may have the old library mapped. An equal file keeps its time, for make."""
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    replace(path, data)


def _remove(folder: Path, name: str) -> None:
    (folder / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # at the first folder that is not empty
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
