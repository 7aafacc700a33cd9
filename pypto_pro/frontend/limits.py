"""Refuses a kernel that is too large before the time and memory to translate it have been spent."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any, NoReturn

from pypto_pro._errors import PyptoProError
from pypto_pro.core.machine import Core
from pypto_pro.core.marks import is_builtin
from pypto_pro.frontend.captured import is_plain_python, run_python
from pypto_pro.frontend.frames import Translation, assigned_names
from pypto_pro.frontend.source import Definition, capture
from pypto_pro.frontend.vector_function import VectorFunction
from pypto_pro.schema.declare import op_of
from pypto_pro.staging.builder import builder, fail

MAX_CALL_DEPTH = 40
MAX_ELEMENTS = 1_000_000
"""Of a list that the kernel itself builds."""

_MAY_BE_SKIPPED = (
    *(ast.If, ast.While, ast.With),
    *(ast.IfExp, ast.BoolOp, ast.Compare, ast.ListComp, ast.GeneratorExp),
)
_ENDS_A_BLOCK = (ast.Return, ast.Break, ast.Continue, ast.While)


def check_length(length: int) -> None:
    if length > MAX_ELEMENTS:
        _refuse_list()


def as_tuple(iterable: Any) -> tuple[Any, ...]:
    """`tuple(iterable)` at compile time. The iterable may be endless."""
    items: tuple[Any, ...] = run_python(_up_to_limit, iterable)
    check_length(len(items))
    return items


def check_range(value: object) -> None:
    """For an argument of a builtin that may make a list of it."""
    if isinstance(value, range) and value[MAX_ELEMENTS:]:  # len() overflows on a long one
        _refuse_list()


def _up_to_limit(iterable: Iterable[object]) -> tuple[object, ...]:
    return tuple(itertools.islice(iterable, MAX_ELEMENTS + 1))


def _refuse_list() -> NoReturn:
    message = f"this list would have more than {MAX_ELEMENTS:,} elements"
    fail("too-large", message, "loop with pl.range, which is not unrolled, or keep the data in a tensor")


def check_call(definition: Definition, translation: Translation) -> None:
    """Helpers that each call the next twice make millions of statements out of a few lines."""
    translation.expect_statements(_least_statements(definition, translation, MAX_CALL_DEPTH))


def _least_statements(definition: Definition, translation: Translation, depth: int) -> int:
    """A lower bound on the function's size once inlined, from its source alone."""
    sizes = translation.least_statements
    if definition in sizes or depth == 0:
        return sizes.get(definition, 0)
    sizes[definition] = 0  # for a function that calls itself, which is an error of its own
    try:
        function = definition.node
    except PyptoProError:  # reported where it is called
        return 0
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    hidden = {*parameters, *assigned_names(function), *translation.constants}
    total = 0
    for node in _always_translated(function.body):
        if isinstance(node, ast.stmt):
            total += 1
        elif isinstance(node, ast.Call) and (callee := _inlined_callee(definition, node, hidden)):
            total += _least_statements(callee, translation, depth - 1)
    sizes[definition] = total
    return total


def _always_translated(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """The statements and expressions that are reached whatever the constants are."""
    for statement in body:
        pending: list[ast.AST] = [statement]
        while pending:
            node = pending.pop()
            yield node
            if isinstance(node, ast.For):
                yield from _always_translated(node.body)
            elif not isinstance(node, _MAY_BE_SKIPPED):
                pending += ast.iter_child_nodes(node)
        if any(isinstance(node, _ENDS_A_BLOCK) for node in ast.walk(statement)):
            return


def _inlined_callee(caller: Definition, call: ast.Call, hidden: set[str]) -> Definition | None:
    if not isinstance(call.func, ast.Name) or call.func.id in hidden:
        return None
    try:
        callee = caller.lookup(call.func.id)
        if isinstance(callee, VectorFunction):  # only a vector core translates it
            return callee.definition if builder().core is Core.VECTOR else None
        if not isinstance(callee, FunctionType) or op_of(callee) or is_builtin(callee):
            return None
        # Plain Python is run, not inlined, if all its arguments turn out to be constants.
        return None if is_plain_python(callee) else capture(callee)
    except (KeyError, PyptoProError):  # reported where it is called
        return None
