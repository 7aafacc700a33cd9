"""A probe is a small kernel whose results settle a question about the chip."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backend_cce.source import KernelSource
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import REGISTER_BYTES
from pypto_pro.runtime.jit import Kernel
from pypto_pro.runtime.launch import Argument, Buffer
from pypto_pro.runtime.report import collect

Bytes = NDArray[np.uint8]
Bits = NDArray[Any]
"""Unsigned integers of the size of a dtype."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One operation on some operands, which fill as many registers as they need."""

    label: str
    dtype: DataType
    operands: tuple[Bits, ...]
    operation: Callable[..., Any] | None = None
    """What the probe's kernel applies, if anything. One of `vf` takes the operands and a full mask, or `constants`."""
    constants: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    gives_mask: bool = False
    result: DataType | None = None
    ctrl: tuple[int, int, int] = (1, 0, 1)
    """Bits 48, 59 and 60."""
    results: int = 0
    """How many there are, if not one for each operand."""
    copies: bool = False
    """All is well if the results are the operands."""

    @property
    def rows(self) -> int:
        return max(1, -(-self.operands[0].nbytes // REGISTER_BYTES)) if self.operands else 1

    def read(self, rows: Bytes) -> Bits:
        size = (self.result or self.dtype).size
        step = max(1, self.dtype.size // size)  # a narrowing leaves each result in its operand's lane
        return rows.reshape(-1).view(f"u{size}")[::step][: self.results or len(self.operands[0])]


@dataclass(frozen=True)
class Probe:
    """Its kernel takes bytes: rows of two registers' operands, and rows of one register's results."""

    name: str
    question: str
    trials: Sequence[Trial]
    make_kernel: Callable[[Sequence[Trial]], Kernel]
    host_saturates: bool = False
    """It runs after aclrtSetDeviceSatMode has asked for saturation."""
    blocks: int = 1
    tiling: bytes = b""
    """The kernel's third argument, if it has one."""
    prints: str = ""
    """What the kernel should print."""

    @functools.cached_property
    def source(self) -> KernelSource:
        with collect():  # it does on purpose what we warn of
            return self.make_kernel(self.trials).compile_for().source

    def memory(self) -> tuple[Bytes, Bytes]:
        rows = []
        for trial in self.trials:
            operands = np.zeros((2, trial.rows * REGISTER_BYTES), np.uint8)
            for place, operand in zip(operands, trial.operands, strict=False):
                place[:] = np.resize(operand.view(np.uint8), len(place))
            rows.append(np.concatenate(operands.reshape(2, trial.rows, REGISTER_BYTES), axis=1))
        inputs = np.concatenate(rows)
        return inputs, np.zeros((len(inputs), REGISTER_BYTES), np.uint8)

    def arguments(self, operands: Buffer, results: Buffer) -> list[Argument]:
        rows = results.size // REGISTER_BYTES
        if self.tiling:
            return [operands, results, self.tiling, rows, rows]
        return [operands, results, rows, rows]

    def read(self, output: Bytes) -> list[Bits]:
        parts = np.split(output, np.cumsum([trial.rows for trial in self.trials])[:-1])
        return [trial.read(part) for trial, part in zip(self.trials, parts, strict=True)]


def values(bits: Bits, dtype: DataType) -> NDArray[Any] | None:
    """None for a dtype that numpy cannot show."""
    if dtype is DataType.BF16:
        return (bits.astype(np.uint32) << 16).view(np.float32)
    if dtype is DataType.FP16:  # which numpy would print with three digits
        return bits.view(np.float16).astype(np.float32)
    kind = {"int": "i", "uint": "u"}.get(dtype.family, "f" if dtype.size > 1 else None)
    return bits.view(f"{kind}{dtype.size}") if kind else None
