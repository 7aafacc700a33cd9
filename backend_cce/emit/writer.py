"""Writes one function's statements as lines of C++."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from backend_cce.emit import literals, outlining
from backend_cce.emit.expressions import Expressions
from backend_cce.emit.inputs import inputs_of
from backend_cce.emit.lifetimes import Lifetimes
from backend_cce.emit.names import Names
from backend_cce.emit.scratch import Scratch
from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.diagnostics import NOWHERE, Span
from pypto_pro.core.dtypes import BOOL, FLOATS_AND_BF16, NATIVE_INTS, U32, DataType
from pypto_pro.core.machine import Core
from pypto_pro.schema import OPS, Operand
from pypto_pro.schema.op import OLD_VALUE


class Line(NamedTuple):
    """One statement at most, so that a line number from a compiler or the CPU target names one Python call."""

    text: str
    span: Span | None
    inputs: tuple[str, ...] | None = None
    """If it begins a vector scope: see `inputs_of`."""


class Launched(NamedTuple):
    """A SIMT function."""

    name: str
    max_threads: int
    parameters: list[str]
    lines: list[Line]


class Outlined(NamedTuple):
    """A vector scope as a `__simd_vf__` function."""

    name: str
    parameters: list[str]
    lines: list[Line]


class Writer:
    def __init__(self, function: ir.Function, names: Names, *, outlines_scopes: bool = False):
        self.names, self.lifetimes = names, Lifetimes(function)
        self.lines: list[Line] = []
        self.launched: list[Launched] = []
        self.outlined: list[Outlined] = []
        self._outlines_scopes = outlines_scopes
        self.scratch = Scratch(names, self._statement)
        self.expressions = Expressions(names, self.lifetimes)
        self._span = NOWHERE
        self._commented = "", 0
        """The file and line of the Python that was quoted last."""
        self._depth = 1
        self._declare_early(None)
        self._block(function.body)

    def _line(self, text: str) -> None:
        self.lines.append(Line("    " * self._depth + text, self._span if self._span.line else None))

    def _statement(self, text: str) -> None:
        self._line(text + ";")

    @contextmanager
    def _braces(self, opening: str) -> Iterator[None]:
        self._line(opening + " {")
        self._depth += 1
        yield
        self._depth -= 1
        self._line("}")

    def _block(self, block: ir.Block) -> None:
        for statement in block:
            self._span = statement.span
            place = self._span.file, self._span.line
            if self._span.line and place != self._commented:
                self._commented = place
                self._line(literals.comment(self._span))
            match statement:
                case ir.Assign():
                    self._assign(statement)
                case ir.If():
                    self._if(statement)
                case ir.For():
                    self._for(statement)
                case ir.Loop():
                    self._loop(statement)
                case ir.VectorScope():
                    self._scope(statement)
                case ir.Launch():
                    self._launch(statement)
                case ir.Stage():
                    self._block(statement.body)
                case ir.Jump():
                    self._statement("return" if statement.leaves_function else statement.kind)

    def _assign(self, statement: ir.Assign) -> None:
        value = statement.value
        if isinstance(value, ir.Call) and value.op in OPS and not self.expressions.is_expression(value):
            self._instruction(statement, value)
            return
        (target,) = statement.targets
        if isinstance(value, ir.Var) and isinstance(value.type, types.RegType | types.MaskType):
            self._copy_register(self.expressions.spell(target), self.expressions.spell(value))
            return
        if isinstance(value, ir.Call) and value.op == ir.Builtin.PICK:
            source = self._pick(value)
        else:
            source = self.expressions.spell(value)
        name = self.names.variable(target)
        is_declaration = self.lifetimes.is_declared_by(target, statement)
        if is_declaration and target.is_temporary and not self.lifetimes.lives[target].is_read:
            self._statement(f"(void){source:()}")  # a call made for its effect, such as an atomic update
            return
        left = self._declarator(target) if is_declaration else name
        right = f"&{source:()}" if self.expressions.is_pointer(target) else source.text
        self._statement(f"{left} = {right}")

    def _instruction(self, statement: ir.Assign, call: ir.Call) -> None:
        """A call that takes its results as arguments."""
        for target in statement.targets:
            if self.lifetimes.is_declared_by(target, statement):
                self._declare(target)
        old = call.options.get(OLD_VALUE)
        if old and old != statement.targets[0]:  # the instruction finds it in its destination
            self._copy_register(self.expressions.spell(statement.targets[0]), self.expressions.spell(old))
        self.expressions.write_call(call, statement.targets, self.scratch)

    def _copy_register(self, target: Operand, source: Operand) -> None:
        if isinstance(target.type, types.MaskType):
            self._statement(f"pmov({target}, {source})")
            return
        dtype = target.dtype if target.dtype in (*NATIVE_INTS, *FLOATS_AND_BF16) else U32
        self._statement(f"vmov({target.cast(dtype)}, {source.cast(dtype)})")

    def _pick(self, call: ir.Call) -> Operand:
        index, choices = (self.expressions.spell(arg) for arg in call.args)
        assert call.type
        if len(choices.items) == 2:
            first, second = choices.items
            return Operand(f"{index:()} == 0 ? {first:()} : {second:()}", call.type, is_compound=True)
        table, element = self.names.local("choices"), self.names.type(call.type)
        if isinstance(call.type, types.TileType | types.StructType):
            addresses = ", ".join(f"&{item:()}" for item in choices.items)
            self._statement(f"{element}* {table}[] = {{{addresses}}}")
            return Operand(f"*{table}[{index}]", call.type, is_compound=True)
        if isinstance(call.type, types.ArrayType):
            element += "*"
        self._statement(f"{element} {table}[] = {choices}")
        return Operand(f"{table}[{index}]", call.type)

    def _declarator(self, variable: ir.Var) -> str:
        name, type = self.names.variable(variable), self.names.type(variable.type)
        if self.lifetimes.lives[variable].is_object:
            if isinstance(variable.type, types.ArrayType):
                return f"{type} {name}[{variable.type.length}]"
            return f"{type} {name}"
        if isinstance(variable.type, types.OBJECT_TYPES):
            is_pointer = isinstance(variable.type, types.ArrayType) or self.expressions.is_pointer(variable)
            return f"{type}{'*' if is_pointer else '&'} {name}"
        if isinstance(variable.type, DataType) and self.lifetimes.is_fixed(variable):
            return f"const {type} {name}"
        return f"{type} {name}"

    def _declare(self, variable: ir.Var) -> None:
        """With no value yet. A path that assigns nothing to a scalar finds 0, on both targets."""
        type, text = variable.type, self._declarator(variable).removeprefix("const ")
        if not self.lifetimes.lives[variable].is_object:
            if not isinstance(type, types.REGISTER_TYPES):
                text += " = {}"
        elif isinstance(type, types.ConvTileType):
            text += f"({', '.join(f'(int64_t){extent}' for extent in type.first_extents)})"
        elif isinstance(type, types.TileType):
            changeable = [str(full) for full, valid in zip(type.shape, type.valid_shape, strict=True) if valid == -1]
            if changeable:
                text += f"({', '.join(changeable)})"
        self._statement(text)

    def _declare_early(self, scope: ir.VectorScope | None) -> None:
        around = self._span
        for variable in self.lifetimes.declared_early(scope):
            if scope:  # a report of lanes that were never written names this line
                self._span = self.lifetimes.lives[variable].assigned_at or around
            self._declare(variable)
        self._span = around

    def _if(self, statement: ir.If, keyword: str = "if") -> None:
        condition, then, otherwise = statement.condition, statement.then, statement.otherwise
        if not then:
            condition, then, otherwise = _negated(condition), otherwise, []
        with self._braces(f"{keyword} ({self.expressions.spell(condition)})"):
            self._block(then)
        if not otherwise:
            return
        self.lines.pop()
        if len(otherwise) == 1 and isinstance(otherwise[0], ir.If):
            self._span = otherwise[0].span
            self._if(otherwise[0], "} else if")
        else:
            with self._braces("} else"):
                self._block(otherwise)

    def _for(self, loop: ir.For) -> None:
        start, stop, step = (self.expressions.spell(bound) for bound in (loop.start, loop.stop, loop.step))
        counter = self.names.variable(loop.counter)
        up, down = f"{counter} < {stop:()}", f"{counter} > {stop:()}"
        test = {1: up, -1: down, 0: f"{step:()} > 0 ? {up} : {down}"}[loop.direction]
        if step.value is None:
            self._statement(f"pypto::nonzero({step})")
        advance = f"++{counter}" if step.value == 1 else f"{counter} += {step}"
        with self._braces(f"for ({self.names.type(loop.counter.type)} {counter} = {start}; {test}; {advance})"):
            self._iteration(loop.body)

    def _loop(self, loop: ir.Loop) -> None:
        match loop.body:
            case [ir.If(leave, [ir.Jump("break")], []), *body]:
                condition = self.expressions.spell(_negated(leave)).text
            case body:
                condition = "true"
        with self._braces(f"while ({condition})"):
            self._iteration(body)

    def _iteration(self, body: ir.Block) -> None:
        top, span = len(self.lines), self._span
        self._block(body)
        if any(call.op in OPS and OPS[call.op].joins_warp for call in ir.calls(body)):
            self.lines.insert(top, Line(f"{'    ' * self._depth}pypto::rejoin({len(self.lines) - top + 1});", span))

    def _launch(self, launch: ir.Launch) -> None:
        name = self.names.local(f"simt_{launch.name}")
        parameters = launch.parameters()
        names = Names(structs={})
        declared = [f"{names.type(parameter.type)} {names.variable(parameter)}" for parameter in parameters]
        body = Writer(ir.Function(Core.VECTOR, parameters, launch.body), names)
        self.launched.append(Launched(name, launch.max_threads, declared, body.lines))
        arguments = ["cce::dim3{{{}, {}, {}}}".format(*launch.threads), *map(self.names.variable, parameters)]
        self._statement(f"cce::async_invoke<{name}>({', '.join(arguments)})")

    def _scope(self, scope: ir.VectorScope) -> None:
        parameters = outlining.parameters_of(scope, self.lifetimes) if self._outlines_scopes else None
        top = len(self.lines)
        if parameters is None:
            with self._braces("__VEC_SCOPE__"):
                self._scope_body(scope)
        else:
            self._outline(scope, parameters)
        inputs = inputs_of(scope, self.lifetimes)
        if inputs is not None:
            first = self.lines[top]
            self.lines[top] = Line(first.text, first.span, tuple(map(self.names.variable, inputs)))

    def _outline(self, scope: ir.VectorScope, parameters: list[ir.Var]) -> None:
        name = self.names.local("simd")
        arguments = [self.names.variable(parameter) for parameter in parameters]
        self._statement(f"PYPTO_RUN_SIMD({name}({', '.join(arguments)}))")

        in_kernel = self.lines, self._depth, self._commented
        self.lines, self._depth, self._commented = [], 1, ("", 0)
        self._scope_body(scope)
        declared = [f"{self.names.type(parameter.type)} {self.names.variable(parameter)}" for parameter in parameters]
        self.outlined.append(Outlined(name, declared, self.lines))
        self.lines, self._depth, self._commented = in_kernel

    def _scope_body(self, scope: ir.VectorScope) -> None:
        self._declare_early(scope)
        top = len(self.lines)
        self._block(scope.body)
        indent = "    " * self._depth
        self.lines[top:top] = [Line(f"{indent}{text};", scope.span) for text in self.scratch.take_declarations()]


def _negated(condition: ir.Expr) -> ir.Expr:
    if isinstance(condition, ir.Call) and condition.op == ir.Builtin.NOT:
        return condition.args[0]
    return ir.Call(ir.Builtin.NOT, (condition,), type=BOOL)
