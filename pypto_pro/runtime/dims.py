"""The axes of a kernel's tensors that are declared with a `pl.Dim`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from pypto_pro.core.annotations import Dim, Tensor


class NamedAxis(NamedTuple):
    parameter: str
    position: int
    """Of the parameter, among those that a launch passes at run time."""
    axis: int
    dim: Dim


def named_axes(declared: Mapping[str, object]) -> list[NamedAxis]:
    found = []
    for position, (name, annotation) in enumerate(declared.items()):
        shape = annotation.shape if isinstance(annotation, Tensor) else ()
        for axis, size in enumerate(shape):
            if isinstance(size, Dim):
                found.append(NamedAxis(name, position, axis, size))
    return found
