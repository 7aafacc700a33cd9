"""Attributes and subscripts."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import EllipsisType, MethodType, ModuleType
from typing import Any

from pypto_pro.core.diagnostics import did_you_mean, listing
from pypto_pro.core.types import ConvTileType
from pypto_pro.frontend import limits
from pypto_pro.frontend.captured import MISSING, attribute, refer, settle
from pypto_pro.frontend.frames import Frame
from pypto_pro.frontend.vector_function import SimtFunction
from pypto_pro.library import vf
from pypto_pro.ops import elements, structs, tensor_slices
from pypto_pro.ops.simt import group_methods, memory
from pypto_pro.ops.tile import groups, views
from pypto_pro.staging.builder import Site, builder, fail
from pypto_pro.staging.guards import is_ours
from pypto_pro.staging.merging import pick
from pypto_pro.staging.scalars import Integer, Scalar, binary, is_between, is_integer, known, require, widen
from pypto_pro.staging.thread_groups import ThreadGroup
from pypto_pro.staging.values import (
    Array,
    Element,
    Group,
    Pointer,
    Record,
    Reg,
    SharedTile,
    Struct,
    Tensor,
    Tile,
    describe,
    is_static,
)

_PLAIN_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    Tensor: ("shape", "dtype", "layout"),
    Tile: ("shape", "dtype", "layout", "valid_shape"),
    SharedTile: ("shape", "dtype", "layout", "valid_shape"),
    Pointer: ("dtype",),
    Reg: ("dtype",),
    Scalar: ("dtype",),
    Group: tuple(groups.METHODS),
}


def get_attribute(frame: Frame, owner: object, name: str, targets: tuple[str, ...] = ()) -> Any:
    if isinstance(owner, Struct):
        with _acting_as("reading a field", targets):
            return structs.get_field(owner, name)
    if is_static(owner):
        return _python_attribute(owner, name)
    offered = _PLAIN_ATTRIBUTES.get(type(owner), ())
    if isinstance(owner, Record):
        offered = tuple(owner.fields)
    if isinstance(owner, ThreadGroup):
        offered = tuple(group_methods.methods_of(owner))
    if name not in offered:
        help = did_you_mean(name, offered) or (f"it has {listing(offered, 'and')}" if offered else "")
        fail("undefined-name", f"{describe(owner)} has no attribute '{name}'", help)
    if isinstance(owner, Group):
        return MethodType(groups.METHODS[name], owner)
    if isinstance(owner, ThreadGroup):
        return MethodType(group_methods.methods_of(owner)[name], owner)
    if isinstance(owner, Tile) and isinstance(owner.type, ConvTileType):
        if name == "valid_shape":
            fail("bad-layout", f"the valid shape of {describe(owner)} cannot be read", "keep it in variables")
        if name == "shape":
            return owner.type.axes
    if isinstance(owner, Tile) and name == "valid_shape":
        return views.valid_shape(owner)
    return owner.fields[name] if isinstance(owner, Record) else getattr(owner, name)


def set_attribute(owner: object, name: str, value: object) -> None:
    if not isinstance(owner, Struct):
        help = "only the fields of a pl.struct can be assigned"
        fail("wrong-type", f"{describe(owner)} cannot be changed", help)
    structs.set_field(owner, name, value)


def get_item(owner: Any, index: Any, targets: tuple[str, ...] = ()) -> Any:
    index = known(index)
    if isinstance(owner, list | tuple) and builder().guards.follows(owner):
        if type(index) is int and -len(owner) <= index < len(owner):
            return refer(operator.getitem, owner, index)
        owner = settle(owner)
    if isinstance(owner, Record):
        owner = tuple(owner.fields.values())
    if isinstance(owner, SimtFunction):
        return owner[index]
    with _acting_as("a subscript", targets):
        if isinstance(owner, Tensor) and builder().in_simt:
            return memory.read(element(owner, index))
        if isinstance(owner, Tile | Tensor):
            indices = _indices(owner, index)
            if isinstance(owner, Tensor) and any(isinstance(entry, slice | EllipsisType) for entry in indices):
                return tensor_slices.slice_of(owner, indices)
            if isinstance(owner, Tile) and any(isinstance(entry, slice) for entry in indices):
                return _slice(owner, indices)
            return elements.getval(owner, _offset(owner, indices))
        if isinstance(owner, Group):
            return groups.subscript(owner, _integer(index))
        if isinstance(owner, Array):
            return structs.get_element(owner, _integer(index))
        if isinstance(owner, tuple) and not isinstance(index, slice):
            if isinstance(index, Scalar):
                limits.check_operands(len(owner))
            return pick(structs.checked_index(_integer(index), len(owner)), owner)
    bounds = (index.start, index.stop, index.step) if isinstance(index, slice) else index
    if not (isinstance(owner, tuple | dict) or is_static(owner)) or not is_static(bounds):
        fail("wrong-type", f"{describe(owner)} cannot be indexed by {describe(index)}")
    return refer(operator.getitem, owner, index)


def set_item(owner: object, index: object, value: Any) -> None:
    with _acting_as("a subscript", ()):
        if isinstance(owner, Tensor) and builder().in_simt:
            memory.write(element(owner, index), value)
        elif isinstance(owner, Tile | Tensor):
            elements.setval(owner, _offset(owner, _indices(owner, index)), value)
        elif isinstance(owner, Array):
            structs.set_element(owner, _integer(index), value)
        else:
            help = ""
            if isinstance(owner, tuple):
                help = "lists are immutable in a kernel; a pl.struct can hold one that changes"
            fail("wrong-type", f"the elements of {describe(owner)} cannot be assigned", help)


def element(owner: Tensor, index: object) -> Element:
    """What a subscript names in a SIMT function."""
    return Element(owner.pointer + _offset(owner, _indices(owner, index)))


@contextmanager
def _acting_as(name: str, targets: tuple[str, ...]) -> Iterator[None]:
    """Let syntax stand where a call would, in messages and for naming results."""
    current = builder()
    outer, current.site = current.site, Site(name, current.span, targets=targets)
    try:
        yield
    finally:
        current.site = outer


def _python_attribute(owner: object, name: str) -> object:
    if type(owner) is int and name == "value":  # a member of an IntEnum, which has become its value already
        return owner
    if type(owner) in (list, tuple):  # in a kernel, a list has only a tuple's methods
        owner = settle(owner)
    if (found := attribute(owner, name)) is not MISSING:
        return found
    offered = [entry for entry in dir(owner) if not entry.startswith("_")]
    if isinstance(owner, ModuleType) and is_ours(owner):
        prefix = "vf." if owner is vf else owner.__name__.replace("pypto_pro.language", "pl") + "."
        fail("unknown-operation", f"there is no {prefix}{name}", did_you_mean(name, offered, prefix))
    shown = getattr(owner, "__name__", None) or describe(owner)
    fail("undefined-name", f"{shown} has no attribute '{name}'", did_you_mean(name, offered))


def _integer(index: Any) -> Integer:
    if not is_integer(index):
        fail("wrong-type", f"an index must be an integer, not {describe(index)}")
    return widen(index)


def _indices(owner: Tile | Tensor, index: object) -> tuple[Any, ...]:
    if builder().scope:
        help = "load a register with vf.load_as(tile, [row, column]) or vf.load_align; `tile + n` is n elements on"
        fail("wrong-place", f"a vector function cannot subscript {describe(owner)}", help)
    return index if isinstance(index, tuple) else (index,)


def _offset(owner: Tile | Tensor, indices: Sequence[object]) -> Integer:
    return elements.offset_of(owner, [_integer(index) for index in indices])


def _slice(owner: Tile, indices: Sequence[Any]) -> Tile:
    are_plain_slices = all(isinstance(index, slice) and index.step in (None, 1) for index in indices)
    if len(indices) != 2 or not are_plain_slices:
        fail("bad-shape", "a slice of a tile is tile[r0:r1, c0:c1], with no step")
    starts, stops = [], []
    for axis, index in enumerate(indices):
        starts.append(0 if index.start is None else _bound(index.start, owner, axis))
        stops.append(owner.shape[axis] if index.stop is None else _bound(index.stop, owner, axis))
    return views.slice_of(owner, starts, stops)


def _bound(given: object, tile: Tile, axis: int) -> Integer:
    bound = _integer(given)
    if isinstance(bound, Scalar):
        message = "a bound of this slice is {}, and only a constant one counts from the end"
        require(is_between(bound, 0, None), "out-of-range", message, bound)
    elif bound < 0:
        bound = binary("max", views.extent_of(tile, axis) + bound, 0)
    return bound
