"""How a command shows a failure, and how it refuses."""

from __future__ import annotations

import contextlib
import os
import sys
import traceback
import warnings
from typing import Any, NoReturn

import backend_cce
import pypto_pro
from pypto_pro._errors import InternalError, KernelWarning, PyptoProError

# contextlib's frames stand between ours.
_NOT_THE_USERS = (*(package.__path__[0] + os.sep for package in (pypto_pro, backend_cce)), contextlib.__file__)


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


def refuse(message: str) -> NoReturn:
    raise SystemExit(f"pypto-pro: {message}")


def in_one_line(failure: PyptoProError) -> str:
    """For a failure that no line of Python is to blame for."""
    return "; ".join(filter(None, [failure.message, failure.hint]))
