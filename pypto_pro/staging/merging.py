"""One value that stands for any of several: where branches meet, around a loop, or under a run-time index.

Whatever differs among them goes into variables, part by part; what they share stays as it is.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from pypto_pro import ir
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.types import Type
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import Integer, Scalar, Value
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


class Homes:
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
    if all(a is b for a, b in zip(new.values(), (parts(value) or {}).values(), strict=True)):
        return value  # which keeps a named tuple of Python's what it is
    if isinstance(value, tuple):
        return tuple(new.values())
    if isinstance(value, dict):
        return dict(new)
    return Record(new) if isinstance(value, Record) else replace(value, **new)


def is_static_dict(value: object) -> bool:
    """Such a dict has no run-time value to look for, and may lead back to itself."""
    return isinstance(value, dict) and is_static(value)


def leaves(value: object) -> Iterator[Value]:
    if is_static_dict(value):
        return
    if isinstance(value, Value):
        yield value
    for part in (parts(value) or {}).values():
        yield from leaves(part)


def pin(value: object) -> None:
    """For a value that may be used more than once: no name may take over the statement that computed it."""
    builder().reusable.difference_update(leaf.expr for leaf in leaves(value))


def is_same(a: object, b: object) -> bool:
    if a is b:
        return True
    left, right = parts(a), parts(b)
    if left is not None and right is not None:
        return type(a) is type(b) and list(left) == list(right) and all(is_same(left[k], right[k]) for k in left)
    if isinstance(a, float):
        return repr(a) == repr(b)
    return type(a) is type(b) and (a == b) is True


def merge(values: Sequence[Any], path: str, homes: Homes, *, lasting: bool = False) -> Any:
    """What stands for any of `values`, once each has been given to it by `moves`.

    `lasting` is for a result that must outlive the statements that computed the values.
    """
    first = values[0]
    if conflict := next((value for value in values if isinstance(value, Conflict)), None):
        return conflict
    if any(value is not first for value in values):
        builder().guards.before_merging(builder().span, values)
    elif is_static_dict(first):
        return first
    pieces = parts(first)
    if pieces is not None and all(_is_alike(first, value) for value in values):
        columns = [parts(value) or {} for value in values]
        merged = {key: merge([c[key] for c in columns], f"{path}.{key}", homes, lasting=lasting) for key in pieces}
        return next((part for part in merged.values() if isinstance(part, Conflict)), None) or with_parts(first, merged)
    if all(is_same(first, value) for value in values) and not (lasting and _is_passing(first)):
        return _with_shared_hints(first, values)
    if all(isinstance(value, int | float | Scalar) for value in values):
        return Scalar(homes.get(path, scalars.common_type(list(values))))
    if builder().scope and any(isinstance(value, Tile) for value in values):
        return merge([_as_address(value) for value in values], path, homes, lasting=lasting)
    odd = [value for value in values if not _can_share_variable(first, value)]
    if not odd and isinstance(first, Value) and first.expr.type:
        return _with_shared_hints(replace(first, expr=homes.get(path, first.expr.type)), values)
    other = next(value for value in odd if not is_same(first, value))
    shown = describe(first), describe(other)
    difference = f"{shown[0]} on one path and {shown[1] if shown[0] != shown[1] else 'a different one'} on another"
    if {type(first), type(other)} == {Tile, type(None)}:
        help = "give it a tile on every path. A tile operation writes its first argument, and returns None"
        return Conflict(f"it is {difference}", help)
    return Conflict(f"it is {difference}")


def moves(merged: object, value: Any) -> Iterator[Move]:
    """The assignments that make `merged` hold `value`."""
    if merged is value:
        return
    if (pieces := parts(merged)) is not None:
        given = parts(value) or {}
        for key, piece in pieces.items():
            yield from moves(piece, given[key])
    elif isinstance(merged, Value) and isinstance(merged.expr, ir.Var) and not is_same(merged, value):
        type, value = merged.expr.type, _as_address(value) if isinstance(merged, Pointer) else value
        yield merged.expr, (scalars.convert(value, type) if isinstance(type, DataType) else value).expr


def pick(index: Integer, items: Sequence[object]) -> Any:
    """`items[index]`, for an index that is in range."""
    if isinstance(index, int):
        return items[index]
    current = builder()
    if current.scope:
        fail("wrong-place", "a vector function cannot index a list at run time", "index it in the kernel")
    name = current.site.targets[0] if current.site and len(current.site.targets) == 1 else "picked"
    merged = merge(items, name, Homes())
    if isinstance(merged, Conflict):
        fail("wrong-type", f"a run-time index needs elements of one type, but {merged.reason}")
    for column in zip(*(moves(merged, item) for item in items), strict=True):
        target, choices = column[0][0], ir.Pack(tuple(value for _, value in column))
        current.assign(target, ir.Call(ir.Builtin.PICK, (index.expr, choices), type=target.type, span=current.span))
    return merged


def _as_address(value: object) -> Any:
    """A vector function cannot touch tile objects, so there it is their addresses that meet."""
    return tile_pointer(value) if isinstance(value, Tile) else value


def _is_alike(a: object, b: object) -> bool:
    same_class = type(a) is type(b) or (isinstance(a, tuple) and isinstance(b, tuple))
    return same_class and set(parts(a) or ()) == set(parts(b) or ())


def _is_passing(value: object) -> bool:
    """Whether later statements could change it, or leave its C++ scope."""
    if isinstance(value, Tile) and builder().scope:
        return False
    return _can_share_variable(value, value) and isinstance(value, Value) and value.expr not in builder().stable


def _can_share_variable(a: object, b: object) -> bool:
    # The chip cannot copy unalign and address registers.
    copyable = isinstance(a, Value) and not isinstance(a, UnalignReg | AddrReg)
    return copyable and isinstance(a, Value) and isinstance(b, Value) and a.expr.type == b.expr.type


def _with_shared_hints(merged: Any, values: Sequence[Any]) -> Any:
    """Keep only what is known of all of them."""
    hints = [field for field in fields(merged) if not field.compare] if isinstance(merged, Value) else []
    lost = {h.name: h.default for h in hints if any(getattr(v, h.name) != getattr(merged, h.name) for v in values)}
    return replace(merged, **lost) if lost else merged
