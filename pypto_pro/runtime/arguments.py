"""Checks a launch's arguments against the kernel's parameters, and converts them for a launcher.

Shapes are checked first, because they choose what is compiled. The rest is checked after compiling, so that a
mistake in the kernel is reported before one in its launch.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from pypto_pro._errors import PyptoProError, error
from pypto_pro.annotations import DYNAMIC, STATIC, Ptr, Tensor
from pypto_pro.diagnostics import Diagnostic, Note, calling_line, did_you_mean
from pypto_pro.dtypes import DataType
from pypto_pro.enums import TensorLayout
from pypto_pro.frontend.signature import Signature
from pypto_pro.frontend.variant import Parameter, PointerParameter, ScalarParameter, TensorParameter, TilingParameter
from pypto_pro.runtime.launch import Argument, Buffer
from pypto_pro.runtime.packing import TilingLayout, Unfit, describe, scalar_bits
from pypto_pro.runtime.report import report
from pypto_pro.runtime.target import select_target
from pypto_pro.types import StructType

Shape = tuple[int | None, ...]

# The names that torch, numpy and ml_dtypes give to each dtype, where it is not our own.
_NAMES = {
    DataType.FP16: "float16",
    DataType.BF16: "bfloat16",
    DataType.FP32: "float32",
    DataType.FP8E4M3FN: "float8_e4m3fn",
    DataType.FP8E5M2: "float8_e5m2",
    DataType.FP8E8M0: "float8_e8m0fnu",
    DataType.FP4E2M1: "float4_e2m1fn_x2",
    DataType.HF8: "uint8",
}
# torch can do little with these, so programs keep their bits in other tensors, which upstream does not check.
_STORED_AS_BITS = {DataType.UINT16, DataType.UINT32, DataType.FP8E4M3FN, DataType.FP8E5M2, DataType.FP8E8M0}
_STORED_AS_BITS |= {dtype for dtype in DataType if dtype.bits == 4}
_UNPACKED = ("float4_e2m1fn", "int4", "uint4")


class Binder:
    """The parameters of one kernel."""

    def __init__(self, signature: Signature):
        self._signature = signature
        self.declared = signature.declared()
        parameters = signature.python.parameters.values()
        self._positional = len(parameters) if all(p.kind is not p.KEYWORD_ONLY for p in parameters) else -1
        self._tensors = [(i, n, d) for i, (n, d) in enumerate(self.declared.items()) if isinstance(d, Tensor)]
        self._tilings = {n: TilingLayout(d) for n, d in self.declared.items() if isinstance(d, StructType)}
        self._good_dtypes: dict[str, set[Any]] = {name: set() for name in self.declared}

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
                if type(value) not in _libraries and value is not None and not _library(value):
                    raise _not_a_tensor(value)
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

    def convert(self, values: Sequence[Any]) -> tuple[list[Argument], str]:
        """An argument for each parameter, and the target that can reach them."""
        arguments: list[Argument] = []
        devices: dict[Any, str] = {}
        for (name, declared), value in zip(self.declared.items(), values, strict=True):
            try:
                if isinstance(declared, (Tensor, Ptr)):
                    arguments.append(self._buffer(name, declared, value, devices))
                elif isinstance(declared, DataType):
                    arguments.append(scalar_bits(value, declared))
                else:
                    arguments.append(self._tiling(name, value, devices))
            except Unfit as unfit:
                raise self.refuse(unfit.kind, name, unfit.problem, unfit.help) from None
        return arguments, select_target(devices, self.refuse)

    def refuse(self, kind: str, name: str, problem: str, help: str = "") -> PyptoProError:
        return error(kind, calling_line(), *self._wording(name, problem, help))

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

    def _buffer(self, name: str, declared: Tensor | Ptr, value: Any, devices: dict[Any, str]) -> Buffer:
        if value is None:
            return Buffer(name, 0, 0, None)
        library = _libraries.get(type(value)) or _library(value)
        if not library:
            raise _not_a_tensor(value)
        if value.dtype not in self._good_dtypes[name]:
            self._check_dtype(name, declared, value.dtype)
        if library == "numpy":
            devices.setdefault(None, name)
            size = value.nbytes if value.flags.c_contiguous else _strided_size(name, declared, value, value.strides)
            return Buffer(name, value.ctypes.data, size, value, value.flags.writeable)
        devices.setdefault(value.device, name)
        try:
            address, contiguous = value.data_ptr(), value.is_contiguous()
        except RuntimeError:
            address, contiguous = 0, True
        if not address and value.numel() and not value.is_meta:
            advice = "pass a dense tensor; to trace or export a launch, put it in a torch.library operator"
            raise Unfit("launch-type", "has no memory of its own", advice)
        if contiguous:
            return Buffer(name, address, value.nbytes, value)
        strides = [stride * value.itemsize for stride in value.stride()]
        return Buffer(name, address, _strided_size(name, declared, value, strides), value)

    def _tiling(self, name: str, value: Any, devices: dict[Any, str]) -> Argument:
        layout = self._tilings[name]
        if not _library(value):
            return layout.pack(value)
        packed = self._buffer(name, Tensor(dtype=DataType.UINT8), value, devices)
        if packed.size < layout.size:
            raise Unfit("launch-shape", f"holds {packed.size} bytes, but the tiling struct has {layout.size}")
        return packed

    def _check_dtype(self, name: str, declared: Tensor | Ptr, dtype: Any) -> None:
        if not getattr(dtype, "isnative", True) or getattr(dtype, "hasobject", False):
            raise Unfit("launch-type", f"has dtype {dtype}, which is not plain data in this machine's byte order")
        given, wanted = str(dtype).removeprefix("torch."), torch_dtype_name(declared.dtype)
        problem = f"has dtype {given}, but is declared {declared.dtype!r}"
        if isinstance(declared, Ptr):
            pass
        elif given in _UNPACKED:
            raise Unfit("launch-type", f"has dtype {given}, one value to a byte", "pack two to a byte, as uint8")
        elif given != wanted and declared.dtype not in _STORED_AS_BITS:
            raise Unfit("launch-type", problem, f"pass a tensor of {wanted}, or change the annotation")
        elif given != wanted and ("int" not in given or dtype.itemsize != declared.dtype.size):
            advice = f"the kernel reads its bytes as they are; pass {declared.dtype.size * 8}-bit integers"
            warning = Diagnostic("launch-type", calling_line(), *self._wording(name, problem, advice), "warning")
            report([warning], self._signature.definition.place)
        self._good_dtypes[name].add(dtype)


def torch_dtype_name(dtype: DataType) -> str:
    return _NAMES.get(dtype, dtype.label)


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


def _not_a_tensor(value: object) -> Unfit:
    return Unfit("launch-type", f"must be a torch tensor, a numpy array or None, but is {describe(value)}")


_libraries: dict[type, str] = {}


def _library(value: object) -> str:
    """`torch` or `numpy` for an array, otherwise empty. A library that was never imported has made no arrays."""
    for library, name in (("torch", "Tensor"), ("numpy", "ndarray")):
        if isinstance(value, getattr(sys.modules.get(library), name, ())):
            return _libraries.setdefault(type(value), library)
    return ""


def _strided_size(name: str, declared: Tensor | Ptr, array: Any, strides: Sequence[int]) -> int:
    """The bytes from the first element of a non-contiguous array to the end of its last."""
    is_numpy = _library(array) == "numpy"
    if isinstance(declared, Tensor):
        swapped = array.swapaxes(-1, -2) if declared.layout is TensorLayout.DN and array.ndim > 1 else array
        if not (swapped.flags.c_contiguous if is_numpy else swapped.is_contiguous()):
            copy = f"np.ascontiguousarray({name})" if is_numpy else f"{name}.contiguous()"
            advice = f"pass {copy} and copy any result back, or declare a pl.Ptr and give pl.make_tensor the strides"
            steps = [stride // array.itemsize for stride in strides]
            raise Unfit("launch-shape", f"is not contiguous: shape {list(array.shape)} has strides {steps}", advice)
    reaches = [stride * (size - 1) for size, stride in zip(array.shape, strides, strict=True)]
    if min(reaches) < 0:
        raise Unfit("launch-shape", "has a negative stride", f"pass np.ascontiguousarray({name})")
    return int(sum(reaches) + array.itemsize)
