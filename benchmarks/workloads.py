"""The work that is timed: its inputs, and what its result must be."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from benchmarks.kernels import COLUMNS, DIM

Array = NDArray[Any]


class WrongResult(Exception):
    pass


@dataclass(frozen=True)
class Workload:
    name: str
    shapes: tuple[tuple[int, ...], ...]
    """Of the inputs. The result has the shape and the dtype of the first."""
    dtype: torch.dtype
    reference: Callable[..., Array]
    rtol: float
    atol: float
    fixed: int | None = None
    """An input that keeps its shape when the work grows."""
    has_interpreters: bool = True
    """Whether Triton and Pallas have a kernel for it."""

    def __str__(self) -> str:
        return f"{self.name} {'x'.join(map(str, self.shapes[0]))}"

    def scaled(self, factor: float) -> Workload:
        """`factor` times the work, by more rows or more heads."""
        shapes = [s if i == self.fixed else (round(s[0] * factor), *s[1:]) for i, s in enumerate(self.shapes)]
        return replace(self, shapes=tuple(shapes))

    @functools.cached_property
    def inputs(self) -> list[torch.Tensor]:
        generator = torch.Generator().manual_seed(0)
        return [torch.randn(shape, dtype=self.dtype, generator=generator) for shape in self.shapes]

    @functools.cached_property
    def expected(self) -> Array:
        return self.reference(*(tensor.double().numpy() for tensor in self.inputs))

    def check(self, who: str, result: ArrayLike) -> None:
        actual = np.asarray(result)
        if actual.shape != self.expected.shape:
            raise WrongResult(f"{who} gives {self} the shape {actual.shape}")
        if wrong := np.count_nonzero(~np.isclose(actual, self.expected, self.rtol, self.atol)):
            raise WrongResult(f"{who} gets {wrong} of the {actual.size} values of {self} wrong")


# The references are numpy in FP64, which is none of the contestants.
def _softmax(x: Array) -> Array:
    powers: Array = np.exp(x - x.max(-1, keepdims=True))
    powers /= powers.sum(-1, keepdims=True)
    return powers


def _exp_sub(a: Array, b: Array) -> Array:
    powers: Array = np.exp(a - b)
    return powers


def _attention(q: Array, k: Array, v: Array) -> Array:
    return np.stack([_softmax(q[head] @ k[head].T * DIM**-0.5) @ v[head] for head in range(len(q))])


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("softmax", ((2048, COLUMNS),), torch.float32, _softmax, 1e-5, 0),
        # Neither the last register of a row nor the last tile is full.
        Workload("short_softmax", ((2047, COLUMNS - 12),), torch.float32, _softmax, 1e-5, 0, has_interpreters=False),
        Workload("exp_sub", ((2048, COLUMNS),) * 2, torch.float32, _exp_sub, 1e-5, 0),
        # FP16 rounds by up to 4.9e-4 of a value. Near zero, what is left is the rounding of the terms of a sum.
        Workload("matmul", ((1024, 1024),) * 2, torch.float16, np.matmul, 1e-3, 1e-3, fixed=1),
        Workload("attention", ((2, 1024, DIM),) * 3, torch.float16, _attention, 1e-3, 2e-4),
    )
}
