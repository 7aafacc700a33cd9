"""Random number generators for the emulated device. Each is a CPU generator under another label."""

from __future__ import annotations

import weakref
from typing import Any

import torch

from pypto_pro.emulation.memory import DEVICE

_SEED_MASK = 0x5A5A_5A5A
"""A board does not draw what the CPU draws from the same seed, and a test must not come to rely on that."""

_living: weakref.WeakValueDictionary[int, DeviceGenerator] = weakref.WeakValueDictionary()
"""By C++ address. An operator is handed a new Python object for its generator, of the base class."""


class DeviceGenerator(torch._C.Generator):
    device = DEVICE

    def __new__(cls, device: Any = None) -> DeviceGenerator:
        made: Any = torch._C.Generator.__new__(cls, "cpu")  # type: ignore[call-arg]
        _living[made._cdata] = made
        return made  # type: ignore[no-any-return]

    def manual_seed(self, seed: int) -> DeviceGenerator:
        super().manual_seed(seed ^ _SEED_MASK)
        return self

    def seed(self) -> int:
        return super().seed() ^ _SEED_MASK

    def initial_seed(self) -> int:
        return super().initial_seed() ^ _SEED_MASK

    def clone_state(self) -> torch._C.Generator:
        return DeviceGenerator().set_state(self.get_state())

    def __reduce__(self) -> Any:
        _, arguments, state = super().__reduce__()
        return DeviceGenerator, arguments, state


default_generator = DeviceGenerator()
default_generator.seed()


def for_operator(given: Any) -> torch._C.Generator:
    """The generator that an operator on the device draws from, given its `generator` argument."""
    if given is None:
        return default_generator
    if given._cdata not in _living:
        raise RuntimeError(f"Expected a 'npu' device type for generator but found '{given.device.type}'")
    return _living[given._cdata]
