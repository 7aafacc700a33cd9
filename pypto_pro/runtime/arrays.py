"""The memory behind a torch tensor or a numpy array. Neither library is imported here."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from pypto_pro.core.annotations import Ptr, Tensor
from pypto_pro.core.enums import TensorLayout
from pypto_pro.runtime.launch import Buffer
from pypto_pro.runtime.packing import Unfit, describe

# torch_npu's numbers for the formats that keep elements in the order of their indices.
_ROW_MAJOR_FORMATS = frozenset({-1, 0, 1, 2, 16, 27, 30, 35, 47})
FRACTAL_NZ_FORMATS = frozenset({29, 50, 51, 52, 53, 54})

libraries: dict[type, str] = {}
"""What `library_of` has found for each class."""


def library_of(value: object) -> str:
    """`torch` or `numpy` for an array, otherwise empty. A library that was never imported has made no arrays."""
    for library, name in (("torch", "Tensor"), ("numpy", "ndarray")):
        if isinstance(value, getattr(sys.modules.get(library), name, ())):
            return libraries.setdefault(type(value), library)
    return ""


def not_an_array(value: object) -> Unfit:
    return Unfit("launch-type", f"must be a torch tensor, a numpy array or None, but is {describe(value)}")


def numpy_buffer(name: str, declared: Tensor | Ptr, array: Any) -> Buffer:
    flags = array.flags
    if flags.c_contiguous:
        size = array.nbytes
    else:
        size = _strided_size(declared, array, array.strides, f"np.ascontiguousarray({name})")
    return Buffer(name, array.ctypes.data, size, array, flags.writeable)


def torch_buffer(name: str, declared: Tensor | Ptr, tensor: Any) -> Buffer:
    try:
        address, is_contiguous = tensor.data_ptr(), tensor.is_contiguous()
    except RuntimeError:
        address, is_contiguous = 0, True
    if not address and tensor.numel() and not tensor.is_meta:
        help = "pass a dense tensor; to trace or export a launch, put it in a torch.library operator"
        raise Unfit("launch-type", "has no memory of its own", help)
    if tensor.is_neg() or tensor.is_conj():
        problem = "is a lazily negated or conjugated view, so its memory does not hold its values"
        raise Unfit("launch-value", problem, f"pass {name}.resolve_conj().resolve_neg()")
    if is_contiguous:
        return Buffer(name, address, tensor.nbytes, tensor)
    strides = [stride * tensor.itemsize for stride in tensor.stride()]
    return Buffer(name, address, _strided_size(declared, tensor, strides, f"{name}.contiguous()"), tensor)


def storage_offset(buffer: Buffer) -> int:
    """The bytes from the start of its allocation, which is where cache lines are counted from."""
    owner = buffer.owner
    if hasattr(owner, "storage_offset"):
        return int(owner.storage_offset() * owner.itemsize)
    base = getattr(owner, "base", None)
    if hasattr(base, "ctypes"):  # a view of another numpy array
        return max(buffer.address - int(owner.base.ctypes.data), 0)
    return 0


def private_format(tensor: Any) -> int | None:
    """torch_npu's number for the format of an npu tensor, if its memory is not in the order of its indices."""
    get_format = getattr(sys.modules.get("torch_npu"), "get_npu_format", None)
    if get_format is None:
        return None
    number = int(get_format(tensor))
    return None if number in _ROW_MAJOR_FORMATS else number


def is_misplaced_nz_view(tensor: Any) -> bool:
    """Whether it cuts or reshapes the matrices of an NZ tensor. Only the emulated device can tell."""
    fractal = getattr(tensor.untyped_storage(), "fractal", None)
    return fractal is not None and not fractal.is_layout_of(tensor)


def _strided_size(declared: Tensor | Ptr, array: Any, strides: Sequence[int], copy: str) -> int:
    """The bytes from the first element of a non-contiguous array to the end of its last."""
    if isinstance(declared, Tensor):
        help = f"pass {copy} and copy any result back, or declare a pl.Ptr and give pl.make_tensor the strides"
        if declared.layout is TensorLayout.DN:
            help = "pl.DN does not change a tensor's strides: pass it untransposed, and load it with order=[1, 0]"
        steps = [stride // array.itemsize for stride in strides]
        raise Unfit("launch-shape", f"is not contiguous: shape {list(array.shape)} has strides {steps}", help)
    reaches = [stride * (size - 1) for size, stride in zip(array.shape, strides, strict=True)]
    if min(reaches) < 0:
        raise Unfit("launch-shape", "has a negative stride", f"pass {copy}")
    return int(sum(reaches) + array.itemsize)
