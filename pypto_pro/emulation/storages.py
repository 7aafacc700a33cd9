"""Makes, resizes, copies and saves the device's storages. A backend written in Python has no allocator to do that."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

import torch

from pypto_pro.emulation import memory

_NZ_KEY = "pypto_pro.fractal_nz.v1"
"""Begins the key in a saved tensor's metadata that gives its `Fractal`. torch ignores keys that it does not know."""

_torch_clone: Any = torch.UntypedStorage.clone
_torch_reduce: Any = torch.Tensor._reduce_ex_internal
_torch_set_metadata: Any = torch._utils.set_tensor_metadata
_torch_copy_parameter: Any = torch.nn.Parameter.__deepcopy__


def register() -> None:
    replacements = [
        (torch.UntypedStorage, "__new__", staticmethod(_new)),
        (torch.UntypedStorage, "new", lambda self: type(self)(device=self.device)),
        (torch.UntypedStorage, "resize_", _resize),
        (torch.UntypedStorage, "clone", _clone),
        (torch.Tensor, "_reduce_ex_internal", _reduce),
        (torch._utils, "set_tensor_metadata", _set_metadata),
        (torch.nn.Parameter, "__deepcopy__", _copy_parameter),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)


def _new(cls: type[torch.UntypedStorage], *args: Any, **kwargs: Any) -> Any:
    device = kwargs.get("device")
    if device is None or torch.device(device).type != "npu":
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    host = torch._C.StorageBase.__new__(cls, *args, **kwargs | {"device": "cpu"})
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(host).to(device).untyped_storage()


def _resize(storage: torch.UntypedStorage, size: int) -> Any:
    if not hasattr(storage, "host"):
        return torch._C.StorageBase.resize_(storage, size)  # type: ignore[attr-defined]
    old_size = storage.nbytes()
    if size != old_size:
        storage.host.resize_(size)
        memory.rehouse(storage, storage.host)
        memory.fill_with_garbage(storage, torch.float32, start=old_size)
    return storage


def _clone(storage: Any) -> Any:
    if fractal := memory.fractal_of(storage):
        return memory.label(storage.host.clone(), fractal)
    return _torch_clone(storage)


def _is_dense_nz(tensor: torch.Tensor) -> bool:
    """For any tensor at all. Only plain ones are sure to have a storage."""
    return type(tensor) is torch.Tensor and memory.is_nz(tensor)


def _copy_parameter(parameter: torch.nn.Parameter, memo: dict[int, Any]) -> Any:
    """torch's own clones the data, which the device refuses for FRACTAL_NZ."""
    if id(parameter) not in memo and _is_dense_nz(parameter.data):
        memo[id(parameter)] = type(parameter)(copy.deepcopy(parameter.data), parameter.requires_grad)
    return _torch_copy_parameter(parameter, memo)


def _reduce(tensor: torch.Tensor, protocol: int) -> Any:
    """A FRACTAL_NZ tensor is saved as rows, so that the file also loads where there is no emulated device."""
    if not _is_dense_nz(tensor):
        return _torch_reduce(tensor, protocol)
    storage = tensor.untyped_storage()
    rows = memory.alias(tensor, memory.label(memory.unlabel(storage))).requires_grad_(tensor.requires_grad)
    rebuild, arguments = _torch_reduce(rows, protocol)
    sizes = dataclasses.astuple(storage.fractal)  # type: ignore[attr-defined]
    key = "/".join([_NZ_KEY, *map(str, sizes)])
    return rebuild, (*arguments, {key: True})


def _set_metadata(tensor: torch.Tensor, metadata: dict[str, bool]) -> None:
    _torch_set_metadata(tensor, metadata)
    for key in metadata:
        name, *sizes = key.split("/")
        if name == _NZ_KEY and tensor.device == memory.DEVICE:
            memory.make_nz(tensor.untyped_storage(), memory.Fractal(*map(int, sizes)))
