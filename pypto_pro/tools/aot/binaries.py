"""Compiles a library for each target. Its kernels are the very files that a launch from Python would load."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backend_cce.source import KernelSource
from backend_cce.toolchain import compilers, host_sources, host_toolchain, npu_toolchain
from pypto_pro._errors import error
from pypto_pro.core.diagnostics import Span
from pypto_pro.runtime import cache, cpu_build, npu
from pypto_pro.tools.aot import sources
from pypto_pro.tools.aot.library import Library
from pypto_pro.tools.aot.sources import Files

_FLAGS = ("-std=c++17", "-O1", "-fPIC", "-pthread", "-Iinclude", "-Isrc", "-Imodel/include")
_NEEDED = ("include/", "src/", "model/include/")


def find_compiler(target: str, span: Span) -> str:
    """Raises if one that the target needs is missing. Both need the host's, for the code that starts a kernel."""
    bisheng = npu_toolchain.Toolchain.find(span).compiler if target == "npu" else None
    host = host_toolchain.Toolchain.find(span)
    return str(bisheng or " ".join(host.command))


def compile_for(target: str, library: Library, files: Files) -> Files:
    """What belongs in lib/`target`, given the sources in `files`."""
    built = (_for_cpu if target == "cpu" else _for_npu)(library, files)
    return {f"lib/{target}/{name}": data for name, data in built.items()}


def _for_cpu(library: Library, files: Files) -> Files:
    def build(source: KernelSource, timeout: float) -> bytes:
        with cpu_build.built(source, timeout) as (_, kernel):
            return kernel.read_bytes()

    with cpu_build.built(library.variants[0].source, library.functions[0].kernel.options.compile_timeout) as (model, _):
        macros = [f'-DPYPTO_PRO_MODEL="{model.name}"', f'-DPYPTO_PRO_FEATURES="{sources.processor_features(library)}"']
        launcher = _launcher(library, files, "cpu", macros, [])
        return {**launcher, model.name: model.read_bytes(), **_kernels(library, build)}


def _for_npu(library: Library, files: Files) -> Files:
    def build(source: KernelSource, timeout: float) -> bytes:
        with npu.built(source, timeout) as kernel:
            return kernel.read_bytes()

    home = npu_toolchain.Toolchain.find(library.span).home
    kernels = _kernels(library, build)
    return {**kernels, **_launcher(library, files, "npu", [f"-I{home}/include"], [f"-L{home}/lib64", "-lascendcl"])}


def _kernels(library: Library, build: Callable[[KernelSource, float], bytes]) -> Files:
    pool = ThreadPoolExecutor(compilers.job_count())
    try:
        jobs = {
            f"{library.name}/{variant.name}.so": pool.submit(build, variant.source, f.kernel.options.compile_timeout)
            for f in library.functions
            for variant in f.variants
        }
        return {name: job.result() for name, job in jobs.items()}
    finally:
        pool.shutdown(cancel_futures=True)


def _launcher(library: Library, files: Files, target: str, flags: Sequence[str], linked: Sequence[str]) -> Files:
    """The library that a program links. `flags` are for the target's own source file."""
    toolchain, name = host_toolchain.Toolchain.find(library.span), f"lib{library.name}.so"
    fixed = cache.digest(sources.fixed_files().values())
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as held:
        folder = Path(scratch)
        host_sources.write({path: files[path] for path in files if path.startswith(_NEEDED)}, folder)

        def run(*arguments: str) -> None:
            done = compilers.run([*toolchain.command, *_FLAGS, *arguments], folder=folder)
            if done.returncode:
                message = compilers.with_output(f"the C++ compiler could not build {name}", done.stdout)
                advice = "if it objects to a name, which may be a macro in C++, change that name in Python"
                raise error("host-compile", library.span, message, advice)

        def shared_part(*arguments: str) -> str:
            key = [*toolchain.key, toolchain.version, *_FLAGS, *arguments, fixed]
            part = cache.held("launchers", key, lambda new: run(*arguments, "-c", "-o", str(new / "part.o")))
            return str(held.enter_context(part) / "part.o")

        parts = [f"src/{library.name}.cpp", shared_part("src/launch.cpp"), shared_part(*flags, f"src/{target}.cpp")]
        run("-shared", *parts, *linked, "-ldl", f"-Wl,-soname,{name}", "-o", name)
        return {name: (folder / name).read_bytes()}
