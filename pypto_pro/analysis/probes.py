"""Which probes a kernel has."""

from __future__ import annotations

from pypto_pro import ir
from pypto_pro.staging.probes import Probe, Probes, number_of


def probes_in(kernel: ir.Kernel, probes: Probes) -> dict[int, Probe]:
    """By their numbers."""
    if not probes.table:
        return {}
    numbers = (number_of(statement) for function in kernel.functions for statement in ir.walk(function.body))
    return {number: probes.table[number] for number in numbers if number is not None}
