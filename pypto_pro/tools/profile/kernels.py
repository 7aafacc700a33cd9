"""Gathers the estimates of a program's launches, by variant of a kernel."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pypto_pro.compiler import Compiled
from pypto_pro.runtime.jit import Kernel
from pypto_pro.timing import Estimate


@dataclass
class KernelProfile:
    kernel: Kernel
    compiled: Compiled
    chosen: Mapping[str, object]
    """What tells this variant from the kernel's others."""
    longest: Estimate
    launches: int = 0
    total_microseconds: float = 0


class Profiles:
    """Keeps only the longest launch of each variant, so that memory does not grow with the launches."""

    def __init__(self) -> None:
        self.kernels: list[Kernel] = []
        """Whoever runs the program adds each kernel that it defines."""
        self._by_source: dict[int, KernelProfile] = {}
        self._lock = threading.Lock()

    def add(self, estimate: Estimate) -> None:
        with self._lock:
            profile = self._by_source.get(id(estimate.source)) or self._new_profile(estimate)
            if profile is None:
                return
            self._by_source[id(estimate.source)] = profile
            profile.launches += 1
            profile.total_microseconds += estimate.microseconds
            if estimate.cycles > profile.longest.cycles:
                profile.longest = estimate

    def of(self, kernels: Iterable[Kernel]) -> list[KernelProfile]:
        """In the order of their first launches."""
        wanted = set(kernels)
        return [profile for profile in self._by_source.values() if profile.kernel in wanted]

    def _new_profile(self, estimate: Estimate) -> KernelProfile | None:
        """The variant is looked up at once, since a kernel drops it when a constant changes."""
        variants = [(kernel, compiled) for kernel in self.kernels for compiled in kernel.variants()]
        for kernel, compiled in variants:
            if compiled.source is estimate.source:
                return KernelProfile(kernel, compiled, kernel.chosen_for(compiled), estimate)
        # Under the debugger another build runs, of which only the `def` is known.
        for kernel, compiled in reversed(variants):
            if compiled.source.span == estimate.source.span:
                return KernelProfile(kernel, compiled, {}, estimate)
        return None
