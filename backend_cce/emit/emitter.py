"""Turns a checked kernel into `kernel.cpp`. It never asks which target the text is for."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from backend_cce.emit import literals
from backend_cce.emit.names import Identifiers, Names, struct_fields, tile_definition
from backend_cce.emit.writer import Launched, Line, Outlined, Writer
from backend_cce.rendering import fill_in
from backend_cce.source import KernelSource, Slot
from pypto_pro import ir, ops  # noqa: F401  (ops fills OPS, so that parsed IR can be emitted)
from pypto_pro.core import types
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import Core
from pypto_pro.schema import OPS

_GUARDS = {Core.CUBE: "__DAV_CUBE__", Core.VECTOR: "__DAV_VEC__"}
_BODY = "\0"
"""Stands in the rendered frame where a body goes, so that each of its lines can be given its number.

It also keeps the frame the same for most kernels, so that it need not be rendered again.
"""


class _CoreCode(NamedTuple):
    core: str
    guard: str
    headers: list[str]
    launched: list[Launched]
    outlined: list[Outlined]
    lines: list[Line]

    def without_bodies(self) -> _CoreCode:
        launched = [function._replace(lines=[]) for function in self.launched]
        outlined = [function._replace(lines=[]) for function in self.outlined]
        return self._replace(launched=launched, outlined=outlined, lines=[])


def emit(kernel: ir.Kernel, *, outlines_scopes: bool = False) -> KernelSource:
    """With `outlines_scopes`, vector scopes become `__simd_vf__` functions."""
    structs: dict[types.StructType, str] = {}
    functions = [_write_function(function, structs, outlines_scopes) for function in kernel.functions]
    name = Identifiers().new("k", kernel.name).rstrip("_")
    names = Names(structs)
    slots = tuple(_slot(parameter, names) for parameter in kernel.parameters)
    parameters = [f"{names.type(parameter.type)} {names.variable(parameter)}" for parameter in kernel.parameters]
    frame = fill_in(
        "kernel.cpp.j2",
        {"name": name, "parameters": ", ".join(parameters), "arguments": ", ".join(slot.name for slot in slots)},
        structs={name: struct_fields(type) for type, name in structs.items()},
        functions=[function.without_bodies() for function in functions],
        body=_BODY,
    )
    lines = _fill(frame, literals.comment(kernel.span), functions)
    calls = [(OPS[call.op], call) for function in kernel.functions for call in function.calls() if call.op in OPS]
    return KernelSource(
        name,
        "\n".join(line.text for line in lines),
        slots,
        tuple(function.core for function in kernel.functions),
        kernel.span,
        spans={number: line.span for number, line in enumerate(lines, 1) if line.span},
        scope_inputs={number: line.inputs for number, line in enumerate(lines, 1) if line.inputs is not None},
        prints=any(op.prints for op, _ in calls),
        syncs_blocks=any(op.ask(op.syncs_blocks, call) for op, call in calls),
    )


def _write_function(function: ir.Function, structs: dict[types.StructType, str], outlines_scopes: bool) -> _CoreCode:
    names = Names(structs)
    for parameter in function.parameters:  # first, so that they have the same names in every function
        names.variable(parameter)
    writer = Writer(function, names, outlines_scopes=outlines_scopes)
    aliases = [Line(f"    using {alias} = {tile_definition(type)};", None) for type, alias in names.tiles.items()]
    headers = list(writer.scratch.headers)
    if writer.launched:
        headers.append('"pypto_simt.h"')
    if writer.outlined:
        headers.append('"pypto_simd.h"')
    headers += sorted({OPS[call.op].header for call in function.calls() if call.op in OPS} - {""})
    core = function.core
    return _CoreCode(core.value, _GUARDS[core], headers, writer.launched, writer.outlined, aliases + writer.lines)


def _slot(parameter: ir.Var, names: Names) -> Slot:
    type = parameter.type
    assert isinstance(type, DataType | types.PointerType)
    dtype = type if isinstance(type, DataType) else type.dtype
    return Slot(names.variable(parameter), dtype.ctype, is_pointer=isinstance(type, types.PointerType))


def _fill(frame: str, origin: str, functions: list[_CoreCode]) -> list[Line]:
    bodies: deque[list[Line]] = deque([[Line(origin, None)]])
    for function in functions:
        bodies.extend(launched.lines for launched in function.launched)
        bodies.extend(outlined.lines for outlined in function.outlined)
        bodies.append(function.lines)
    lines: list[Line] = []
    for text in frame.split("\n"):
        if text == _BODY:
            lines += bodies.popleft()
        else:
            lines.append(Line(text, None))
    return lines
