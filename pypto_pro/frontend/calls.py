"""A call is an operation, a function to inline, or Python that runs at compile time."""

from __future__ import annotations

import ast
import functools
import inspect
from types import BuiltinFunctionType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

from pypto_pro._errors import PyptoProError
from pypto_pro.core.marks import is_builtin, is_library
from pypto_pro.frontend import debugging, expressions, inlining, limits, simt
from pypto_pro.frontend.captured import call_python, is_plain_python, mapping_items, refer, run_python
from pypto_pro.frontend.frames import Frame
from pypto_pro.frontend.operators import BUILTINS
from pypto_pro.frontend.vector_function import TileFunction, VectorFunction, definition_to_inline
from pypto_pro.ops.vf import destinations
from pypto_pro.schema.binding import Argument
from pypto_pro.schema.declare import op_of
from pypto_pro.schema.invoke import invoke
from pypto_pro.schema.op import Op
from pypto_pro.staging.builder import Site, builder, fail
from pypto_pro.staging.destination import Destination
from pypto_pro.staging.guards import is_constant
from pypto_pro.staging.values import describe, is_static

# These only rearrange lists or look at classes, so run-time values may pass through them.
_STRUCTURAL = (tuple, list, zip, enumerate, reversed, isinstance)
_GIVE_ITERATORS = (zip, enumerate, reversed)
_WALK_ALL = (*_GIVE_ITERATORS, tuple, list, sorted, set, frozenset, sum, min, max, all)


def call(frame: Frame, node: ast.Call, targets: tuple[str, ...]) -> Any:
    callee = expressions.evaluate(frame, node.func)
    if callee is print:
        return debugging.call_print(frame, node)
    if callee is breakpoint:
        return debugging.call_breakpoint(frame, node)
    if callee is len and _has_one_argument(node):
        # A reference, so that the length of a global list does not depend on its elements.
        sized = expressions.evaluate(frame, node.args[0], as_reference=True)
        return refer(len, sized) if is_static(sized) else _call_builtin(len, [sized], {})
    positional, keywords = _arguments(frame, node, takes_element=simt.takes_element(callee))
    span = builder().span
    if isinstance(callee, functools.partial):
        positional[:0] = [Argument(value, span) for value in run_python(getattr, callee, "args")]
        preset = mapping_items(refer(getattr, callee, "keywords"))
        keywords = {name: Argument(value, span) for name, value in preset} | keywords
        callee = refer(getattr, callee, "func")
    if isinstance(callee, MethodType):
        positional.insert(0, Argument(refer(getattr, callee, "__self__"), span))
        callee = refer(getattr, callee, "__func__")

    if op := op_of(callee):
        return _call_operation(frame, op, positional, keywords, targets)
    if simt.is_callee(callee):
        return simt.call(frame, callee, positional, keywords, targets)
    if isinstance(callee, TileFunction):
        return inlining.call_tile_function(frame, definition_to_inline(callee), positional, keywords, targets)
    if isinstance(callee, VectorFunction):
        return inlining.call_vector_function(frame, definition_to_inline(callee), positional, keywords)
    args = [argument.value for argument in positional]
    kwargs = {name: argument.value for name, argument in keywords.items()}
    takes_only_constants = is_static(args) and is_static(kwargs)
    if _is_inlined(callee, takes_only_constants):
        builder().guards.require_identity(callee)
        definition = definition_to_inline(callee)
        return inlining.call_helper(frame, definition, positional, keywords, targets)
    _check_callable(callee)
    if takes_only_constants or callee in _STRUCTURAL:
        return _call_at_compile_time(callee, args, kwargs)
    return _call_builtin(callee, args, kwargs)


def _has_one_argument(node: ast.Call) -> bool:
    return len(node.args) == 1 and not node.keywords and not isinstance(node.args[0], ast.Starred)


def _check_callable(callee: object) -> None:
    if not callable(callee):
        fail("wrong-type", f"{describe(callee)} cannot be called")
    if callee is print or callee is breakpoint:
        message = f"{'print' if callee is print else 'breakpoint'} would run once, at compile time"
        fail("unsupported-python", message, "call it directly, and not through functools.partial")
    if getattr(callee, "is_kernel", False):
        help = "call it as a helper, without @pl.jit"
        fail("wrong-place", "a kernel cannot launch another", help)


def _call_at_compile_time(callee: Any, args: list[object], kwargs: dict[str, object]) -> object:
    if callee is isinstance and len(args) == 2:
        classes = args[1] if isinstance(args[1], tuple) else (args[1],)
        if list in classes:
            args[1] = (*classes, tuple)  # which is what a list is in a kernel
    # `zip` stops at its shortest argument, so only its result can tell.
    if callee in _WALK_ALL and callee is not zip and args:
        limits.check_range(args[0])
    is_pythons = isinstance(callee, BuiltinFunctionType | MethodWrapperType) or callee in (bytes, bytearray)
    if is_pythons and not kwargs:
        limits.check_call(callee, args)
    result = call_python(callee, args, kwargs)
    owner = getattr(callee, "__self__", None)
    is_pure = (
        owner.__name__ in ("builtins", "math", "_operator") if isinstance(owner, ModuleType) else is_constant(owner)
    )
    if is_pythons and is_pure and is_constant(tuple(args)):  # what it takes from outside the kernel has no limit
        limits.check_result(result, (owner, *args))
    return limits.as_tuple(result) if callee in _GIVE_ITERATORS else result


def _arguments(frame: Frame, node: ast.Call, takes_element: bool) -> tuple[list[Argument], dict[str, Argument]]:
    """With `takes_element`, the callee is an atomic operation, whose target `x[i]` is a place."""
    positional: list[Argument] = []
    rest = node.args
    if takes_element:
        positional, rest = simt.leading_element(frame, node.args)
    for arg in rest:
        values, span = expressions.spread(frame, arg), frame.span(arg)
        limits.check_arguments(len(positional) + len(values))
        positional += [Argument(value, span) for value in values]
    keywords = {}
    for keyword in node.keywords:
        if takes_element and keyword.arg == "target":
            value = simt.evaluate_element(frame, keyword.value)
        else:
            value = expressions.evaluate(frame, keyword.value)
        given = [(keyword.arg, value)] if keyword.arg else mapping_items(value)
        for name, entry in given:
            if not isinstance(name, str):
                fail("bad-call", f"a keyword must be a string, not {describe(name)}")
            if name in keywords:
                fail("bad-call", f"the keyword '{name}' is given twice")
            keywords[name] = Argument(entry, frame.span(keyword.value))
    return positional, keywords


def _call_operation(
    frame: Frame, op: Op, positional: list[Argument], keywords: dict[str, Argument], targets: tuple[str, ...]
) -> object:
    destination = Destination(targets, tuple(frame.values.get(name) for name in targets))
    site = Site(op.name, builder().span, targets=targets)
    try:
        result = invoke(op, site, positional, keywords, destination)
    except PyptoProError as problem:
        if problem.diagnostics[0].kind in ("wrong-type", "bad-call"):
            destinations.reconsider(op, positional, keywords)
        raise
    return tuple(result) if isinstance(result, list) else result


def _is_inlined(callee: object, takes_only_constants: bool) -> bool:
    if not isinstance(callee, FunctionType) or is_builtin(callee):
        return False
    return is_library(callee) or not (takes_only_constants and is_plain_python(callee))


def _call_builtin(callee: Any, args: list[object], kwargs: dict[str, object]) -> object:
    name = getattr(callee, "__name__", type(callee).__name__)
    if callee is range:
        fail("unsupported-python", "Python's range cannot take a run-time value", "use pl.range")
    function = next((staged for builtin, staged in BUILTINS.items() if builtin is callee), None)
    if function is None:
        culprit = next(value for value in (*args, *kwargs.values()) if not is_static(value))
        help = "only pl and vf operations, and helpers made of them, run on the chip"
        fail("not-constant", f"{name} runs at compile time, so it cannot take {describe(culprit)}", help)
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError as problem:
        fail("bad-call", f"{name} of run-time values: {problem}")
    return function(*args, **kwargs)
