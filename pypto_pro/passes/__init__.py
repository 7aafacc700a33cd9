"""Checks, which yield diagnostics and change nothing, and rewrites. A check works on one function."""

from collections.abc import Callable, Iterator

from pypto_pro import ir
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.passes.checks.barriers import check_barriers
from pypto_pro.passes.checks.device_rules import check_device_rules
from pypto_pro.passes.checks.matmul_shapes import check_matmul_shapes
from pypto_pro.passes.checks.memory import check_memory
from pypto_pro.passes.checks.mx_scales import check_scale_addresses
from pypto_pro.passes.checks.options import check_options
from pypto_pro.passes.checks.registers import check_registers
from pypto_pro.passes.checks.saturation import check_saturation
from pypto_pro.passes.checks.simt import check_room_for_threads

Check = Callable[[ir.Function], Iterator[Diagnostic]]

CHECKS: tuple[Check, ...] = (
    check_options,
    check_memory,
    check_scale_addresses,
    check_matmul_shapes,
    check_device_rules,
    check_registers,
    check_saturation,
    check_barriers,
    check_room_for_threads,
)
