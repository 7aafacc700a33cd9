"""Gives torch the emulated device's operators: the CPU's, but for those that a board treats differently."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from pypto_pro.emulation import autocast, fallback, memory, recurrent
from pypto_pro.emulation.compiling import untraced
from pypto_pro.emulation.fallback import aten
from pypto_pro.emulation.memory import CPU_KERNEL

KEY = "PrivateUse1"

# These touch no data, so the CPU's kernels work on a device tensor as it is.
_VIEWS = ["as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex", "is_set_to"]
_VIEWS += ["set_.source_Storage", "set_.source_Storage_storage_offset", "set_.source_Tensor"]
# torch would send these to a hook that a backend must fill.
_WHOLE = ["convolution", "convolution_backward"]
# These take their device from a tensor, whose label does not tell its card.
_FACTORIES_LIKE = ["empty_like", "new_empty", "new_empty_strided", "new_zeros", "new_ones", "new_full"]
_MATMULS = ["mm", "bmm", "addmm", "baddbmm", "mv", "addmv"]
_NARROW_FLOATS = (torch.float16, torch.bfloat16)

_libraries: list[torch.library.Library] = []
"""A registration lasts as long as its library."""


def register() -> None:
    everything = torch.library.Library("_", "IMPL")
    library = torch.library.Library("aten", "IMPL")
    _libraries.extend([everything, library])
    everything.fallback(untraced(fallback.run), KEY)
    for name, kernel in _kernels().items():
        library.impl(name, untraced(kernel), KEY)
    # Their handlers copy, which would come straight back here. The CPU's copy honours both bits.
    for key in ("Conjugate", "Negative"):
        library.impl("_copy_from", torch.library.fallthrough_kernel, key)

    # Autograd sees the plain operators that the cells are made of.
    for name, cell in recurrent.CELLS.items():
        library.impl(name, untraced(cell), KEY)
        library.impl(name, untraced(cell), f"Autograd{KEY}")

    for key in (KEY, f"Autograd{KEY}"):
        library.impl("_has_compatible_shallow_copy_type", untraced(_can_swap_data), key)

    everything.fallback(torch.library.fallthrough_kernel, f"Autocast{KEY}")
    for name, kernel in autocast.kernels().items():
        library.impl(name, untraced(kernel), f"Autocast{KEY}")


def _kernels() -> dict[str, Callable[..., Any]]:
    kernels: dict[str, Callable[..., Any]] = {}
    for name in [*_also_composite(), *_WHOLE]:
        kernels[name] = functools.partial(_run_named, name)
    for name in _VIEWS:
        kernels[name] = functools.partial(aten(name).redispatch, CPU_KERNEL)
    for name in _MATMULS:
        kernels[name] = functools.partial(fallback.run_as, functools.partial(_matmul, aten(name)), aten(name))
    for name in ("empty.memory_format", "empty_strided"):
        kernels[name] = functools.partial(_empty, aten(name))
    for name in _FACTORIES_LIKE:
        kernels[name] = functools.partial(_on_the_same_card, aten(name))
    return kernels | {
        "resize_": _resize,
        "_copy_from": _copy_from,
        "_to_copy": _to_copy,
        "native_dropout": _dropout,
        "native_batch_norm": _batch_norm,
        "histc": functools.partial(fallback.run_as, _histogram, aten("histc")),
        # The device has no nested tensors. This answer makes TransformerEncoder keep its padding.
        "_nested_tensor_from_mask_left_aligned": lambda tensor, mask: False,
        "_nested_tensor_from_mask": _refuse_nesting,
        # torch's own has no memory for the CPU's operators to read.
        "_efficientzerotensor": torch.zeros,
        # The host's allocator never hands out memory that is still in use.
        "record_stream": lambda tensor, stream: None,
    }


def _also_composite() -> set[str]:
    """Operators with a CPU kernel that would reach the fallback in pieces: more slowly, and not always bit for bit."""
    having = torch._C._dispatch_get_registrations_for_dispatch_key
    composite = {*having("CompositeExplicitAutograd"), *having("CompositeExplicitAutogradNonFunctional")}
    return {name.removeprefix("aten::") for name in composite.intersection(having("CPU")) if name.startswith("aten::")}


def _run_named(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return fallback.run(aten(name), *args, **kwargs)


def _empty(operator: Any, /, *args: Any, **kwargs: Any) -> torch.Tensor:
    tensor: torch.Tensor = fallback.run(operator, *args, **kwargs)
    memory.fill_with_garbage(tensor.untyped_storage(), tensor.dtype)
    return tensor


def _resize(tensor: torch.Tensor, size: list[int], **options: Any) -> torch.Tensor:
    old_bytes = tensor.untyped_storage().nbytes()
    fallback.run(aten("resize_"), tensor, size, **options)
    memory.fill_with_garbage(tensor.untyped_storage(), tensor.dtype, start=old_bytes)
    return tensor


def _on_the_same_card(operator: Any, model: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
    made = operator.redispatch(CPU_KERNEL, model, *args, **kwargs)
    if made.device == model.device and not memory.card_of(made):
        memory.set_card(made, memory.card_of(model))
    return made


def _copy_from(source: torch.Tensor, destination: torch.Tensor, non_blocking: bool = False) -> torch.Tensor:
    if destination.device.type == "npu":
        _refuse_nz(source, destination)
    fallback.run(aten("copy_"), destination, source, non_blocking=non_blocking)
    return destination


def _to_copy(tensor: torch.Tensor, **options: Any) -> Any:
    device = options.get("device")
    if device is None or device.type == "npu":
        _refuse_nz(tensor)
    changes_only_dtype = device is None and options.get("layout") is None
    if changes_only_dtype and options.get("dtype") is torch.float64 and tensor.dtype is not torch.float64:
        # With this stack level, Python shows it once.
        warnings.warn("the npu device converts to float32 in place of float64; use .cpu().double()", stacklevel=1)
        options["dtype"] = torch.float32
    return fallback.run(aten("_to_copy"), tensor, **options)


def _refuse_nz(*tensors: torch.Tensor) -> None:
    if any(map(memory.is_nz, tensors)):
        raise RuntimeError(
            "the Ascend 950 copies a FRACTAL_NZ tensor only to the host, and never into one. "
            "Convert it with torch_npu.npu_format_cast(tensor, torch_npu.Format.ND) first"
        )


def _can_swap_data(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    """Lets `module.npu()` move each parameter in place, so that tied weights and an optimizer's references hold."""
    return all(each.layout is torch.strided and each.device.type in ("cpu", "npu") for each in (tensor, other))


def _dropout(tensor: torch.Tensor, probability: float, train: bool | None) -> tuple[torch.Tensor, torch.Tensor]:
    """The CPU's kernel would draw from the CPU's generator."""
    kept = torch.ones_like(tensor, dtype=torch.bool)
    if train is False:
        return tensor.clone(), kept
    kept.bernoulli_(1 - probability)
    scale = 0.0 if probability == 1 else 1 / (1 - probability)
    return tensor * kept * scale, kept


def _batch_norm(tensor: Any, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *rest: float) -> Any:
    """Only the schema of the "legit" operator admits that training writes the running statistics."""
    updates_statistics = training and mean is not None and variance is not None
    name = "_native_batch_norm_legit" if updates_statistics else "native_batch_norm"
    return fallback.run(aten(name), tensor, weight, bias, mean, variance, training, *rest)


def _histogram(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
    """A board's histc takes integers too, which is how mixture-of-experts models count their tokens."""
    if tensor.is_floating_point():
        return torch.histc(tensor, *args, **kwargs)
    return torch.histc(tensor.double(), *args, **kwargs).to(tensor.dtype)


def _refuse_nesting(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "the emulated npu device has no nested tensors. Make the TransformerEncoder with enable_nested_tensor=False"
    )


def _matmul(operator: Any, /, *tensors: torch.Tensor, **scalars: Any) -> Any:
    """Multiply 16-bit floats in FP32 and round once, as the cube unit does. On most CPUs that is also much faster."""
    dtype = tensors[0].dtype
    if dtype in _NARROW_FLOATS and all(tensor.dtype == dtype for tensor in tensors):
        return operator(*(tensor.float() for tensor in tensors), **scalars).to(dtype)
    return operator(*tensors, **scalars)
