"""Everything besides its source that decides what a kernel compiles to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import TensorLayout
from pypto_pro.core.types import StructType


@dataclass(frozen=True)
class TensorParameter:
    name: str
    dtype: DataType
    shape: tuple[int | None, ...]
    """None marks an extent that is passed at each launch."""
    layout: TensorLayout = TensorLayout.ND


@dataclass(frozen=True)
class PointerParameter:
    name: str
    dtype: DataType


@dataclass(frozen=True)
class ScalarParameter:
    name: str
    dtype: DataType


@dataclass(frozen=True)
class TilingParameter:
    """A struct, passed as a pointer to its bytes."""

    name: str
    struct: StructType


Parameter = TensorParameter | PointerParameter | ScalarParameter | TilingParameter


@dataclass(frozen=True)
class SimtShape:
    """What a kernel with `jit(mode="simt")` knows of its launch."""

    max_threads: int
    threads: tuple[int, int, int]
    is_grid_flat: bool = True
    """All blocks lie along x."""


@dataclass(frozen=True)
class Variant:
    """The compiled kernel takes one value for each parameter, then each run-time extent in the same order."""

    parameters: tuple[Parameter, ...]
    constants: tuple[tuple[str, int | DataType], ...] = ()
    """Tiling key fields and dtype aliases, which the kernel and its helpers see as bare names."""
    auto_mutex: bool = True
    preload: int | tuple[int, ...] | None = None
    """For all pipelined loops, or for each. With 0 a loop only gets its signals; with None stages are plain helpers."""
    constexprs: Mapping[str, object] = field(default_factory=dict)
    """The values of the compile-time parameters, which are not among `parameters`."""
    dtypes: Mapping[str, DataType] = field(default_factory=dict)
    """What each `pl.DTypeVar` is, by its name."""
    sanitizer: bool = False
    simt: SimtShape | None = None
    for_debugger: bool = False
    """Each statement starts with a probe."""
    outlines_scopes: bool = False
    """The dialect wants each vector scope as a function of its own."""
