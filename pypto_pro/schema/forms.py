"""An operation's instructions, each with the dtypes and options that it takes."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from types import NoneType
from typing import Any, NamedTuple

from pypto_pro import ir
from pypto_pro.core.dtypes import DataType, DTypes
from pypto_pro.schema.kinds import Kind, RunTimeInteger
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import CLASSES, Pointer, Reg, Tile

_HAVE_DTYPES = (Reg, Tile, Pointer, Scalar)


class Form:
    """One way to carry an operation out.

    `code` is a format string over the parameters and the result `dst` (or `dst0`, `dst1`); see `Operand`. Without
    `dst` it is an expression that gives the result. Where the text depends on the operands, it is a function that
    takes a `Code` and whichever parameters and results it names. Several instructions are an `Expansion`.

    `dtypes` lists the rows of a table. In each row every register, tile and pointer has that dtype and every `Number`
    is converted to it, unless `columns` says otherwise:

    - for an operand or result, one dtype or one for each row; or which of its annotated kinds this form takes
      (`Mask`, `Scalar`, `int`, `None`; by default the first); or `object` for any;
    - for an option, the value or list of values that this form serves.

    An optional operand that `code` does not mention must be absent. The first form that fits is used.
    """

    def __init__(self, code: str | Callable[..., Any], dtypes: DTypes = (), /, **columns: Any):
        self.code, self.dtypes, self.columns = code, dtypes, columns

    @cached_property
    def mentions(self) -> tuple[str, ...]:
        if isinstance(self.code, str):
            return tuple(re.findall(r"\{(\w+)", self.code))
        return tuple(inspect.signature(self.code).parameters)[1:]

    def rows(self, operands: Mapping[str, Kind], exact: bool) -> list[Row]:
        """`operands` includes the results. With `exact`, scalars are not converted."""
        lengths = {len(self.dtypes)} if self.dtypes else set()
        options = {}
        for name, column in self.columns.items():
            if name not in operands:
                options[name] = column if isinstance(column, list | tuple) else [column]
            elif isinstance(column, tuple):
                lengths.add(len(column))
        assert len(lengths) <= 1, "the columns of a form differ in length"
        rows = []
        for row in range(max(lengths, default=1)):
            cells = {name: self._cell(name, kind, row, exact) for name, kind in operands.items()}
            rows.append(Row(self, options, cells))
        return rows

    def _cell(self, name: str, kind: Kind, row: int, exact: bool) -> Cell:
        column = self.columns.get(name, ...)
        if isinstance(column, tuple | DataType):
            cls: Any = next((cls for cls in kind.classes if cls in _HAVE_DTYPES), Scalar)
            return Cell(cls, column[row] if isinstance(column, tuple) else column, exact=exact)
        optional = False
        if column is ...:
            column = next((cls for cls in kind.classes if cls in (*CLASSES.values(), RunTimeInteger)), object)
            if NoneType in kind.classes:
                column = column if name in self.mentions else None
                optional = not isinstance(self.code, str)
        cls = {int: RunTimeInteger, None: NoneType}.get(column, column)
        return Cell(cls, self.dtypes[row] if self.dtypes and cls in _HAVE_DTYPES else None, optional, exact)


class Expansion(Form):
    """A form that is a macro, so that each of its instructions is a call in the IR.

    `code` takes whichever parameters it names, calls other operations, and returns the result of the last. The calls
    before that one are `implicit`.
    """

    @cached_property
    def mentions(self) -> tuple[str, ...]:
        assert callable(self.code)
        return tuple(inspect.signature(self.code).parameters)


class Cell(NamedTuple):
    """What one row of a form asks of one operand."""

    cls: type
    dtype: DataType | None
    optional: bool = False
    exact: bool = False

    def has_kind_of(self, expr: ir.Expr) -> bool:
        if self.cls is object:
            return True
        if isinstance(expr, ir.Const) and expr.value is None:
            return self.optional or self.cls is NoneType
        if self.cls is RunTimeInteger:
            return isinstance(expr.type, DataType) and not expr.type.is_float()
        return CLASSES.get(type(expr.type)) is self.cls

    def fits(self, expr: ir.Expr) -> bool:
        # A scalar's type has no `dtype`, and is one.
        given = getattr(expr.type, "dtype", expr.type if self.exact else self.dtype)
        return self.has_kind_of(expr) and self.dtype in (None, given)


class Row(NamedTuple):
    form: Form
    options: Mapping[str, Any]
    cells: Mapping[str, Cell]
