"""Calls and launches of SIMT functions, and the elements that atomic operations take."""

from __future__ import annotations

import ast
import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.core import types
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.core.dtypes import I64, U32
from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.core.machine import Core
from pypto_pro.core.marks import builtin
from pypto_pro.frontend import access, expressions, inlining, names
from pypto_pro.frontend.frames import Frame
from pypto_pro.frontend.variant import SimtShape
from pypto_pro.frontend.vector_function import Grid, SimtFunction, definition_to_inline
from pypto_pro.ops.simt import grid
from pypto_pro.ops.tensors import row_major
from pypto_pro.ops.tile.views import valid_shape
from pypto_pro.schema.binding import Argument, bind
from pypto_pro.schema.declare import op_of
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging.builder import SimtGrid, builder, fail
from pypto_pro.staging.merging import parts, with_parts
from pypto_pro.staging.scalars import Scalar, known
from pypto_pro.staging.values import Element, Pointer, Record, SharedTile, Tensor, Tile, describe, is_static


@builtin
def launch(callee: Any, *, threads: int | Sequence[int], args: Sequence[Any] = ()) -> None:
    """Run a SIMT function on pipe V, in `threads` threads: one number, or up to three for x, y and z.

    The same as `callee[threads](*args)`. The arguments are scalars, ND tensors and ND tiles in Vec.
    """
    raise error("outside-kernel", calling_line(), "pl.simt.launch can be used only in a kernel")


def is_callee(value: object) -> bool:
    return value is launch or isinstance(value, SimtFunction | Grid)


def call(
    caller: Frame,
    callee: Any,
    positional: Sequence[Argument],
    keywords: Mapping[str, Argument],
    targets: tuple[str, ...],
) -> object:
    current = builder()
    if isinstance(callee, SimtFunction):
        name = callee.definition.name
        if callee.max_threads:
            help = f"in the kernel, write {name}[threads](...); a helper for threads has no max_threads"
            fail("wrong-place", f"{name} has max_threads, so it must be launched and not called", help)
        if not current.in_simt:
            help = "give it max_threads to launch it"
            fail("wrong-place", f"{name} can be called only from a SIMT function", help)
        return inlining.call_helper(caller, definition_to_inline(callee), positional, keywords, targets)
    if current.in_simt or current.scope:
        fail("wrong-place", "only a kernel can launch threads, not a SIMT or vector function")
    if isinstance(callee, Grid):
        function, threads = (Argument(value, current.span) for value in (callee.function, callee.threads))
    else:
        bound = bind("pl.simt.launch", inspect.signature(launch), current.span, positional, keywords)
        function, threads, args = bound["callee"], bound["threads"], bound["args"]
        if not isinstance(args.value, tuple):
            message = f"args must be a tuple, not {describe(args.value)}"
            raise error("wrong-type", args.span, message, "write (x,) for one")
        positional, keywords = [Argument(value, args.span) for value in args.value], {}
    _launch(caller, function, threads, positional, keywords)
    return None


def _launch(
    caller: Frame, callee: Argument, threads: Argument, positional: Sequence[Argument], keywords: Mapping[str, Argument]
) -> None:
    function = callee.value
    if not isinstance(function, SimtFunction) or not function.max_threads:
        help = 'decorate it with @pl.vector_function(mode="simt", max_threads=...)'
        raise error("wrong-type", callee.span, "only a SIMT function that has max_threads can be launched", help)
    shape = _shape(threads, function.max_threads)
    frame, arguments = inlining.enter(caller, definition_to_inline(function), positional, keywords)
    if not runs_here("a SIMT function", Core.VECTOR):
        return
    frame.caller = None  # it is a function of its own in C++ too, so `return` needs no inlining
    _run_in_threads(frame, arguments, function.max_threads, shape)


def run_kernel(kernel: Frame, shape: SimtShape) -> tuple[ir.Var, ...]:
    """Translate a kernel with `jit(mode="simt")` as one launch of its body. Returns the parameters that this adds."""
    current = builder()
    extents = () if shape.is_grid_flat else (current.variable("grid_x", U32), current.variable("grid_y", U32))
    current.grid = SimtGrid(extents, current.variable("grid_counter", types.PointerType(I64)))
    current.stable.update((*extents, current.grid.counter))

    span = current.span
    nodes = (node for node in ast.iter_child_nodes(kernel.definition.node.args) if isinstance(node, ast.arg))
    arguments = {node.arg: Argument(kernel.values[node.arg], kernel.span(node)) for node in nodes}
    thread = Frame(kernel.definition, kernel.translation, None, None)
    _run_in_threads(thread, arguments, shape.max_threads, shape.threads)
    if not current.grid.has_barrier:
        return extents
    current.span = span
    with _thread_body() as body:
        grid.leave()
    current.block.append(ir.Launch("leave_grid", shape.max_threads, (1, 1, 1), (), body, span))
    return (*extents, current.grid.counter)


def _run_in_threads(frame: Frame, arguments: Mapping[str, Argument], max_threads: int, shape: tuple[int, ...]) -> None:
    current = builder()
    span = current.span
    tiles = inlining.tiles_among(arguments.values())
    values = {name: names.snapshot(frame, _for_threads(a), name, borrowing=True) for name, a in arguments.items()}
    with _thread_body() as body:
        inlining.assign_parameters(frame, values)
        _, inlined = inlining.inline(frame)
        body += inlined
    current.block.append(ir.Launch(frame.definition.name, max_threads, shape, tiles, body, span))


@contextmanager
def _thread_body() -> Iterator[ir.Block]:
    current = builder()
    current.in_simt = True
    try:
        with current.into([]) as body:
            yield body
    finally:
        current.in_simt = False


def _shape(threads: Argument, limit: int) -> tuple[int, ...]:
    extents = tuple(map(known, threads.value if isinstance(threads.value, tuple) else [threads.value]))
    if not 1 <= len(extents) <= 3 or not all(type(extent) is int for extent in extents):
        message = "the numbers of threads must be one to three integers that are known at compile time"
        help = "launch the most that you need, and let spare threads return"
        raise error("bad-shape", threads.span, message, help)
    if min(extents) < 1 or math.prod(extents) > limit:
        message = f"the number of threads must be in [1, {limit}], got {' x '.join(map(str, extents))}"
        raise error("out-of-range", threads.span, message, f"this function has max_threads={limit}")
    return (*extents, 1, 1)[:3]


def _for_threads(argument: Argument) -> object:
    """The argument in terms of pointers and scalars, which is all that a launch can pass."""
    value = argument.value
    if is_static(value) or isinstance(value, Scalar):
        return value
    if isinstance(value, tuple | Record):
        members = parts(value) or {}
        passed = {key: _for_threads(Argument(member, argument.span)) for key, member in members.items()}
        return with_parts(value, passed)
    if not isinstance(value, Tile | Tensor) or (isinstance(value, Tile) and value.space is not MemorySpace.Vec):
        help = "threads take scalars, tensors and Vec tiles"
        raise error("wrong-type", argument.span, f"a SIMT function cannot take {describe(value)}", help)
    if value.dtype.bits < 8:
        raise error("unsupported-dtype", argument.span, f"unsupported dtype: a thread cannot reach {describe(value)}")
    is_one_column = value.layout is TensorLayout.DN and value.shape[-1] == 1  # the same bytes as ND
    is_row_major = value.layout in (TensorLayout.ND, TensorLayout.NCHW, TensorLayout.NCDHW)
    if not is_row_major and not is_one_column:
        message = f"a SIMT function takes only the layout ND, but this is {describe(value)} in {value.layout.name}"
        raise error("bad-layout", argument.span, message)
    if isinstance(value, Tensor):
        return replace(value, pitch=None)
    pointer_type = types.PointerType(value.dtype, value.space)
    data = Pointer(ir.Call(ir.Builtin.DATA, (value.expr,), type=pointer_type))
    strides = row_major(value.shape)
    return SharedTile(data, value.shape, strides, value.layout, None, argument.span, valid_shape(value))


def takes_element(callee: object) -> bool:
    op = op_of(callee)
    return op is not None and "target" in op.kinds and Element in op.kinds["target"].classes


def evaluate_element(frame: Frame, node: ast.expr) -> object:
    """As `expressions.evaluate`, but `x[i, j]` gives the place and not what it holds."""
    if not isinstance(node, ast.Subscript) or not builder().in_simt:
        return expressions.evaluate(frame, node)
    owner, index = (expressions.evaluate(frame, part) for part in (node.value, node.slice))
    return access.element(owner, index) if isinstance(owner, Tensor) else access.get_item(owner, index)


def leading_element(frame: Frame, nodes: list[ast.expr]) -> tuple[list[Argument], list[ast.expr]]:
    """The first argument of an atomic operation, written `x[i, j]` or `x, [i, j]`, and the arguments that are left."""
    if not nodes or isinstance(nodes[0], ast.Starred):
        return [], nodes
    target, rest = evaluate_element(frame, nodes[0]), nodes[1:]
    if isinstance(target, Tensor) and rest and builder().in_simt:
        target, rest = access.element(target, expressions.evaluate(frame, rest[0])), rest[1:]
    return [Argument(target, frame.span(nodes[0]))], rest
