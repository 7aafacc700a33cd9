"""What a launch's arguments choose at compile time besides shapes: constexpr values and dtypes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from types import FunctionType
from typing import Any

from pypto_pro.core.annotations import DTypeVar, is_integral, is_real
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.types import TileType
from pypto_pro.frontend.vector_function import VectorFunction
from pypto_pro.runtime.element_types import our_dtype, torch_dtype_name
from pypto_pro.runtime.packing import Unfit, describe

_IMMUTABLE = (type(None), bool, int, str, Enum, TileType, FunctionType, VectorFunction)


def _fingerprint(value: object) -> Hashable:
    """Python holds 1, 1.0 and True equal, and 0.0 and -0.0, but they compile to different code."""
    if isinstance(value, tuple):
        return tuple([_fingerprint(entry) for entry in value])
    if isinstance(value, float):
        return float, value.hex()
    return type(value), value


@dataclass(frozen=True)
class Specialization:
    """Two that are equal give the same variant of a kernel."""

    constexprs: Mapping[str, object] = field(default_factory=dict, compare=False)
    """The value of each `pl.constexpr` parameter."""
    dtypes: Mapping[str, DataType] = field(default_factory=dict, compare=False)
    """The choice for each `pl.DTypeVar`, by its name."""
    _key: Hashable = field(init=False, repr=False)

    def __post_init__(self) -> None:
        values = (*self.constexprs.values(), *self.dtypes.values())
        object.__setattr__(self, "_key", _fingerprint(values))


UNSPECIALIZED = Specialization()


def spelt(values: Mapping[str, object]) -> str:
    """As keywords of a call. A function goes by its name."""
    return ", ".join(f"{name}={getattr(value, '__name__', None) or repr(value)}" for name, value in values.items())


def as_constant(value: Any) -> object:
    """A constexpr argument as the kernel sees it. It must not be able to change afterwards."""
    if type(value) is bool or type(value).__name__ in ("bool", "bool_"):  # numpy's too
        return bool(value)
    if is_integral(value):
        return operator.index(value)
    if is_real(value):
        return float(value)
    if isinstance(value, _IMMUTABLE):
        return value
    if type(value) in (list, tuple):
        return tuple(as_constant(entry) for entry in value)
    help = "pass a number, a string, None, a pl.DT_*, an enum member, a pl.TileType, a function or a list of those"
    raise Unfit("launch-type", f"is a pl.constexpr, so it cannot be {describe(value)}", help)


@functools.lru_cache(maxsize=256)
def choice_for(variable: DTypeVar, given: Any) -> DataType:
    """The dtype that an argument chooses. `given` is torch's, numpy's or ours."""
    if isinstance(given, DataType):
        name, dtype = repr(given), given
    else:
        name = str(given).removeprefix("torch.")
        ours = our_dtype(given)
        # Some dtypes are kept in arrays of another, such as HF8 in uint8.
        carried = [choice for choice in variable.dtypes if torch_dtype_name(choice) == name]
        if carried and ours not in carried:
            ours = carried[0]
        if ours is None:
            raise Unfit("launch-type", f"has dtype {name}, which a kernel cannot take", _choices(variable))
        dtype = ours
    if variable.dtypes and dtype not in variable.dtypes:
        raise Unfit("launch-type", f"has dtype {name}, which {variable.name} cannot be", _choices(variable))
    return dtype


def _choices(variable: DTypeVar) -> str:
    if not variable.dtypes:
        return "convert it to a dtype that has a pl.DT_* name"
    return f"convert it to {listing(map(torch_dtype_name, variable.dtypes))}"
