"""Finds the row of an operation's dtype table that a call uses, or says which argument rules them all out."""

from __future__ import annotations

from collections.abc import Mapping
from types import NoneType
from typing import Any, NoReturn

from pypto_pro import ir
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import DataType
from pypto_pro.schema.forms import Cell, Row
from pypto_pro.schema.kinds import Kind
from pypto_pro.schema.op import Op
from pypto_pro.staging.builder import builder, fail, site
from pypto_pro.staging.constants import holds
from pypto_pro.staging.scalars import Scalar, Value, convert_exactly, dtype_of
from pypto_pro.staging.values import Pointer, Reg, Tile, describe


def find_row(op: Op, arguments: Mapping[str, ir.Expr], wanted: DataType | None) -> Row:
    """`wanted` is the dtype that the caller asked the result to have."""
    rows = op.rows_for_options(arguments)
    if not rows:
        _refuse_options(op, arguments)
    for name in op.operands:
        fitting = [row for row in rows if row.cells[name].fits(arguments[name])]
        rows = fitting or _refuse_operand(op, name, arguments[name], [row.cells[name] for row in rows])
    offered = [_result_dtype(op, row) for row in rows]
    if offered[0] is None or (wanted is None and len(set(offered)) == 1):
        return rows[0]
    if wanted not in offered:
        choices = listing(f"pl.{dtype!r}" for dtype in offered if dtype)
        if wanted is None:
            fail("bad-call", f"{site().name} needs dtype= here", f"dtype may be {choices}")
        message = f"unsupported dtype: {site().name} cannot give {wanted.name} from these operands"
        fail("unsupported-dtype", message, f"dtype must be {choices}", at="dtype")
    return rows[offered.index(wanted)]


def typed_literals(op: Op, values: Mapping[str, object]) -> dict[str, Scalar]:
    """Where scalars choose the form, a literal takes the dtype that the others leave for it: its own, if it can."""
    rows = op.rows
    names = [name for name in op.operands if rows[0].cells[name].cls is Scalar]
    literals = {name: value for name in names if isinstance(value := values[name], int | float)}
    for name in op.operands:
        if isinstance(value := values[name], Value):
            rows = [row for row in rows if row.cells[name].fits(value.expr)]
    for name, number in literals.items():
        dtypes = [(row, dtype) for row in rows if (dtype := row.cells[name].dtype)]
        alike = [(row, dtype) for row, dtype in dtypes if isinstance(number, int) or dtype.is_float()]
        own = [row for row, dtype in alike if dtype is dtype_of(number)]
        rows = own or [row for row, dtype in alike if holds(dtype, number)] or [row for row, _ in alike]
    chosen = {name: rows[0].cells[name].dtype if rows else None for name in literals}
    return {name: convert_exactly(literals[name], dtype, at=name) for name, dtype in chosen.items() if dtype}


def _result_dtype(op: Op, row: Row) -> DataType | None:
    return next((row.cells[name].dtype for name in op.results if row.cells[name].cls is Reg), None)


def _refuse_options(op: Op, arguments: Mapping[str, ir.Expr]) -> NoReturn:
    names = list(dict.fromkeys(name for row in op.rows for name in row.options))
    given = listing((f"{name}={describe(getattr(arguments[name], 'value', None))}" for name in names), "with")
    fail("unsupported-option", f"{site().name} does not support {given} on Ascend 950", at=names[-1])


def _refuse_operand(op: Op, name: str, expr: ir.Expr, cells: list[Cell]) -> NoReturn:
    call = site()
    same_kind = [cell.dtype.name for cell in cells if cell.dtype and cell.has_kind_of(expr)]
    if not same_kind:
        classes = tuple(cell.cls for cell in cells if cell.cls is not NoneType)
        help = f"with the other arguments as they are, {name} must be {Kind(classes) if classes else 'left out'}"
        fail("wrong-type", f"{call.name} cannot take {describe(call.values[name])} as {name}", help, at=name)
    dtype: Any = getattr(expr.type, "dtype", expr.type)
    earlier = [f"{n} is {describe(call.values[n])}" for n in op.operands[: op.operands.index(name)] if _is_typed(n)]
    help = f"{name} must be {listing(same_kind)}"
    if earlier and any(row.cells[name].fits(expr) for row in op.rows):
        message = f"dtype mismatch: {call.name} cannot take {dtype.name} as {name} when {listing(earlier, 'and')}"
        fail("unsupported-dtype", message, help, at=name)
    fail("unsupported-dtype", f"unsupported dtype: {call.name} cannot take {dtype.name} as {name}", help, at=name)


def _is_typed(parameter: str) -> bool:
    value = site().values[parameter]
    return isinstance(value, Reg | Tile | Pointer) or (isinstance(value, Scalar) and builder().in_simt)
