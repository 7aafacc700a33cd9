"""Lets a layer above attach a listener, in C++, to launches on the CPU target."""

from __future__ import annotations

import ctypes
from contextlib import AbstractContextManager
from typing import Protocol

from backend_cce.source import KernelSource
from pypto_pro.core.scoped import Scoped


class Observer(Protocol):
    @property
    def compute_products(self) -> bool:
        """Whether the cube does its arithmetic."""

    def listen(self, model: ctypes.CDLL, source: KernelSource, blocks: int) -> AbstractContextManager[int]:
        """Encloses one launch, and gives the address of its `Listener`."""


observer: Scoped[Observer | None] = Scoped("observer", None)
