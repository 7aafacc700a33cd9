"""Builds and loads the model of the chip, once, and kernels that run on it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from backend_cce.source import KernelSource
from backend_cce.toolchain import compilers, host_sources
from backend_cce.toolchain.host_toolchain import KERNEL_LIBRARY, Model, Toolchain
from pypto_pro._errors import error
from pypto_pro.core.diagnostics import Span
from pypto_pro.runtime import cache

_NOTICE = "building the model of the chip for this machine, which is done once"
_ESTIMATOR_NOTICE = "building the estimator of times for this machine, which is done once"


class Host:
    def __init__(self, toolchain: Toolchain, files: host_sources.Files):
        self.toolchain = toolchain
        self.files = files
        self.estimator_files = [name for name in files if host_sources.is_of_estimator(name)]
        digest = cache.digest([*toolchain.key, *files, *files.values(), *self.estimator_files])
        self.library = f"libpypto-model-{digest}.so"
        """The model's name holds a hash of the compiler, its flags and all our C++."""
        self.estimator = f"libpypto-estimator-{digest}.so"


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
    """The libraries of the model and of the kernel, which `reports` all its instructions or only some.

    With `reports` the first is the estimator's, through which the model's functions are found too.
    """
    span = source.span
    host = chosen_host(span)
    with built(source, timeout, reports=reports, host=host) as (model, kernel):
        if host.library not in _models:
            _models.setdefault(host.library, open_library(model, span))
        first = _estimator(host, model, span) if reports else _models[host.library]
        return first, open_library(kernel, span)


def _estimator(host: Host, model: Path, span: Span) -> ctypes.CDLL:
    """It is a quarter of our C++, so only those who want estimates wait for it."""

    def build(folder: Path) -> None:
        _build_library(host, host.estimator_files, folder / host.estimator, span, [model])

    if host.estimator not in _models:
        # It comes in the middle of a program, so it is kept out of what that writes to a file.
        notice = _ESTIMATOR_NOTICE if sys.stderr and sys.stderr.isatty() else ""
        with cache.held("cpu-estimator", [host.estimator], build, notice) as folder:
            _models.setdefault(host.estimator, open_library(folder / host.estimator, span))
    return _models[host.estimator]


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
    _build_library(host, host.files.keys() - host.estimator_files, folder / host.library, span)


def _build_library(host: Host, files: Container[str], output: Path, span: Span, linked: Sequence[Path] = ()) -> None:
    """From the translation units among `files`."""
    import tempfile  # late, as these are slow to import
    from concurrent.futures import ThreadPoolExecutor

    toolchain, folder = host.toolchain, output.parent
    units = {name: texts for name, texts in host_sources.units(host.files).items() if name in files}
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
        toolchain.link_model([*parts, *linked], output, span)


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
