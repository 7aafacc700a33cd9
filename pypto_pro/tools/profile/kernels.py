"""Gathers the estimates of a program's launches, by variant of a kernel."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from dataclasses import dataclass

from pypto_pro.compiler import Compiled
from pypto_pro.runtime.jit import Kernel
from pypto_pro.timing import Estimate


@dataclass(frozen=True)
class KernelProfile:
    compiled: Compiled
    longest: Estimate
    launches: int
    total_microseconds: float


class Profiles:
    """Keeps only the longest launch of each variant, so that memory does not grow with the launches."""

    def __init__(self) -> None:
        self.kernels: list[Kernel] = []
        """Whoever runs the program adds each kernel that it defines."""
        self._by_source: dict[int, tuple[Kernel, KernelProfile]] = {}
        self._lock = threading.Lock()

    def add(self, estimate: Estimate) -> None:
        with self._lock:
            key = id(estimate.source)
            if key in self._by_source:
                kernel, before = self._by_source[key]
                longest = max(before.longest, estimate, key=lambda each: each.cycles)
                total = before.total_microseconds + estimate.microseconds
                self._by_source[key] = kernel, KernelProfile(before.compiled, longest, before.launches + 1, total)
                return
            # Now, since the kernel drops a variant when a constant changes.
            for kernel in self.kernels:
                for compiled in kernel.variants():
                    if compiled.source is estimate.source:
                        self._by_source[key] = kernel, KernelProfile(compiled, estimate, 1, estimate.microseconds)

    def of(self, kernels: Iterable[Kernel]) -> list[KernelProfile]:
        """In the order of their first launches."""
        wanted = set(kernels)
        return [profile for kernel, profile in self._by_source.values() if kernel in wanted]
