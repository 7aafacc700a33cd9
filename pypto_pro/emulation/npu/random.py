"""`torch.npu.random`: the state of the device's own generator."""

from __future__ import annotations

from collections.abc import Iterable

import torch

from pypto_pro.emulation.cards import Device, check_device
from pypto_pro.emulation.generator import default_generator


def manual_seed(seed: int) -> None:
    default_generator.manual_seed(int(seed))


def seed() -> None:
    default_generator.seed()


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state(device: Device = None) -> torch.Tensor:
    check_device(device)
    return default_generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    check_device(device)
    default_generator.set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state()]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


manual_seed_all = manual_seed
seed_all = seed
