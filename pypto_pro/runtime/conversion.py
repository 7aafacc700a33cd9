"""Turns a launch's values into what a launcher takes, so that the kernel reads each as what it is.

This comes after compiling, so that a mistake in the kernel is reported before one in its launch.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pypto_pro.core.annotations import Ptr, Tensor
from pypto_pro.core.dtypes import U8, DataType
from pypto_pro.core.enums import TensorLayout
from pypto_pro.runtime import arrays
from pypto_pro.runtime.arguments import Binder
from pypto_pro.runtime.element_types import Misreading, check_dtype, takes_any_tensor
from pypto_pro.runtime.launch import Argument, Buffer
from pypto_pro.runtime.packing import TilingLayout, Unfit, scalar_bits
from pypto_pro.runtime.specialization import Specialization
from pypto_pro.runtime.target import is_npu, select_target

if TYPE_CHECKING:
    from pypto_pro.compiler import Compiled

Devices = dict[Any, str]
"""A parameter for each torch device that holds an argument, and for None, which holds numpy arrays."""


class _Array:
    """A parameter that takes a torch tensor or a numpy array."""

    def __init__(self, declared: Tensor | Ptr, chosen: DataType | None = None, is_indexed: bool = False):
        self.declared = declared
        self.chosen = chosen
        """Its entry in the launch's dtypes."""
        self.is_indexed = is_indexed
        """Whether the kernel reaches its elements, and so relies on their order in memory."""
        self.fitting_dtypes: set[Any] = set()


class _Scalar(NamedTuple):
    dtype: DataType
    takes_unsigned_bits: bool


class _Tiling(NamedTuple):
    layout: TilingLayout
    packed: _Array


class Converter:
    """For one variant of a kernel."""

    def __init__(
        self, binder: Binder, compiled: Compiled, dtypes: Mapping[str, DataType], specialization: Specialization
    ):
        self._binder = binder
        self._parameters: dict[str, _Array | _Scalar | _Tiling] = {}
        self.written = binder.written(compiled.source)
        scales = binder.scales(compiled.ir)
        parameters = binder.resolved(specialization.dtypes)
        # The last slots, which have no parameter, are the extents.
        for (name, declared), slot in zip(parameters.items(), compiled.source.slots, strict=False):
            if slot.is_list:  # its dtype is that of the listed tensors, and it holds words itself
                self._parameters[name] = _Array(Ptr(U8))
            elif isinstance(declared, Tensor | Ptr):
                is_used = slot.is_read or slot.is_written
                chosen = dtypes.get(name) if is_used else None  # an unused parameter may get a placeholder
                is_indexed = is_used and not takes_any_tensor(declared, chosen)
                self._parameters[name] = _Array(declared, chosen, is_indexed)
            elif isinstance(declared, DataType):
                self._parameters[name] = _Scalar(declared, name in scales)
            else:
                self._parameters[name] = _Tiling(TilingLayout(declared), _Array(Tensor(dtype=U8)))
        self._written_positions = [i for i, name in enumerate(binder.declared) if name in self.written]

    def convert(self, values: Sequence[Any]) -> tuple[list[Argument], str]:
        """An argument for each parameter, and the target that can reach them."""
        arguments: list[Argument] = []
        devices: Devices = {}
        for (name, parameter), value in zip(self._parameters.items(), values, strict=True):
            try:
                if isinstance(parameter, _Array):
                    arguments.append(self._buffer(name, parameter, value, devices))
                elif isinstance(parameter, _Scalar):
                    arguments.append(scalar_bits(value, parameter.dtype, parameter.takes_unsigned_bits))
                else:
                    arguments.append(self._tiling(name, parameter, value, devices))
            except Unfit as unfit:
                raise self._binder.refuse(unfit.kind, name, unfit.problem, unfit.help) from None
        return arguments, select_target(devices, self._binder.refuse)

    def mark_written(self, values: Sequence[Any]) -> None:
        """Tell autograd, which then refuses to work out a gradient from a saved tensor that was overwritten."""
        for position in self._written_positions:
            value = values[position]
            if arrays.libraries.get(type(value)) == "torch":
                sys.modules["torch"].autograd.graph.increment_version(value)

    def _buffer(self, name: str, parameter: _Array, value: Any, devices: Devices) -> Buffer:
        if value is None:
            return Buffer(name, 0, 0, None)
        library = arrays.libraries.get(type(value)) or arrays.library_of(value)
        if not library:
            raise arrays.not_an_array(value)
        if value.dtype not in parameter.fitting_dtypes:
            if misreading := check_dtype(parameter.declared, parameter.chosen, value.dtype):
                self._binder.report(name, misreading)
            else:
                parameter.fitting_dtypes.add(value.dtype)
        if library == "numpy":
            devices.setdefault(None, name)
            return arrays.numpy_buffer(name, parameter.declared, value)
        device = value.device
        devices.setdefault(device, name)
        buffer = arrays.torch_buffer(name, parameter.declared, value)
        if parameter.is_indexed and is_npu(device) and (number := arrays.private_format(value)):
            self._check_format(name, parameter.declared, value, number)
            # A window may reach into the padding of the boxes.
            buffer.size = value.untyped_storage().nbytes() - value.storage_offset() * value.itemsize
        return buffer

    def _check_format(self, name: str, declared: Tensor | Ptr, tensor: Any, number: int) -> None:
        expects_nz = isinstance(declared, Tensor) and declared.layout is TensorLayout.NZ
        is_nz = number in arrays.FRACTAL_NZ_FORMATS
        if expects_nz and is_nz:
            if arrays.is_misplaced_nz_view(tensor):
                problem = "is a view of a FRACTAL_NZ tensor, and its elements do not lie where its shape says"
                help = "pass the whole tensor and give the kernel an offset, or make the view before the format cast"
                self._binder.report(name, Misreading(problem, help))
            return
        problem = f"has format {'FRACTAL_NZ' if is_nz else number}, but the kernel takes it for "
        problem += "FRACTAL_NZ" if expects_nz else "rows"
        help = f"pass torch_npu.npu_format_cast({name}, {29 if expects_nz else 2})"
        if is_nz:
            help += ", or declare it a pl.Tensor with the layout pl.NZ"
        self._binder.report(name, Misreading(problem, help))

    def _tiling(self, name: str, parameter: _Tiling, value: Any, devices: Devices) -> Argument:
        layout = parameter.layout
        if not arrays.library_of(value):
            return layout.pack(value)
        packed = self._buffer(name, parameter.packed, value, devices)
        if packed.size < layout.size:
            raise Unfit("launch-shape", f"holds {packed.size} bytes, but the tiling struct has {layout.size}")
        return packed
