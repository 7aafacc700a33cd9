"""Pinned host memory, the only kind that a `non_blocking=True` copy may still be using when it returns.

A pinned storage has a `history` on the streams, as the device's have. torch runs the host's operators without us, so
until the host has waited for a copy, its side of that is given a class that sees them.
"""

from __future__ import annotations

import copy
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from pypto_pro.emulation import cards, ordering
from pypto_pro.emulation.footprint import Footprint

# These reach the data without an operator.
_READERS = {"tolist", "numpy", "__array__", "__dlpack__", "__repr__", "__format__"}
# These operators look only at shapes and types, as do views, `*_like` and `new_*`.
_NO_DATA = {"is_same_size", "is_set_to", "_has_compatible_shallow_copy_type", "unsafe_split", "unsafe_split_with_sizes"}
_COPIES = {"copy_", "_to_copy"}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd

_torch_save_on_cpu: Any = torch.autograd.graph.save_on_cpu.__init__
_watched: weakref.WeakValueDictionary[int, torch.Tensor] = weakref.WeakValueDictionary()


def register() -> None:
    replacements = [
        (torch.Tensor, "pin_memory", _pin_memory),
        (torch.Tensor, "is_pinned", lambda tensor, device=None: history_of(tensor) is not None),
        (torch.autograd.graph.save_on_cpu, "__init__", _save_on_cpu),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
    ordering.after_host_waits.append(_release_finished)


def history_of(tensor: torch.Tensor) -> ordering.History | None:
    """None unless it is in pinned memory."""
    with torch._C.DisableTorchFunction():
        if not tensor.is_cpu or not torch._C._has_storage(tensor):
            return None
        return getattr(tensor.untyped_storage(), "history", None)


def mark(tensor: torch.Tensor) -> torch.Tensor:
    """Count a new tensor's memory as pinned. The emulated device can reach any."""
    tensor.untyped_storage().history = ordering.History()  # type: ignore[attr-defined]
    return tensor


def watch(tensor: torch.Tensor) -> None:
    """Check the host's use of it, and of what it is a view of, while a stream may be using its memory."""
    history = history_of(tensor)
    if history is None or history.is_finished():
        return
    with torch._C.DisableTorchFunction():
        for each in (tensor, tensor._base):
            if type(each) is torch.Tensor:
                each.__class__ = _InTransit
                _watched[id(each)] = each


def _release(tensor: torch.Tensor) -> None:
    tensor.__class__ = torch.Tensor
    _watched.pop(id(tensor), None)


def _release_finished() -> None:
    for tensor in list(_watched.values()):
        history = history_of(tensor)
        if history is None or history.is_finished():
            _release(tensor)


def _check(name: str, tensor: object, is_write: bool = False) -> None:
    if not isinstance(tensor, _InTransit) or (history := history_of(tensor)) is None:
        return
    with torch._C.DisableTorchFunction():
        if tensor.numel():
            ordering.use_on_host(name, ordering.Access(history, Footprint.of(tensor), is_write, "a tensor"))


class _InTransit(torch.Tensor):
    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Sequence[type], args: Any = (), kwargs: Any = None
    ) -> Any:
        if not all(issubclass(cls, each) for each in types):
            return NotImplemented
        with torch._C.DisableTorchFunctionSubclass():
            if (name := getattr(function, "__name__", "")) in _READERS:
                _check(name, args[0])
                return function(args[0].as_subclass(torch.Tensor), *args[1:], **kwargs or {})
            with _HostOperators():  # type: ignore[no-untyped-call]
                result = function(*args, **kwargs or {})
        for leaf in tree_leaves(result):
            if isinstance(leaf, torch.Tensor):
                watch(leaf)  # if it is a view
        return result

    def __copy__(self) -> Any:
        """It shares the memory, and reads none of it."""
        return self.detach().requires_grad_(self.requires_grad)

    def __reduce_ex__(self, protocol: Any) -> Any:
        _check("pickling", self)
        _release(self)
        return self.__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        _check("deepcopy", self)
        _release(self)
        return copy.deepcopy(self, memo)


class _HostOperators(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # In inference mode torch leaves these whole, and such as `reshape` or `to` may or may not be a view.
        if torch.is_inference_mode_enabled() and operator.has_kernel_for_dispatch_key(_COMPOSITE):
            with self:
                return operator._op_dk(_COMPOSITE, *args, **kwargs)
        schema = operator._schema
        if _uses_data_on_host(operator, tree_leaves((args, kwargs))):
            given = dict(zip((parameter.name for parameter in schema.arguments), args, strict=False)) | kwargs
            for parameter in schema.arguments:
                is_write = bool(parameter.alias_info and parameter.alias_info.is_write)
                for leaf in tree_leaves(given.get(parameter.name)):
                    _check(schema.name, leaf, is_write)
        return operator(*args, **kwargs)


def _uses_data_on_host(operator: Any, arguments: list[Any]) -> bool:
    name = operator._schema.name.partition("::")[2]
    if name in _COPIES:  # one to or from the device is a stream's work
        devices = [each.device if isinstance(each, torch.Tensor) else each for each in arguments]
        return not any(isinstance(device, torch.device) and device.type in ("npu", "meta") for device in devices)
    is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
    return not (is_view or name in _NO_DATA or name.endswith("_like") or name.startswith("new_"))


def _pin_memory(tensor: torch.Tensor, device: Any = None) -> torch.Tensor:
    if not tensor.is_cpu:
        raise RuntimeError(f"cannot pin a tensor on {tensor.device}: only CPU tensors can be pinned")
    return mark(tensor.clone()) if history_of(tensor) is None else tensor


def _save_on_cpu(hooks: Any, pin_memory: bool = False, device_type: str = "cuda") -> None:
    """torch's own would ask a C++ backend for the pinned memory."""
    _torch_save_on_cpu(hooks, pin_memory, device_type)
    if pin_memory and device_type in cards.device_types:
        hooks.pack_hook = lambda tensor: (tensor.device, tensor.contiguous().to("cpu", non_blocking=True, copy=True))
