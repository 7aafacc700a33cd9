"""Prints IR as text that `parser.py` reads back. It is a debugging aid, and may change in any release.

A variable shows its type where it first appears in a function, and a statement ends with the line it came from.
"""

from __future__ import annotations

import dataclasses
import json
from enum import Enum

from pypto_pro import ir
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import F32, I64, DataType


def to_text(kernel: ir.Kernel) -> str:
    return "".join(f"{text}\n" for text, _ in to_lines(kernel))


def to_lines(kernel: ir.Kernel) -> list[tuple[str, Span | None]]:
    printer = _Printer(kernel.span.file)
    parameters = ", ".join(map(printer.expr, kernel.parameters))
    header = f"kernel {_string(kernel.name)}({parameters}) @{_string(kernel.span.file)}:{kernel.span.line}"
    for function in kernel.functions:
        printer.seen = set(kernel.parameters)
        printer.lines.append("")
        printer.nested(f"on {function.core.value}", function.body, 0)
    lines = [(text, printer.spans.get(number)) for number, text in enumerate(printer.lines)]
    return [*((alias, None) for alias in printer.aliases()), (header, kernel.span), *lines]


class _Printer:
    def __init__(self, file: str):
        self.file = file
        self.lines: list[str] = []
        self.spans: dict[int, Span] = {}
        self.seen: set[ir.Var] = set()
        self._types: dict[object, tuple[str, str]] = {}

    def aliases(self) -> list[str]:
        return [f"{alias} = {definition}" for alias, definition in self._types.values()]

    def nested(self, opening: str, block: ir.Block, depth: int) -> None:
        self.lines.append(f"{'  ' * depth}{opening} {{")
        for statement in block:
            self._statement(statement, depth + 1)
        self.lines.append(f"{'  ' * depth}}}")

    def _statement(self, statement: ir.Statement, depth: int) -> None:
        place = self._place(statement.span)
        self.spans[len(self.lines)] = statement.span
        match statement:
            case ir.Assign(targets, value):
                names = f"{', '.join(map(self.expr, targets))} = " if targets else ""
                self.lines.append(f"{'  ' * depth}{names}{self.expr(value, is_typed=False)} {place}")
            case ir.Jump(kind):
                self.lines.append(f"{'  ' * depth}{kind} {place}")
            case ir.If(condition, then, otherwise):
                self.nested(f"if {self.expr(condition)} {place}", then, depth)
                if otherwise:
                    self.nested("else", otherwise, depth)
            case ir.For(counter, start, stop, step, direction, body):
                name, bounds = self.expr(counter), ", ".join(map(self.expr, (start, stop, step)))
                way = {1: "up", -1: "down", 0: "either"}[direction]
                self.nested(f"for {name} in {way}({bounds}) {place}", body, depth)
            case ir.Loop(body):
                self.nested(f"loop {place}", body, depth)
            case ir.Stage(name, body):
                self.nested(f"stage {_string(name)} {place}", body, depth)
            case ir.VectorScope(tiles, body):
                self.nested(f"scope({', '.join(map(self.expr, tiles))}) {place}", body, depth)
            case ir.Launch(name, max_threads, threads, tiles, body):
                shape, given = f"{self._value(threads)} of {max_threads}", ", ".join(map(self.expr, tiles))
                self.nested(f"launch {_string(name)} {shape} ({given}) {place}", body, depth)

    def expr(self, expr: ir.Expr, is_typed: bool = True) -> str:
        match expr:
            case ir.Var(name, type):
                is_new = expr not in self.seen
                self.seen.add(expr)
                return f"%{name}: {self._value(type)}" if is_new else f"%{name}"
            case ir.Pack(items):
                return f"[{', '.join(map(self.expr, items))}]"
            case ir.Const(value, type):
                is_plain = type is None or type is {int: I64, float: F32}.get(value.__class__)
                return self._value(value) if is_plain else f"{self._value(value)}: {self._value(type)}"
        options = (f"{name}={self.expr(option)}" for name, option in expr.options.items())
        text = f"{expr.op}({', '.join([*map(self.expr, expr.args), *options])})"
        return f"{text}: {self._value(expr.type)}" if is_typed else text

    def _value(self, value: object) -> str:
        if isinstance(value, DataType):
            return value.label
        if isinstance(value, Enum):
            return f"{type(value).__name__}::{value.name}"
        if isinstance(value, tuple):
            return f"({', '.join(map(self._value, value))})"
        if isinstance(value, str):
            return _string(value)
        if not dataclasses.is_dataclass(value):
            return repr(value)
        if value not in self._types:
            name = type(value).__name__
            fields = ", ".join(self._value(getattr(value, field.name)) for field in dataclasses.fields(value))
            self._types[value] = f"!{name.removesuffix('Type').lower()}{len(self._types)}", f"{name}<{fields}>"
        return self._types[value][0]

    def _place(self, span: Span) -> str:
        return f"@{span.line}" if span.file == self.file else f"@{_string(span.file)}:{span.line}"


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
