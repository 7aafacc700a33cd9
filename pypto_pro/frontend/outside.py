"""The Python objects that a kernel reads at compile time."""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Any

from pypto_pro._errors import PyptoProError
from pypto_pro.staging.builder import fail
from pypto_pro.staging.merging import is_same


class Outside:
    """Remembers each global, closure variable and attribute that was read, so that no stale constant is ever run."""

    def __init__(self) -> None:
        self._reads: dict[Hashable, tuple[Callable[[Any, str], object], object, str, object]] = {}

    def read(self, getter: Callable[[Any, str], object], owner: object, name: str) -> object:
        value = as_constant(getter(owner, name))
        if not ((getter is getattr and is_ours(owner)) or isinstance(value, ModuleType) or _is_frozen(owner)):
            self._reads[id(owner), name] = getter, owner, name, _contents(value)
        return value

    def is_current(self) -> bool:
        try:
            for getter, owner, name, value in self._reads.values():
                now = getter(owner, name)
                if now is not value and not is_same(_contents(as_constant(now)), value):
                    return False
        except (KeyError, AttributeError):
            return False
        return True


def as_constant(value: object) -> object:
    """Lists and tuples are one thing in a kernel, and numpy's numbers are Python's."""
    if type(value) in (list, tuple):
        return tuple(map(as_constant, value))  # type: ignore[call-overload]
    if type(value).__module__ == "numpy" and getattr(value, "shape", None) == ():
        return value.item()  # type: ignore[attr-defined]
    if isinstance(value, enum.IntEnum):
        return int(value)
    return value


def is_ours(value: object) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return isinstance(name, str) and name.partition(".")[0] == "pypto_pro"


def run_python(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    """Call the user's Python, or Python's own operators on the user's constants."""
    try:
        return as_constant(function(*args, **kwargs))
    except PyptoProError:
        raise
    except Exception as problem:
        fail("python-error", f"evaluating this at compile time raised {type(problem).__name__}: {problem}")


def _contents(value: Any) -> object:
    """What a container holds now, since it may be changed in place."""
    if isinstance(value, dict):
        return _contents(tuple(value.items()))
    if isinstance(value, tuple | list):
        return tuple(map(_contents, value))
    if isinstance(value, set):
        return frozenset(value)
    if type(value).__module__ == "numpy" and type(value).__name__ == "ndarray":
        return value.shape, value.dtype.str, value.tobytes()
    return value


def _is_frozen(owner: object) -> bool:
    return isinstance(owner, enum.EnumMeta | enum.Enum | tuple | str | int | float)
