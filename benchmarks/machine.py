"""Says what the figures were measured on."""

from __future__ import annotations

import os
import platform
import re
from importlib import metadata
from pathlib import Path

from backend_cce.toolchain.host_toolchain import Toolchain
from pypto_pro.core.diagnostics import calling_line


def describe() -> str:
    toolchain = Toolchain.find(calling_line())
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = f"{len(os.sched_getaffinity(0))} of {os.cpu_count()} cores"
    flags = " ".join(toolchain.instruction_set) or "no flags"
    packages = ", ".join(f"{name} {_version(name)}" for name in ("numpy", "torch", "triton", "jax"))
    facts = [
        f"CPU: {model[1] if model else 'unnamed'} ({platform.machine()}), {cores}",
        f"Compiler: {toolchain.version.splitlines()[0]}",
        f"Instruction set: {flags} (PYPTO_PRO_ISA is {os.environ.get('PYPTO_PRO_ISA') or 'not set'})",
        f"Python {platform.python_version()}, {packages}",
    ]
    return "\n".join(f"- {fact}" for fact in facts)


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
