"""What the parameters of kernels and helpers are annotated with.

These classes only record what was written. A kernel's signature checks it, where the parameter can be pointed at.
"""

from __future__ import annotations

from enum import Enum
from numbers import Integral
from typing import Any

from pypto_pro.core.enums import TensorLayout


class Extent(Enum):
    """An axis that takes any size. A `DYNAMIC` one is passed at each launch; a `STATIC` one is compiled in."""

    DYNAMIC = "DYNAMIC"
    STATIC = "STATIC"

    def __repr__(self) -> str:
        return self.name


class Direction(Enum):
    """Documents whether a kernel reads or writes a tensor. It changes no code."""

    Input = "Input"
    Output = "Output"

    def __repr__(self) -> str:
        return self.name


DYNAMIC, STATIC = Extent.DYNAMIC, Extent.STATIC
Input, Output = Direction.Input, Direction.Output


class Tensor:
    """An array in global memory: `Tensor[shape, dtype]`, then optionally a layout and a direction.

    Each entry of `shape` is a size, `DYNAMIC` or `STATIC`. A final `...` stands for any number of `STATIC` axes.
    """

    def __init__(self, shape: Any = None, dtype: Any = None, *options: Any, layout: Any = None, direction: Any = None):
        self.shape = tuple(shape) if isinstance(shape, list | tuple) else shape
        self.dtype = dtype
        self.options = tuple(option for option in (*options, layout, direction) if option is not None)
        self.layout = next((option for option in self.options if isinstance(option, TensorLayout)), TensorLayout.ND)

    def __class_getitem__(cls, item: Any) -> Tensor:
        return cls(*item) if isinstance(item, tuple) else cls(item)

    def __repr__(self) -> str:
        shape = list(self.shape) if isinstance(self.shape, tuple) else self.shape
        return f"Tensor{[shape, self.dtype, *self.options]}".replace("Ellipsis", "...")


class Ptr:
    """An address in global memory: `Ptr[dtype]`. The argument is any tensor, or None."""

    def __init__(self, dtype: Any = None):
        self.dtype = dtype

    def __class_getitem__(cls, dtype: Any) -> Ptr:
        return cls(dtype)

    def __repr__(self) -> str:
        return f"Ptr[{self.dtype!r}]"


def is_count(value: object) -> bool:
    """A positive integer, of Python's or of numpy's."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
