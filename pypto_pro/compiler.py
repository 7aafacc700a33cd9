"""Python to IR to C++. Nothing here touches a file or a device."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from backend_cce.emit.emitter import emit
from backend_cce.source import KernelSource
from pypto_pro import ir
from pypto_pro._errors import PyptoProError, exception
from pypto_pro.analysis.effects import effects
from pypto_pro.analysis.minimum_cann import cann_needs
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.frontend.frames import MAX_NESTING
from pypto_pro.frontend.kernel import translate
from pypto_pro.frontend.source import Definition
from pypto_pro.frontend.variant import Variant
from pypto_pro.passes import CHECKS
from pypto_pro.passes.checks.simt import simt_tile_bytes
from pypto_pro.passes.pipeline import pipeline_loops
from pypto_pro.passes.transforms.auto_ids import choose_mutex_ids
from pypto_pro.passes.transforms.auto_mutex import insert_locks
from pypto_pro.passes.transforms.conversions import hoist_conversions
from pypto_pro.passes.transforms.cursors import place_cursors
from pypto_pro.passes.transforms.dead_code import remove_dead_code
from pypto_pro.passes.transforms.placement import place_tiles
from pypto_pro.passes.transforms.renewal import check_replaced_tiles, reset_valid_shapes
from pypto_pro.passes.transforms.struct_reads import hoist_struct_reads
from pypto_pro.passes.transforms.temporaries import inline_temporaries
from pypto_pro.staging.guards import Guards

MAX_ERRORS = 10
_PYTHON_FRAMES = 1000 + 12 * MAX_NESTING


@dataclass(frozen=True)
class Compiled:
    ir: ir.Kernel
    source: KernelSource
    warnings: tuple[Diagnostic, ...]
    is_current: Callable[[], bool]
    """Whether all that it read and called at compile time still gives the same constants."""


def compile_kernel(definition: Definition, variant: Variant) -> Compiled:
    """Raises one exception for all the errors found."""
    guards = Guards()
    with _room_to_recurse():
        kernel, diagnostics = translate(definition, variant, guards)
        guards.finish()
        diagnostics += [found for function in kernel.functions for found in check_replaced_tiles(function)]
        kernel = replace(kernel, functions=tuple(map(reset_valid_shapes, kernel.functions)))
        try:
            kernel = place_tiles(kernel)
        except PyptoProError as problem:
            diagnostics += problem.diagnostics
        functions = (hoist_conversions(hoist_struct_reads(function)) for function in kernel.functions)
        kernel = replace(kernel, functions=tuple(functions))
        diagnostics += [found for function in kernel.functions for check in CHECKS for found in check(function)]
        if errors := _distinct(d for d in diagnostics if d.severity == "error"):
            raise exception(errors[:MAX_ERRORS])
        kernel, warnings = pipeline_loops(kernel, variant.preload)
        diagnostics += warnings
        kernel = replace(kernel, functions=tuple(_lower(function, variant) for function in kernel.functions))
        return Compiled(kernel, _source(kernel), _distinct(diagnostics), guards.hold)


def _source(kernel: ir.Kernel) -> KernelSource:
    source, used = emit(kernel), effects(kernel)
    slots = tuple(
        replace(slot, is_read=each in used.read, is_written=each in used.written, is_nz=each in used.nz)
        for slot, each in zip(source.slots, kernel.parameters, strict=True)
    )
    tile_bytes = max(map(simt_tile_bytes, kernel.functions))
    return replace(source, slots=slots, simt_tile_bytes=tile_bytes, cann_needs=cann_needs(kernel))


def _lower(function: ir.Function, variant: Variant) -> ir.Function:
    function = remove_dead_code(place_cursors(function))
    if variant.auto_mutex:
        function = remove_dead_code(insert_locks(choose_mutex_ids(function)))
    return inline_temporaries(function)


def _distinct(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """A line that is inlined twice, or translated for both kinds of core, is reported once."""
    first: dict[object, Diagnostic] = {}
    for diagnostic in diagnostics:
        first.setdefault((diagnostic.kind, diagnostic.is_mild, replace(diagnostic.span, caller=None)), diagnostic)
    return tuple(first.values())


@contextmanager
def _room_to_recurse() -> Iterator[None]:
    """The deepest nesting that the frontend allows needs more Python frames than Python does."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _PYTHON_FRAMES)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
