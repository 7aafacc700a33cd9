"""`with pl.vector_scope():`, a vector function in place."""

from __future__ import annotations

import ast

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.machine import Core
from pypto_pro.core.types import PointerType
from pypto_pro.frontend import statements
from pypto_pro.frontend.coalescing import coalesce_copies
from pypto_pro.frontend.frames import POISON, Frame, NameSlots, assigned_names, jumps_out_of
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging.builder import Scope, builder, fail
from pypto_pro.staging.merging import Conflict
from pypto_pro.staging.probes import number_of
from pypto_pro.staging.values import Tile, is_static

_ENDED = Conflict(
    "a pl.vector_scope assigns it, and what one assigns ends with it",
    "store a result in a tile; for a value of the kernel's own, use another name in the scope",
)


def run(frame: Frame, node: ast.With) -> None:
    current = builder()
    if current.in_simt:
        fail("wrong-place", "a SIMT function cannot open a pl.vector_scope", "do both in the kernel, in turn")
    if current.scope:
        statements.run(frame, node.body)
        return
    for jump in jumps_out_of(node.body):
        message = f"`{type(jump).__name__.lower()}` cannot leave a pl.vector_scope"
        raise error("wrong-place", frame.span(jump), message, "decide in the kernel, outside the scope")
    if not runs_here("a pl.vector_scope", Core.VECTOR):
        return
    scope, body = _translate(frame, node)
    for name in assigned_names(node) & frame.values.keys():
        value = frame.values[name]
        if value is not POISON and not is_static(value):
            frame.values[name] = _ENDED
    _refuse_global_memory(body)
    # Each tile that it touches has had its address taken.
    tiles = tuple(key.expr for key in scope.shared if isinstance(key, Tile) and isinstance(key.expr, ir.Var))
    current.block += [*scope.prelude, ir.VectorScope(tiles, coalesce_copies(body, scope.inlined), current.span)]


def _translate(frame: Frame, node: ast.With) -> tuple[Scope, ir.Block]:
    """The names get new variables, since a vector function cannot change the kernel's."""
    current = builder()
    outer = frame.slots, frame.loops, frame.unrolled, frame.carried
    frame.slots, frame.loops, frame.unrolled, frame.carried = NameSlots(frame.translation), [], [], {}
    scope = current.scope = Scope(current.span)
    try:
        with current.into([]) as body:
            statements.run(frame, node.body)
    finally:
        current.scope = None
        frame.slots, frame.loops, frame.unrolled, frame.carried = outer
    return scope, body


def _refuse_global_memory(body: ir.Block) -> None:
    for statement in ir.walk(body):
        if number_of(statement) is not None:  # a probe is not the vector unit's work
            continue
        for variable in ir.variables(*ir.expressions(statement)):
            if isinstance(variable.type, PointerType) and variable.type.space is MemorySpace.DDR:
                help = "read a scalar before the scope, or pl.load the data into a Vec tile"
                raise error("wrong-place", statement.span, "a pl.vector_scope cannot reach global memory", help)
