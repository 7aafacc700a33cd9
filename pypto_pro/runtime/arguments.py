"""Binds a launch's arguments to the kernel's parameters, and checks their shapes, which choose what is compiled."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from backend_cce.source import KernelSource
from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.annotations import DYNAMIC, STATIC, Dim, DTypeVar, Ptr, Tensor
from pypto_pro.core.diagnostics import Diagnostic, Note, calling_line, did_you_mean
from pypto_pro.core.dtypes import I32, DataType
from pypto_pro.frontend.signature import Declared, Signature
from pypto_pro.frontend.variant import Parameter, PointerParameter, ScalarParameter, TensorParameter, TilingParameter
from pypto_pro.runtime import arrays
from pypto_pro.runtime.dims import NamedAxis, named_axes
from pypto_pro.runtime.element_types import Misreading
from pypto_pro.runtime.packing import Unfit
from pypto_pro.runtime.report import report
from pypto_pro.runtime.specialization import UNSPECIALIZED, Specialization, as_constant, choice_for

if TYPE_CHECKING:
    from pypto_pro import ir

Shape = tuple[int | None, ...]


class Binder:
    """The parameters of one kernel."""

    def __init__(self, signature: Signature):
        self._signature = signature
        self.declared = signature.declared()
        """The parameters that a launch passes at run time."""
        self.constexprs = signature.constexprs()
        self.dtype_variables: dict[str, DTypeVar] = {
            name: declared.dtype
            for name, declared in self.declared.items()
            if isinstance(declared, Tensor | Ptr) and isinstance(declared.dtype, DTypeVar)
        }
        """By parameter."""
        self.named_axes = named_axes(self.declared)
        self._positional = _positional_count(signature, self.declared)
        self._tensors = [(i, n, d) for i, (n, d) in enumerate(self.declared.items()) if isinstance(d, Tensor)]

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Sequence[Any], Mapping[str, Any]]:
        """One value for each run-time parameter, and the constexpr values that were given."""
        if len(args) == self._positional and (not kwargs or kwargs.keys() <= self.constexprs.keys()):
            return args, kwargs
        try:
            bound = self._signature.python.bind(*args, **kwargs)
        except TypeError as cause:
            raise self._unbound(len(args), kwargs, cause) from None
        bound.apply_defaults()
        given = bound.arguments
        return [given[name] for name in self.declared], {name: given[name] for name in self.constexprs}

    def specialization(self, constexprs: Mapping[str, Any], dtypes: Mapping[str, Any]) -> Specialization:
        """`dtypes` are by parameter. What is left out takes its default."""
        if not (constexprs or self.constexprs or self.dtype_variables):
            return UNSPECIALIZED
        return Specialization(self._constexpr_values(constexprs), self._chosen_dtypes(dtypes))

    def dtypes_of(self, values: Sequence[Any]) -> dict[str, Any]:
        """Of the arrays that are given for parameters with a `pl.DTypeVar`."""
        if not self.dtype_variables:
            return {}
        given = zip(self.declared, values, strict=True)
        return {name: value.dtype for name, value in given if name in self.dtype_variables and arrays.library_of(value)}

    def resolved(self, dtypes: Mapping[str, DataType]) -> dict[str, Declared]:
        """`declared`, with each `pl.DTypeVar` replaced by its entry in `dtypes`."""
        result = dict(self.declared)
        for name, variable in self.dtype_variables.items():
            declared, dtype = result[name], dtypes[variable.name]
            if isinstance(declared, Tensor):
                result[name] = Tensor(declared.shape, dtype, *declared.options)
            else:
                result[name] = Ptr(dtype)
        return result

    def shapes(self, values: Sequence[Any]) -> tuple[tuple[Shape, ...], list[int]]:
        """Each tensor's shape as it is compiled, and the extents that are passed at run time."""
        shapes = []
        extents: list[int] = []
        for index, name, declared in self._tensors:
            value = values[index]
            try:
                if type(value) not in arrays.libraries and value is not None and not arrays.library_of(value):
                    raise arrays.not_an_array(value)
                shape, dynamic = compiled_shape(declared, None if value is None else value.shape)
            except Unfit as unfit:
                raise self.refuse(unfit.kind, name, unfit.problem, unfit.help) from None
            shapes.append(shape)
            extents += dynamic
        if self.named_axes:
            self._check_named_axes(values)
        return tuple(shapes), extents

    def parameters(
        self, shapes: Sequence[Shape], specialization: Specialization = UNSPECIALIZED
    ) -> tuple[Parameter, ...]:
        remaining = iter(shapes)
        result: list[Parameter] = []
        for name, declared in self.resolved(specialization.dtypes).items():
            if isinstance(declared, Tensor):
                result.append(TensorParameter(name, declared.dtype, next(remaining), declared.layout))
            elif isinstance(declared, Ptr):
                result.append(PointerParameter(name, declared.dtype))
            elif isinstance(declared, DataType):
                result.append(ScalarParameter(name, declared))
            else:
                result.append(TilingParameter(name, declared))
        return tuple(result)

    def written(self, source: KernelSource) -> frozenset[str]:
        """The parameters whose memory a variant may write."""
        slots = zip(self.declared, source.slots, strict=False)  # the last slots are extents
        return frozenset(name for name, slot in slots if slot.is_written)

    def scales(self, kernel: ir.Kernel) -> frozenset[str]:
        """The INT32 parameters that a variant takes for the bits of an FP32 `scale=`."""
        if I32 not in self.declared.values():
            return frozenset()
        from pypto_pro.analysis.scales import scale_parameters  # late, like the compiler

        variables = dict(zip(self.declared, kernel.parameters, strict=False))
        found = scale_parameters(kernel)
        return frozenset(name for name, kind in self.declared.items() if kind is I32 and variables[name] in found)

    def refuse(self, kind: str, name: str, problem: str, help: str = "") -> PyptoProError:
        return error(kind, calling_line(), *self._wording(name, problem, help))

    def report(self, name: str, misreading: Misreading) -> None:
        wording = self._wording(name, misreading.problem, misreading.help)
        finding = Diagnostic("launch-type", calling_line(), *wording, "warning", is_mild=misreading.is_mild)
        report([finding], self._signature.definition.place)

    def _constexpr_values(self, given: Mapping[str, Any]) -> dict[str, object]:
        for name in given:
            if name not in self.constexprs:
                message = f"{self._signature.definition.name} has no pl.constexpr parameter {name}"
                raise error("launch-type", calling_line(), message, did_you_mean(name, self.constexprs))
        values = {}
        for name, parameter in self.constexprs.items():
            value = given.get(name, parameter.default)
            if value is parameter.empty:
                raise self.refuse("launch-type", name, "is missing", f"pass {name}=..., or give it a default")
            try:
                values[name] = as_constant(value)
            except Unfit as unfit:
                raise self.refuse(unfit.kind, name, unfit.problem, unfit.help) from None
        return values

    def _chosen_dtypes(self, given: Mapping[str, Any]) -> dict[str, DataType]:
        chosen = {variable.name: variable.default for variable in self.dtype_variables.values()}
        choosers: dict[str, str] = {}
        for name, variable in self.dtype_variables.items():
            if given.get(name) is None:
                continue
            try:
                dtype = choice_for(variable, given[name])
            except Unfit as unfit:
                raise self.refuse(unfit.kind, name, unfit.problem, unfit.help) from None
            first = choosers.setdefault(variable.name, name)
            if first != name and dtype is not chosen[variable.name]:
                problem = f"makes {variable.name} {dtype!r}, but argument {first} makes it {chosen[variable.name]!r}"
                raise self.refuse("launch-type", name, problem, "convert one of them to the other's dtype")
            chosen[variable.name] = dtype
        return chosen

    def _check_named_axes(self, values: Sequence[Any]) -> None:
        first_axes: dict[str, tuple[NamedAxis, int]] = {}
        for each in self.named_axes:
            if values[each.position] is None:
                continue
            size = values[each.position].shape[each.axis]
            first, first_size = first_axes.setdefault(each.dim.name, (each, size))
            if size != first_size:
                rule = f"argument {first.parameter} has {first_size} on axis {first.axis}"
                help = f"both axes are declared {each.dim.name}, so they must agree"
            elif each.dim.max is not None and size > each.dim.max:
                rule = f"its max is {each.dim.max}"
                help = "split the tensor, or raise the max if the kernel can take more"
            else:
                continue
            problem = f"has {each.dim.name} = {size} on axis {each.axis}, but {rule}"
            raise self.refuse("launch-shape", each.parameter, problem, help)

    def _wording(self, name: str, problem: str, help: str) -> tuple[str, str, tuple[Note]]:
        note = Note(self._signature.span(name), f"{name} is declared here")
        return f"argument {name} of {self._signature.definition.name} {problem}", help, (note,)

    def _unbound(self, count: int, kwargs: Mapping[str, Any], cause: TypeError) -> PyptoProError:
        definition = self._signature.definition
        names = self._signature.python.parameters
        unknown = next((word for word in kwargs if word not in names), None)
        if unknown:
            problem = f"has no parameter {unknown}"
        elif count > len(names):
            problem = f"takes {len(names)} arguments, but was given {count}"
        else:
            problem = f"cannot be launched: {cause}"
        advice = did_you_mean(unknown or "", names) or f"its parameters are ({', '.join(names)})"
        note = Note(definition.place, f"{definition.name} is defined here")
        return error("launch-type", calling_line(), f"{definition.name} {problem}", advice, [note])


def _positional_count(signature: Signature, declared: Mapping[str, Declared]) -> int | None:
    """The number of run-time parameters, if they come first and can all be given by position."""
    leading = list(signature.python.parameters.values())[: len(declared)]
    if all(each.name in declared and each.kind is not each.KEYWORD_ONLY for each in leading):
        return len(declared)
    return None


def has_static_axes(declared: Tensor) -> bool:
    """Whether an argument's shape is compiled into the kernel."""
    return STATIC in declared.shape or ... in declared.shape


@functools.lru_cache(maxsize=1024)
def compiled_shape(declared: Tensor, actual: tuple[int, ...] | None) -> tuple[Shape, tuple[int, ...]]:
    """The shape to compile for a tensor of shape `actual`, and its run-time extents."""
    axes: tuple[Any, ...] = tuple(DYNAMIC if isinstance(axis, Dim) else axis for axis in declared.shape)
    if actual is None:
        if has_static_axes(declared):
            raise Unfit("launch-shape", "cannot be None, because its shape is compiled into the kernel")
        return tuple(None if axis is DYNAMIC else int(axis) for axis in axes), (0,) * axes.count(DYNAMIC)
    if axes and axes[-1] is ...:
        axes = axes[:-1] + (STATIC,) * (len(actual) - len(axes) + 1)
    if len(actual) != len(axes):
        raise _wrong_shape(declared, actual, f"its rank must be {'at least ' * (... in declared.shape)}{len(axes)}")
    pairs = list(zip(axes, actual, strict=True))
    for index, (axis, size) in enumerate(pairs):
        if size < 1:
            raise _wrong_shape(declared, actual, "no axis may be empty")
        if axis not in (DYNAMIC, STATIC, size):
            raise _wrong_shape(declared, actual, f"axis {index} must be {axis}")
    shape = tuple(None if axis is DYNAMIC else size for axis, size in pairs)
    if math.prod(size for size in shape if size is not None) >= 2**63:  # only a shape that is given by hand
        raise Unfit("too-large", "would have 2**63 elements or more, and an offset is an INT64")
    return shape, tuple(size for axis, size in pairs if axis is DYNAMIC)


def _wrong_shape(declared: Tensor, actual: Sequence[int], rule: str) -> Unfit:
    return Unfit("launch-shape", f"has shape {list(actual)}, but {rule}", f"it is declared {declared!r}")
