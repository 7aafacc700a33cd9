"""Reads the text that `text.py` prints. Compiling a kernel never needs it."""

from __future__ import annotations

import functools
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import lark

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.core import enums, types
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import F32, I64, DataType
from pypto_pro.core.machine import Core
from pypto_pro.ir.builtins import BUILTINS

_WORDS = {"None": None, "True": True, "False": False, **{dtype.label: dtype for dtype in DataType}}
_DIRECTIONS = {"up": 1, "down": -1, "either": 0}


def parse(text: str) -> ir.Kernel:
    try:
        kernel: ir.Kernel = _Reader().transform(_parser().parse(text))
    except lark.UnexpectedInput as problem:
        line = "".join(text.splitlines()[problem.line - 1 : problem.line])
        span = Span("<IR>", problem.line, problem.column - 1, problem.column, line)
        raise error("bad-ir", span, "this is not IR text") from None
    except lark.exceptions.VisitError as problem:
        raise error("bad-ir", Span("<IR>", 1), f"this IR text names something unknown: {problem.orig_exc}") from None
    return kernel


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8"), parser="lalr")


def _placed(option: ir.Expr, span: Span) -> ir.Expr:
    """A diagnostic may point at an option, and the text gives only its statement's line."""
    return replace(option, span=span) if isinstance(option, ir.Const) else option


@lark.v_args(inline=True)
class _Reader(lark.visitors.Transformer_NonRecursive[lark.Token, Any]):
    """One method for each rule of the grammar. They are called in the order of the text."""

    def __init__(self) -> None:
        super().__init__()
        self._file = ""
        self._aliases: dict[str, object] = {}
        self._variables: dict[str, ir.Var] = {}

    def start(self, *items: Any) -> ir.Kernel:
        name = json.loads(next(item for item in items if isinstance(item, lark.Token)))
        span = next(item for item in items if isinstance(item, Span))
        parameters = tuple(item for item in items if isinstance(item, ir.Var))
        functions = [item for item in items if isinstance(item, ir.Function)]
        return ir.Kernel(name, parameters, tuple(replace(each, parameters=parameters) for each in functions), span)

    def alias(self, name: str, cls: str, *fields: object) -> None:
        self._aliases[name] = getattr(types, cls)(*fields)

    def function(self, core: str, body: ir.Block) -> ir.Function:
        return ir.Function(Core(core), (), body)

    def block(self, *statements: ir.Statement) -> ir.Block:
        return list(statements)

    def assign(self, *items: Any) -> ir.Assign:
        value, span = items[-2:]
        targets: tuple[ir.Var, ...] = items[0] if len(items) == 3 else ()
        if isinstance(value, ir.Call):
            result = targets[0].type if len(targets) == 1 else None
            options = {name: _placed(option, span) for name, option in value.options.items()}
            value = replace(value, options=options, type=result, span=span)
        return ir.Assign(targets, value, span)

    def branch(self, condition: ir.Expr, span: Span, then: ir.Block, otherwise: ir.Block | None) -> ir.If:
        return ir.If(condition, then, otherwise or [], span)

    def counted(self, counter: ir.Var, way: str, *rest: Any) -> ir.For:
        start, stop, step, span, body = rest
        return ir.For(counter, start, stop, step, _DIRECTIONS[way], body, span)

    def loop(self, span: Span, body: ir.Block) -> ir.Loop:
        return ir.Loop(body, span)

    def scope(self, *items: Any) -> ir.VectorScope:
        *tiles, span, body = items
        return ir.VectorScope(tuple(tiles), body, span)

    def launch(self, name: str, threads: tuple[int, ...], max_threads: str, *items: Any) -> ir.Launch:
        *tiles, span, body = items
        return ir.Launch(json.loads(name), int(max_threads), threads, tuple(tiles), body, span)

    def stage(self, name: str, span: Span, body: ir.Block) -> ir.Stage:
        return ir.Stage(json.loads(name), body, span)

    def jump(self, kind: str, span: Span) -> ir.Jump:
        return ir.Jump(cast(ir.JumpKind, str(kind)), span)

    def targets(self, *variables: ir.Var) -> tuple[ir.Var, ...]:
        return variables

    def place(self, file: str | None, line: str) -> Span:
        name = json.loads(file) if file else self._file
        self._file = self._file or name  # the kernel's own comes first
        return Span(name, int(line))

    def pack(self, *items: ir.Expr) -> ir.Pack:
        return ir.Pack(items)

    def var(self, name: lark.Token, type: types.Type | None) -> ir.Var:
        if type is not None:
            self._variables[name] = ir.Var(name[1:], type, is_temporary=name.type == "TEMPORARY")
        return self._variables[name]

    def const(self, value: object, dtype: DataType | None) -> ir.Const:
        return ir.Const(value, dtype or {int: I64, float: F32}.get(type(value)))

    def call(self, call: ir.Call, type: types.Type) -> ir.Call:
        return ir.Call(call.op, call.args, call.options, type)

    def untyped_call(self, opening: str, *arguments: Any) -> ir.Call:
        name = opening.removesuffix("(")
        operands: list[ir.Expr] = []
        options: dict[str, ir.Expr] = {}
        for argument in arguments:
            if isinstance(argument, dict):
                options |= argument
            else:
                operands.append(argument)
        return ir.Call(BUILTINS.get(name, name), tuple(operands), options)

    def option(self, keyword: str, value: ir.Expr) -> dict[str, ir.Expr]:
        return {keyword.removesuffix("="): value}

    def number(self, text: str) -> float:
        return int(text) if text.lstrip("-").isdigit() else float(text)

    def string(self, text: str) -> object:
        return json.loads(text)

    def aliased(self, name: str) -> object:
        return self._aliases[name]

    def word(self, text: str) -> object:
        return _WORDS[text]

    def member(self, cls: str, name: str) -> object:
        return getattr(enums, cls)[name]

    def sequence(self, *values: object) -> tuple[object, ...]:
        return values
