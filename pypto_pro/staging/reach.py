"""All the state that a compile-time call can reach. While none of it changes, the call need not be made again.

That spares a slow call its time, and a call with side effects its repetition. What cannot be looked into, such as a
tensor, a file or a long list, makes the reach incomplete, and then only the call itself can tell.
"""

from __future__ import annotations

import collections
import dataclasses
import dis
import functools
import logging
import operator
import random
import sys
import time
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

_MOST_VALUES = 1000
_ABSENT = object()
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_SEQUENCES = (tuple, list, set, frozenset, collections.deque)
_MAPPINGS = (dict, collections.OrderedDict, collections.Counter)
_STATELESS = (NotImplemented, filter, iter, map, next, object, print, super, time.sleep, type)
_BOOKKEEPING = frozenset(
    [
        *("__annotations__", "__annotate_func__", "__annotations_cache__", "__dict__", "__weakref__"),
        *("__dataclass_fields__", "__dataclass_params__", "__replace__"),
    ]
)
_NUMPY_FILE_READERS = ("fromfile", "fromregex", "genfromtxt", "load", "loadtxt", "memmap")

Read = tuple[Callable[[Any], tuple[object, ...]], Any]
"""A function that gives the parts of an object, and the object."""


class Reach:
    def __init__(self, root: object, is_constant: Callable[[object], bool]):
        self.is_complete = True
        self._reads: dict[tuple[object, int], tuple[Read, tuple[object, ...]]] = {}
        pending, seen = [root], {}
        count = 0
        while pending:
            value = pending.pop()
            count += 1
            if count > _MOST_VALUES:
                self.is_complete = False
                break
            if id(value) not in seen and not is_constant(value) and not _holds_no_input(value):
                seen[id(value)] = value
                pending += self._parts(value)

    def has_changed(self) -> bool:
        return any(not _is_unchanged(*entry) for entry in self._reads.values())

    def forget_changes_in(self, other: Reach) -> None:
        """Stop watching what has changed since `other` was made."""
        for key, entry in list(other._reads.items()):
            if not _is_unchanged(*entry):
                self._reads.pop(key, None)

    def _read(self, reader: Callable[[Any], tuple[object, ...]], owner: object) -> tuple[object, ...]:
        parts = reader(owner)
        self._reads[reader, id(owner)] = (reader, owner), parts
        return parts

    def _parts(self, value: Any) -> tuple[object, ...]:
        kind = type(value)
        if kind in _SEQUENCES and len(value) <= _MOST_VALUES:
            return self._read(tuple, value)
        if kind in _MAPPINGS and len(value) <= _MOST_VALUES:
            return self._read(keys_and_values, value)
        if kind is FunctionType:
            return *self._read(_function_parts, value), *self._globals(value, value.__code__)
        if kind is CellType:
            return self._read(_cell_contents, value)
        if kind in (MethodType, staticmethod, classmethod):
            return value.__func__, getattr(value, "__self__", None)
        if kind is BuiltinFunctionType and not isinstance(value.__self__, ModuleType | type | None):
            return (value.__self__,)
        if kind is property:
            return value.fget, value.fset
        if kind is functools.partial:
            return value.func, value.args, value.keywords
        if kind is type and _is_python_class(value):
            self._read(_class_values, value)
            return *value.__bases__, *_members(value)
        if isinstance(value, logging.Logger):
            return self._read(_levels, value)
        if kind is SimpleNamespace:
            return self._read(_attributes, value)
        if _keeps_all_in_its_dict(kind):
            return *self._read(_class_of, value), *self._read(_attributes, value)
        self.is_complete = False
        return ()

    def _globals(self, function: FunctionType, code: CodeType) -> Iterator[object]:
        """The globals that the code names. For a module, those of its attributes that are named with it."""
        instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for position, instruction in enumerate(instructions):
            if instruction.opname in ("IMPORT_NAME", "LOAD_NAME"):
                self.is_complete = False
            if instruction.opname != "LOAD_GLOBAL":
                continue
            (value,) = self._read(_entry(instruction.argval), function.__globals__)
            if value is _ABSENT:
                (value,) = self._read(_entry(instruction.argval), function.__builtins__)
            for following in instructions[position + 1 :]:
                if not isinstance(value, ModuleType) or following.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                    break
                (value,) = self._read(_entry(following.argval), vars(value))
            yield value
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                yield from self._globals(function, inner)


def keys_and_values(mapping: dict[Any, Any]) -> tuple[Any, ...]:
    return *mapping, *mapping.values()


def _is_unchanged(read: Read, then: tuple[object, ...]) -> bool:
    reader, owner = read
    now = reader(owner)
    return len(now) == len(then) and all(map(operator.is_, now, then))


def _holds_no_input(value: object) -> bool:
    """Pure functions, and sources of ever new values, which a kernel draws on only once."""
    if any(value is each for each in _STATELESS):
        return True
    if isinstance(value, random.Random):
        return True
    if isinstance(value, type) and issubclass(value, BaseException) and not _is_python_class(value):
        return True
    maker = type(value).__module__
    if isinstance(value, Iterator):
        return maker in ("builtins", "itertools")
    return maker.startswith("numpy.random") or _is_pure_numpy(value)


def _is_pure_numpy(value: object) -> bool:
    name = getattr(value, "__name__", None) if callable(value) else None
    if not isinstance(name, str) or name in _NUMPY_FILE_READERS:
        return False
    modules = (sys.modules.get(module) for module in ("numpy", "numpy.linalg", "numpy.random"))
    return any(module and vars(module).get(name) is value for module in modules)


def _is_python_class(kind: type) -> bool:
    return bool(kind.__flags__ & _HEAP_TYPE) and not kind.__flags__ & _IMMUTABLE_TYPE


def _keeps_all_in_its_dict(kind: type) -> bool:
    """State could hide in a base that is written in C. Slots show among the members of their class."""
    return all(map(_is_python_class, kind.__mro__[:-1])) and bool(kind.__dictoffset__)


def _members(kind: type) -> Iterator[object]:
    """Without what Python and `dataclass` keep in a class for themselves."""
    for name, member in vars(kind).items():
        is_generated = name == "__repr__" and dataclasses.is_dataclass(kind) and hasattr(member, "__wrapped__")
        if name not in _BOOKKEEPING and not is_generated:
            yield member


@functools.cache
def _entry(name: str) -> Callable[[dict[str, object]], tuple[object, ...]]:
    return lambda namespace: (namespace.get(name, _ABSENT),)


def _function_parts(function: FunctionType) -> tuple[object, ...]:
    defaults = function.__defaults__, function.__kwdefaults__
    return function.__code__, *defaults, *(function.__closure__ or ()), *vars(function).values()


def _cell_contents(cell: CellType) -> tuple[object, ...]:
    try:
        return (cell.cell_contents,)
    except ValueError:  # its variable has no value yet
        return ()


def _class_values(kind: type) -> tuple[object, ...]:
    return tuple(vars(kind).values())


def _levels(logger: logging.Logger) -> tuple[object, ...]:
    return logger.level, logger.getEffectiveLevel(), logger.disabled, logger.manager.disable


def _class_of(instance: object) -> tuple[object, ...]:
    return (type(instance),)


def _attributes(instance: object) -> tuple[object, ...]:
    return keys_and_values(vars(instance))
