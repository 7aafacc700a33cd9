"""Checks the installation, the compilers and the cache."""

from __future__ import annotations

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

import pypto_pro
import pypto_pro_entry
from backend_cce.toolchain import compilers, dialects, host_toolchain, instruction_sets, npu_toolchain
from backend_cce.toolchain.npu_toolchain import SET_UP
from pypto_pro._errors import PyptoProError
from pypto_pro.core import cann
from pypto_pro.core.diagnostics import NOWHERE, listing
from pypto_pro.runtime import cache, cpu, report
from pypto_pro.runtime.cache import limit, privacy
from pypto_pro.runtime.target import TARGETS
from pypto_pro.tools.doctor import devices
from pypto_pro.tools.doctor.check import Check, describe

NEEDS = {
    "CPU target": ("Python", "installation", "settings", "cache", "C++ compiler"),
    "NPU builds": ("installation", "cache", "CANN", "bisheng", "PTO headers"),
    "NPU launches": ("installation", "cache", "CANN", "bisheng", "PTO headers", "torch", "torch_npu", "device"),
}
VARIABLES = (
    *(f"PYPTO_PRO_{name}" for name in ("TARGET", "MODE", "THREADS", "ISA", "CACHE", "DUMP", "DIALECT", "NPU_FLAGS")),
    limit.VARIABLE,
    cann.VARIABLE,
    *("PYPTOPRO_JIT_ARCH", "CXX", "ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_RT_VISIBLE_DEVICES"),
)
"""The only ones that are ever shown."""

_SECONDS = 120
_LEAST_FREE = 200 * 2**20
_NEWER_CANN = "install the toolkit of CANN 9.0 or later, which has bisheng and PTO for the Ascend 950"

_Answer = tuple[str, str] | str
"""What was found and, if it will not do, the way forward."""


class _Missing(Exception):
    """Holds what was not found, and the way forward."""


def examine() -> Iterator[Check]:
    for subject, look in _LOOKS.items():
        yield _check(subject, look)
    yield from devices.checks()


def lacking(use: str, checks: Iterable[Check]) -> list[str]:
    """What stands in the way of one of `NEEDS`."""
    return [check.subject for check in checks if check.subject in NEEDS[use] and check.state != "ok"]


def verdict(use: str, checks: Iterable[Check]) -> str:
    lacks = lacking(use, checks)
    return f"{use}: " + (f"not ready; see {listing(lacks, 'and')}" if lacks else "ready")


def _check(subject: str, look: Callable[[], _Answer]) -> Check:
    try:
        answer = look()
    except _Missing as missing:
        return Check(subject, "missing", *missing.args)
    except PyptoProError as failure:
        return Check(subject, "problem", failure.message, failure.hint or "correct or unset that variable")
    except (OSError, ValueError, subprocess.TimeoutExpired) as failure:
        return Check(subject, "problem", describe(failure), "check its permissions, or install it again")
    return Check(subject, "ok", answer) if isinstance(answer, str) else Check(subject, "problem", *answer)


def _python() -> _Answer:
    found = f"{platform.python_version()} on {platform.system()} {platform.machine()} {' '.join(platform.libc_ver())}"
    return found.strip() if sys.platform == "linux" else (found, "use Linux: a container, or WSL on Windows")


def _installation() -> _Answer:
    folder = Path(pypto_pro.__file__).parents[1]
    found = f"pypto-pro {pypto_pro.__version__} in {folder}"
    for other in metadata.distributions(name="pypto"):
        shares_folder = Path(str(other.locate_file(""))).resolve() == folder.resolve()
        if shares_folder and re.search(r"^pypto_pro/", other.read_text("RECORD") or "", re.MULTILINE):
            clash = f"{found}\nupstream's pypto {other.version} also installs the package pypto_pro there"
            return clash, "give each its own environment, or uninstall both and then install pypto-pro again"
    return "\n".join([found, *_other_packages()])


def _other_packages() -> Iterator[str]:
    """Lines about each pypto_pro on the path that is not ours, such as CANN's."""
    is_after_ours = False
    for folder in dict.fromkeys(sys.path):
        spec = PathFinder.find_spec("pypto_pro", [folder])
        if spec is None or spec.origin is None:
            continue
        if pypto_pro_entry.is_ours(folder):
            is_after_ours = True
        elif is_after_ours:
            yield f"another pypto_pro, in {folder}, comes after it on the path"
            yield "help: to use that one, put its folder on PYTHONPATH and unset PYPTO_PRO_TARGET"
        else:
            yield f"another pypto_pro, in {folder}, comes first, so plain `python` and `pytest` get that one"
            yield "help: to get ours, set PYPTO_PRO_TARGET to npu or cpu, or use `pytest --pypto-target`"


def _settings() -> _Answer:
    report.mode()
    cpu.thread_count()
    dialects.chosen_dialect(NOWHERE)
    cann.chosen(NOWHERE)
    if (target := os.environ.get("PYPTO_PRO_TARGET", "")) not in ("", *TARGETS):
        return f"PYPTO_PRO_TARGET is {target!r}", "set it to cpu or npu, or unset it"
    return "\n".join(f"{name}={os.environ[name]}" for name in VARIABLES if os.environ.get(name)) or "all defaults"


def _cache() -> _Answer:
    limit.chosen()
    root, advice = cache.root(), "set PYPTO_PRO_CACHE to a local folder that you can write to"
    privacy.require_private(root)
    nearest = next(folder for folder in (root, *root.parents) if os.path.lexists(folder))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as failure:
        return f"cannot write to {root}: {failure.strerror}", advice
    free = shutil.disk_usage(nearest).free
    found = f"{root}, with {free / 2**30:.1f} GiB free"
    return found if free >= _LEAST_FREE else (found, f"make room, or {advice}")


def _host_compiler() -> _Answer:
    try:
        toolchain = host_toolchain.Toolchain.find(NOWHERE)
    except PyptoProError as failure:
        if "found" in failure.message:
            raise _Missing(failure.message, failure.hint) from None
        raise
    found = f"{' '.join(toolchain.command)}: {_first_line(toolchain.version)}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.cpp").write_text("#include <optional>\nstd::optional<int> trial;\n")
        done = compilers.run([*toolchain.command, "-std=c++17", "-c", "trial.cpp"], _SECONDS, Path(folder))
    if done.returncode:
        advice = "install its standard library (`apt install g++` has both), or set CXX to a newer compiler"
        return f"{found}\ncannot compile C++17: {_first_line(done.stdout)}", advice
    return f"{found}, for the instruction set {instruction_sets.chosen(NOWHERE)}"


def _cann_folders() -> tuple[Path, Path]:
    if folders := dialects.cann_folders():
        return folders
    raise _Missing("not checked, for want of CANN")


def _cann() -> _Answer:
    if not dialects.cann_folders():
        places = (Path(root, name) for root in ("/usr/local/Ascend", "~/Ascend") for name in ("cann", "ascend-toolkit"))
        scripts = (script for place in places if os.path.isfile(os.path.expanduser(script := place / "set_env.sh")))
        advice = next((f"run `source {script}`" for script in scripts), f"for an NPU, {_NEWER_CANN}; then {SET_UP}")
        raise _Missing("ASCEND_HOME_PATH is not set", advice)
    home, _ = _cann_folders()
    if not (home / "lib64").is_dir():
        return f"{home} has no lib64", SET_UP
    infos = [*home.glob("*/ascend_toolkit_install.info"), *home.glob("compiler/version.info")]
    versions = (re.search(r"^version=(.+)", info.read_text(errors="replace"), re.I | re.M) for info in infos)
    return next((f"{version[1]} in {home}" for version in versions if version), str(home))


def _bisheng() -> _Answer:
    _cann_folders()
    try:
        compiler = npu_toolchain.Toolchain.find(NOWHERE).compiler
    except PyptoProError as failure:
        if failure.hint == SET_UP:
            raise _Missing(failure.message.partition(": ")[2], f"{SET_UP}, or {_NEWER_CANN}") from None
        raise
    done = compilers.run([str(compiler), "--version"], _SECONDS)
    found = f"{compiler}: {_first_line(done.stdout)}"
    return (f"{found} (exit status {done.returncode})", SET_UP) if done.returncode else found


def _pto() -> _Answer:
    _, toolkit = _cann_folders()
    folder = toolkit / "include/pto"
    for part in ("pto-inst.hpp", "npu/a5"):
        if not (folder / part).exists():
            raise _Missing(f"{folder} has no {part}", f"{_NEWER_CANN}, or set ASCEND_TOOLKIT_HOME to one")
    release = cann.installed(toolkit)
    if release >= cann.Cann.AFTER_9_2_BETA_2:
        return f"{folder}; the default dialect is {dialects.default_dialect()}"
    lines = [
        f"{folder}, as in {release.label}",
        "kernels that need a newer one are refused; docs/npu.md lists what they use",
        f"help: {cann.VARIABLE}={release.label.removeprefix('CANN ')} refuses the same on the CPU target",
    ]
    return "\n".join(lines)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


_LOOKS: dict[str, Callable[[], _Answer]] = {
    "Python": _python,
    "installation": _installation,
    "settings": _settings,
    "cache": _cache,
    "C++ compiler": _host_compiler,
    "CANN": _cann,
    "bisheng": _bisheng,
    "PTO headers": _pto,
}
