"""Runs the user's file."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import pypto_pro
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.tools.cli import messages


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


def attempt(program: Callable[[], None]) -> tuple[bool, tuple[Diagnostic, ...]]:
    """Whether the user's program ends well, and the diagnostics that end it otherwise. Its failure is shown."""
    try:
        program()
    except SystemExit as request:
        if isinstance(request.code, str):
            print(request.code, file=sys.stderr)
        return not request.code, ()
    except Exception as failure:
        messages.show_failure(failure)
        return False, getattr(failure, "diagnostics", ())
    return True, ()
