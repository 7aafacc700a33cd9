"""Runs every torch operator on the emulated device by running it on the CPU, over the same memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from pypto_pro.emulation import memory, npu
from pypto_pro.emulation.memory import CPU, CPU_KERNEL

KEY = "PrivateUse1"

# These touch no data, so the CPU's kernels work on a device tensor as it is.
_VIEWS = ["as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex", "is_set_to"]
_VIEWS += ["set_.source_Storage", "set_.source_Storage_storage_offset", "set_.source_Tensor"]
# torch would send these to a hook that a backend must fill, or ask for pinned memory.
_WHOLE = ["convolution", "convolution_backward", "_to_copy"]
_MATMULS = ["mm", "bmm", "addmm", "baddbmm", "mv", "addmv"]
_NARROW_FLOATS = (torch.float16, torch.bfloat16)
_FP16_STEPS = 2048
_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)

_libraries: list[torch.library.Library] = []
"""A registration lasts as long as its library."""


def register() -> None:
    everything, aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    _libraries.extend([everything, aten])
    everything.fallback(_run, KEY)

    kernels: dict[str, Callable[..., Any]] = {
        name: functools.partial(_run_named, name) for name in [*_also_composite(), *_WHOLE]
    }
    kernels |= {name: functools.partial(_operator(name).redispatch, CPU_KERNEL) for name in _VIEWS}
    kernels |= {name: functools.partial(_matmul, _operator(name)) for name in _MATMULS}
    kernels |= {"_copy_from": _copy_from, "uniform_": _uniform, "record_stream": lambda tensor, stream: None}
    for name, kernel in kernels.items():
        aten.impl(name, kernel, KEY)
    # Their handlers copy, which would come straight back here. The CPU's copy honours both bits.
    for key in ("Conjugate", "Negative"):
        aten.impl("_copy_from", torch.library.fallthrough_kernel, key)


def _also_composite() -> set[str]:
    """Operators with a CPU kernel that would reach the fallback in pieces: more slowly, and not always bit for bit."""
    having = torch._C._dispatch_get_registrations_for_dispatch_key
    composite = {*having("CompositeExplicitAutograd"), *having("CompositeExplicitAutogradNonFunctional")}
    return {name.removeprefix("aten::") for name in composite.intersection(having("CPU")) if name.startswith("aten::")}


@functools.cache
def _operator(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


@dataclass(frozen=True)
class _Schema:
    names: tuple[str, ...]
    written: frozenset[str]
    tensors: frozenset[str]
    anywhere: frozenset[str]
    """Parameters that may be given a CPU tensor."""


@functools.cache
def _schema(operator: Any) -> _Schema:
    parameters = operator._schema.arguments
    is_copy = operator._schema.name in ("aten::copy_", "aten::_to_copy")
    return _Schema(
        tuple(p.name for p in parameters),
        frozenset(p.name for p in parameters if p.alias_info and p.alias_info.is_write),
        frozenset(p.name for p in parameters if str(p.type) in ("Tensor", "Optional[Tensor]")),
        frozenset(p.name for p in parameters if is_copy or str(p.type) == "List[Optional[Tensor]]"),
    )


class _Call:
    """Carries one call's arguments to the host, and its results back."""

    def __init__(self, operator: Any):
        self.operator, self.function, self.schema = operator, operator, _schema(operator)
        self.stays_on_host = False
        self.originals: dict[int, torch.Tensor] = {}
        self.storages: dict[int, torch.UntypedStorage] = {}
        self.written: list[tuple[torch.Tensor, torch.Tensor, torch.UntypedStorage]] = []

    def to_host(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor_to_host(name, value)
        if isinstance(value, list | tuple):
            return [self.to_host(name, item) for item in value]
        if isinstance(value, torch.device):
            if value.type != "npu":
                self.stays_on_host = True
                return value
            npu.check_device(value)
            return CPU
        if name in self.schema.tensors and isinstance(value, int | float | complex):
            # The 3 of `t % 3` arrives as a number again, which only another overload takes.
            self.function = self.operator.overloadpacket
        return value

    def _tensor_to_host(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.device.type != "npu":
            if tensor.dim() and name not in self.schema.anywhere:
                raise RuntimeError(
                    "Expected all tensors to be on the same device, but found at least two devices, "
                    f"npu:0 and {tensor.device}! (argument {name!r} of {self.operator._schema.name})"
                )
            self.originals[id(tensor)] = tensor
            return tensor
        storage = tensor.untyped_storage()
        host = memory.unlabel(storage)
        view = memory.alias(tensor, host)
        self.originals[id(view)], self.storages[host._cdata] = tensor, storage
        if name in self.schema.written:
            self.written.append((tensor, view, host))
        return view

    def write_back(self) -> None:
        for tensor, view, host in self.written:
            memory.write_back(self.storages[host._cdata], host)
            memory.aim(tensor, view, self._storage_of(view))

    def to_device(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.to_device(item) for item in value]
        if not isinstance(value, torch.Tensor) or self.stays_on_host:
            return value
        if id(value) in self.originals:
            return self.originals[id(value)]
        return memory.alias(value, self._storage_of(value))

    def _storage_of(self, view: torch.Tensor) -> torch.UntypedStorage:
        host = view.untyped_storage()
        known = self.storages.get(host._cdata)
        return memory.label(host) if known is None else known


def _run(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = _Call(operator)
    with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        host_args = [call.to_host(name, value) for name, value in zip(call.schema.names, args, strict=False)]
        host_kwargs = {name: call.to_host(name, value) for name, value in kwargs.items()}
        try:
            result = call.function(*host_args, **host_kwargs)
        finally:
            # An operator may move its output's memory and then fail.
            call.write_back()
        return call.to_device(result)


def _run_named(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return _run(_operator(name), *args, **kwargs)


def _copy_from(source: torch.Tensor, destination: torch.Tensor, non_blocking: bool = False) -> torch.Tensor:
    _run(_operator("copy_"), destination, source)
    return destination


def _uniform(tensor: torch.Tensor, low: float = 0.0, high: float = 1.0, **options: Any) -> torch.Tensor:
    """FP16 draws from [0, 1) lie on an even grid, so none is subnormal, which the chip's division would take for 0.

    A guess at the device's generator: upstream's hardware tests divide by such numbers, and expect finite results.
    """
    _run(_operator("uniform_"), tensor, low, high, **options)
    if tensor.dtype is torch.float16 and (low, high) == (0, 1):
        tensor.mul_(_FP16_STEPS).floor_().div_(_FP16_STEPS)
    return tensor


def _matmul(operator: Any, /, *tensors: torch.Tensor, **scalars: Any) -> Any:
    """Multiply 16-bit floats in FP32 and round once, as the cube unit does. On most CPUs that is also much faster."""
    dtype = tensors[0].dtype
    if dtype in _NARROW_FLOATS and all(tensor.dtype == dtype for tensor in tensors):
        return _run(operator, *(tensor.float() for tensor in tensors), **scalars).to(dtype)
    return _run(operator, *tensors, **scalars)
