"""The two generations of bisheng's command line, and the launcher that each needs."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from backend_cce.rendering import render_or_recall
from backend_cce.source import KernelSource, Slot
from pypto_pro._errors import error
from pypto_pro.core import cann
from pypto_pro.core.diagnostics import Span, listing
from pypto_pro.core.machine import Core

_VECTOR, _CUBE, _BOTH = frozenset([Core.VECTOR]), frozenset([Core.CUBE]), frozenset(Core)


class Dialect(NamedTuple):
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
        return render_or_recall(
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


ASC_HEADERS = "-isystem {toolkit}/asc/include -isystem {toolkit}/asc"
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
        printing=ASC_HEADERS,
        printf_header="utils/debug/asc_printf.h",
        libraries="-lruntime -lprofapi -lascendcl",
    ),
}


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


class _Crossing(NamedTuple):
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
