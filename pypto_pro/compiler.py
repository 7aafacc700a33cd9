"""Python to IR to C++. Nothing here touches a file or a device."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from backend_cce.emit.emitter import emit
from backend_cce.source import KernelSource
from pypto_pro import ir
from pypto_pro.analysis.effects import effects
from pypto_pro.analysis.launches import reads_block_count, simt_tile_bytes
from pypto_pro.analysis.minimum_cann import cann_needs
from pypto_pro.analysis.optimisable import is_optimisable
from pypto_pro.analysis.probes import probes_in
from pypto_pro.analysis.slow_paths import slow_paths
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.frontend.frames import MAX_NESTING
from pypto_pro.frontend.kernel import translate
from pypto_pro.frontend.source import Definition
from pypto_pro.frontend.variant import Variant
from pypto_pro.passes import run_passes
from pypto_pro.passes.running import Compilation, distinct
from pypto_pro.staging.guards import Guards
from pypto_pro.staging.probes import Probes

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
    guards, probes = Guards(), Probes(at_each_statement=variant.for_debugger)
    with _room_to_recurse():
        kernel, diagnostics = translate(definition, variant, guards, probes)
        guards.finish()
        compilation = Compilation(kernel, variant.auto_mutex, variant.preload, diagnostics, variant.sanitizer)
        run_passes(compilation)
        kernel = compilation.kernel
        warnings = distinct(compilation.diagnostics)
        return Compiled(kernel, _source(kernel, variant, warnings, probes), warnings, guards.hold)


def _source(kernel: ir.Kernel, variant: Variant, warnings: tuple[Diagnostic, ...], probes: Probes) -> KernelSource:
    source, used = emit(kernel, outlines_scopes=variant.outlines_scopes), effects(kernel)
    slots = tuple(
        replace(
            slot,
            is_read=each in used.read,
            is_written=each in used.written,
            is_nz=each in used.nz,
            is_list=each in used.lists,
        )
        for slot, each in zip(source.slots, kernel.parameters, strict=True)
    )
    tile_bytes = max(map(simt_tile_bytes, kernel.functions))
    return replace(
        source,
        python_name=kernel.name,
        is_optimisable=is_optimisable(kernel),
        slow_paths=tuple(slow_paths(kernel, warnings)),
        slots=slots,
        probes=probes_in(kernel, probes),
        reads_block_count=any(map(reads_block_count, kernel.functions)),
        simt_tile_bytes=tile_bytes,
        cann_needs=cann_needs(kernel),
    )


@contextmanager
def _room_to_recurse() -> Iterator[None]:
    """The deepest nesting that the frontend allows needs more Python frames than Python does."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _PYTHON_FRAMES)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
