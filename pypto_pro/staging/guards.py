"""Records what a kernel did with Python objects at compile time, so that each launch can see if it still holds.

Each read, operator and call that involves something changeable is a step. A launch takes the steps again, in order.
A *constant* that a step gives, such as a number, is in the compiled code, so it must be the same. Any other *object*
reaches the code only through later steps, so it may be a new one: those steps are then given the new one. Thus a
launch looks at what the kernel read, and never into the rest of a container.

A call of the user's code is left out while nothing that it can reach has changed. A step that turns out to give another
value every time keeps its first one.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from pypto_pro.core.diagnostics import Span
from pypto_pro.staging.constants import is_number_table
from pypto_pro.staging.reach import Reach, keys_and_values

_PLAIN = (int, float, complex, str, bytes, range, CodeType, type(None), type(...))
_PURE_BUILTINS = frozenset(
    [
        *(abs, all, any, ascii, bin, chr, divmod, format, hex, isinstance, len, max, min, ord, pow, repr, round, sum),
        *(bool, dict, enumerate, float, frozenset, int, list, range, reversed, set, slice, sorted, str, tuple, zip),
    ]
)


def is_ours(value: object) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return isinstance(name, str) and name.partition(".")[0] == "pypto_pro"


def is_constant(value: object) -> bool:
    """Whether nothing about it can change. A function is one if it gives equal results for equal constants."""
    if isinstance(value, _PLAIN):
        return True
    if type(value) is tuple:
        return is_number_table(value) or _holds_only_constants(value)
    if isinstance(value, slice):
        return is_constant((value.start, value.stop, value.step))
    if isinstance(value, MethodType):
        return is_constant((value.__func__, value.__self__))
    if isinstance(value, BuiltinFunctionType):
        return value in _PURE_BUILTINS or value.__module__ == "math" or isinstance(value.__self__, str | int | float)
    if isinstance(value, ModuleType):  # a program can set attributes on ours too
        return False
    if isinstance(value, FunctionType | type):
        return is_ours(value) or (type(value) is type and value in _PURE_BUILTINS)
    return is_ours(type(value)) or _is_numpy_number(value)


def has_own_state(value: object) -> bool:
    """Whether it is a number or a string of which only the value is constant, and not its attributes or methods."""
    return isinstance(value, int | float | str) and hasattr(value, "__dict__")


def _holds_only_constants(outer: tuple[object, ...]) -> bool:
    """It looks at each tuple once, however often that is repeated."""
    pending, seen = [outer], set()
    while pending:
        for item in pending.pop():
            if type(item) is not tuple:
                if not is_constant(item):
                    return False
            elif id(item) not in seen and not is_number_table(item):
                seen.add(id(item))
                pending.append(item)
    return True


def _is_numpy_number(value: object) -> bool:
    bases = type(value).__mro__
    return any(base.__module__ == "numpy" and base.__name__ in ("number", "bool", "bool_") for base in bases)


def _plain_attributes(value: object) -> dict[str, object]:
    return {name: held for name, held in vars(value).items() if type(held) in _PLAIN}


def _are_equal(now: Any, then: Any) -> bool:
    """For a constant `then`. Stricter than ==, which takes 1 for 1.0 and 0.0 for -0.0."""
    if now is then:
        return True
    if type(now) is not type(then):
        return False
    if type(then) is tuple:
        return len(now) == len(then) and all(map(_are_equal, now, then))
    if has_own_state(then) and not has_same_value(_plain_attributes(now), _plain_attributes(then)):
        return False
    if isinstance(then, float | complex) or _is_numpy_number(then):
        return repr(now) == repr(then)
    return (now == then) is True


def has_same_value(now: Any, then: Any, depth: int = 8) -> bool:
    """Whether two objects are known to give a kernel the same constants. `depth` ends a cycle."""
    if now is then or is_constant(then):
        return _are_equal(now, then)
    if type(now) is not type(then) or depth == 0:
        return False
    if type(then) is dict:
        now, then = keys_and_values(now), keys_and_values(then)
    if type(then) not in (list, tuple) or len(now) != len(then):
        return False
    return all(has_same_value(new, old, depth - 1) for new, old in zip(now, then, strict=True))


def _are_same_objects(now: Any, then: Any) -> bool:
    """Tuples and bound methods are made afresh at each use, so they go by what they hold."""
    if now is then:
        return True
    if type(now) is not type(then):
        return False
    if type(then) is tuple:
        return len(now) == len(then) and all(map(_are_same_objects, now, then))
    return isinstance(then, MethodType | BuiltinFunctionType) and now == then


@dataclass(slots=True)
class _Step:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    result: Any
    span: Span
    takes_objects: bool
    gives_objects: bool
    gives_items: bool
    """The result is a tuple whose items count one by one."""
    reach: Reach | None = None
    """Of a call, when translation ended."""
    is_volatile: bool = False
    """It gives another value every time."""


class _Change(NamedTuple):
    step: _Step
    arguments: tuple[Any, ...]
    result: Any
    """What the step gives or raises now."""


def _can_be_left_out(step: _Step, arguments: tuple[Any, ...]) -> bool:
    if step.reach is None:
        return step.is_volatile
    if not (step.reach.is_complete or step.is_volatile):
        return False
    return _are_same_objects(arguments, step.arguments) and not step.reach.has_changed()


Present = dict[int, Any]
"""For the id of each object that compilation met, what stands in its place now."""


class Guards:
    """Of one variant of a kernel, for both kinds of core."""

    def __init__(self) -> None:
        self.unrolled: list[int] = []
        """The iteration of each comprehension that is being unrolled."""
        self.calls_made = 0
        """How often the kernel has called the user's code, or taken the result of such a call again."""
        self._steps: list[_Step] = []
        self._our_attributes: dict[tuple[int, str], tuple[object, object]] = {}
        """By the owner's id and the name: the owner, and the value."""
        self._objects: set[int] = set()
        """The ids of the objects that steps gave. The steps keep them alive."""
        self._irreplaceable: set[int] = set()
        self._containers: dict[int, tuple[Any, tuple[Any, ...]]] = {}
        """Those that the frontend made, with their items: they must be made again around the present objects."""
        self._taken: dict[Hashable, list[_Step]] = defaultdict(list)
        self._reads_since_call: dict[Hashable, _Step] = {}
        self._calls: list[tuple[_Step, Reach]] = []
        """Each with the state of its result as it was returned."""

    def follows(self, value: object) -> bool:
        """Whether it is an object that a step gave. Only another step may look into it."""
        return id(value) in self._objects

    def step(
        self,
        span: Span,
        function: Callable[..., Any],
        *arguments: Any,
        is_call: bool = False,
        gives_items: bool = False,
    ) -> Any:
        """`function(*arguments)`. With `is_call` it is the user's code, which may change things.

        A kernel is translated for each kind of core, and a loop's body perhaps several times. But a step is taken
        only once at each place, so that all of them see one result.
        """
        self.calls_made += is_call
        objects = tuple(id(argument) for argument in arguments if self.follows(argument))
        taken_here = self._taken[span, tuple(self.unrolled), function, objects]
        for earlier in taken_here:
            if self._is_same_argument(arguments, earlier.arguments):
                return earlier.result
        # Only a call can have changed a list since it was last read, so it is not copied again.
        if function is tuple and (latest := self._reads_since_call.get((tuple, *objects))):
            taken_here.append(latest)
            return latest.result

        self._note_containers(arguments)
        result = function(*arguments)
        given = [value for value in (result if gives_items else (result,)) if not is_constant(value)]
        self._objects.update(map(id, given))
        step = _Step(function, arguments, result, span, not is_constant(arguments), bool(given), gives_items)
        taken_here.append(step)
        if is_call:
            self._reads_since_call.clear()
            self._calls.append((step, Reach(result, is_constant)))
        if is_call or not self._repeats_a_read(step):
            self._steps.append(step)
        return result

    def watch_attribute(self, owner: object, name: str) -> None:
        """For a constant on one of our own objects. Every kernel reads dozens, so these are cheaper than steps."""
        self._our_attributes.setdefault((id(owner), name), (owner, getattr(owner, name)))
        self.require_identity(owner)

    def require_identity(self, value: object) -> None:
        """No other object may stand for this one, as for a function whose source is compiled."""
        self._irreplaceable.add(id(value))

    def before_merging(self, span: Span, values: Sequence[object]) -> None:
        """Different objects meet on run-time paths, so the compiler is about to compare them, part by part."""
        for value in filter(self.follows, values):
            if isinstance(value, dict):
                self.step(span, keys_and_values, value, gives_items=True)
            elif isinstance(value, tuple):
                self.step(span, tuple, value, gives_items=True)
            else:
                self.step(span, operator.eq, values[0], value)

    def finish(self) -> None:
        """Translation is over, so whatever the calls themselves change has been changed."""
        for step, returned in self._calls:
            # Later steps may have used the result up, and then they need a new one.
            if isinstance(step.result, Iterator) or returned.has_changed():
                continue
            step.reach = Reach(step.arguments, is_constant)
        self._calls.clear()

    def hold(self) -> bool:
        """Whether the compiled code still has the constants that the program means."""
        for (_, name), (owner, value) in self._our_attributes.items():
            if getattr(owner, name, self) is not value:
                return False
        while change := self._first_change():
            if not self._keep_first_value(change):
                return False
        return True

    def _keep_first_value(self, change: _Change) -> bool:
        """If the step differs only because it always does, as a clock or a counter, stop taking it."""
        step = change.step
        if step.is_volatile or not is_constant(change.result):
            return False
        before = Reach(change.arguments, is_constant)
        again = self._first_change()
        if not again or again.step is not step or _are_equal(again.result, change.result):
            return False
        if _are_same_objects(again.arguments, change.arguments):
            if not _are_same_objects(change.arguments, step.arguments):  # such as a counter that was replaced
                return False
            step.reach = step.reach or before
            step.reach.forget_changes_in(before)
        else:  # it is given new objects each time, which earlier steps check
            step.reach = None
        step.is_volatile = True
        return True

    def _is_same_argument(self, now: Any, then: Any) -> bool:
        if type(now) is tuple and type(then) is tuple and not self.follows(then):
            return len(now) == len(then) and all(map(self._is_same_argument, now, then))
        # A run-time value belongs to the translation that made it.
        is_run_time = type(then).__module__.startswith("pypto_pro.staging.")
        return now is then or (is_constant(then) and not is_run_time and _are_equal(now, then))

    def _repeats_a_read(self, step: _Step) -> bool:
        key = (step.function, *(value if type(value) is str else id(value) for value in step.arguments))
        earlier = self._reads_since_call.setdefault(key, step)
        if earlier is step:
            return False
        if step.gives_items:
            return len(earlier.result) == len(step.result) and all(map(operator.is_, earlier.result, step.result))
        return earlier.result is step.result

    def _note_containers(self, values: tuple[Any, ...]) -> None:
        for value in values:
            if self.follows(value) or id(value) in self._containers or is_constant(value):
                continue
            if type(value) is slice:
                items: tuple[Any, ...] = (value.start, value.stop, value.step)
            elif type(value) in (tuple, list, dict):
                items = tuple(value.items() if type(value) is dict else value)
            else:
                continue
            self._containers[id(value)] = value, items
            self._note_containers(items)

    def _first_change(self) -> _Change | None:
        """The first step whose result differs."""
        present: Present = {}
        for step in self._steps:
            arguments = step.arguments
            try:
                if step.takes_objects:
                    arguments = tuple([self._present(argument, present) for argument in arguments])
                now = step.result if _can_be_left_out(step, arguments) else step.function(*arguments)
            except Exception as failure:  # compiling again reports it on the user's line
                return _Change(step, arguments, failure)
            if now is step.result and not step.gives_objects:
                continue
            if not self._agrees(step, now, present):
                return _Change(step, arguments, now)
        return None

    def _present(self, then: Any, present: Present) -> Any:
        key = id(then)
        if key in self._containers and key not in present:
            items = [self._present(item, present) for item in self._containers[key][1]]
            present[key] = slice(*items) if type(then) is slice else type(then)(items)
        return present.get(key, then)

    def _agrees(self, step: _Step, now: Any, present: Present) -> bool:
        if not step.gives_items:
            return self._stands_for(now, step.result, present)
        if len(now) != len(step.result):
            return False
        if not step.gives_objects and all(map(operator.is_, now, step.result)):
            return True
        return all(self._stands_for(new, old, present) for new, old in zip(now, step.result, strict=True))

    def _stands_for(self, now: Any, then: Any, present: Present) -> bool:
        if id(then) not in self._objects:
            return _are_equal(now, then)
        if id(then) in self._irreplaceable:
            return now is then
        # What was one object, reached in two ways, must still be one.
        return type(now) is type(then) and present.setdefault(id(then), now) is now
