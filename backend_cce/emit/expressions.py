"""Spells operands and calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum

from backend_cce.emit import literals, operators
from backend_cce.emit.lifetimes import Lifetimes
from backend_cce.emit.names import Names
from backend_cce.emit.scratch import Scratch
from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.dtypes import DataType
from pypto_pro.ir.builtins import BUILTINS
from pypto_pro.schema import OPS, Form, Operand


class Expressions:
    def __init__(self, names: Names, lifetimes: Lifetimes):
        self._names, self._lifetimes = names, lifetimes

    def spell(self, expr: ir.Expr) -> Operand:
        match expr:
            case ir.Var():
                name = self._names.variable(expr)
                if self.is_pointer(expr):
                    return Operand(f"*{name}", expr.type, is_compound=True)
                return Operand(name, expr.type)
            case ir.Const():
                text = _constant(expr)
                return Operand(text, expr.type, expr.value, is_compound=text.startswith("-"))
            case ir.Pack():
                items = tuple(map(self.spell, expr.items))
                return Operand("{" + ", ".join(item.text for item in items) + "}", items=items)
        assert expr.type
        if expr.op in BUILTINS:
            return operators.spell(expr.op, [self.spell(arg) for arg in expr.args], expr.type)
        form, arguments = _form(expr, ())
        assert isinstance(form.code, str)
        return Operand(form.code.format_map(self._operands(form, arguments)), expr.type)

    def is_pointer(self, variable: ir.Var) -> bool:
        """A variable that refers now to one tile or struct, now to another."""
        if not isinstance(variable.type, types.TileType | types.StructType):
            return False
        return not (self._lifetimes.lives[variable].is_object or self._lifetimes.is_fixed(variable))

    def is_expression(self, call: ir.Call) -> bool:
        if call.type is None:
            return False
        form, _ = _form(call, ())
        return isinstance(form.code, str) and bool(form.code) and "dst" not in form.mentions

    def write_call(self, call: ir.Call, results: Sequence[ir.Var], code: Scratch) -> None:
        form, arguments = _form(call, results)
        operands = self._operands(form, arguments)
        if not isinstance(form.code, str):
            form.code(code, **operands)
            code.release()
        elif form.code:
            code(form.code.format_map(operands))

    def _operands(self, form: Form, arguments: Mapping[str, ir.Expr]) -> dict[str, Operand]:
        return {name: self.spell(arguments[name]) for name in form.mentions}


def _form(call: ir.Call, results: Sequence[ir.Var]) -> tuple[Form, dict[str, ir.Expr]]:
    op = OPS[call.op]
    if not results and call.type:  # an expression has no variable, but its type may choose the form
        results = [ir.Var("", call.type)]
    arguments = op.arguments(call) | dict(zip(op.results, results, strict=True))
    return op.form_for(arguments), arguments


def _constant(const: ir.Const) -> str:
    value = const.value
    if const.type:
        return literals.number(value, const.type)
    if isinstance(value, DataType):
        return value.ctype
    if isinstance(value, Enum):
        return str(value.value)
    if isinstance(value, str):
        return literals.string(value)
    return str(value).lower() if isinstance(value, bool) else ""
