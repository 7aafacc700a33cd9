"""Decorators that tell the frontend how to treat a function of ours.

A kernel inlines any Python function that it calls, wherever that is defined, unless the function
is a declared operation or is marked `builtin`.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def builtin(function: Function) -> Function:
    """Mark plain Python that a kernel runs at compile time, on constants."""
    vars(function)["_pypto_is_builtin"] = True
    return function


def is_builtin(function: object) -> bool:
    return getattr(function, "_pypto_is_builtin", False)


@builtin
def inline(function: Function) -> Function:
    """Upstream's old mark for a helper. It changes nothing."""
    warnings.warn("pl.inline is deprecated: every helper is inlined without it", DeprecationWarning, stacklevel=2)
    return function


def library(function: Function) -> Function:
    """Mark a function that we wrote in the kernel language.

    It is inlined like a user's, but its statements count as the user's call of it: in errors, in
    findings of the CPU target, and in the comments of the C++.
    """
    vars(inspect.unwrap(function))["_pypto_is_library"] = True
    return function


def is_library(function: object) -> bool:
    return getattr(function, "_pypto_is_library", False)
