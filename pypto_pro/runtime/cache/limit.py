"""Keeps the cache within its size, by removing the entries that were used least recently."""

from __future__ import annotations

import contextlib
import math
import os
import re
from pathlib import Path

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.runtime.cache import entries, locks

VARIABLE = "PYPTO_PRO_CACHE_LIMIT"
_DEFAULT = "1G"
_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_TALLY = "pypto-tally"
"""Holds the cache's size, so that a build need not measure it. Removals by hand only make that too large."""
_TRIMMED = 0.8
"""The part of the limit that trimming leaves, so that it is seldom needed."""


def chosen() -> float:
    """In bytes, or infinite."""
    text = os.environ.get(VARIABLE, "").strip() or _DEFAULT
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([KMGT])I?)?B?", text.upper())
    if not match:
        advice = "give a size such as 500M or 2G, or 0 for no limit"
        raise error("bad-environment", calling_line(), f"{VARIABLE} is {text!r}, which is not a size", advice)
    number, unit = match.groups(default="")
    size = float(number) * _UNITS[unit]
    return size if size > 0 else math.inf


def count(root: Path, folder: Path, limit: float) -> None:
    """Take account of a new entry. It is good whatever happens here, so nothing is raised."""
    with contextlib.suppress(OSError), locks.exclusive(root / _TALLY) as file:
        tally = os.read(file, 20).strip()
        total = int(tally) + entries.size(folder) if tally.isdigit() else None
        if total is None or total > limit:
            total = _trim(root, limit)
        os.pwrite(file, b"%20d" % total, 0)


def forget(root: Path) -> None:
    """Have the next build measure the cache."""
    with contextlib.suppress(FileNotFoundError):
        (root / _TALLY).unlink()


def _trim(root: Path, limit: float) -> int:
    entries.sweep(root)
    found = entries.find(root)
    total = sum(entry.size for entry in found)
    if total > limit:
        for entry in found:
            with contextlib.suppress(OSError):  # another user's
                if total > limit * _TRIMMED and entries.remove(entry.folder):
                    total -= entry.size
    return total
