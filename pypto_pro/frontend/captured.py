"""The Python objects that a kernel uses at compile time. Each use goes through here, so that the guards know of it.

A *reference* is an object as Python gave it. `settle` makes it a value of the kernel, which for a list means reading
all of it. `table[3]` needs only a reference to `table`, so its cost at each launch does not depend on the length.
"""

from __future__ import annotations

import contextvars
import dataclasses
import enum
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from pypto_pro._errors import PyptoProError
from pypto_pro.frontend.repeats import MAX_ELEMENTS, check_repeats
from pypto_pro.frontend.source import Definition
from pypto_pro.schema.implicit import IS_IMPLICIT
from pypto_pro.staging.builder import ACTIVE_BUILDER, builder, fail
from pypto_pro.staging.constants import is_number_table
from pypto_pro.staging.guards import has_own_state, is_constant, is_ours

MISSING = object()
_OF_TRANSLATION = (ACTIVE_BUILDER, IS_IMPLICIT)
Done = dict[int, object]
"""What each list has become, by its id. One that occurs twice stays one, which is how `check_repeats` knows it."""


def as_constant(value: Any, done: Done | None = None) -> object:
    """Lists and tuples are one thing in a kernel, and numpy's numbers are Python's."""
    if is_number_table(value):
        return value
    if type(value) in (list, tuple):
        done = {} if done is None else done
        if id(value) not in done:
            done[id(value)] = tuple(as_constant(item, done) for item in value)
        return done[id(value)]
    if _is_one_numpy_value(value):
        return value.item()
    if isinstance(value, enum.IntEnum):
        return int(value)
    return value


def look_up(definition: Definition, name: str) -> object:
    """A reference to a global or closure variable. Raises KeyError if there is none."""
    value = definition.lookup(name)
    if isinstance(value, ModuleType) and is_ours(value) and (name in ("pl", "vf") or is_ours(definition.function)):
        return value
    return _step(Definition.lookup, definition, name)


def attribute(owner: object, name: str) -> object:
    """A reference to an attribute, or MISSING."""
    with _reported():
        try:
            if has_own_state(owner):
                return _step(getattr, owner, name)
            found = getattr(owner, name) if _is_open_object_of_ours(owner) else MISSING
            if (isinstance(found, ModuleType) or is_constant(found)) and vars(owner).get(name, MISSING) is found:
                builder().guards.watch_attribute(owner, name)
                return _checked_constant(found)
            return _apply(getattr, owner, name)
        except AttributeError:
            return MISSING


def _is_open_object_of_ours(owner: object) -> bool:
    """Such as `pl` or a vector function, on which a program may set attributes."""
    is_sealed = isinstance(owner, enum.Enum | enum.EnumMeta) or dataclasses.is_dataclass(owner)
    return (is_ours(owner) or is_ours(type(owner))) and hasattr(owner, "__dict__") and not is_sealed


def refer(operation: Callable[..., Any], *operands: object) -> Any:
    """A reference to the result of one of Python's own operators."""
    with _reported():
        return _apply(operation, *operands)


def run_python(operation: Callable[..., Any], *operands: object) -> Any:
    """The same, settled."""
    return settle(refer(operation, *operands))


def call_python(callee: object, args: Sequence[object], kwargs: Mapping[str, object]) -> Any:
    """A reference to the result of calling the user's Python, or a library's."""
    arguments = (callee, tuple(args), tuple(kwargs.items()))
    with _reported():
        if is_constant(callee):
            return _apply(_call_apart, *arguments)
        return _step(_call_apart, *arguments, is_call=True)


def is_plain_python(function: FunctionType) -> bool:
    """Whether it is a lambda, or cannot see the kernel language. Given constants, it is simply called."""
    if function.__name__ == "<lambda>":
        return True
    function = inspect.unwrap(function)
    return not function.__closure__ and not any(map(is_ours, list(function.__globals__.values())))


def mapping_items(mapping: object) -> tuple[tuple[Any, Any], ...]:
    """For `**mapping`."""
    items: tuple[tuple[Any, Any], ...] = run_python(_items, mapping)
    return items


def depend_on_function(function: FunctionType) -> None:
    """It is being inlined, so the compiled code holds only while it has the same code and defaults."""
    current = builder()
    current.guards.step(current.span, _code_and_defaults, function, gives_items=True)


def settle(value: Any, enclosing: tuple[int, ...] = (), done: Done | None = None) -> Any:
    """The kernel's value for a reference."""
    current = builder()
    if not current.guards.follows(value):
        return value
    if _is_one_numpy_value(value):
        return run_python(type(value).item, value)
    if not (type(value) is list or isinstance(value, tuple)):
        return value
    if id(value) in enclosing:
        fail("unsupported-python", "this list contains itself, so a kernel cannot hold it", "take only what is needed")
    if done is None:
        check_repeats(value, MAX_ELEMENTS)
        done = {}
    if id(value) in done:
        return done[id(value)]
    items = current.guards.step(current.span, tuple, value, gives_items=True)
    is_named_tuple = type(value) not in (list, tuple)
    if is_number_table(items) and not is_named_tuple:
        return items
    enclosing += (id(value),)
    references = (item if current.guards.follows(item) else as_constant(item, done) for item in items)
    settled = tuple(settle(reference, enclosing, done) for reference in references)
    done[id(value)] = value if is_named_tuple else settled
    return done[id(value)]


def _reference(value: object) -> object:
    return value if builder().guards.follows(value) else _checked_constant(value)


def _checked_constant(value: object) -> object:
    check_repeats(value, MAX_ELEMENTS)
    return as_constant(value)


def _apply(operation: Callable[..., Any], *operands: object) -> object:
    """What constants give is no concern of the guards, unless it can be changed."""
    if is_constant(operands) and not _includes_subclass(operands):
        result = operation(*operands)
        if is_constant(result):
            return _checked_constant(result)
    return _step(operation, *operands)


def _includes_subclass(operands: tuple[object, ...]) -> bool:
    """Among the operands, or among the arguments of a call."""
    arguments = [item for each in operands if type(each) is tuple and not is_number_table(each) for item in each]
    return any(map(has_own_state, (*operands, *arguments)))


def _step(function: Callable[..., Any], *arguments: object, is_call: bool = False) -> object:
    current = builder()
    return _reference(current.guards.step(current.span, function, *arguments, is_call=is_call))


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except PyptoProError:
        raise
    except Exception as problem:
        fail("python-error", f"evaluating this at compile time raised {type(problem).__name__}: {problem}")


def _call_apart(callee: Any, args: tuple[object, ...], kwargs: tuple[tuple[str, object], ...]) -> object:
    """Plain Python would take a run-time value for an object like any other, so it must not be able to get one."""
    context = contextvars.Context()
    for variable, value in contextvars.copy_context().items():
        if variable not in _OF_TRANSLATION:
            context.run(variable.set, value)
    return context.run(callee, *args, **dict(kwargs))


def _items(mapping: Any) -> tuple[tuple[Any, Any], ...]:
    return tuple(dict(mapping).items())


def _code_and_defaults(function: FunctionType) -> tuple[object, ...]:
    keyword_defaults = function.__kwdefaults__ or {}
    return function.__code__, *(function.__defaults__ or ()), *keyword_defaults.values()


def _is_one_numpy_value(value: Any) -> bool:
    """A date or a duration is none: whether its `item` is a number depends on its unit."""
    is_one = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return is_one and value.dtype.kind not in "mM"
