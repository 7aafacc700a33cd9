"""Finds the host's C++ compiler, and drives it to build the model of the chip and kernels that run on it."""

from __future__ import annotations

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from backend_cce import compilers, instruction_sets
from backend_cce.files import INCLUDE, ROOT, render
from backend_cce.source import KernelSource
from pypto_pro._errors import error, exception
from pypto_pro.diagnostics import Diagnostic, Span
from pypto_pro.machine import Core

HOST = ROOT / "host"
KERNEL_LIBRARY = "kernel.so"

# Contraction would change results, and so would fast-math, for the whole process.
_COMMON = ("-std=c++17", "-fPIC", "-pipe", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off")
_MODEL = (
    *_COMMON,
    *("-O2", "-fno-trapping-math", "-fno-math-errno"),
    # Kernels link against whatever the model defines, and its own calls should not pay for that.
    *("-fno-semantic-interposition", "-fvisibility-inlines-hidden"),
)
_KERNEL = (
    *_COMMON,
    *("-O0", "-nostdinc", "-fno-rtti", "-fno-plt", "-fsigned-char", "-D__DAV_VEC__", "-D__DAV_CUBE__"),
    # A fault unwinds through the kernel, and a large frame must not step over the end of its stack.
    *("-fno-exceptions", "-funwind-tables", "-fno-stack-protector", "-fstack-clash-protection"),
)
_STANDARD_HEADERS = ("algorithm", "array", "cmath", "cstring", "functional", "map", "memory", "string", "vector")
_INSTALL = "install g++ or clang (`apt install g++`, `dnf install gcc-c++`, `conda install cxx-compiler`), or set CXX"


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    version: str
    instruction_set: tuple[str, ...]
    """The flags for what this processor has."""

    @classmethod
    def find(cls, span: Span) -> Toolchain:
        if sys.platform != "linux":
            raise error("toolchain", span, "the CPU target runs only on Linux", "use a container, or WSL on Windows")
        chosen = os.environ.get("CXX", "").strip()
        try:
            candidates = [shlex.split(chosen)] if chosen else [["g++"], ["clang++"], ["c++"]]
        except ValueError:
            candidates = [[chosen]]
        for program, *options in candidates:
            if path := shutil.which(program):
                command = (os.path.abspath(path), *options)
                return cls(command, _run([*command, "--version"], span, "start"), instruction_sets.flags(span))
        found = f"CXX is {chosen!r}, which was not found" if chosen else "none was found"
        raise error("toolchain", span, f"the CPU target needs a C++17 compiler, and {found}", _INSTALL)

    @property
    def key(self) -> list[str]:
        """All about the compiler that decides what it builds."""
        return [*self.command, self.version, os.uname().machine, *self.instruction_set, *_MODEL, *_KERNEL]

    def precompile_standard(self, folder: Path, span: Span) -> Path:
        """Parsing the standard headers again for each file would be a third of the model's build."""
        prelude = folder / "standard.h"
        prelude.write_text("".join(f"#include <{name}>\n" for name in _STANDARD_HEADERS))
        _run([*self._for_model(), "-x", "c++-header", str(prelude), "-o", f"{prelude}.gch"], span, "read its headers")
        return prelude

    def compile_model(self, source: Path, prelude: Path, output: Path, span: Span) -> None:
        command = [*self._for_model(), "-include", str(prelude), "-c", str(source), "-o", str(output)]
        _run(command, span, "build the model of the chip")

    def link_model(self, objects: Iterable[Path], output: Path, span: Span) -> None:
        # Kernels ask for it by this name, and find it because it is loaded already.
        flags = ("-shared", "-pthread", f"-Wl,-soname,{output.name},-Bsymbolic,-z,defs")
        _run([*self.command, *flags, *map(str, objects), "-o", str(output)], span, "link the model of the chip")

    def precompile(self, headers: Path, folder: Path, span: Span) -> None:
        """Precompile the copy of `kernel_headers()` that is in `headers`, into `folder`."""
        (folder / "prelude.h").write_text('#include "all.h"\n')
        command = [*self._for_kernels(headers), "-x", "c++-header", str(headers / "all.h")]
        _run([*command, "-o", str(folder / "prelude.h.gch")], span, "read the model's headers")

    def build_kernel(self, source: KernelSource, folder: Path, model: Model, timeout: float) -> None:
        (folder / "kernel.cpp").write_text(source.text, encoding="utf-8")
        (folder / "launcher.cpp").write_text(launcher(source), encoding="utf-8")
        prelude = ("-include", str(model.precompiled / "prelude.h"))
        command = [*self._for_kernels(model.headers), *prelude, "-w", "-fvisibility-inlines-hidden", "launcher.cpp"]
        command += ["-shared", "-nostdlib", "-Wl,--eh-frame-hdr", str(model.library), "-o", KERNEL_LIBRARY]
        try:
            done = compilers.run(command, timeout, folder)
        except subprocess.TimeoutExpired:
            message = f"the C++ compiler did not finish in {timeout:g} s"
            raise error("host-compile", source.span, message, compilers.WAIT_LONGER) from None
        if done.returncode:
            found = [Diagnostic("host-compile", *each) for each in compilers.errors(source, done.stdout)]
            message = compilers.with_output("the C++ compiler refused the kernel", done.stdout)
            advice = "this is probably a fault of pypto_pro. PYPTO_PRO_DUMP=DIR keeps kernel.cpp for a report"
            raise exception([*found, Diagnostic("host-compile", source.span, message, advice)])

    def _for_model(self) -> list[str]:
        return [*self.command, *_MODEL, *self.instruction_set, f"-I{HOST / 'include'}", f"-I{HOST / 'src'}"]

    def _for_kernels(self, headers: Path) -> list[str]:
        return [*self.command, *_KERNEL, f"-I{headers}", f"-I{headers / 'freestanding'}"]


@dataclass(frozen=True)
class Model:
    """The built parts of the model that a kernel needs."""

    library: Path
    headers: Path
    precompiled: Path


def launcher(source: KernelSource) -> str:
    halves = {core.value: f"run_{core.value}" if core in source.cores else "nullptr" for core in Core}
    cores = [core.value for core in source.cores]
    return render("cpu_launcher.cpp.j2", name=source.name, slots=source.slots, cores=cores, **halves)


def kernel_headers() -> dict[str, bytes]:
    """All that a kernel can include, by name."""
    folders = (HOST / "include", INCLUDE)
    files = {str(f.relative_to(d)): f.read_bytes() for d in folders for f in sorted(d.rglob("*")) if f.is_file()}
    return {**files, "all.h": b'#include <pto/pto-inst.hpp>\n#include "pypto_pro.h"\n'}


def model_sources() -> dict[Path, list[bytes]]:
    """Each translation unit of the model, with its text and that of our headers that it includes."""
    read = functools.cache(Path.read_bytes)

    @functools.cache
    def included(file: Path) -> list[Path]:
        names = re.findall(rb'^#include "(.+)"', read(file), re.MULTILINE)
        places = (file.parent, HOST / "include", HOST / "src")
        return [path for name in names for place in places if (path := place / name.decode()).is_file()]

    def texts(source: Path) -> list[bytes]:
        files = [source]
        for file in files:
            files.extend(header for header in included(file) if header not in files)
        return [read(file) for file in files]

    return {source: texts(source) for source in sorted((HOST / "src").rglob("*.cpp"))}


def _run(command: Sequence[str], span: Span, purpose: str) -> str:
    try:
        done = compilers.run(command)
    except OSError as failure:
        raise error("toolchain", span, f"cannot run {command[0]}: {failure.strerror}", _INSTALL) from None
    if done.returncode:
        raise error(
            "toolchain", span, compilers.with_output(f"{command[0]} could not {purpose}", done.stdout), _INSTALL
        )
    return done.stdout
