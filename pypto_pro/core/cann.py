"""The releases of CANN whose PTO headers differ in what a kernel may use."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from pypto_pro._errors import error, exception
from pypto_pro.core.diagnostics import Diagnostic, Span, listing

VARIABLE = "PYPTO_PRO_CANN_VERSION"


class Cann(IntEnum):
    V9_0 = 0
    V9_1 = 1
    """9.2.0-beta.1 has the same."""
    V9_2_BETA_2 = 2
    AFTER_9_2_BETA_2 = 3
    """PTO from 21 August 2026 on."""
    LATEST = 4
    """PTO since it has hints for the L2 cache, which the CPU target models."""

    @property
    def label(self) -> str:
        return _LABELS[self]

    @property
    def or_later(self) -> str:
        return self.label if self >= Cann.AFTER_9_2_BETA_2 else f"{self.label} or later"


_LABELS = {
    Cann.V9_0: "CANN 9.0",
    Cann.V9_1: "CANN 9.1",
    Cann.V9_2_BETA_2: "CANN 9.2.0-beta.2",
    Cann.AFTER_9_2_BETA_2: "a CANN newer than 9.2.0-beta.2",
    Cann.LATEST: "a CANN whose PTO has TLoadL2Hint",
}
_SPELLINGS = {
    "9.0": Cann.V9_0,
    "9.0.0": Cann.V9_0,
    "9.1": Cann.V9_1,
    "9.1.0": Cann.V9_1,
    "9.2.0-beta.1": Cann.V9_1,
    "9.2.0-beta.2": Cann.V9_2_BETA_2,
    "latest": Cann.LATEST,
}


@dataclass(frozen=True)
class Need:
    """A line of a kernel that older releases refuse or get wrong."""

    release: Cann
    feature: str
    span: Span
    instead: str = ""
    """What to write for an older release."""


def installed(toolkit: Path) -> Cann:
    """The release that the headers in `toolkit` belong to, whatever version its package claims.

    Only what is known to be old counts as old, so a future layout is not refused.
    The CMake project of `pypto-pro build` makes the same tests.
    """
    headers = toolkit / "include/pto"
    addition = headers / "npu/a5/TAdd.hpp"
    if addition.is_file() and b"int64_t" not in addition.read_bytes():
        is_9_1 = (headers / "common/arch/memory/tinsert_common.hpp").is_file()
        return Cann.V9_1 if is_9_1 else Cann.V9_0
    # This header went when the 64-bit routines learnt to loop over a row.
    if (headers / "npu/a5/Int64Rearrange.hpp").is_file():
        return Cann.V9_2_BETA_2
    calls = headers / "common/pto_instr.hpp"
    if calls.is_file() and b"TLoadL2Hint" not in calls.read_bytes():
        return Cann.AFTER_9_2_BETA_2
    return Cann.LATEST


def chosen(span: Span) -> Cann:
    """The release that the environment holds kernels to. An error points at `span`."""
    name = os.environ.get(VARIABLE) or "latest"
    if name not in _SPELLINGS:
        message = f"{VARIABLE} must be {listing(_SPELLINGS)}, not {name!r}"
        raise error("bad-environment", span, message)
    return _SPELLINGS[name]


def require_chosen(needs: Sequence[Need], span: Span) -> None:
    release = chosen(span)
    _require(needs, release, f"{VARIABLE} is {os.environ.get(VARIABLE)}", f"raise {VARIABLE}")


def require_installed(needs: Sequence[Need], toolkit: Path) -> None:
    if needs:
        release = installed(toolkit)
        _require(needs, release, f"{toolkit} has the PTO of {release.label}", "upgrade CANN")


def _require(needs: Sequence[Need], available: Cann, reason: str, remedy: str) -> None:
    unmet = [need for need in needs if need.release > available]
    # The first error names a release that is enough for the whole kernel.
    unmet.sort(key=lambda need: need.release, reverse=True)
    diagnostics = []
    for need in unmet:
        message = f"{need.feature} needs {need.release.or_later}, but {reason}"
        advice = f"{need.instead}, or {remedy}" if need.instead else remedy
        diagnostics.append(Diagnostic("needs-newer-cann", need.span, message, advice))
    if diagnostics:
        raise exception(diagnostics)
