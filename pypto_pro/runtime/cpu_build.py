"""Builds and loads the model of the chip, once, and kernels that run on it."""

from __future__ import annotations

import ctypes
import itertools
import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from backend_cce import host_toolchain
from backend_cce.host_toolchain import KERNEL_LIBRARY, Model, Toolchain
from backend_cce.source import KernelSource
from pypto_pro._errors import error
from pypto_pro.diagnostics import Span
from pypto_pro.runtime import cache

_MOST_JOBS = 8


@dataclass(frozen=True)
class _Host:
    toolchain: Toolchain
    model: Model
    library: ctypes.CDLL


_hosts: dict[tuple[str | None, str | None, Path], _Host] = {}
_preparing = threading.Lock()


def load(source: KernelSource, timeout: float) -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """The libraries of the model and of the kernel."""
    host = _host(source.span)
    # The names of these folders are hashes of the compiler, its flags and our sources.
    key = [source.text, host_toolchain.launcher(source), host.model.library.name, host.model.precompiled.name]
    folder = cache.cached("cpu", key, lambda new: host.toolchain.build_kernel(source, new, host.model, timeout))
    return host.library, _open(folder / KERNEL_LIBRARY, source.span)


def _host(span: Span) -> _Host:
    choice = (os.environ.get("CXX"), os.environ.get("PYPTO_PRO_ISA"), cache.root())
    with _preparing:
        host = _hosts.get(choice)
        if host is None or not host.model.library.exists():  # a cache may be cleared at any time
            toolchain = Toolchain.find(span)
            model = Model(_library(toolchain, span), *_headers(toolchain, span))
            host = _hosts[choice] = _Host(toolchain, model, _open(model.library, span))
    return host


def _library(toolchain: Toolchain, span: Span) -> Path:
    sources = host_toolchain.model_sources()
    key: list[str | bytes] = [*toolchain.key, *(text for texts in sources.values() for text in texts)]
    name = f"libpypto-model-{cache.digest(key)}.so"

    def compile_one(source: Path, prelude: Path) -> Path:
        def build(folder: Path) -> None:
            toolchain.compile_model(source, prelude, folder / "part.o", span)

        return cache.cached("cpu-objects", [*toolchain.key, *sources[source]], build) / "part.o"

    def link(folder: Path) -> None:
        print("pypto_pro: building the model of the chip for this machine, which is done once", file=sys.stderr)
        largest_first = sorted(sources, key=lambda source: -len(sources[source][0]))
        jobs = min(_MOST_JOBS, len(os.sched_getaffinity(0)))
        with tempfile.TemporaryDirectory(dir=folder) as scratch, ThreadPoolExecutor(jobs) as pool:
            prelude = toolchain.precompile_standard(Path(scratch), span)
            objects = list(pool.map(compile_one, largest_first, itertools.repeat(prelude)))
        toolchain.link_model(objects, folder / name, span)

    return cache.cached("cpu-model", key, link) / name


def _headers(toolchain: Toolchain, span: Span) -> tuple[Path, Path]:
    """A copy of the headers, and their precompiled form, which holds only while they stay untouched."""
    files = host_toolchain.kernel_headers()

    def copy(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text)

    headers = cache.cached("cpu-headers", [*files, *files.values()], copy)
    key = [*toolchain.key, str(headers), str((headers / "all.h").stat().st_mtime_ns)]
    return headers, cache.cached("cpu-precompiled", key, lambda folder: toolchain.precompile(headers, folder, span))


def _open(library: Path, span: Span) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(library))
    except OSError as failure:
        advice = f"delete {library.parent} to have it built again, or set PYPTO_PRO_CACHE or CXX to another"
        raise error("toolchain", span, f"cannot load what the C++ compiler built: {failure}", advice) from None
