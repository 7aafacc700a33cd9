"""What the parameters of kernels and helpers are annotated with.

`Tensor` and `Ptr` only record what was written. A kernel's signature checks it, where the parameter can be pointed at.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from numbers import Integral, Real
from typing import Any, TypeGuard

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.core.dtypes import F32, DataType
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


@dataclass(frozen=True)
class Dim:
    """A `DYNAMIC` axis with a name. At a launch, the axes of one name must agree, and not exceed `max`."""

    name: str
    max: int | None = None

    def __post_init__(self) -> None:
        _check_name("pl.Dim", self.name)
        if self.max is not None and not (is_count(self.max) and self.max < 2**63):
            message = f"the max of a pl.Dim must be a positive int, not {self.max!r}"
            raise error("bad-annotation", calling_line(), message)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, init=False)
class DTypeVar:
    """A dtype that is taken from the arguments, which must agree. It is one of `dtypes`, if any are given."""

    name: str
    dtypes: tuple[DataType, ...]

    def __init__(self, name: str, *dtypes: DataType):
        _check_name("pl.DTypeVar", name)
        for dtype in dtypes:
            if not isinstance(dtype, DataType):
                message = f"each choice of a pl.DTypeVar must be a pl.DT_*, not {dtype!r}"
                help = f'write pl.DTypeVar("{name}", pl.DT_FP32, pl.DT_FP16)'
                raise error("bad-annotation", calling_line(), message, help)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "dtypes", tuple(dict.fromkeys(dtypes)))

    @property
    def default(self) -> DataType:
        """What it is when no argument tells."""
        return self.dtypes[0] if self.dtypes else F32

    def __repr__(self) -> str:
        return self.name


def _check_name(what: str, name: object) -> None:
    if not isinstance(name, str) or not name:
        message = f"the first argument of {what} is its name, not {name!r}"
        raise error("bad-annotation", calling_line(), message, f'write {what}("name", ...)')


class Tensor:
    """An array in global memory: `Tensor[shape, dtype]`, then optionally a layout and a direction.

    Each entry of `shape` is a size, `DYNAMIC`, a `Dim` or `STATIC`. A final `...` stands for any number of `STATIC`
    axes. The dtype may be a `DTypeVar`.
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
    return is_integral(value) and not isinstance(value, bool) and int(value) > 0


def is_integral(value: object) -> TypeGuard[Integral]:
    """numpy's timedelta64 claims to be, whatever its unit."""
    return isinstance(value, Integral) and hasattr(value, "__index__")


def is_real(value: object) -> TypeGuard[Real]:
    """An integer or a float, of Python's or of numpy's."""
    return is_integral(value) if isinstance(value, Integral) else isinstance(value, Real)
