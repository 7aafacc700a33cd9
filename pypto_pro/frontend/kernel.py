"""Translates a kernel, once for each kind of core."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.core.dtypes import I64, U8
from pypto_pro.core.machine import Core
from pypto_pro.core.types import PointerType
from pypto_pro.frontend import names, simt, statements, unassigned
from pypto_pro.frontend.directives import check_comments
from pypto_pro.frontend.frames import Frame, Translation
from pypto_pro.frontend.source import Definition
from pypto_pro.frontend.variant import Parameter, ScalarParameter, TensorParameter, TilingParameter, Variant
from pypto_pro.ops import tensors
from pypto_pro.ops.tiling import read_tiling
from pypto_pro.staging.builder import Builder, Hindsight, builder, named
from pypto_pro.staging.guards import Guards
from pypto_pro.staging.probes import Probes
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Pointer, wrap


class _CoreTranslation(NamedTuple):
    function: ir.Function
    parameters: tuple[ir.Var, ...]
    sections: set[Core]
    may_miss_sections: bool
    diagnostics: list[Diagnostic]
    left_to_other_core: list[Diagnostic]


def translate(
    definition: Definition, variant: Variant, guards: Guards, probes: Probes
) -> tuple[ir.Kernel, list[Diagnostic]]:
    """The kernel has a function for each kind of core that has a section, or for both if there is no section.

    If there are errors among the diagnostics, the statements at fault are missing from it.
    """
    vector = _translate_for_core(definition, variant, guards, probes, Core.VECTOR)
    cores = [vector]
    if not variant.simt and (vector.sections != {Core.VECTOR} or vector.may_miss_sections):
        cube = _translate_for_core(definition, variant, guards, probes, Core.CUBE)
        sections = (vector.sections | cube.sections) or set(Core)
        cores = [each for each in (cube, vector) if each.function.core in sections]
    diagnostics = [diagnostic for each in cores for diagnostic in each.diagnostics]
    if len(cores) == 1:
        diagnostics += cores[0].left_to_other_core
    functions = tuple(each.function for each in cores)
    return ir.Kernel(definition.name, vector.parameters, functions, definition.place), diagnostics


def _translate_for_core(
    definition: Definition, variant: Variant, guards: Guards, probes: Probes, core: Core
) -> _CoreTranslation:
    hindsight = Hindsight()
    while True:
        known = hindsight.count()
        current = Builder(core, hindsight, guards, probes, variant.sanitizer)
        translation = Translation(
            dict(variant.constants), keeps_stages=variant.preload is not None, dtypes=variant.dtypes
        )
        with current.active():
            frame = Frame(definition, translation, None, None)
            parameters = _receive(frame, variant.parameters)
            current.span = frame.span(definition.node)
            names.assign(frame, variant.constexprs)
            current.diagnostics += check_comments(definition)
            if variant.simt:
                parameters += simt.run_kernel(frame, variant.simt)
            else:
                unassigned.clear_flags(frame)
                statements.run(frame, definition.node.body)
        if hindsight.count() == known:
            break
    for check in current.at_end:
        check()
    function = ir.Function(core, parameters, current.declarations + current.block)
    return _CoreTranslation(
        function,
        parameters,
        translation.sections,
        translation.may_miss_sections,
        current.diagnostics,
        current.left_to_other_core,
    )


def _receive(frame: Frame, parameters: tuple[Parameter, ...]) -> tuple[ir.Var, ...]:
    """Give each parameter its value, and return the variables that a launch fills."""
    current = builder()
    nodes = {node.arg: node for node in ast.walk(frame.definition.node.args) if isinstance(node, ast.arg)}
    variables = [_variable_for(parameter) for parameter in parameters]
    extents: list[ir.Var] = []
    for parameter, variable in zip(parameters, variables, strict=True):
        current.span = frame.span(nodes[parameter.name])
        value = wrap(variable)
        if isinstance(parameter, TensorParameter):
            tensor = tensors.view(value, _shape(parameter, extents), (), parameter.layout)
            value = replace(tensor, is_argument=True)
        elif isinstance(parameter, TilingParameter):
            with named(parameter.name):
                value = read_tiling(Pointer(variable), parameter.struct)
        names.assign(frame, {parameter.name: value})
    current.stable.update(variables, extents)
    return (*variables, *extents)


def _variable_for(parameter: Parameter) -> ir.Var:
    current = builder()
    if isinstance(parameter, ScalarParameter):
        return current.variable(parameter.name, parameter.dtype)
    if isinstance(parameter, TilingParameter):
        return current.variable(f"{parameter.name}_bytes", PointerType(U8))
    return current.variable(parameter.name, PointerType(parameter.dtype))


def _shape(parameter: TensorParameter, extents: list[ir.Var]) -> tuple[Integer, ...]:
    """Adds a variable to `extents` for each that is left to run time."""
    shape: list[Integer] = []
    for axis, extent in enumerate(parameter.shape):
        if extent is None:
            variable = builder().variable(f"{parameter.name}_dim{axis}", I64)
            extents.append(variable)
            shape.append(Scalar(variable, non_negative=True))
        else:
            shape.append(extent)
    if tensors.counts_packed_values(parameter.dtype, parameter.layout):
        shape[-1] = shape[-1] * 2
    return tuple(shape)
