"""Registers the emulated device with torch, in the slot that torch_npu uses."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from pypto_pro.emulation import compiling, npu


def register() -> None:
    _setup_privateuseone_for_python_backend("npu", backend_module=npu)
    # These name the device as they load, so they cannot be imported sooner.
    importlib.import_module("pypto_pro.emulation.operators").register()
    sys.modules["torch_npu"] = importlib.import_module("pypto_pro.emulation.torch_npu")
    sys.modules["torch_npu.npu"] = npu
    compiling.register()
    # A backend written in Python has no allocator, generator or pinned memory. torch crashes without the first.
    torch.UntypedStorage.__new__ = staticmethod(_new_storage)  # type: ignore[assignment]
    torch.UntypedStorage.new = lambda self: type(self)(device=self.device)  # type: ignore[method-assign]
    torch.Generator = Generator  # type: ignore[misc]
    torch.Tensor.pin_memory = _pin_memory  # type: ignore[assignment,method-assign]


def _is_npu(device: Any) -> bool:
    return device is not None and torch.device(device).type == "npu"


def _new_storage(cls: type[torch.UntypedStorage], *args: Any, **kwargs: Any) -> Any:
    if not _is_npu(kwargs.get("device")):
        return torch._C.StorageBase.__new__(cls, *args, **kwargs)
    host = torch._C.StorageBase.__new__(cls, *args, **kwargs | {"device": "cpu"})
    return torch.empty(0, dtype=torch.uint8, device="cpu").set_(host).to(kwargs["device"]).untyped_storage()


def _pin_memory(tensor: torch.Tensor, device: Any = None) -> torch.Tensor:
    """A copy. The emulated device reads any host memory."""
    if not tensor.is_cpu:
        raise RuntimeError(f"cannot pin a tensor on {tensor.device}: only CPU tensors can be pinned")
    return tensor.clone()


class _AnyGenerator(type(torch._C.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(torch._C.Generator if cls is Generator else cls, instance)


class Generator(torch._C.Generator, metaclass=_AnyGenerator):
    """`torch.Generator`. One for the emulated device is a CPU generator."""

    def __new__(cls, device: Any = "cpu") -> Any:
        made = torch._C.Generator if cls is Generator else cls
        return torch._C.Generator.__new__(made, "cpu" if _is_npu(device) else device)  # type: ignore[call-arg]
