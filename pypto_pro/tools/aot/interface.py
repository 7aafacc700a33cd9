"""The C++ function of each kernel, and the tables behind it."""

from __future__ import annotations

import os
from dataclasses import dataclass

from backend_cce.emit import literals
from backend_cce.rendering import render
from pypto_pro.core.annotations import Ptr, Tensor
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import BOOL, F32, INTS, DataType, unsigned
from pypto_pro.core.enums import TensorLayout
from pypto_pro.core.machine import Core
from pypto_pro.frontend.directives import ACTIONS, requests
from pypto_pro.frontend.variant import Parameter, PointerParameter, ScalarParameter, TensorParameter
from pypto_pro.runtime.arguments import has_static_axes
from pypto_pro.runtime.dims import NamedAxis
from pypto_pro.runtime.element_types import takes_any_tensor
from pypto_pro.tools.aot.library import Function, Library, Variant
from pypto_pro.tools.aot.names import Scope
from pypto_pro.tools.aot.tiling import TilingHeaders


@dataclass(frozen=True)
class _Spelling:
    """Of one parameter."""

    type: str
    comment: str
    row: str
    """After its name, in the table of parameters."""


def files(library: Library) -> dict[str, str]:
    headers = TilingHeaders(library.name)
    functions = [_function(function, library.name, headers) for function in library.functions]
    values = {"library": library.name, "functions": functions, "headers": sorted(headers.files)}
    return {
        **{f"include/{name}": text for name, text in headers.files.items()},
        f"include/{library.name}.h": render("project/kernels.h.j2", **values),
        f"src/{library.name}.cpp": render("project/kernels.cpp.j2", **values),
    }


def _function(function: Function, library: str, headers: TilingHeaders) -> dict[str, object]:
    schema = function.kernel.options.tiling_key
    declarations = [("const ::pypto_pro::Launch& launch", "")]
    if schema:
        declarations.append(("uint64_t tiling_key", f"a {headers.key(schema, function)}, or its packed value"))
    scope = Scope("launch", "tiling_key")
    arguments, rows = [], []
    for parameter in function.parameters:
        name, spelling = scope.new(parameter.name), _spell(parameter, function, library, headers)
        declarations.append((f"{spelling.type} {name}", spelling.comment))
        arguments.append(name)
        rows.append(f"{literals.string(parameter.name)}, {spelling.row}")
    return {
        "name": function.name,
        "quoted_name": literals.string(function.kernel.__name__),
        "comment": literals.comment(function.variants[0].source.span),
        "declarations": declarations,
        "key": "tiling_key" if schema else "0",
        "arguments": arguments,
        "parameters": rows,
        "named_axes": [_named_axis(axis) for axis in function.kernel.binder.named_axes],
        "slots": ["uint8_t*" if slot.is_pointer else "uint64_t" for slot in function.variants[0].source.slots],
        "variants": [_variant(variant, library) for variant in function.variants],
    }


def _spell(parameter: Parameter, function: Function, library: str, headers: TilingHeaders) -> _Spelling:
    match parameter:
        case ScalarParameter(name, dtype) if dtype.is_int():
            is_scale = literals.number(name in function.scales, BOOL)
            row = f"Parameter::kScalar, false, {{}}, {_data_type(dtype)}, {is_scale}"
            return _Spelling(f"::pypto_pro::Integer<{dtype.ctype}>", "", row)
        case ScalarParameter(_, dtype):
            return _Spelling(dtype.ctype, "", "Parameter::kScalar, false, {}")
        case PointerParameter(name, dtype):
            chosen = function.dtypes.get(name)
            element = "{}" if takes_any_tensor(Ptr(dtype), chosen) else _data_type(chosen or dtype)
            return _Spelling("::pypto_pro::Buffer", "", f"Parameter::kPointer, true, {{}}, {element}")
        case TensorParameter(name, dtype, shape, layout):
            declared = function.kernel.binder.declared[name]
            assert isinstance(declared, Tensor)
            may_be_null = literals.number(not has_static_axes(declared), BOOL)
            is_nz = literals.number(layout is TensorLayout.NZ, BOOL)
            sizes = ", ".join("kDynamic" if size is None else str(size) for size in shape)
            return _Spelling(
                f"const ::pypto_pro::Tensor<{_element(dtype)}>&",
                f"{dtype} [{sizes.replace('kDynamic', 'DYNAMIC')}]"
                + f", {layout.name}" * (layout is not TensorLayout.ND),
                f"Parameter::kTensor, {may_be_null}, {{{sizes}}}, {{}}, false, {is_nz}",
            )
    struct = f"::{library}_tiling::{headers.struct(parameter.struct)}"
    return _Spelling(f"::pypto_pro::TilingData<{struct}>", "", "Parameter::kTiling, false, {}")


def _named_axis(axis: NamedAxis) -> str:
    return f"{literals.string(axis.dim.name)}, {axis.position}, {axis.axis}, {axis.dim.max or 'INT64_MAX'}"


def _data_type(dtype: DataType) -> str:
    family = {"int": "kSigned", "float": "kFloat"}.get(dtype.family, "kUnsigned")
    return f'{{"{dtype}", {dtype.size}, DataType::{family}}}'


def _element(dtype: DataType) -> str:
    """C++17 has no narrow floats, so they go as their bits."""
    return (dtype if dtype in (BOOL, F32, *INTS) else unsigned(dtype)).ctype


def _variant(variant: Variant, library: str) -> dict[str, object]:
    source = variant.source
    flags = (Core.CUBE in source.cores, Core.VECTOR in source.cores, source.syncs_blocks)
    fields = [f"{variant.key}u", f'"{library}/{variant.name}.so"', *(literals.number(flag, BOOL) for flag in flags)]
    origins = [_origin(line, span) for line, span in (*source.spans.items(), (0, source.span))]
    return {"fields": ", ".join(fields), "origins": origins}


def _origin(cpp_line: int, span: Span) -> str:
    comments = (request for place in (span, *span.callers()) for request in requests(place.text))
    asked = "".join(f" {action}:{kind} " for action, kind in comments if action in ACTIONS)
    file, text = literals.string(os.path.basename(span.file)), literals.string(span.text.rstrip())
    return f"{cpp_line}, {file}, {span.line}, {span.column + 1}, {text}, {literals.string(asked)}"
