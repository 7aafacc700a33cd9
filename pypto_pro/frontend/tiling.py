"""Reads a tiling dataclass."""

from __future__ import annotations

import ast
import dataclasses
import inspect
import sys
import textwrap
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pypto_pro.core.annotations import is_count
from pypto_pro.core.dtypes import BOOL, F32, I64, DataType
from pypto_pro.core.types import ArrayType, StructType

MAX_TILING_ARRAY = 2048
_FIELD_TYPES = {"int": I64, "float": F32, "bool": BOOL}


def tiling_struct(cls: type) -> StructType:
    """The struct that a tiling dataclass stands for. A ValueError holds a clause that says why there is none."""
    module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    fields = tuple((field.name, _field_type(field, module)) for field in dataclasses.fields(cls))
    if not fields:
        raise ValueError("which has no fields")
    for name, count in Counter(_written_fields(cls)).items():
        if count > 1:
            raise ValueError(f"which has a duplicate field {name}")
    return StructType(cls.__name__, fields)


@dataclass
class _Field:
    """Stands in for int, float and bool while an annotation is evaluated, since they cannot be subscripted."""

    dtype: DataType
    length: Any = None

    def __getitem__(self, length: Any) -> _Field | None:
        fits = self.length is None and is_count(length) and length <= MAX_TILING_ARRAY
        return _Field(self.dtype, int(length)) if fits else None


def _field_type(field: dataclasses.Field[Any], module: Mapping[str, Any]) -> DataType | ArrayType:
    value: Any = field.type
    scope = {name: _Field(dtype) for name, dtype in _FIELD_TYPES.items()}
    try:
        for _ in range(2):  # a quoted annotation is quoted again by `from __future__ import annotations`
            value = eval(value, dict(module), scope) if isinstance(value, str) else value
    except Exception:
        value = None
    if value is int or value is float or value is bool:
        value = scope[value.__name__]
    if not isinstance(value, _Field):
        raise ValueError(f"whose field {field.name} cannot be {inspect.formatannotation(field.type)}")
    return value.dtype if value.length is None else ArrayType(value.dtype, value.length)


def _written_fields(cls: type) -> list[str]:
    """With repeats, which Python merges in silence. Empty for a class without source."""
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    except (OSError, TypeError, ValueError, SyntaxError):
        return []
    return [ast.unparse(line.target) for line in getattr(node, "body", ()) if isinstance(line, ast.AnnAssign)]
