"""Runs a torch operator on the emulated device by running it on the CPU, over the same memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from pypto_pro.emulation import capture, cards, generator, memory, ordering, pinned
from pypto_pro.emulation.footprint import Footprint
from pypto_pro.emulation.memory import CPU
from pypto_pro.emulation.npu.streams import current_stream

_CPU_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)

_META = torch.device("meta")

_COPIES = {"copy_", "_to_copy"}
# These leave the contents of memory alone.
_ALLOCATIONS = {"empty", "empty_strided", "resize_"}
# These write values that depend on no tensor.
_FILLS = {"fill_", "zero_", "arange", "linspace", "eye", "normal_", "uniform_", "random_", "randperm"}
# These must look at the data before they can return.
_WAITING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


@functools.cache
def aten(name: str) -> Any:
    """The operator called `name` or `name.overload`."""
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


@dataclass(frozen=True)
class Schema:
    name: str
    parameters: tuple[str, ...]
    written: frozenset[str]
    tensors: frozenset[str]
    anywhere: frozenset[str]
    """Parameters that may be given a CPU tensor."""
    may_wait: bool


@functools.cache
def schema_of(operator: Any) -> Schema:
    name = operator._schema.name.partition("::")[2]
    parameters = operator._schema.arguments
    return Schema(
        name,
        tuple(p.name for p in parameters),
        frozenset(p.name for p in parameters if p.alias_info and p.alias_info.is_write),
        frozenset(p.name for p in parameters if str(p.type) in ("Tensor", "Optional[Tensor]")),
        frozenset(p.name for p in parameters if name in _COPIES or str(p.type) == "List[Optional[Tensor]]"),
        not _WAITING_TAGS.isdisjoint(operator.tags),
    )


def overload_for(operator: Any, args: tuple[Any, ...]) -> Any:
    """The 3 of `t % 3` arrives as a number again, which only another overload takes."""
    schema = schema_of(operator)
    for name, value in zip(schema.parameters, args, strict=False):
        if name in schema.tensors and isinstance(value, int | float | complex):
            return operator.overloadpacket
    return operator


def run(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    return run_as(overload_for(operator, args), operator, *args, **kwargs)


def run_as(function: Callable[..., Any], operator: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run `operator`, with `function` to do its work on the CPU."""
    if capture.active and _is_work(operator) and (graph := capture.on_stream(current_stream().stream_id)):
        return _capture(graph, function, operator, args, kwargs)
    call = _Call(schema_of(operator))
    parameters = call.schema.parameters
    if "generator" in parameters[len(args) :]:
        kwargs.setdefault("generator", None)
    with torch._C.DisableTorchFunction(), torch._C._ExcludeDispatchKeyGuard(_CPU_AUTOCAST):
        host_args = [call.to_host(name, value) for name, value in zip(parameters, args, strict=False)]
        host_kwargs = {name: call.to_host(name, value) for name, value in kwargs.items()}
        try:
            result = function(*host_args, **host_kwargs)
        finally:
            # An operator may move its output's memory and then fail.
            call.write_back()
        result = call.to_device(result)
        call.finish(kwargs.get("non_blocking", False), result)
        return result


def _is_work(operator: Any) -> bool:
    """Whether a board would queue it, as it would not an allocation or a view."""
    is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
    return not is_view and schema_of(operator).name not in _ALLOCATIONS


def _capture(
    graph: capture.Capture, function: Callable[..., Any], operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Leave the work to each replay. Until the first, the results hold garbage."""
    call = _Call(schema_of(operator))
    with torch._C.DisableTorchFunction():
        for name, value in (*zip(call.schema.parameters, args, strict=False), *kwargs.items()):
            call.to_host(name, value)  # which checks the devices
        if call.host_waits(kwargs.get("non_blocking", False)):
            capture.refuse_wait(f"aten::{call.schema.name}")
        result = _results_without_work(operator, args, kwargs, CPU if call.stays_on_host else memory.DEVICE)
        kept_args, kept_kwargs, kept_result = tree_map_only(torch.Tensor, _as_it_is_now, (args, kwargs, result))

    def replay() -> None:
        fresh = run_as(function, operator, *kept_args, **kept_kwargs)
        for kept, made in zip(tree_leaves(kept_result), tree_leaves(fresh), strict=True):
            if isinstance(kept, torch.Tensor) and kept.numel() and kept.data_ptr() != made.data_ptr():
                run(aten("copy_"), kept, made, non_blocking=True)

    graph.steps.append(replay)
    return result


def _results_without_work(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any], device: torch.device) -> Any:
    """The arguments that it returns, and fresh tensors for the rest. torch's meta device works out their shapes."""
    originals: dict[int, torch.Tensor] = {}

    def to_meta(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            meta = torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=_META)
            originals[id(meta)] = value
            return meta
        if isinstance(value, torch.Generator):
            return None
        return _META if isinstance(value, torch.device) else value

    def from_meta(meta: torch.Tensor) -> torch.Tensor:
        original = originals.get(id(meta))
        if original is None:
            return torch.empty_strided(meta.shape, meta.stride(), dtype=meta.dtype, device=device)
        return original if original.shape == meta.shape else original.resize_(meta.shape)

    meta_args, meta_kwargs = tree_map(to_meta, (args, kwargs))
    return tree_map_only(torch.Tensor, from_meta, overload_for(operator, args)(*meta_args, **meta_kwargs))


def _as_it_is_now(tensor: torch.Tensor) -> torch.Tensor:
    """A graph keeps addresses and shapes, and the value of a number on the host."""
    if tensor.device == CPU and not tensor.dim():
        return tensor.detach().clone()
    return memory.alias(tensor, tensor.untyped_storage())


class _Call:
    """Carries one call's arguments to the host, and its results back."""

    def __init__(self, schema: Schema):
        self.schema = schema
        self.card = 0
        self.stays_on_host = False
        self.host_tensor: torch.Tensor | None = None
        self.has_index_mask = False
        self.originals: dict[int, torch.Tensor] = {}
        self.storages: dict[int, torch.UntypedStorage] = {}
        self.inputs: list[torch.Tensor] = []
        self.outputs: list[torch.Tensor] = []
        self.written: list[tuple[torch.Tensor, torch.Tensor, torch.UntypedStorage]] = []

    def to_host(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor_to_host(name, value)
        if isinstance(value, list | tuple):
            return [self.to_host(name, item) for item in value]
        if name == "generator":
            return generator.for_operator(value)
        if isinstance(value, torch.device):
            if value.type != "npu":
                self.stays_on_host = True
                return value
            self.card = cards.check_device(value) or self.card
            return CPU
        return value

    def _tensor_to_host(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.device.type != "npu":
            if tensor.dim() and name not in self.schema.anywhere:
                raise RuntimeError(
                    "Expected all tensors to be on the same device, but found at least two devices, "
                    f"npu:0 and {tensor.device}! (argument {name!r} of aten::{self.schema.name})"
                )
            self.host_tensor = tensor
            self.originals[id(tensor)] = tensor
            return tensor
        storage = tensor.untyped_storage()
        host = memory.unlabel(storage)
        view = memory.alias(tensor, host)
        self.originals[id(view)] = tensor
        self.storages[host._cdata] = storage
        self.card = self.card or memory.card_of(tensor)
        if name == "indices" and tensor.dtype is torch.bool:
            self.has_index_mask = True
        if name in self.schema.written:
            self.written.append((tensor, view, host))
            self.outputs.append(tensor)
        else:
            self.inputs.append(tensor)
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
        tensor = memory.alias(value, self._storage_of(value))
        if value.untyped_storage()._cdata not in self.storages:
            self.outputs.append(tensor)
        return tensor

    def finish(self, non_blocking: bool, result: Any) -> None:
        """Put the outputs on the inputs' card, and the work on the current stream."""
        if self.card:
            for tensor in self.outputs:
                memory.set_card(tensor, memory.card_of(tensor) or self.card)
        name = self.schema.name
        if name in _ALLOCATIONS:
            return
        accesses = [_access(tensor, is_write=False) for tensor in self.inputs if tensor.numel()]
        accesses += [_access(tensor, is_write=True) for tensor in self.outputs if tensor.numel()]
        stream = current_stream()
        if name in _COPIES and accesses and (self.stays_on_host or self.host_tensor is not None):
            self._finish_transfer(accesses, non_blocking, result)
            return
        ordering.submit(f"aten::{name}", stream.stream_id, accesses, is_fill=name in _FILLS)
        if self.host_waits(non_blocking):
            stream.synchronize()

    def _finish_transfer(self, accesses: list[ordering.Access], non_blocking: bool, result: torch.Tensor) -> None:
        """As in torch_npu's CopyKernelOpApi.cpp, only contiguous pinned memory spares the host its wait."""
        host = result if self.host_tensor is None else self.host_tensor
        is_download = host is result
        if self.stays_on_host and non_blocking:
            pinned.mark(result)
        history = pinned.history_of(host)
        if history is not None:
            accesses.append(ordering.Access(history, Footprint.of(host), is_download, "pinned memory"))
        stream = current_stream()
        ordering.submit(f"aten::{self.schema.name}", stream.stream_id, accesses)
        if not non_blocking or history is None or not host.is_contiguous():
            stream.synchronize()
        else:
            pinned.watch(host)

    def host_waits(self, non_blocking: bool) -> bool:
        """Whether a board would finish the stream's work before the call returns."""
        if self.schema.name in _COPIES:
            return (self.stays_on_host or self.host_tensor is not None) and not non_blocking
        if self.schema.name == "index":
            return self.has_index_mask
        return self.schema.may_wait

    def _storage_of(self, view: torch.Tensor) -> torch.UntypedStorage:
        host = view.untyped_storage()
        known = self.storages.get(host._cdata)
        return memory.label(host) if known is None else known


def _access(tensor: torch.Tensor, is_write: bool) -> ordering.Access:
    return ordering.Access(memory.history_of(tensor), Footprint.of(tensor), is_write, "a tensor")
