"""What a kernel's parameters are declared to be."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import re

from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.annotations import Dim, Direction, DTypeVar, Extent, Ptr, Tensor, is_count
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import SCALARS, DataType
from pypto_pro.core.enums import TensorLayout
from pypto_pro.core.types import StructType
from pypto_pro.frontend.source import Definition
from pypto_pro.frontend.tiling import MAX_TILING_ARRAY, tiling_struct
from pypto_pro.ops.control import constexpr
from pypto_pro.ops.tile import conv_tiles, conv_transfers

_KINDS = "pl.Tensor[shape, dtype], pl.Ptr[dtype], a scalar type such as pl.DT_INT32, pl.constexpr or a tiling dataclass"
_SCALAR_TYPES = {int: "pl.DT_INT64", float: "pl.DT_FP32", bool: "pl.DT_BOOL"}

Declared = Tensor | Ptr | DataType | StructType


class Signature:
    """Made at decoration, so that a string annotation means what it would have meant without the quotes."""

    def __init__(self, definition: Definition):
        self.definition = definition
        self.python = definition.signature()
        self._annotations: dict[str, object] = {}
        for name, parameter in self.python.parameters.items():
            try:
                self._annotations[name] = value = definition.evaluate(parameter.annotation)
            except Exception:  # it may name something that is defined further down
                self._annotations[name] = value = parameter.annotation
            if isinstance(value, Tensor):
                self._check_tensor(name, value)

    def is_kernel(self) -> bool:
        """Upstream leaves any other function as it is, and programs decorate their tests."""
        opens_section = not {"section_vector", "section_cube"}.isdisjoint(self.definition.function.__code__.co_names)
        return opens_section or any(map(_is_ours, self._annotations.values()))

    def declared(self) -> dict[str, Declared]:
        """The checked annotation of each parameter that a launch passes at run time."""
        constexprs = self.constexprs()
        result = {name: self._declared(name) for name in self._annotations if name not in constexprs}
        for name, declared in list(result.items())[:-1]:
            if isinstance(declared, StructType):
                raise self._error(name, "is a tiling class, so it must be the last parameter")
        return result

    def constexprs(self) -> dict[str, inspect.Parameter]:
        """The compile-time parameters."""
        parameters = self.python.parameters
        return {name: parameters[name] for name in parameters if self._annotation(name) is constexpr}

    def span(self, name: str) -> Span:
        arguments = ast.iter_child_nodes(self.definition.node.args)
        found = (node for node in arguments if isinstance(node, ast.arg) and node.arg == name)
        return self.definition.span(next(found, self.definition.node))

    def _annotation(self, name: str) -> object:
        parameter = self.python.parameters[name]
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise self._error(name, "collects arguments, which a kernel cannot", "name each parameter")
        try:
            return self.definition.evaluate(self._annotations[name])
        except Exception as cause:
            raise self._error(name, f"has an annotation that raised {type(cause).__name__}: {cause}") from None

    def _declared(self, name: str) -> Declared:
        value = self._annotation(name)
        if isinstance(value, Tensor):
            self._check_tensor(name, value)
            return value
        if isinstance(value, Ptr) and isinstance(value.dtype, DataType | DTypeVar):
            return value
        if isinstance(value, DataType):
            if value not in SCALARS:
                raise self._error(name, f"cannot be a scalar of type {value}", "pass it in a tensor")
            return value
        if isinstance(value, type) and dataclasses.is_dataclass(value):
            try:
                return tiling_struct(value)
            except ValueError as cause:
                advice = f"fields are int, float and bool, or arrays such as 'int[4]' of up to {MAX_TILING_ARRAY}"
                raise self._error(name, f"is a {value.__name__}, {cause}", advice) from None
        if isinstance(value, DTypeVar):
            help = "declare it pl.DT_FP32 or pl.DT_INT64, and convert it with pl.astype"
            raise self._error(name, "is a scalar, whose dtype cannot be a pl.DTypeVar", help)
        is_missing = value is inspect.Parameter.empty
        problem = "has no annotation" if is_missing else f"cannot be {inspect.formatannotation(value)}"
        choices = _SCALAR_TYPES.get(value, _KINDS) if isinstance(value, type) else _KINDS
        raise self._error(name, problem, f"annotate it with {choices}")

    def _check_tensor(self, name: str, tensor: Tensor) -> None:
        if not isinstance(tensor.shape, tuple) or not isinstance(tensor.dtype, DataType | DTypeVar):
            raise self._error(name, "needs a shape and a dtype", "write pl.Tensor[[64, pl.DYNAMIC], pl.DT_FP16]")
        for axis, size in enumerate(tensor.shape):
            is_rest = size is ... and axis == len(tensor.shape) - 1
            if not (is_count(size) or isinstance(size, Extent | Dim) or is_rest):
                advice = "an axis is a positive int, a pl.Dim, pl.DYNAMIC or pl.STATIC, and the last may be `...`"
                raise self._error(name, f"cannot have {size!r} as axis {axis}", advice)
        kinds = [type(option) for option in tensor.options]
        for option in tensor.options:
            if not isinstance(option, TensorLayout | Direction) or kinds.count(type(option)) > 1:
                advice = "after the dtype come at most one layout, and pl.Input or pl.Output"
                raise self._error(name, f"cannot take {option!r}", advice)
        if tensor.layout in conv_tiles.SHAPES:
            advice = "declare it pl.NCHW or pl.NCDHW, which pl.load rearranges"
            raise self._error(name, f"cannot have the layout {tensor.layout.name}, which is for tiles", advice)
        rank = conv_transfers.RANKS.get(tensor.layout, len(tensor.shape))
        if len(tensor.shape) != rank and ... not in tensor.shape:
            message = f"an {tensor.layout.name} Tensor requires rank {rank}, but {name} has {len(tensor.shape)} axes"
            raise error("bad-shape", self.span(name), message)

    def _error(self, name: str, problem: str, help: str = "") -> PyptoProError:
        return error("bad-annotation", self.span(name), f"parameter {name} of {self.definition.name} {problem}", help)


def _is_ours(annotation: object) -> bool:
    if isinstance(annotation, str):
        return re.search(r"\b(Tensor|Ptr)[\[(]|\bDT_", annotation) is not None
    return isinstance(annotation, Tensor | Ptr | DataType) or annotation is Tensor or annotation is Ptr
