"""Builds a kernel for the Ascend 950 with bisheng, the compiler that comes with CANN."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from backend_cce.files import INCLUDE, render
from backend_cce.source import KernelSource, Slot
from backend_cce.toolchain import compilers
from pypto_pro._errors import error, exception
from pypto_pro.core import cann
from pypto_pro.core.diagnostics import Diagnostic, Span, listing
from pypto_pro.core.machine import Core

LIBRARY = "kernel.so"
SET_UP = "run `source /usr/local/Ascend/cann/set_env.sh`, or wherever CANN is installed"

_VECTOR, _CUBE, _BOTH = frozenset([Core.VECTOR]), frozenset([Core.CUBE]), frozenset(Core)


@dataclass(frozen=True)
class Dialect:
    """One generation of bisheng's command line. Flags are separated by spaces; `{toolkit}` is a folder."""

    language: str
    targets: Mapping[frozenset[Core], str]
    qualifiers: Mapping[frozenset[Core], str]
    """What stands before the device entry's `void`."""
    syncing_qualifiers: Mapping[frozenset[Core], str]
    """The same for a kernel whose blocks wait for one another."""
    has_schedule_modes: bool
    outlines_scopes: bool
    """Whether a vector function is a `__simd_vf__` function, and not a block of the kernel."""
    static_ub_bytes: int
    """What a launch has of UB without asking."""
    no_dynamic_ub: str
    printing: str
    printf_header: str
    """The header of a plain `printf`, if the compiler has no `cce::printf`."""
    libraries: str

    def launcher(self, source: KernelSource) -> str:
        dynamic_ub_bytes = max(source.simt_tile_bytes - self.static_ub_bytes, 0)
        return render(
            "npu_launcher.cpp.j2",
            name=source.name,
            qualifiers=self._entry_qualifiers(source),
            crossings=[_crossing(slot) for slot in source.slots],
            dynamic_ub=dynamic_ub_bytes or self.no_dynamic_ub,
            prints=source.prints,
            printf_header=self.printf_header,
        )

    def _entry_qualifiers(self, source: KernelSource) -> str:
        by_cores = self.syncing_qualifiers if source.syncs_blocks else self.qualifiers
        qualifiers = by_cores[frozenset(source.cores)]
        mode = source.schedule_mode
        if not self.has_schedule_modes:
            if mode:
                message = f"schedmode={mode} cannot be compiled with {self.language}"
                raise error("unsupported-option", source.span, message, "set PYPTO_PRO_DIALECT=asc, or leave it out")
            return qualifiers
        # Mode 1 waits until all the kernel's cores are free, so that two streams cannot each hold
        # half of them (asc-devkit, SyncAll.md).
        if mode is None and source.syncs_blocks:
            mode = 1
        return qualifiers if mode is None else f"__schedmode__({mode}) {qualifiers}"


_ASC_HEADERS = "-isystem {toolkit}/asc/include -isystem {toolkit}/asc"
_CCE_PRINTING = "--cce-enable-print -D_DEBUG -DCCEBlockMaxSize=1048576 -DPTOAS_ENABLE_CCE_PRINT=1"
DIALECTS = {
    "cce": Dialect(
        language="-xcce",
        targets={
            _VECTOR: "--cce-aicore-arch=dav-c310-vec",
            _CUBE: "--cce-aicore-arch=dav-c310-cube",
            _BOTH: "--cce-aicore-arch=dav-c310 --cce-fatobj-link",
        },
        qualifiers=dict.fromkeys([_VECTOR, _CUBE, _BOTH], "__global__ AICORE"),
        syncing_qualifiers=dict.fromkeys([_VECTOR, _CUBE, _BOTH], "__global__ AICORE"),
        has_schedule_modes=False,
        outlines_scopes=False,
        # Tiles that TASSIGN places count as dynamic memory (pto-isa, docs/isa/MSCATTER.md).
        static_ub_bytes=0,
        no_dynamic_ub="nullptr",
        printing=_CCE_PRINTING,
        printf_header="",
        libraries="-lruntime -lprofapi",
    ),
    "asc": Dialect(
        language="-xasc",
        targets=dict.fromkeys([_VECTOR, _CUBE, _BOTH], "--npu-arch=dav-3510"),
        qualifiers={_VECTOR: "__global__ __vector__", _CUBE: "__global__ __cube__", _BOTH: "__global__ __mix__(1, 2)"},
        # Only a __mix__ kernel can signal other cores (asc-devkit, SyncAll.md).
        syncing_qualifiers={
            _VECTOR: "__global__ __mix__(0, 1)",
            _CUBE: "__global__ __mix__(1, 0)",
            _BOTH: "__global__ __mix__(1, 2)",
        },
        has_schedule_modes=True,
        outlines_scopes=True,
        static_ub_bytes=8 * 1024,
        no_dynamic_ub="0",
        printing=_ASC_HEADERS,
        printf_header="utils/debug/asc_printf.h",
        libraries="-lruntime -lprofapi -lascendcl",
    ),
}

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


def chosen_dialect(span: Span) -> Dialect:
    name = os.environ.get("PYPTO_PRO_DIALECT") or default_dialect()
    if name not in DIALECTS:
        raise error("toolchain", span, f"PYPTO_PRO_DIALECT must be {listing(DIALECTS)}, not {name!r}")
    return DIALECTS[name]


def default_dialect() -> str:
    """The name of the one that upstream uses with the CANN that is found. It changed after 9.2.0-beta.2."""
    folders = cann_folders()
    if not folders:
        return "cce"
    _, toolkit = folders
    has_asc_headers = (toolkit / "asc/include" / DIALECTS["asc"].printf_header).is_file()
    return "asc" if has_asc_headers and cann.installed(toolkit) >= cann.Cann.AFTER_9_2_BETA_2 else "cce"


def cann_folders() -> tuple[Path, Path] | None:
    """CANN's home and its toolkit. Either variable stands in for the other."""
    folders = [Path(f).resolve() for f in map(os.environ.get, ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"]) if f]
    return (folders[0], folders[-1]) if folders else None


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
            *words(_ASC_HEADERS if "#include <simt_api/" in source.text else ""),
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


@dataclass(frozen=True)
class _Crossing:
    """How one parameter gets from the host function, through the device entry, to the kernel."""

    host: str
    to_entry: str
    entry: str
    to_kernel: str


def _crossing(slot: Slot) -> _Crossing:
    name, ctype = slot.name, slot.ctype
    if slot.is_pointer:
        return _Crossing(f"uint8_t* {name}", f"({ctype}*){name}", f"__gm__ {ctype}* {name}", name)
    # Under -xasc, a 4-byte parameter of the entry misplaces the 8-byte one after it.
    value = f"__builtin_bit_cast(float, (uint32_t){name})" if ctype == "float" else f"({ctype}){name}"
    return _Crossing(f"uint64_t {name}", name, f"uint64_t {name}", value)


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
