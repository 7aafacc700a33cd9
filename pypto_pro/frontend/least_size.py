"""A lower bound on how many statements some source becomes, once it is inlined and unrolled.

A few lines can make millions: helpers that each call the next twice, or nested loops over constants. The bound comes
from the source alone, so such a kernel is refused before it is translated. What cannot be told counts as nothing.
"""

from __future__ import annotations

import ast
import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from types import FunctionType, MethodType, ModuleType
from typing import NamedTuple

from pypto_pro._errors import PyptoProError
from pypto_pro.core.machine import Core
from pypto_pro.core.marks import is_builtin
from pypto_pro.frontend.captured import is_plain_python
from pypto_pro.frontend.frames import MAX_STATEMENTS, Frame, Translation
from pypto_pro.frontend.limits import MAX_CALL_DEPTH
from pypto_pro.frontend.source import Definition, capture
from pypto_pro.frontend.vector_function import VectorFunction
from pypto_pro.ops import control
from pypto_pro.schema.declare import op_of
from pypto_pro.staging.builder import builder
from pypto_pro.staging.scalars import Scalar, known

_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.LShift: operator.lshift,
    ast.Pow: operator.pow,
}
_LARGEST_EXPONENT = 64
_MOST_LEVELS = 250
"""Of nesting, through all calls. It keeps the search within Python's stack."""


def check_call(frame: Frame) -> None:
    """Before the frame's function is inlined."""
    size = _least_of_function(frame.definition, _known_of(frame), frame.translation, calls=0, level=0)
    frame.translation.expect_statements(size)


def check_loop(frame: Frame, loop: ast.For, trips: int) -> None:
    """Before the loop is unrolled."""
    counter = _Counter(frame.definition, _known_of(frame), frame.translation, calls=0)
    frame.translation.expect_statements(max(trips, counter.loop(loop, trips, level=0)))


class _Size(NamedTuple):
    statements: int
    goes_on: bool = True
    """Whether what follows is surely reached."""


class _Known(NamedTuple):
    """Of a function's arguments."""

    run_time: frozenset[str]
    """The parameters that are surely run-time scalars."""
    receiver: object = None
    """The `self` or `cls` of a method."""


class _Counter:
    """Counts within one function."""

    def __init__(self, definition: Definition, given: _Known, translation: Translation, calls: int):
        self._definition = definition
        self._translation = translation
        self._calls = calls
        self._parameters, self._assigned = _local_names(definition.node)
        self._run_time = given.run_time - self._assigned
        self._receiver = given.receiver

    def block(self, body: Iterable[ast.stmt], level: int) -> _Size:
        total = 0
        for statement in body:
            size = self._statement(statement, level + 1)
            total += 1 + size.statements
            if not size.goes_on:
                return _Size(total, goes_on=False)
        return _Size(total)

    def loop(self, loop: ast.For, trips: int, level: int) -> int:
        size = self.block(loop.body, level)
        return size.statements * (min(trips, 1) if _may_leave(loop) else trips)

    def _statement(self, statement: ast.stmt, level: int) -> _Size:
        if level > _MOST_LEVELS:
            return _Size(0, goes_on=False)
        match statement:
            case ast.If():
                size = self._branches(
                    statement.test, self.block(statement.body, level), self.block(statement.orelse, level)
                )
                return _Size(self._expression(statement.test, level) + size.statements, size.goes_on)
            case ast.For():
                return _Size(self.loop(statement, self._trips(statement.iter), level), not _may_leave(statement))
            case ast.While():
                return _Size(0, goes_on=False)
            case ast.With():  # a section of the other kind is skipped
                return _Size(0, not _may_leave(statement, ast.Continue))
            case ast.Return() | ast.Break() | ast.Continue():
                return _Size(self._expression(statement, level), goes_on=False)
            case ast.Expr() | ast.Assign() | ast.AugAssign():
                return _Size(self._expression(statement.value, level))
        return _Size(0)

    def _branches(self, test: ast.expr, if_true: _Size, if_false: _Size) -> _Size:
        if self._is_run_time(test):
            return _Size(if_true.statements + if_false.statements, if_true.goes_on or if_false.goes_on)
        if (value := self._integer(test)) is not None:
            return if_true if value else if_false
        return _Size(min(if_true.statements, if_false.statements), if_true.goes_on and if_false.goes_on)

    def _expression(self, node: ast.AST, level: int) -> int:
        level += 1
        if level > _MOST_LEVELS:
            return 0
        match node:
            case ast.Name() | ast.Constant() | ast.Lambda() | ast.SetComp() | ast.DictComp():
                return 0
            case ast.IfExp():
                sides = (_Size(self._expression(side, level)) for side in (node.body, node.orelse))
                return self._branches(node.test, *sides).statements
            case ast.BoolOp():  # the rest may be short-circuited
                return self._expression(node.values[0], level)
            case ast.Compare():
                return self._expression(node.left, level) + self._expression(node.comparators[0], level)
            case ast.ListComp() | ast.GeneratorExp():
                total = 1 + self._expression(node.elt, level)
                for generator in node.generators:
                    total *= 0 if generator.ifs else self._trips(generator.iter)
                return total
        total = sum(self._expression(child, level) for child in ast.iter_child_nodes(node))
        return total + self._call(node, level) if isinstance(node, ast.Call) else total

    def _call(self, call: ast.Call, level: int) -> int:
        takes_run_time = any(map(self._is_run_time, call.args))
        called = self._captured(call.func)
        function, receiver = (called.__func__, called.__self__) if isinstance(called, MethodType) else (called, None)
        try:
            callee = _inlined(function, takes_run_time)
            if callee is None:
                return 0
            parameters = callee.node.args
        except PyptoProError:  # reported where it is called
            return 0
        arguments = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        positional = [*parameters.posonlyargs, *parameters.args]
        if receiver is not None:
            positional = positional[1:]
        for parameter, argument in zip(positional, call.args, strict=False):
            if isinstance(argument, ast.Starred):
                break
            arguments[parameter.arg] = argument
        run_time = frozenset(name for name, argument in arguments.items() if self._is_run_time(argument))
        return _least_of_function(callee, _Known(run_time, receiver), self._translation, self._calls + 1, level)

    def _trips(self, sequence: ast.expr) -> int:
        """How often, at least, the body of a loop over it is translated."""
        if isinstance(sequence, ast.Tuple | ast.List):
            return sum(not isinstance(item, ast.Starred) for item in sequence.elts)
        if not isinstance(sequence, ast.Call):
            return 0
        function = self._captured(sequence.func)
        if function is not range:
            return int(function is control.range)
        bounds = [bound for bound in map(self._integer, sequence.args) if bound is not None]
        if len(bounds) != len(sequence.args):
            return 0
        try:
            return len(range(*bounds)[: MAX_STATEMENTS + 1])
        except (TypeError, ValueError):  # reported where it is evaluated
            return 0

    def _is_run_time(self, node: ast.expr) -> bool:
        """Whether it is surely a scalar that is known only at run time."""
        while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
            node = node.left
        match node:
            case ast.Name():
                return node.id in self._run_time
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq() | ast.NotEq()]):
                right = node.comparators[0]
                value = self._integer(right)
                # An unsigned scalar compared with a negative number is a constant.
                is_open = self._is_run_time(right) or (value is not None and value >= 0)
                return is_open and self._is_run_time(node.left)
        return False

    def _integer(self, node: ast.expr) -> int | None:
        """Its value, if it is a literal, a global, or one operation on two of those."""
        if not isinstance(node, ast.BinOp):
            return self._plain_integer(node)
        left, right = self._plain_integer(node.left), self._plain_integer(node.right)
        if left is None or right is None or type(node.op) not in _ARITHMETIC:
            return None
        if isinstance(node.op, ast.Pow | ast.LShift) and not 0 <= right <= _LARGEST_EXPONENT:
            return None
        return _ARITHMETIC[type(node.op)](left, right)

    def _plain_integer(self, node: ast.expr) -> int | None:
        value = node.value if isinstance(node, ast.Constant) else self._captured(node)
        return value if isinstance(value, int) and value.bit_length() <= 64 else None

    def _captured(self, node: ast.expr) -> object:
        """What a global name or a method's receiver, or a member of one, means. Otherwise None."""
        members = []
        while isinstance(node, ast.Attribute):
            members.append(node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        value = self._named(node.id)
        for member in reversed(members):
            value = _member(value, member)
        return value

    def _named(self, name: str) -> object:
        if name in self._assigned or name in self._translation.constants:
            return None
        if name in self._parameters:
            return self._receiver if name == _first_parameter(self._definition) else None
        try:
            return self._definition.lookup(name)
        except KeyError:
            return None


def _member(owner: object, name: str) -> object:
    """A member of a module, or a function of a class, without running the user's code. Otherwise None."""
    if owner is None:
        return None
    if isinstance(owner, ModuleType):
        return vars(owner).get(name)
    found = inspect.getattr_static(owner, name, None)
    if isinstance(found, staticmethod):
        return found.__func__
    is_class = isinstance(owner, type)
    if isinstance(found, classmethod):
        return MethodType(found.__func__, owner if is_class else type(owner))
    if isinstance(found, FunctionType):
        if is_class:
            return found
        if found is inspect.getattr_static(type(owner), name, None):
            return MethodType(found, owner)
    return None


def _least_of_function(definition: Definition, given: _Known, translation: Translation, calls: int, level: int) -> int:
    # Only methods are looked up on the receiver, so its class stands for it.
    receiver = given.receiver if isinstance(given.receiver, type) else type(given.receiver)
    sizes, key = translation.least_statements, (definition, given.run_time, receiver)
    if key not in sizes and calls <= MAX_CALL_DEPTH:
        sizes[key] = 0  # for a function that calls itself, which is an error of its own
        counter = _Counter(definition, given, translation, calls)
        sizes[key] = counter.block(definition.node.body, level).statements
    return sizes.get(key, 0)


def _known_of(frame: Frame) -> _Known:
    parameters, _ = _local_names(frame.definition.node)
    run_time = frozenset(name for name in parameters if isinstance(known(frame.values.get(name)), Scalar))
    first = _first_parameter(frame.definition)
    return _Known(run_time, frame.values.get(first) if first in ("self", "cls") else None)


def _first_parameter(definition: Definition) -> str:
    parameters = definition.node.args
    return next((each.arg for each in (*parameters.posonlyargs, *parameters.args)), "")


def _inlined(callee: object, takes_run_time: bool) -> Definition | None:
    if isinstance(callee, VectorFunction):  # only a vector core translates it
        return callee.definition if builder().core is Core.VECTOR else None
    if not isinstance(callee, FunctionType) or op_of(callee) or is_builtin(callee):
        return None
    # Plain Python is run, not inlined, if all its arguments turn out to be constants.
    return None if is_plain_python(callee) and not takes_run_time else capture(callee)


@functools.lru_cache(maxsize=1024)
def _local_names(function: ast.FunctionDef) -> tuple[frozenset[str], frozenset[str]]:
    """Its parameters, and the names that it assigns, also in comprehensions."""
    parameters, assigned = set(), set()
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            parameters.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            assigned.add(node.id)
    return frozenset(parameters), frozenset(assigned)


@functools.lru_cache(maxsize=1024)
def _may_leave(statement: ast.stmt, *also: type[ast.stmt]) -> bool:
    """Whether anything in it may return, break or never end."""
    return any(isinstance(node, (ast.Return, ast.Break, ast.While, *also)) for node in ast.walk(statement))
