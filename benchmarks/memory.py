"""The rows for peak memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.contestants import CHECKED, FAST, Contestant
from benchmarks.table import Row, Target
from benchmarks.timing import in_fresh_process
from benchmarks.workloads import Workload


def peak(workload: Workload, seconds: float) -> Iterator[Row]:
    """The data and all that launching adds to a fresh process, the compiler and the model included, over the data."""
    large = workload.scaled(10)
    data = sum(tensor.nbytes for tensor in large.inputs) + large.inputs[0].nbytes
    for who in FAST, CHECKED:
        who.ready(workload)  # so that nothing is left to build
        # A copy of the workload has no inputs or reference yet, which would be sent along.
        once, tenfold = in_fresh_process(_added, who, replace(workload), environment={})
        measured = f"{data / 1e6:.1f} MB of data + {tenfold / 1e6:.1f} MB (+ {once / 1e6:.1f} MB at a tenth the size)"
        yield Row(f"{who.name}, peak memory / data", str(large), measured, (data + tenfold) / data, Target(1.2))


def _added(who: Contestant, workload: Workload) -> tuple[int, int]:
    """By how much resident memory has peaked after a launch, and after another of ten times the size."""
    sizes = workload, workload.scaled(10)
    small, large = (who.unchecked(size) for size in sizes)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = _peak()
    results = [(timed.once(), _peak() - before) for timed in (small, large)]
    for size, (result, _) in zip(sizes, results, strict=True):
        size.check(who.name, result)  # last, since the reference takes more memory than we do
    return results[0][1], results[1][1]


def _peak() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
