"""Importing this sends a program that was written for CUDA to the npu device, for the rest of the process."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

import torch
import torch._dynamo  # it takes note of torch's functions as it loads, and must see the originals
from torch.utils._device import DeviceContext, _device_constructors

from pypto_pro.emulation import cards, npu

_DEVICE_KEYWORDS = ("device", "device_type", "map_location")
_LIKE = ["empty_like", "full_like", "ones_like", "rand_like", "randint_like", "randn_like", "zeros_like"]
_NEW = ["new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor", "new_zeros"]


def _renamed(value: Any) -> Any:
    """`value`, with the npu device in place of a CUDA device."""
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("npu", value.index)
    if isinstance(value, str) and value.partition(":")[0] == "cuda":
        return value.replace("cuda", "npu")
    if isinstance(value, dict):  # a map_location
        return {_renamed(source): _renamed(target) for source, target in value.items()}
    return value


def _redirect(owner: Any, name: str) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def redirected(*args: Any, **kwargs: Any) -> Any:
        devices = {word: _renamed(kwargs[word]) for word in _DEVICE_KEYWORDS if word in kwargs}
        return original(*map(_renamed, args), **kwargs | devices)

    setattr(owner, name, redirected)


def _replace_members(cuda_module: ModuleType, npu_module: ModuleType) -> None:
    """Put the device's functions and classes in place of CUDA's. The modules stay, since torch has uses for them."""
    for name, ours in vars(npu_module).items():
        if name.startswith("_") or not hasattr(cuda_module, name):
            continue
        if isinstance(ours, ModuleType):
            if ours.__name__.startswith(npu.__name__):
                _replace_members(getattr(cuda_module, name), ours)
        elif callable(ours) or name == "default_generators":
            setattr(cuda_module, name, ours)


def _transfer() -> None:
    cards.device_types.add("cuda")
    _replace_members(torch.cuda, npu)

    factories = [factory.__name__ for factory in _device_constructors() if hasattr(torch, factory.__name__)]
    for name in [*factories, *_LIKE, "normal", "load", "set_default_device", "get_device_module"]:
        _redirect(torch, name)
    for name in [*_NEW, "to"]:
        _redirect(torch.Tensor, name)
    for name in ("to", "to_empty"):
        _redirect(torch.nn.Module, name)
    for name in ("fftfreq", "rfftfreq"):
        _redirect(torch.fft, name)
    for with_device in (torch.autocast, torch.amp.GradScaler, DeviceContext):
        _redirect(with_device, "__init__")

    for owner, attribute in [(torch.Tensor, "cuda"), (torch.Tensor, "is_cuda"), (torch.nn.Module, "cuda")]:
        setattr(owner, attribute, getattr(owner, attribute.replace("cuda", "npu")))
    # A lazy module's parameters allow a few methods, which they know by identity.
    torch.nn.parameter.UninitializedTensorMixin._allowed_methods.append(torch.Tensor.to)  # type: ignore[attr-defined]


_transfer()
