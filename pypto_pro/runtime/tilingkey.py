"""Tiling keys: integers that a launch chooses and that the kernel sees as constants."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from pypto_pro._errors import error
from pypto_pro.core.annotations import is_count, is_integral
from pypto_pro.core.diagnostics import calling_line, listing

KEY_BITS = 64


class TilingKeyField:
    """A member of a tiling key class. `bits` of the packed key hold the index of its value among `values`."""

    def __init__(self, *, bits: int, values: Iterable[int]):
        self.bits, self.values = bits, tuple(values)


class TilingKeySchema:
    """The checked fields of a tiling key class, which may also define `is_valid(self, values)`."""

    def __init__(self, cls: type):
        if not isinstance(cls, type):
            raise error("bad-option", calling_line(), f"tiling_key must be a class, not {cls!r}")
        self.cls_name = cls.__name__
        members = {name: value for base in reversed(cls.__mro__) for name, value in vars(base).items()}
        self.fields = {name: value for name, value in members.items() if isinstance(value, TilingKeyField)}
        self.is_valid = getattr(object.__new__(cls), "is_valid", None)
        if problem := self._problem():
            raise error("bad-option", calling_line(), f"tiling key {self.cls_name} {problem}")

    def field_names(self) -> list[str]:
        return list(self.fields)

    def enumerate_valid(self) -> list[tuple[int, ...]]:
        """Every combination of values that `is_valid` accepts."""
        combinations = itertools.product(*(field.values for field in self.fields.values()))
        return [values for values in combinations if self.is_valid is None or self.is_valid(values)]

    def pack(self, key: Mapping[str, int]) -> int:
        """The key as one integer, with the first field in the lowest bits."""
        packed = offset = 0
        for field, value in zip(self.fields.values(), self.validate_concrete(key), strict=True):
            packed |= field.values.index(value) << offset
            offset += field.bits
        return packed

    def validate_concrete(self, key: Any) -> tuple[int, ...]:
        """The values of `key` in field order. Raises ValueError if the key is not allowed."""
        if not isinstance(key, Mapping) or key.keys() != self.fields.keys():
            message = f"a {self.cls_name} key is a dict with {listing(self.fields, 'and')}, not {key!r}"
            raise error("launch-value", calling_line(), message)
        for name, field in self.fields.items():
            if key[name] not in field.values:
                message = f"tiling key field {name} cannot be {key[name]!r}"
                raise error("launch-value", calling_line(), message, f"{name} must be {listing(field.values)}")
        values = tuple([int(key[name]) for name in self.fields])
        if self.is_valid is not None and not self.is_valid(values):
            raise error("launch-value", calling_line(), f"{self.cls_name}.is_valid rejects the tiling key {dict(key)}")
        return values

    def _problem(self) -> str:
        if not self.fields:
            return "has no TilingKeyField"
        if self.is_valid is not None and not callable(self.is_valid):
            return "has an is_valid that is not a method"
        for name, field in self.fields.items():
            if not is_count(field.bits):
                return f"gives {name} {field.bits!r} bits, which is not a positive int"
            if not field.values or any(not is_integral(v) or isinstance(v, bool) for v in field.values):
                return f"gives {name} the values {list(field.values)}, which must be one or more ints"
            if len(set(field.values)) < len(field.values):
                return f"repeats a value of {name}"
            if (len(field.values) - 1).bit_length() > field.bits:
                return f"gives {name} {len(field.values)} values, too many for bits={field.bits}"
        total = sum(field.bits for field in self.fields.values())
        return f"takes {total} bits, and the limit is {KEY_BITS}" if total > KEY_BITS else ""
