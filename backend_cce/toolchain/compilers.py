"""Runs a C++ compiler, and reads what it says."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from backend_cce.source import KernelSource
from pypto_pro.core.diagnostics import Span

if TYPE_CHECKING:
    import subprocess

WAIT_LONGER = "raise @pl.jit(compile_timeout=SECONDS)"

_REPORT = r"(?:(?P<file>.*?):(?P<line>\d+):\d+: |[\w.+-]+: )?(?:fatal )?(?P<level>error|warning|note): (?P<text>.*)"
_MOST_ERRORS, _MOST_LINES = 5, 60
_MOST_JOBS = 8


def run(
    command: Sequence[str], timeout: float | None = None, folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """As subprocess.run, with both streams in `stdout`. It leaves no process or temporary file behind."""
    import subprocess  # late, as a kernel from the cache has no use for it

    with (
        _environment(folder) as environment,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
            errors="replace",
            start_new_session=True,
        ) as process,
    ):
        try:
            output, _ = process.communicate(timeout=timeout)
        finally:
            if process.returncode is None:  # a timeout or Ctrl-C; the driver has children of its own
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    return subprocess.CompletedProcess(command, process.returncode, output)


def job_count() -> int:
    """How many compilers to run at once."""
    return min(_MOST_JOBS, len(os.sched_getaffinity(0)))


def errors(source: KernelSource, output: str) -> list[tuple[Span, str]]:
    """The first few errors, each at its Python line."""
    # For the device, the file is compiled once for the host and once for each core, so errors repeat.
    return list(dict.fromkeys(_errors(source, output)))[:_MOST_ERRORS]


def with_output(message: str, output: str) -> str:
    lines = output.splitlines()
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more lines"]
    return "\n    ".join([message, *lines])


@contextlib.contextmanager
def _environment(folder: Path | None) -> Iterator[dict[str, str]]:
    environment = os.environ | {"LC_ALL": "C"}  # its messages are read, so they must not be translated
    if folder is None:
        yield environment
        return
    import tempfile  # late, like subprocess

    # So a build needs room on one disk only. zig would keep a copy of every object for good.
    with tempfile.TemporaryDirectory(dir=folder.absolute(), ignore_cleanup_errors=True) as scratch:
        yield environment | {"TMPDIR": scratch, "ZIG_LOCAL_CACHE_DIR": scratch}


def _errors(source: KernelSource, output: str) -> Iterator[tuple[Span, str]]:
    reports = [match for line in output.splitlines() if (match := re.fullmatch(_REPORT, line))]
    for position, report in enumerate(reports):
        if report["level"] == "error":
            # An error inside a header is followed by notes that lead back to the kernel.
            notes = itertools.takewhile(lambda later: later["level"] == "note", reports[position + 1 :])
            in_kernel = (r for r in (report, *notes) if r["file"] in ("kernel.cpp", "./kernel.cpp"))
            spans = (source.spans.get(int(r["line"])) for r in in_kernel)
            yield next(filter(None, spans), source.span), report["text"]
