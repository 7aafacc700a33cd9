"""Which target a launch goes to. Nothing falls back in silence, and nothing here imports torch."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.diagnostics import calling_line

TARGETS = ("cpu", "npu")

Refuse = Callable[[str, str, str, str], PyptoProError]
"""Makes the error for a kind, a parameter, a problem and help."""


def npu_module() -> Any:
    """`torch.npu`, if the program has imported torch and has a device, real or emulated."""
    torch = sys.modules.get("torch")
    npu = vars(torch).get("npu") if torch else None  # torch's __getattr__ is slow to say no
    return npu if npu is not None and npu.is_available() else None


def is_ascend_950(device_name: str) -> bool:
    return device_name.startswith("Ascend950")


def select_target(devices: Mapping[Any, str], refuse: Refuse) -> str:
    """`cpu` or `npu`. `devices` gives a parameter for each torch device, and for None, which holds numpy arrays."""
    chosen = os.environ.get("PYPTO_PRO_TARGET", "")
    if chosen not in ("", *TARGETS):
        raise error("launch-value", calling_line(), f"PYPTO_PRO_TARGET must be cpu or npu, not {chosen!r}")
    npus = list(filter(is_npu, devices))
    for device, name in devices.items():
        if not npus or device is not npus[0]:
            _check_host(device, name, npus[0] if npus else None, chosen, refuse)
    if not npus:
        return "cpu" if devices else chosen or _target_of(npu_module())
    target = _target_of(sys.modules["torch"].npu)
    if chosen not in ("", target):
        problem = f"is on {'an emulated' if target == 'cpu' else 'a real'} npu, but PYPTO_PRO_TARGET is {chosen}"
        raise refuse("launch-value", devices[npus[0]], problem, "choose the target before the program starts")
    return target


@functools.cache
def is_npu(device: Any) -> bool:
    return device is not None and device.type == "npu"


@functools.cache
def _is_cpu(device: Any) -> bool:
    return bool(device.type == "cpu")


def _target_of(npu: Any) -> str:
    return "cpu" if npu is None or getattr(npu, "is_emulated", False) else "npu"


def _check_host(device: Any, name: str, npu: Any, chosen: str, refuse: Refuse) -> None:
    """Refuse an argument that is not on the launch's npu, unless the whole launch can stay on the host."""
    if npu is not None:
        problem = f"but other arguments are on {npu}"
    elif chosen == "npu":
        problem = "but PYPTO_PRO_TARGET is npu"
    elif device is not None and (not _is_cpu(device) or npu_module()):
        problem = "which the npu cannot reach"
    else:
        return
    where = "is a numpy array" if device is None else f"is on {device}"
    tensor = f"torch.from_numpy({name})" if device is None else name
    raise refuse("launch-value", name, f"{where}, {problem}", f'move it with {tensor}.to("{npu or "npu"}")')
