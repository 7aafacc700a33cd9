"""Everything between the frontend and the emitter, in the order in which it runs."""

from dataclasses import replace

from pypto_pro._errors import PyptoProError, exception
from pypto_pro.analysis.tiles import declared_tiles
from pypto_pro.ops import tensors
from pypto_pro.ops.tile import groups
from pypto_pro.passes.checks.barriers import check_barriers
from pypto_pro.passes.checks.device_rules import check_device_rules
from pypto_pro.passes.checks.lane_loops import check_lane_loops
from pypto_pro.passes.checks.matmul_shapes import check_matmul_shapes
from pypto_pro.passes.checks.memory import check_memory
from pypto_pro.passes.checks.mx_scales import check_scale_addresses
from pypto_pro.passes.checks.options import check_options
from pypto_pro.passes.checks.registers import check_registers
from pypto_pro.passes.checks.replaced_tiles import check_replaced_tiles
from pypto_pro.passes.checks.saturation import check_saturation
from pypto_pro.passes.checks.simt import check_room_for_threads
from pypto_pro.passes.checks.tile_overlap import check_tile_overlap
from pypto_pro.passes.running import Compilation, Pass, check, transform
from pypto_pro.passes.transforms.auto_ids import choose_mutex_ids
from pypto_pro.passes.transforms.auto_mutex import insert_locks
from pypto_pro.passes.transforms.constants import share_constants
from pypto_pro.passes.transforms.conversions import hoist_conversions
from pypto_pro.passes.transforms.cursors import place_cursors
from pypto_pro.passes.transforms.dead_code import remove_dead_code
from pypto_pro.passes.transforms.fences import lower_fences
from pypto_pro.passes.transforms.lane_loops import split_lane_loops
from pypto_pro.passes.transforms.memory_barriers import insert_memory_barriers
from pypto_pro.passes.transforms.scratch import reuse_scratch
from pypto_pro.passes.transforms.slice_checks import watch_slices
from pypto_pro.passes.transforms.spin_loops import watch_spin_loops
from pypto_pro.passes.transforms.struct_reads import hoist_struct_reads
from pypto_pro.passes.transforms.temporaries import inline_temporaries
from pypto_pro.passes.transforms.valid_shapes import reset_valid_shapes

MAX_ERRORS = 10


def run_passes(compilation: Compilation) -> None:
    for each in PASSES:
        each.run(compilation)


def _place_tiles(compilation: Compilation) -> None:
    if all(tile.has_address for function in compilation.kernel.functions for tile in declared_tiles(function)):
        return
    from pypto_pro.passes.transforms.placement import place_tiles  # late, as it is slow to import

    try:
        compilation.kernel = place_tiles(compilation.kernel, compilation.auto_mutex)
    except PyptoProError as problem:  # the checks still run, so that one error reports all that is wrong
        compilation.diagnostics += problem.diagnostics


def _lower_fences(compilation: Compilation) -> None:
    functions = tuple(lower_fences(function, compilation.auto_mutex) for function in compilation.kernel.functions)
    compilation.kernel = replace(compilation.kernel, functions=functions)


def _stop_at_errors(compilation: Compilation) -> None:
    if errors := compilation.errors():
        raise exception(errors[:MAX_ERRORS])


def _pipeline_loops(compilation: Compilation) -> None:
    calls = (call for function in compilation.kernel.functions for call in function.calls())
    if compilation.preload is None and not any(call.op in (groups.HAND_OVER, tensors.HAND_OVER) for call in calls):
        return
    from pypto_pro.passes.pipeline import pipeline_loops  # late, as it is slow to import

    compilation.kernel, findings = pipeline_loops(compilation.kernel, compilation.preload)
    compilation.diagnostics += findings


PASSES = (
    # Placement hides which addresses the author gave, and these checks need to know.
    check(check_replaced_tiles),
    check(check_tile_overlap, needs_sanitizer=True),
    transform(reset_valid_shapes),
    Pass("lower_fences", _lower_fences),
    Pass("place_tiles", _place_tiles),
    # While each vf.lanes loop is still one loop, whose trips are seen to touch different bytes.
    transform(insert_memory_barriers),
    check(check_lane_loops),
    transform(split_lane_loops),
    # What can leave a vector function does so first, and the checks refuse only the rest.
    transform(hoist_struct_reads),
    transform(hoist_conversions),
    # Before the checks, so that register pressure is that of what is emitted.
    transform(share_constants),
    check(check_options),
    check(check_memory),
    check(check_scale_addresses),
    check(check_matmul_shapes),
    check(check_device_rules),
    check(check_registers),
    check(check_saturation),
    check(check_barriers),
    check(check_room_for_threads),
    Pass("stop_at_errors", _stop_at_errors),
    Pass("pipeline_loops", _pipeline_loops),
    transform(place_cursors),
    # Before locking, so that an unused tile takes no id and an unused read no lock.
    transform(remove_dead_code),
    transform(choose_mutex_ids, needs_auto_mutex=True),
    transform(insert_locks, needs_auto_mutex=True),
    # Locking keeps track of each tile's ids, also where no lock reads them.
    transform(remove_dead_code, needs_auto_mutex=True),
    transform(inline_temporaries),
    transform(reuse_scratch),
    # Last, since their markers must steer no other pass.
    transform(watch_slices),
    transform(watch_spin_loops),
)
