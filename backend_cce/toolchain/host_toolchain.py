"""Drives the host's C++ compiler to build the model of the chip, and kernels that run on it."""

from __future__ import annotations

import functools
import os
import re
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from backend_cce.source import KernelSource
from backend_cce.toolchain import compilers, host_compiler, host_sources, instruction_sets
from backend_cce.toolchain.host_compiler import INSTALL
from pypto_pro._errors import error, exception
from pypto_pro.core.diagnostics import Diagnostic, Span, calling_line

if TYPE_CHECKING:
    import subprocess

KERNEL_LIBRARY = "kernel.so"

# Contraction would change results, and so would fast-math, for the whole process.
_COMMON = ("-std=c++17", "-fPIC", "-pipe", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off")
MODEL_FLAGS = (
    *_COMMON,
    *("-O2", "-fno-trapping-math", "-fno-math-errno"),
    # Kernels link against whatever the model defines, and its own calls should not pay for that.
    *("-fno-semantic-interposition", "-fvisibility-inlines-hidden"),
)
KERNEL_FLAGS = (
    *_COMMON,
    *("-O0", "-nostdinc", "-fno-rtti", "-fno-plt", "-fsigned-char", "-D__DAV_VEC__", "-D__DAV_CUBE__"),
    # A fault unwinds through the kernel, and a large frame must not step over the end of its stack.
    *("-fno-exceptions", "-funwind-tables", "-fno-stack-protector", "-fstack-clash-protection"),
)
_OPTIMISED_FLAGS = (
    *("-O2", "-DMODEL_INLINE_INSTRUCTIONS"),
    # UB starts at address 0, an endless loop must stay one, and scalar code keeps to scalar instructions.
    *("-fno-delete-null-pointer-checks", "-fno-finite-loops", "-fno-tree-vectorize"),
)
_STANDARD_HEADERS = ("algorithm", "array", "cmath", "cstring", "functional", "map", "memory", "string", "vector")
_KILLED = re.compile(r"error: (unable to execute command: )?Killed\b")
"""What clang and g++ say when that happens to a process of theirs."""


class Toolchain:
    def __init__(self, command: tuple[str, ...], instruction_set: tuple[str, ...]):
        self.command = command
        self.instruction_set = instruction_set
        """The flags for what this processor has."""

    @classmethod
    def find(cls, span: Span) -> Toolchain:
        return cls(host_compiler.find(span), instruction_sets.flags(span))

    @functools.cached_property
    def key(self) -> list[str]:
        """All that decides what the compiler builds and is known without running it."""
        compiler = [*self.command, host_compiler.identity(self.command)]
        return [*compiler, os.uname().machine, *self.instruction_set, *MODEL_FLAGS, *KERNEL_FLAGS]

    @functools.cached_property
    def version(self) -> str:
        """Behind a wrapper it can change though `key` does not. That matters to objects and precompiled headers."""
        return self._run(["--version"], None, calling_line(), "start")

    def precompile_standard(self, sources: Path, span: Span) -> None:
        """Parsing the standard headers again for each file would be a third of the model's build."""
        (sources / "standard.h").write_text("".join(f"#include <{name}>\n" for name in _STANDARD_HEADERS))
        header = ("-x", "c++-header", str(sources / "standard.h"), "-o", "standard.h.gch")
        self._run([*self._model_flags, *header], sources, span, "read its headers")

    def compile_model(self, sources: Path, unit: str, output: Path, span: Span) -> None:
        """`sources` holds a copy of `host_sources.read()`, and what `precompile_standard` made."""
        flags = [*self._model_flags, "-include", str(sources / "standard.h"), "-c", unit, "-o", str(output)]
        self._run(flags, sources, span, "build the model of the chip")

    def link_model(self, objects: Iterable[Path], output: Path, span: Span) -> None:
        # Kernels ask for it by this name, and find it because it is loaded already.
        flags = ("-O2", "-shared", "-pthread", f"-Wl,-soname,{output.name},-Bsymbolic,-z,defs")
        self._run([*flags, *map(str, objects), "-o", str(output)], output.parent, span, "link the model of the chip")

    def precompile(self, headers: Path, folder: Path, span: Span) -> None:
        """Precompile the copy of `host_sources.kernel_headers()` that is in `headers`, into `folder`."""
        (folder / "prelude.h").write_text('#include "all.h"\n')
        flags = [*_kernel_flags(headers), "-x", "c++-header", str(headers / "all.h"), "-o", "prelude.h.gch"]
        self._run(flags, folder, span, "read the model's headers")

    def build_kernel(self, source: KernelSource, folder: Path, model: Model, timeout: float, macros: str = "") -> None:
        import subprocess  # late, as in compilers.run

        (folder / "kernel.cpp").write_text(source.text, encoding="utf-8")
        (folder / "launcher.cpp").write_text(macros + host_sources.launcher(source), encoding="utf-8")
        prelude = ("-include", str(model.precompiled / "prelude.h"))
        flags = [*_kernel_flags(model.headers), *prelude, *_library_flags(Path("launcher.cpp"), model.library)]
        try:
            done = self._start(flags, folder, source.span, timeout)
        except subprocess.TimeoutExpired:
            message = f"the C++ compiler did not finish in {timeout:g} s"
            raise error("host-compile", source.span, message, compilers.WAIT_LONGER) from None
        if done.returncode:
            found = [Diagnostic("host-compile", *each) for each in compilers.errors(source, done.stdout)]
            message = compilers.with_output("the C++ compiler refused the kernel", done.stdout)
            advice = "this is probably a fault of pypto_pro. PYPTO_PRO_DUMP=DIR keeps kernel.cpp for a report"
            raise exception([*found, Diagnostic("host-compile", source.span, message, advice)])

    def optimising_command(self, quick_build: Path, headers: Path, model: Path, checking: bool) -> list[str]:
        """Compiles the sources in `quick_build` again, into the current folder.

        `headers` holds a copy of `host_sources.optimised_headers()`.
        """
        flags = [*_kernel_flags(headers), *optimised_flags(checking), *self.instruction_set]
        flags += ["-include", str(headers / "all.h")]
        return [*self.command, *flags, *_library_flags(quick_build / "launcher.cpp", model)]

    @functools.cached_property
    def _model_flags(self) -> list[str]:
        macros = self._run(["-dM", "-E", "-x", "c++", os.devnull], None, calling_line(), "start")
        # The model's loops are written to be vectorised, which -O2 does from g++ 12 on. There the flag only costs time.
        gcc = None if "__clang__" in macros else re.search(r"__GNUC__ (\d+)", macros)
        vectorise = ["-ftree-vectorize"] if gcc and int(gcc[1]) < 12 else []
        return [*MODEL_FLAGS, *vectorise, *self.instruction_set, "-Iinclude", "-Isrc"]

    def _run(self, flags: Sequence[str], folder: Path | None, span: Span, purpose: str) -> str:
        done = self._start(flags, folder, span)
        if done.returncode:
            message = compilers.with_output(f"{self.command[0]} could not {purpose}", done.stdout)
            raise error("toolchain", span, message, host_compiler.advice(self.command, done.stdout))
        return done.stdout

    def _start(
        self, flags: Sequence[str], folder: Path | None, span: Span, timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        try:
            done = compilers.run([*self.command, *flags], timeout, folder)
        except OSError as failure:
            raise error("toolchain", span, f"cannot run {self.command[0]}: {failure.strerror}", INSTALL) from None
        if done.returncode == -signal.SIGKILL or _KILLED.search(done.stdout):
            advice = "launch again. If nobody killed it, the machine ran out of memory"
            raise error("toolchain", span, "the C++ compiler was killed before it finished", advice)
        return done


class Model(NamedTuple):
    """The built parts of the model that a kernel needs."""

    library: Path
    headers: Path
    precompiled: Path


def optimised_flags(checking: bool) -> tuple[str, ...]:
    """These follow KERNEL_FLAGS. A kernel that they build runs only in the mode that it was built for."""
    return _OPTIMISED_FLAGS if checking else (*_OPTIMISED_FLAGS, "-DMODEL_FAST_MODE")


def _library_flags(launcher: Path, model: Path) -> list[str]:
    compiling = ["-w", "-fvisibility-inlines-hidden", str(launcher)]
    return [*compiling, "-shared", "-nostdlib", "-Wl,--eh-frame-hdr", str(model), "-o", KERNEL_LIBRARY]


def _kernel_flags(headers: Path) -> list[str]:
    return [*KERNEL_FLAGS, f"-I{headers}", f"-I{headers / 'freestanding'}"]
