"""Runs a point's kernel under the estimator."""

from __future__ import annotations

from benchmarks.published.kernels.program import Program
from benchmarks.published.points import Point
from benchmarks.published.report import Result
from pypto_pro import timing
from pypto_pro.core.chips import CHIPS


def estimate(point: Point, program: Program) -> Result:
    with timing.record(chip=point.chip, l2=point.l2, compute_products=False) as launches:
        program.launch([operand.for_timing() for operand in program.operands])
    (launch,) = launches

    time = launch.microseconds if point.unit == "us" else launch.busy["V"]
    microseconds_per_cycle = program.repeats / CHIPS[point.chip].clock_mhz
    busy_us = {pipe: cycles * microseconds_per_cycle for pipe, cycles in launch.busy.items()}
    return Result(point, time * program.repeats, busy_us)
