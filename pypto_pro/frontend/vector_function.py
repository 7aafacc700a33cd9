"""`@pl.vector_function` and `@pl.simt.function`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.core.machine import MAX_THREADS
from pypto_pro.core.marks import builtin
from pypto_pro.frontend.captured import as_constant
from pypto_pro.frontend.source import Definition, capture, has_wrapper
from pypto_pro.staging.builder import warn


def definition_to_inline(function: Callable[..., Any]) -> Definition:
    """Of a helper, a vector function or a SIMT function that is being called."""
    definition = function.definition if isinstance(function, VectorFunction) else capture(function)
    if has_wrapper(function):
        message = f"{definition.name} is inlined without the decorator that wraps it"
        help = "remove the decorator, or do its work in the function itself"
        warn("ignored-decorator", message, help)
    return definition


class VectorFunction:
    """A function of `vf` operations. A kernel's call inlines it."""

    def __init__(self, function: Callable[..., Any]):
        self.definition = capture(function)
        functools.update_wrapper(self, function)

    def __call__(self, *args: object, **kwargs: object) -> None:
        message = f"the vector function {self.definition.name} can be called only from a kernel"
        help = "call it inside a function decorated with @pl.jit"
        raise error("outside-kernel", calling_line(), message, help)


class TileFunction(VectorFunction):
    """A function of operations on Vec tiles."""


class SimtFunction(VectorFunction):
    """Scalar code that many threads run. Without `max_threads` it is a helper for other such functions."""

    def __init__(self, function: Callable[..., Any], max_threads: int | None):
        super().__init__(function)
        self.max_threads = max_threads

    def __getitem__(self, threads: object) -> Grid:
        return Grid(self, threads)


@dataclass(frozen=True)
class Grid:
    """`function[threads]`, which a call launches."""

    function: SimtFunction
    threads: object

    def __call__(self, *args: object, **kwargs: object) -> None:
        self.function()


@builtin
def vector_function(
    fn: Callable[..., Any] | None = None, *, mode: str | None = None, max_threads: int | None = None
) -> Any:
    """Mark a function whose body works on registers, with `vf` operations. Its arguments are Vec tiles and scalars.

    With `mode="simt"` it is the same as `pl.simt.function`. With `mode="simd_tile"` its body works on whole tiles.
    """
    if mode == "simt":
        return function(fn, max_threads=max_threads)
    if mode not in (None, "simd", "simd_tile"):
        help = 'mode must be "simd", "simd_tile" or "simt"'
        raise error("bad-value", calling_line(), f"pl.vector_function has no mode {mode!r}", help)
    if max_threads is not None:
        help = 'add mode="simt"'
        raise error("bad-value", calling_line(), "only a SIMT function has max_threads", help)
    kind = TileFunction if mode == "simd_tile" else VectorFunction
    return kind if fn is None else kind(fn)


@builtin
def function(fn: Callable[..., Any] | None = None, *, max_threads: int | None = None) -> Any:
    """Mark a function whose body is run by each thread of a launch, of which there are at most `max_threads`.

    Without `max_threads` it cannot be launched, but other SIMT functions can call it, and it may return a value.
    """
    limit = None if max_threads is None else check_max_threads(as_constant(max_threads))
    if fn is not None and not callable(fn):
        help = "give max_threads by keyword"
        raise error("bad-call", calling_line(), f"{fn!r} is not a function", help)
    return functools.partial(SimtFunction, max_threads=limit) if fn is None else SimtFunction(fn, limit)


def check_max_threads(limit: object) -> int:
    if type(limit) is not int:
        raise error("wrong-type", calling_line(), f"max_threads must be an integer, not {limit!r}")
    if not 1 <= limit <= MAX_THREADS:
        raise error("out-of-range", calling_line(), f"max_threads must be in [1, {MAX_THREADS}], got {limit}")
    return limit
