"""Chooses the instructions that the model of the chip is built with. Its results are the same bits with each."""

from __future__ import annotations

import contextlib
import functools
import os

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import Span, listing

_AVX2 = ("avx2", "fma", "f16c", "bmi2", "popcnt")
# The portable code has 16-byte vectors, which become SSE2 on x86-64 and NEON on aarch64.
_FEATURES = {"portable": (), "avx2": _AVX2, "avx512": (*_AVX2, "avx512f", "avx512vl", "avx512bw", "avx512dq")}


@functools.cache
def available() -> tuple[str, ...]:
    """Those that this processor has, the widest last."""
    features: list[str] = []
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        features = next((line.split() for line in lines if line.startswith("flags")), [])
    return tuple(name for name, needed in _FEATURES.items() if set(needed) <= set(features))


def chosen(span: Span) -> str:
    name = os.environ.get("PYPTO_PRO_ISA") or available()[-1]
    if name not in available():
        message = f"PYPTO_PRO_ISA must be {listing(available())} on this processor, not {name!r}"
        raise error("bad-environment", span, message, "unset it to get the fastest")
    return name


def flags(span: Span) -> tuple[str, ...]:
    return tuple(f"-m{feature}" for feature in _FEATURES[chosen(span)])
