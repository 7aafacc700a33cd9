"""Saves the files of `report`, `profile` and `selftest`. One may replace only an earlier one that nobody has edited."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from pypto_pro.runtime import files
from pypto_pro.tools.cli.messages import refuse


@dataclass(frozen=True)
class Format:
    """How a kind of report begins, and how it carries its checksum."""

    start: str
    flag: str = "-o"
    """The one that names the file."""
    promise: bytes = b"<!-- a checksum ends this file -->\n"
    """Stands near the top, so that cutting off the end counts as an edit."""
    before_checksum: bytes = b"\n<!-- pypto-pro checksum "
    after_checksum: bytes = b" -->\n"
    """By default the last line is a comment, in HTML and in Markdown."""

    def with_checksum(self, body: bytes) -> bytes:
        return body + self.before_checksum + hashlib.sha256(body).hexdigest()[:16].encode() + self.after_checksum


def json_format(start: str, flag: str) -> Format:
    """For an object that is left open after a comma. The checksum is its last member."""
    return Format(start, flag, b'"note": "a checksum ends this file",\n', b'\n"checksum": "', b'"}\n')


def require_replaceable(path: Path, format: Format) -> None:
    if not (os.path.isfile(path) or os.path.isdir(path)):  # reading a pipe or a terminal would wait for ever
        return
    start = format.start.encode()
    way_out = f"name another file with {format.flag}"
    try:
        with path.open("rb") as file:
            found = file.read(len(start))
            is_report = found == start
            if is_report:
                found += file.read()
    except OSError as cause:
        refuse(f"{path} exists and is not a report ({cause.strerror}); {way_out}")
    if found and not is_report:
        refuse(f"{path} exists and is not a report; {way_out}")
    body, has_checksum, _ = found.rpartition(format.before_checksum)
    if (has_checksum or format.promise in found) and found != format.with_checksum(body):
        refuse(f"{path} is a report that has been edited; delete it, or {way_out}")


def save(path: Path, text: str, format: Format) -> None:
    """Whole, and on the disk when this returns. The user's program may have written there since the first check."""
    require_replaceable(path, format)
    body = text.encode(errors="backslashreplace")
    next_line = body.index(b"\n", len(format.start)) + 1
    data = format.with_checksum(body[:next_line] + format.promise + body[next_line:])
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)
        else:
            files.replace(Path(os.path.realpath(path)), data, durable=True)
    except OSError as cause:
        refuse(f"cannot write {path}: {cause.strerror}")
