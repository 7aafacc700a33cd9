"""One value that stands for any of several: where branches meet, around a loop, or under a run-time index.

Whatever differs among them goes into variables, part by part; what they share stays as it is.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeGuard

from pypto_pro import ir
from pypto_pro.core.types import Type
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.constants import is_number_table
from pypto_pro.staging.scalars import Integer, Number, Scalar, Value
from pypto_pro.staging.values import (
    AddrReg,
    Aggregate,
    Pointer,
    Record,
    Tile,
    UnalignReg,
    describe,
    is_static,
    tile_pointer,
)

Move = tuple[ir.Var, ir.Expr]


@dataclass(frozen=True)
class Conflict:
    """Values that no one variable can hold. It becomes an error when it is used."""

    reason: str
    help: str = "give the two different names"


class VariableSlots:
    """The variables behind Python names: one for each name and type."""

    def __init__(self) -> None:
        self._variables: dict[tuple[str, Type], ir.Var] = {}

    def get(self, path: str, type: Type) -> ir.Var:
        """`path` is a name, followed by the keys of a part, each after a dot."""
        if (path, type) not in self._variables:
            self._variables[path, type] = self.create(path.replace(".", "_"), type)
        return self._variables[path, type]

    def variables(self) -> list[ir.Var]:
        return list(self._variables.values())

    def create(self, name: str, type: Type) -> ir.Var:
        return builder().variable(name, type)


def parts(value: object) -> Mapping[Any, Any] | None:
    """The members of a list, dict, record or aggregate, by key. None for anything else."""
    if isinstance(value, tuple):
        return dict(enumerate(value))
    if isinstance(value, dict):
        return value
    if isinstance(value, Record):
        return value.fields
    if isinstance(value, Aggregate):
        return {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    return None


def with_parts(value: Any, new: Mapping[Any, Any]) -> Any:
    """The same kind of container, with other members."""
    old = parts(value) or {}
    if all(a is b for a, b in zip(new.values(), old.values(), strict=True)):
        return value  # which keeps a named tuple of Python's what it is
    if isinstance(value, tuple):
        return tuple(new.values())
    if isinstance(value, dict):
        return dict(new)
    return Record(new) if isinstance(value, Record) else replace(value, **new)


def is_opaque(value: object) -> bool:
    """A container of constants that is not walked: a table is long, and a dict may lead back to itself."""
    return is_number_table(value) or (isinstance(value, dict) and is_static(value))


def leaves(value: object) -> Iterator[Value]:
    """The run-time values in it, at any depth."""
    if is_opaque(value):
        return
    if isinstance(value, Value):
        yield value
    for part in (parts(value) or {}).values():
        yield from leaves(part)


def pin(value: object) -> None:
    """For a value that may be used more than once: no name may take over the statement that computed it."""
    builder().reusable.difference_update(leaf.expr for leaf in leaves(value))


def is_same(a: object, b: object) -> bool:
    """Stricter than ==, which takes 1 for 1.0 and 0.0 for -0.0."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    left, right = parts(a), parts(b)
    if left is not None and right is not None:
        return list(left) == list(right) and all(is_same(left[key], right[key]) for key in left)
    if isinstance(a, float):
        return repr(a) == repr(b)
    return (a == b) is True  # an array's == gives an array


def merge(values: Sequence[Any], path: str, slots: VariableSlots, *, must_persist: bool = False) -> Any:
    """The merged value, or a Conflict. What differs is in variables, which `moves` assigns on each path.

    With `must_persist`, even a value that all paths agree on goes into a variable, if later
    statements could change it.
    """
    first = values[0]
    if conflict := _first_conflict(values):
        return conflict
    if any(value is not first for value in values):
        builder().guards.before_merging(builder().span, values)
    elif is_opaque(first):
        return first

    if parts(first) is not None and all(_has_same_keys(first, value) for value in values):
        return _merge_parts(values, path, slots, must_persist)
    all_agree = all(is_same(first, value) for value in values)
    if all_agree and not (must_persist and _is_transient(first)):
        return _with_shared_hints(first, values)
    if all(isinstance(value, int | float | Scalar) for value in values):
        return _merge_numbers(values, path, slots)
    if builder().scope and any(isinstance(value, Tile) for value in values):
        addresses = [_as_address(value) for value in values]
        return merge(addresses, path, slots, must_persist=must_persist)

    misfits = [value for value in values if not _can_share_variable(first, value)]
    if not misfits and isinstance(first, Value) and first.expr.type:
        variable = slots.get(path, first.expr.type)
        return _with_shared_hints(replace(first, expr=variable), values)
    return _conflict(first, next(value for value in misfits if not is_same(first, value)))


def moves(merged: object, value: Any, when: bool | Scalar = True) -> Iterator[Move]:
    """The assignments that make `merged` hold `value`, which is the chosen one `when` this is true.

    A conversion that needs a check goes into the current block.
    """
    if merged is value:
        return
    if (pieces := parts(merged)) is not None:
        given = parts(value) or {}
        for key, piece in pieces.items():
            yield from moves(piece, given[key], when)
        return
    if not isinstance(merged, Value) or not isinstance(merged.expr, ir.Var) or is_same(merged, value):
        return
    if isinstance(merged, Pointer):
        value = _as_address(value)
    elif isinstance(merged, Scalar):
        value = scalars.kept(value, merged.dtype, when)
    yield merged.expr, value.expr


def pick(index: Integer, items: Sequence[object]) -> Any:
    """`items[index]`, for an index that is in range."""
    if isinstance(index, int):
        return items[index]
    current = builder()
    if current.scope:
        message = "a vector function cannot index a list at run time"
        fail("wrong-place", message, "index it in the kernel")
    targets = current.site.targets if current.site else ()
    merged = merge(items, targets[0] if len(targets) == 1 else "picked", VariableSlots())
    if isinstance(merged, Conflict):
        fail("wrong-type", f"a run-time index needs elements of one type, but {merged.reason}")
    # Each variable of the result is picked on its own, from what every item would move into it.
    each_item = [list(moves(merged, item, scalars.binary("eq", index, n))) for n, item in enumerate(items)]
    for alternatives in zip(*each_item, strict=True):
        target, _ = alternatives[0]
        choices = ir.Pack(tuple(value for _, value in alternatives))
        picked = ir.Call(ir.Builtin.PICK, (index.expr, choices), type=target.type, span=current.span)
        current.assign(target, picked)
    return merged


def _merge_numbers(numbers: Sequence[Number], path: str, slots: VariableSlots) -> Scalar:
    dtype = scalars.common_type(list(numbers))
    if any(scalars.may_lose_sign(number, dtype) for number in numbers):
        # A variable of its own, which is dead, and the check with it, unless the name is read after this point.
        path += ".either"
    return Scalar(slots.get(path, dtype), is_plain_count=all(map(scalars.is_plain_count, numbers)))


def _merge_parts(containers: Sequence[Any], path: str, slots: VariableSlots, must_persist: bool) -> Any:
    members = [parts(container) or {} for container in containers]
    merged = {}
    for key in members[0]:
        alternatives = [member[key] for member in members]
        merged[key] = merge(alternatives, f"{path}.{key}", slots, must_persist=must_persist)
    return _first_conflict(merged.values()) or with_parts(containers[0], merged)


def _first_conflict(values: Iterable[object]) -> Conflict | None:
    return next((value for value in values if isinstance(value, Conflict)), None)


def _conflict(first: object, second: object) -> Conflict:
    one, other = describe(first), describe(second)
    if one == other:
        other = "a different one"
    reason = f"it is {one} on one path and {other} on another"
    if {type(first), type(second)} == {Tile, type(None)}:
        help = "give it a tile on every path. A tile operation writes its first argument, and returns None"
        return Conflict(reason, help)
    return Conflict(reason)


def _as_address(value: object) -> Any:
    """A vector function cannot touch tile objects, so there it is their addresses that meet."""
    return tile_pointer(value) if isinstance(value, Tile) else value


def _has_same_keys(a: object, b: object) -> bool:
    same_class = type(a) is type(b) or (isinstance(a, tuple) and isinstance(b, tuple))
    return same_class and set(parts(a) or ()) == set(parts(b) or ())


def _is_transient(value: object) -> bool:
    """Whether later statements could change it, or leave its C++ scope."""
    if isinstance(value, Tile) and builder().scope:
        return False
    return _is_copyable(value) and value.expr not in builder().stable


def _is_copyable(value: object) -> TypeGuard[Value]:
    """The chip cannot copy unalign and address registers."""
    return isinstance(value, Value) and not isinstance(value, UnalignReg | AddrReg)


def _can_share_variable(a: object, b: object) -> bool:
    return _is_copyable(a) and isinstance(b, Value) and a.expr.type == b.expr.type


def _with_shared_hints(merged: Any, values: Sequence[Any]) -> Any:
    """Keep only what is known of all of them. A hint is a field that takes no part in ==."""
    if not isinstance(merged, Value):
        return merged
    lost: dict[str, Any] = {}
    for hint in fields(merged):
        if hint.compare:
            continue
        if any(getattr(value, hint.name) != getattr(merged, hint.name) for value in values):
            lost[hint.name] = hint.default
    return replace(merged, **lost) if lost else merged
