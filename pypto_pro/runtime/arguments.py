"""Binds a launch's arguments to the kernel's parameters, and checks their shapes, which choose what is compiled."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from backend_cce.source import KernelSource
from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.annotations import DYNAMIC, STATIC, Ptr, Tensor
from pypto_pro.core.diagnostics import Diagnostic, Note, calling_line, did_you_mean
from pypto_pro.core.dtypes import I32, DataType
from pypto_pro.frontend.signature import Signature
from pypto_pro.frontend.variant import Parameter, PointerParameter, ScalarParameter, TensorParameter, TilingParameter
from pypto_pro.runtime import arrays
from pypto_pro.runtime.element_types import Misreading
from pypto_pro.runtime.packing import Unfit
from pypto_pro.runtime.report import report

if TYPE_CHECKING:
    from pypto_pro import ir

Shape = tuple[int | None, ...]


class Binder:
    """The parameters of one kernel."""

    def __init__(self, signature: Signature):
        self._signature = signature
        self.declared = signature.declared()
        parameters = signature.python.parameters.values()
        self._positional = len(parameters) if all(p.kind is not p.KEYWORD_ONLY for p in parameters) else -1
        self._tensors = [(i, n, d) for i, (n, d) in enumerate(self.declared.items()) if isinstance(d, Tensor)]

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        """One value for each parameter."""
        if len(args) == self._positional and not kwargs:
            return args
        try:
            bound = self._signature.python.bind(*args, **kwargs)
        except TypeError as cause:
            raise self._unbound(len(args), kwargs, cause) from None
        bound.apply_defaults()
        return list(bound.arguments.values())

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
        return tuple(shapes), extents

    def parameters(self, shapes: Sequence[Shape]) -> tuple[Parameter, ...]:
        remaining = iter(shapes)
        result: list[Parameter] = []
        for name, declared in self.declared.items():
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

    def _wording(self, name: str, problem: str, help: str) -> tuple[str, str, tuple[Note]]:
        note = Note(self._signature.span(name), f"{name} is declared here")
        return f"argument {name} of {self._signature.definition.name} {problem}", help, (note,)

    def _unbound(self, count: int, kwargs: Mapping[str, Any], cause: TypeError) -> PyptoProError:
        definition = self._signature.definition
        unknown = next((word for word in kwargs if word not in self.declared), None)
        if unknown:
            problem = f"has no parameter {unknown}"
        elif count > len(self.declared):
            problem = f"takes {len(self.declared)} arguments, but was given {count}"
        else:
            problem = f"cannot be launched: {cause}"
        advice = did_you_mean(unknown or "", self.declared) or f"its parameters are ({', '.join(self.declared)})"
        note = Note(definition.place, f"{definition.name} is defined here")
        return error("launch-type", calling_line(), f"{definition.name} {problem}", advice, [note])


def has_static_axes(declared: Tensor) -> bool:
    """Whether an argument's shape is compiled into the kernel."""
    return STATIC in declared.shape or ... in declared.shape


@functools.lru_cache(maxsize=1024)
def compiled_shape(declared: Tensor, actual: tuple[int, ...] | None) -> tuple[Shape, tuple[int, ...]]:
    """The shape to compile for a tensor of shape `actual`, and its run-time extents."""
    axes: tuple[Any, ...] = declared.shape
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
    return shape, tuple(size for axis, size in pairs if axis is DYNAMIC)


def _wrong_shape(declared: Tensor, actual: Sequence[int], rule: str) -> Unfit:
    return Unfit("launch-shape", f"has shape {list(actual)}, but {rule}", f"it is declared {declared!r}")
