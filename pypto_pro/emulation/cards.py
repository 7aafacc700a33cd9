"""Device indices. Programs often name their own card of a shared server, so any index means the only device.

torch labels every tensor npu:0. The index that was asked for is kept with the tensor's memory, as its card.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import torch

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line

Device = torch.device | str | int | None

device_types = {"npu"}
"""`transfer_to_npu` adds "cuda"."""

selected = 0
"""The card that `torch.npu.set_device` named, which the label npu:0 then stands for."""

is_another_named = False
"""Whether the program has named any card but 0. Until then, all its tensors are on one."""


def check_device(device: Device) -> int:
    """The index that `device` names, or 0. A device of another type is refused."""
    if isinstance(device, str | torch.device):
        device = torch.device(device)
        if device.type not in device_types:
            raise ValueError(f"Expected a npu device, but got: {device}")
        device = device.index
    if device is None or device <= 0:
        return 0
    global is_another_named
    is_another_named = True
    # With this stack level, Python shows it once.
    warnings.warn(f"there is one emulated device, so npu:{device} means npu:0", stacklevel=1)
    return device


def require_one_card(cards: Mapping[str, int]) -> None:
    """Refuse a launch whose tensors, given by parameter, would be on two devices of a real machine."""
    parameter_on = {card or selected: parameter for parameter, card in cards.items()}
    if len(parameter_on) < 2:
        return
    first, second, *_ = parameter_on
    message = (
        f"argument {parameter_on[second]} is on npu:{second}, but argument {parameter_on[first]} is on npu:{first}"
    )
    card = max(first, second)
    advice = f"put them on one device. To work on npu:{card} alone, call torch.npu.set_device({card}) first"
    raise error("launch-value", calling_line(), message, advice)
