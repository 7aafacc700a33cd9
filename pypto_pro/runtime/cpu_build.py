"""Builds and loads the model of the chip, once, and kernels that run on it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from backend_cce.source import KernelSource
from backend_cce.toolchain import compilers, host_sources
from backend_cce.toolchain.host_toolchain import KERNEL_LIBRARY, Model, Toolchain
from pypto_pro._errors import error
from pypto_pro.core.diagnostics import Span
from pypto_pro.runtime import cache

_NOTICE = "building the model of the chip for this machine, which is done once"


class Host:
    def __init__(self, toolchain: Toolchain, files: host_sources.Files):
        self.toolchain = toolchain
        self.files = files
        self.library = f"libpypto-model-{cache.digest([*toolchain.key, *files, *files.values()])}.so"
        """The model's name holds a hash of the compiler, its flags and all our C++."""


_hosts: dict[tuple[str | None, str | None], Host] = {}
_models: dict[str, ctypes.CDLL] = {}
"""A kernel binds to the first library of its model's name, so a second, from another cache, must not be used."""


def chosen_host(span: Span) -> Host:
    """The one that the environment asks for now."""
    choice = (os.environ.get("CXX"), os.environ.get("PYPTO_PRO_ISA"))
    if choice not in _hosts:
        _hosts[choice] = Host(Toolchain.find(span), host_sources.read())
    return _hosts[choice]


def load(source: KernelSource, timeout: float, *, reports: bool = False) -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """The libraries of the model and of the kernel, which `reports` all its instructions or only some."""
    with built(source, timeout, reports=reports) as (model, kernel):
        if model.name not in _models:
            _models.setdefault(model.name, open_library(model, source.span))
        return _models[model.name], open_library(kernel, source.span)


@contextlib.contextmanager
def built(
    source: KernelSource, timeout: float, *, reports: bool = False, host: Host | None = None
) -> Iterator[tuple[Path, Path]]:
    """Their files, which stay in the cache for as long as this is open."""
    span = source.span
    host = host or chosen_host(span)
    macros = host_sources.reported_inputs(source) if reports else ""

    def build(folder: Path) -> None:
        with _headers(host, span, reports) as headers:
            host.toolchain.build_kernel(source, folder, Model(model / host.library, *headers), timeout, macros)

    key = [host.library, source.text, f"{reports=}", macros, *host_sources.launcher_key(source)]
    with (
        cache.held("cpu-model", [host.library], lambda folder: _build_model(host, folder, span), _NOTICE) as model,
        cache.held("cpu", key, build) as kernel,
    ):
        yield model / host.library, kernel / KERNEL_LIBRARY


def _build_model(host: Host, folder: Path, span: Span) -> None:
    from concurrent.futures import ThreadPoolExecutor  # late, as it is slow to import

    toolchain, units = host.toolchain, host_sources.units(host.files)
    compiler = [*toolchain.key, toolchain.version]

    def compile_one(unit: str) -> Path:
        def build(new: Path) -> None:
            toolchain.compile_model(sources, unit, new / "part.o", span)

        return objects.enter_context(cache.held("cpu-objects", [*compiler, *units[unit]], build)) / "part.o"

    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as name, contextlib.ExitStack() as objects:
        sources = Path(name)
        host_sources.write(host.files, sources)
        toolchain.precompile_standard(sources, span)
        with ThreadPoolExecutor(compilers.job_count()) as pool:
            parts = list(pool.map(compile_one, sorted(units, key=lambda unit: -len(units[unit][0]))))
        toolchain.link_model(parts, folder / host.library, span)


@contextlib.contextmanager
def _headers(host: Host, span: Span, reports: bool) -> Iterator[tuple[Path, Path]]:
    """A copy of the headers, and their precompiled form, which holds only while they stay untouched."""
    toolchain, files = host.toolchain, host_sources.kernel_headers(host.files, reports=reports)
    with cache.held("cpu-headers", [*files, *files.values()], lambda new: host_sources.write(files, new)) as headers:
        key = [*toolchain.key, toolchain.version, str(headers), str((headers / "all.h").stat().st_mtime_ns)]
        with cache.held("cpu-precompiled", key, lambda new: toolchain.precompile(headers, new, span)) as precompiled:
            yield headers, precompiled


def kernel_in(library: ctypes.CDLL) -> object:
    """The pointer that `pypto_launch` takes."""
    return ctypes.byref(ctypes.c_char.in_dll(library, "pypto_kernel"))


def open_library(library: Path, span: Span) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(library))
    except OSError as failure:
        advice = "set PYPTO_PRO_CACHE to a folder that programs may run from, or CXX to another compiler"
        raise error("toolchain", span, f"cannot load what the C++ compiler built: {failure}", advice) from None
