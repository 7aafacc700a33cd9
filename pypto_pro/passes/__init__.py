"""Checks, which yield diagnostics and change nothing, and rewrites. A check works on one function."""

from collections.abc import Callable, Iterator

from pypto_pro import ir
from pypto_pro.diagnostics import Diagnostic
from pypto_pro.passes.barriers import check_barriers
from pypto_pro.passes.device_rules import check_device_rules
from pypto_pro.passes.matmul_shapes import check_matmul_shapes
from pypto_pro.passes.memory import check_memory
from pypto_pro.passes.mx_scales import check_scale_addresses
from pypto_pro.passes.options import check_options
from pypto_pro.passes.registers import check_registers
from pypto_pro.passes.saturation import check_saturation
from pypto_pro.passes.simt import check_room_for_threads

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
