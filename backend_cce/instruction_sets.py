"""Chooses the instructions that the model of the chip is built with."""

from __future__ import annotations

import contextlib

from pypto_pro.diagnostics import Span

_X86_FEATURES = ("avx2", "fma", "f16c", "bmi2", "popcnt")


def flags(span: Span) -> tuple[str, ...]:
    """The compiler's flags for what this processor has."""
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        features = next((line.split() for line in lines if line.startswith("flags")), [])
        if all(feature in features for feature in _X86_FEATURES):
            return tuple(f"-m{feature}" for feature in _X86_FEATURES)
    return ()
