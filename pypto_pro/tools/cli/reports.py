"""Saves the reports of `report` and `selftest`. One may replace only an earlier one that nobody has edited."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from pypto_pro.runtime import files
from pypto_pro.tools.cli.messages import refuse

_CHECKSUM = b"\n<!-- pypto-pro checksum "
"""Begins a report's last line, which is a comment in HTML and in Markdown."""
_PROMISE = b"<!-- a checksum ends this file -->\n"
"""Stands near the top, so that cutting off the end counts as an edit."""


def require_replaceable(path: Path, start: str) -> None:
    """Every report of this kind begins with `start`."""
    if not (os.path.isfile(path) or os.path.isdir(path)):  # reading a pipe or a terminal would wait for ever
        return
    try:
        with path.open("rb") as file:
            found = file.read(len(start))
            is_report = found == start.encode()
            if is_report:
                found += file.read()
    except OSError as cause:
        refuse(f"{path} exists and is not a report ({cause.strerror}); name another file with -o")
    if found and not is_report:
        refuse(f"{path} exists and is not a report; name another file with -o")
    body, has_checksum, _ = found.rpartition(_CHECKSUM)
    if (has_checksum or _PROMISE in found) and found != _with_checksum(body):
        refuse(f"{path} is a report that has been edited; delete it, or name another file with -o")


def save(path: Path, text: str, start: str) -> None:
    """Whole, and on the disk when this returns. The user's program may have written there since the first check."""
    require_replaceable(path, start)
    body = text.encode(errors="backslashreplace")
    next_line = body.index(b"\n", len(start)) + 1
    data = _with_checksum(body[:next_line] + _PROMISE + body[next_line:])
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            files.replace(Path(os.path.realpath(path)), data, durable=True)
    except OSError as cause:
        refuse(f"cannot write {path}: {cause.strerror}")


def _with_checksum(body: bytes) -> bytes:
    return body + _CHECKSUM + hashlib.sha256(body).hexdigest()[:16].encode() + b" -->\n"
