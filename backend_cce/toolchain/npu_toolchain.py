"""Builds a kernel for the Ascend 950 with bisheng, the compiler that comes with CANN."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from backend_cce.files import INCLUDE
from backend_cce.source import KernelSource
from backend_cce.toolchain import compilers
from backend_cce.toolchain.dialects import ASC_HEADERS, DIALECTS, Dialect, cann_folders, chosen_dialect
from pypto_pro._errors import error, exception
from pypto_pro.core.diagnostics import Diagnostic, Span, listing

LIBRARY = "kernel.so"
SET_UP = "run `source /usr/local/Ascend/cann/set_env.sh`, or wherever CANN is installed"

# Upstream's flags, without -Werror: on a user's machine that can only turn a working kernel into a failure.
_FLAGS = """
    -DREGISTER_BASE -O3 -std=c++17 -I{toolkit}/include
    -I{home}/include -I{home}/pkg_inc -I{home}/pkg_inc/runtime -I{home}/pkg_inc/profiling
    -I{home}/include/experiment/runtime -I{home}/include/experiment/msprof -I{home}/pkg_inc/runtime/runtime -I{ours}
    -mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000
    -mllvm -cce-aicore-record-overflow=false -mllvm -cce-aicore-addr-transform
    -mllvm -cce-aicore-dcci-insert-for-scalar=false --cce-auto-sync=off
    -mllvm -tile-fusion-skip-reduceop-fusion=true -mllvm -tile-fusion-skip-legality-check=false
    --cce-disable-kernel-global-attr-check --enable-pto-tile-fusion
    -Wno-parentheses-equality -Wno-unused-command-line-argument -Wno-c++20-extensions -Wno-cce-compat
"""


@dataclass(frozen=True)
class Toolchain:
    compiler: Path
    home: Path
    toolkit: Path
    dialect: Dialect
    extra_flags: tuple[str, ...]

    @classmethod
    def find(cls, span: Span) -> Toolchain:
        """What the environment selects. An error points at `span`."""
        dialect = chosen_dialect(span)
        try:
            flags = shlex.split(os.environ.get("PYPTO_PRO_NPU_FLAGS", ""))
        except ValueError as failure:
            raise error("toolchain", span, f"cannot split PYPTO_PRO_NPU_FLAGS into words: {failure}") from None

        folders = cann_folders()
        if not folders:
            raise error("toolchain", span, "cannot build for the NPU: ASCEND_HOME_PATH is not set", SET_UP)
        home, toolkit = folders
        places = [*os.get_exec_path(), f"{home}/bin", f"{home}/tools/bisheng_compiler/bin"]
        compiler = shutil.which("bisheng", path=os.pathsep.join(places))
        if not compiler:
            raise error("toolchain", span, f"cannot build for the NPU: bisheng is not on PATH or in {home}", SET_UP)
        return cls(Path(compiler).absolute(), home, toolkit, dialect, tuple(flags))

    def command(self, source: KernelSource, folder: Path, ours: Path = INCLUDE) -> list[str]:
        def words(*flags: str) -> list[str]:
            split = " ".join(flags).split()
            return [word.format(home=self.home, toolkit=self.toolkit, ours=ours) for word in split]

        dialect = self.dialect
        return [
            str(self.compiler),
            *words(dialect.targets[frozenset(source.cores)], "-fPIC -shared", dialect.language, _FLAGS),
            *words(dialect.printing if source.prints else ""),
            *words(ASC_HEADERS if "#include <simt_api/" in source.text else ""),
            *self.extra_flags,
            str(folder / "call_kernel.cpp"),
            *words("-L {home}/lib64/", dialect.libraries, "-o"),
            str(folder / LIBRARY),
        ]

    def launcher(self, source: KernelSource) -> str:
        return self.dialect.launcher(source)

    def key(self, source: KernelSource, timeout: float) -> list[str | bytes]:
        """Everything that the library depends on."""
        # CANN can be upgraded in place without a new compiler version.
        vendor = [self.compiler, self.toolkit / "include/pto/pto-inst.hpp"]
        stamps = str([path.stat().st_mtime_ns for path in vendor if path.exists()])
        headers = [header.read_bytes() for header in sorted(INCLUDE.glob("*.h"))]
        version = _run([str(self.compiler), "--version"], source.span, timeout).stdout
        return [source.text, self.launcher(source), *self.command(source, Path()), *headers, version, stamps]

    def build(self, source: KernelSource, folder: Path, timeout: float) -> None:
        """Write the two source files to `folder`, and compile them to `LIBRARY` there."""
        (folder / "kernel.cpp").write_text(source.text, encoding="utf-8")
        (folder / "call_kernel.cpp").write_text(self.launcher(source), encoding="utf-8")
        done = _run(self.command(source, folder), source.span, timeout)
        if done.returncode or not (folder / LIBRARY).is_file():
            output = done.stdout.replace(f"{folder}{os.sep}", "")
            raise exception(_diagnose(source, output, done.returncode))


def _run(command: list[str], span: Span, timeout: float) -> subprocess.CompletedProcess[str]:
    try:
        return compilers.run(command, timeout)
    except OSError as failure:
        raise error("toolchain", span, f"cannot run {command[0]}: {failure.strerror}", SET_UP) from None
    except subprocess.TimeoutExpired:
        raise error("device-compile", span, f"bisheng did not finish in {timeout:g} s", compilers.WAIT_LONGER) from None


def _diagnose(source: KernelSource, output: str, status: int) -> list[Diagnostic]:
    """Each of bisheng's errors at its Python line, and then what it printed."""
    found = [Diagnostic("device-compile", span, f"bisheng: {text}") for span, text in compilers.errors(source, output)]
    message = compilers.with_output(f"bisheng built no library (exit status {status})", output)
    advice = "PYPTO_PRO_DUMP=DIR keeps kernel.cpp. If bisheng rejects a flag, try the other PYPTO_PRO_DIALECT: "
    return [*found, Diagnostic("device-compile", source.span, message, advice + listing(DIALECTS))]
