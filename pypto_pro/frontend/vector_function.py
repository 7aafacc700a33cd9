"""`@pl.vector_function`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from pypto_pro._errors import error
from pypto_pro.diagnostics import calling_line
from pypto_pro.frontend.source import capture


class VectorFunction:
    """A function of `vf` operations. A kernel's call inlines it."""

    def __init__(self, function: Callable[..., Any]):
        self.definition = capture(function)
        functools.update_wrapper(self, function)

    def __call__(self, *args: object, **kwargs: object) -> None:
        message = f"the vector function {self.definition.name} can be called only from a kernel"
        raise error("outside-kernel", calling_line(), message, "call it inside a function decorated with @pl.jit")


def vector_function(fn: Callable[..., Any] | None = None, *, mode: str | None = None) -> Any:
    """Mark a function whose body works on registers, with `vf` operations. Its arguments are Vec tiles and scalars."""
    if mode not in (None, "simd"):
        raise error("bad-value", calling_line(), f"pl.vector_function has no mode {mode!r}", 'mode must be "simd"')
    return VectorFunction if fn is None else VectorFunction(fn)
