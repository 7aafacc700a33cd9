"""Reads a declaration's annotations as the kinds of value that its parameters take."""

from __future__ import annotations

import types
import typing
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Annotated, Any

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import DataType
from pypto_pro.schema.roles import Role
from pypto_pro.staging.scalars import Scalar, is_integer

_NOUNS = {
    bool: "True or False",
    int: "a constant integer",
    float: "a constant number",
    str: "a string",
    DataType: "a dtype such as pl.DT_FP32",
    types.NoneType: "None",
}


class RunTimeInteger:
    """Stands for the annotation `Integer`."""

    noun = "an integer"


@dataclass(frozen=True)
class Kind:
    """`int`, `float` and `bool` are compile-time constants; `Integer` and `Number` may also be run-time scalars."""

    classes: tuple[type, ...]
    element: Kind | None = None
    """What a list may hold, if a list will do."""
    role: Role = Role.IN

    @staticmethod
    def of(annotation: Any) -> Kind:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is Annotated and isinstance(arguments[1], Role):
            return replace(Kind.of(arguments[0]), role=arguments[1])
        if origin is Annotated:
            return Kind((RunTimeInteger,))
        if origin is Sequence:
            return Kind((), Kind.of(arguments[0]))
        if origin in (typing.Union, types.UnionType):
            members = [Kind.of(argument) for argument in arguments]
            classes = [cls for member in members for cls in member.classes]
            if Scalar in classes:  # `Number`, which covers the constants
                classes = [cls for cls in classes if cls not in (int, float)]
            element = next((member.element for member in members if member.element), None)
            return Kind(tuple(classes), element, members[0].role)
        return Kind((object if annotation is Any else annotation,))

    def accepts(self, value: object) -> bool:
        if self.element and isinstance(value, tuple | list):
            return all(map(self.element.accepts, value))
        return any(_is_a(value, cls) for cls in self.classes)

    def __str__(self) -> str:
        nouns = [_noun(cls) for cls in self.classes if cls is not types.NoneType]
        return listing([*nouns, *([f"a list whose entries are each {self.element}"] if self.element else [])])


def _is_a(value: object, cls: type) -> bool:
    if cls is RunTimeInteger:
        return is_integer(value)
    if cls is Scalar:
        return isinstance(value, int | float | Scalar)
    if cls in (int, float):
        return isinstance(value, (int, cls)) and not isinstance(value, bool)
    return isinstance(value, cls)


def _noun(cls: type) -> str:
    if cls in _NOUNS:
        return _NOUNS[cls]
    if cls is Scalar:
        return "a number"
    return f"a member of pl.{cls.__name__}" if issubclass(cls, Enum) else getattr(cls, "noun", f"a pl.{cls.__name__}")
