"""Runs the user's file, and shows what goes wrong in it."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
import warnings
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import backend_cce
import pypto_pro
from pypto_pro._errors import InternalError, KernelWarning, PyptoProError

# contextlib's frames stand between ours.
_NOT_THE_USERS = (*(package.__path__[0] + os.sep for package in (pypto_pro, backend_cce)), contextlib.__file__)


def read(file: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as cause:
        print(f"pypto-pro: cannot read {file}: {cause.strerror}", file=sys.stderr)
        raise SystemExit(2) from None


def execute(source: bytes, name: str, argv: list[str]) -> None:
    """Run a file as `python FILE` would, as the module `name`, on the CPU target."""
    os.environ["PYPTO_PRO_TARGET"] = "cpu"  # which child processes inherit
    pypto_pro._follow_target()
    path = os.path.abspath(argv[0])
    sys.argv = argv
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__loader__ = path, SourceFileLoader(name, path)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def show_diagnostics_alone() -> None:
    """A diagnostic has its own place and source line, which Python would print a second time."""
    standard = warnings.formatwarning

    def format_warning(message: Warning | str, *details: Any, **keywords: Any) -> str:
        return f"{message}\n" if isinstance(message, KernelWarning) else standard(message, *details, **keywords)

    warnings.formatwarning = format_warning


def show_failure(failure: BaseException) -> None:
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    if isinstance(failure, PyptoProError | KernelWarning) and not isinstance(failure, InternalError):
        frames = traceback.extract_tb(failure.__traceback__)
        if theirs := [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]:
            print(
                "Traceback (most recent call last):\n", *traceback.format_list(theirs), sep="", end="", file=sys.stderr
            )
        print(failure, file=sys.stderr)
        return
    trace = failure.__traceback__
    while trace and trace.tb_frame.f_globals.get("__package__") == __package__:
        trace = trace.tb_next
    sys.excepthook(type(failure), failure.with_traceback(trace), trace)


def require_report_or_nothing(path: Path, mark: str) -> None:
    """A report may replace only an earlier one, which has `mark` near its start."""
    if not (path.is_file() or path.is_dir()):  # reading a pipe or a terminal would wait for ever
        return
    with contextlib.suppress(OSError), path.open("rb") as file:
        start = file.read(512)
        if not start or mark.encode() in start:
            return
    refuse(f"{path} exists and is not a report; name another file with -o")


def refuse(message: str) -> NoReturn:
    raise SystemExit(f"pypto-pro: {message}")
