"""Whether a launch is for the debugger. Every launch asks, so this imports nothing heavy."""

from __future__ import annotations

import os
import sys

from backend_cce.source import KernelSource
from pypto_pro._errors import exception
from pypto_pro.staging.probes import Statement

PDB_VARIABLE = "PYPTO_PRO_PDB"


def stops_at_findings() -> bool:
    return os.environ.get(PDB_VARIABLE, "") not in ("", "0")


def breakpoint_hook() -> str | None:
    """Where `breakpoint()` leads: to "pdb", to some "other" hook, or nowhere."""
    if sys.breakpointhook is not sys.__breakpointhook__:
        return "other"
    chosen = "" if sys.flags.ignore_environment else os.environ.get("PYTHONBREAKPOINT", "")
    if chosen == "0":
        return None
    return "pdb" if chosen in ("", "pdb.set_trace") else "other"


def needs_debugger(source: KernelSource) -> bool:
    if stops_at_findings():
        return True
    if not source.probes:
        return False
    has_breakpoint = any(isinstance(probe, Statement) for probe in source.probes.values())
    return has_breakpoint and breakpoint_hook() is not None


def prints_or_asserts(source: KernelSource) -> bool:
    return not all(isinstance(probe, Statement) for probe in source.probes.values())


def refuse_cpu_only(source: KernelSource) -> None:
    """For a kernel that is to run without Python, on a device or in a library."""
    errors = [
        probe.device_error
        for probe in source.probes.values()
        if probe.device_error and not (isinstance(probe, Statement) and breakpoint_hook() is None)
    ]
    if errors:
        by_line = {(error.span.file, error.span.line): error for error in errors}
        raise exception(list(by_line.values()))
