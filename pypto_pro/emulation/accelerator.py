"""Leads torch's device-neutral names to the emulated device. torch would ask a C++ backend for these."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from pypto_pro.emulation import cards, npu
from pypto_pro.emulation.compiling import untraced
from pypto_pro.emulation.generator import DeviceGenerator

_torch_tensor_str: Any = torch._tensor_str._tensor_str

# Functions of torch._C, on which torch.accelerator is built.
_ACCELERATOR: dict[str, Callable[..., Any]] = {
    "_accelerator_synchronizeDevice": npu.synchronize,
    "_accelerator_getStream": npu.current_stream,
    "_accelerator_setStream": npu.set_stream,
    "_accelerator_isAllocatorInitialized": npu.is_initialized,
    "_accelerator_emptyCache": npu.empty_cache,
    "_accelerator_getDeviceStats": npu.memory_stats_as_nested_dict,
    "_accelerator_getMemoryInfo": npu.mem_get_info,
    "_accelerator_resetAccumulatedStats": npu.reset_accumulated_memory_stats,
    "_accelerator_resetPeakStats": npu.reset_peak_memory_stats,
}


def register() -> None:
    for name, function in _ACCELERATOR.items():
        setattr(torch._C, name, untraced(function))
    torch.Generator = Generator  # type: ignore[misc]
    torch.Event = Event  # type: ignore[misc]
    torch.Stream = Stream  # type: ignore[misc]
    torch._tensor_str._tensor_str = _tensor_str


def _is_npu(device: Any) -> bool:
    return torch.device(device).type in cards.device_types


class _StandIn(type(torch._C.Generator)):  # type: ignore[misc]
    """The metaclass of a class that only chooses which of the classes in `_makes` to make."""

    def __instancecheck__(cls, instance: object) -> bool:
        if "_makes" in vars(cls):
            return isinstance(instance, cls._makes)
        return type.__instancecheck__(cls, instance)  # a user's subclass

    def __subclasscheck__(cls, subclass: type) -> bool:
        if "_makes" in vars(cls):
            return issubclass(subclass, cls._makes)
        return type.__subclasscheck__(cls, subclass)


class Generator(torch._C.Generator, metaclass=_StandIn):
    """`torch.Generator`."""

    _makes = (torch._C.Generator,)

    def __new__(cls, device: Any = "cpu") -> Any:
        if _is_npu(device):
            return DeviceGenerator()
        made = torch._C.Generator if cls is Generator else cls
        return torch._C.Generator.__new__(made, device)  # type: ignore[call-arg]


class Event(torch._C.Event, metaclass=_StandIn):
    """`torch.Event`."""

    _makes = (torch._C.Event, npu.Event)

    def __new__(cls, device: Any = None, **options: Any) -> Any:
        if device is None or _is_npu(device):
            return npu.Event(**options)
        return torch._C.Event(device, **options)


class Stream(torch._C.Stream, metaclass=_StandIn):
    """`torch.Stream`. torch's own would be the default stream again, with waits that do nothing."""

    _makes = (torch._C.Stream,)

    def __new__(cls, *args: Any, **options: Any) -> Any:
        if cls is not Stream:
            return torch._C.Stream.__new__(cls, *args, **options)
        names_existing_stream = len(args) > 1 or "stream_id" in options
        device = args[0] if args else options.get("device")
        if not names_existing_stream and (device is None or _is_npu(device)):
            return npu.Stream(*args, **options)
        return torch._C.Stream(*args, **options)


def _tensor_str(tensor: torch.Tensor, indent: int) -> Any:
    """Format on the host, since torch converts the values to float64 to choose their notation."""
    return _torch_tensor_str(tensor.cpu() if tensor.device.type == "npu" else tensor, indent)
