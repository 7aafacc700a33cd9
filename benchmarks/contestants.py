"""Who does the work. None is timed before its result has been checked."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Mapping
from dataclasses import dataclass, field

from benchmarks.timing import Timed
from benchmarks.workloads import Workload


@dataclass(frozen=True)
class Contestant:
    name: str
    module: str
    """In benchmarks.kernels."""
    package: str
    environment: Mapping[str, str] = field(default_factory=dict)

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None

    def unchecked(self, workload: Workload) -> Timed:
        prepare = getattr(importlib.import_module(f"benchmarks.kernels.{self.module}"), workload.name)
        return Timed(prepare(*workload.inputs), self.environment)

    def ready(self, workload: Workload) -> Timed:
        """Compiled, run once, and found right. Ours has its optimised build, as it would after a while."""
        timed = self.unchecked(workload)
        warming = Timed(timed.call, {**self.environment, "PYPTO_PRO_TIER": "optimised"})
        workload.check(self.name, warming.once())
        return timed


def _ours(name: str, mode: str, threads: int = 1) -> Contestant:
    return Contestant(name, "ours", "pypto_pro", {"PYPTO_PRO_MODE": mode, "PYPTO_PRO_THREADS": str(threads)})


FAST = _ours("fast", "fast")
CHECKED = _ours("checked", "checked")
FAST_TWICE = _ours("fast on two threads", "fast", 2)
CHECKED_TWICE = _ours("checked on two threads", "checked", 2)
TORCH = Contestant("torch", "torch_eager", "torch")
TRITON = Contestant("Triton's interpreter", "triton_interpreter", "triton")
PALLAS = Contestant("Pallas with race detection", "pallas_interpreter", "jax")
