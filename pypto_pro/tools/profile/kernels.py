"""Gathers the estimates of a program's launches, by variant of a kernel."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from backend_cce.source import KernelSource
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
        self._too_long: dict[int, tuple[Kernel, Compiled]] = {}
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

    def add_too_long(self, source: KernelSource) -> None:
        with self._lock:
            if found := self._variant_of(source):
                kernel, compiled = found
                self._too_long[id(compiled)] = kernel, compiled

    def of(self, kernels: Iterable[Kernel]) -> list[KernelProfile]:
        """In the order of their first launches. A variant whose longest launch has no estimate is left out."""
        wanted = set(kernels)
        profiles = [profile for profile in self._by_source.values() if profile.kernel in wanted]
        return [profile for profile in profiles if id(profile.compiled) not in self._too_long]

    def too_long(self, kernels: Iterable[Kernel]) -> list[Compiled]:
        """The variants of which a launch was too long to estimate."""
        wanted = set(kernels)
        return [compiled for kernel, compiled in self._too_long.values() if kernel in wanted]

    def _new_profile(self, estimate: Estimate) -> KernelProfile | None:
        found = self._variant_of(estimate.source)
        if found is None:
            return None
        kernel, compiled = found
        chosen = kernel.chosen_for(compiled) if compiled.source is estimate.source else {}
        return KernelProfile(kernel, compiled, chosen, estimate)

    def _variant_of(self, source: KernelSource) -> tuple[Kernel, Compiled] | None:
        """The variant is looked up at once, since a kernel drops it when a constant changes."""
        variants = [(kernel, compiled) for kernel in self.kernels for compiled in kernel.variants()]
        for kernel, compiled in variants:
            if compiled.source is source:
                return kernel, compiled
        # Under the debugger another build runs, of which only the `def` is known.
        for kernel, compiled in reversed(variants):
            if compiled.source.span == source.span:
                return kernel, compiled
        return None
