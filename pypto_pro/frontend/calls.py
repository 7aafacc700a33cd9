"""A call is an operation, a function to inline, or Python that runs at compile time."""

from __future__ import annotations

import ast
import functools
import inspect
from types import FunctionType, MethodType
from typing import Any

from pypto_pro._errors import PyptoProError
from pypto_pro.core.marks import is_builtin, is_library
from pypto_pro.frontend import expressions, inlining, simt
from pypto_pro.frontend.frames import Frame
from pypto_pro.frontend.operators import BUILTINS
from pypto_pro.frontend.outside import call_python, mapping_items, refer, run_python
from pypto_pro.frontend.vector_function import VectorFunction, definition_to_inline
from pypto_pro.ops.vf import destinations
from pypto_pro.schema.binding import Argument
from pypto_pro.schema.declare import op_of
from pypto_pro.schema.invoke import invoke
from pypto_pro.schema.op import Op
from pypto_pro.staging.builder import Site, builder, fail
from pypto_pro.staging.destination import Destination
from pypto_pro.staging.guards import is_ours
from pypto_pro.staging.values import describe, is_static

# These only rearrange lists or look at classes, so run-time values may pass through them.
_STRUCTURAL = (tuple, list, zip, enumerate, reversed, isinstance)


def call(frame: Frame, node: ast.Call, targets: tuple[str, ...]) -> Any:
    callee = expressions.evaluate(frame, node.func)
    if callee is len and len(node.args) == 1 and not node.keywords and not isinstance(node.args[0], ast.Starred):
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
    if isinstance(callee, VectorFunction):
        return inlining.call_vector_function(frame, definition_to_inline(callee), positional, keywords)
    args, kwargs = [a.value for a in positional], {name: a.value for name, a in keywords.items()}
    static = is_static(args) and is_static(kwargs)
    if _is_inlined(callee, static):
        builder().guards.require_identity(callee)
        return inlining.call_helper(frame, definition_to_inline(callee), positional, keywords, targets)
    if not callable(callee):
        fail("wrong-type", f"{describe(callee)} cannot be called")
    if callee is print:
        fail("unsupported-python", "print would run once, at compile time", "pl.printf prints when the kernel runs")
    if getattr(callee, "is_kernel", False):
        fail("wrong-place", "a kernel cannot launch another", "call it as a helper, without @pl.jit")
    if callee is isinstance and len(args) == 2 and list in (args[1] if isinstance(args[1], tuple) else args[1:]):
        args[1] = (args[1], tuple)  # which is what a list is here
    if static or callee in _STRUCTURAL:
        result = call_python(callee, args, kwargs)
        return run_python(tuple, result) if callee in (zip, enumerate, reversed) else result
    return _call_builtin(callee, args, kwargs)


def _arguments(frame: Frame, node: ast.Call, takes_element: bool) -> tuple[list[Argument], dict[str, Argument]]:
    positional, rest = simt.leading_element(frame, node.args) if takes_element else ([], node.args)
    positional += [Argument(value, frame.span(arg)) for arg in rest for value in expressions.spread(frame, arg)]
    keywords = {}
    for keyword in node.keywords:
        evaluate = simt.evaluate_element if takes_element and keyword.arg == "target" else expressions.evaluate
        value = evaluate(frame, keyword.value)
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
    try:
        result = invoke(op, Site(op.name, builder().span, targets=targets), positional, keywords, destination)
    except PyptoProError as problem:
        if problem.diagnostics[0].kind in ("wrong-type", "bad-call"):
            destinations.reconsider(op, positional, keywords)
        raise
    return tuple(result) if isinstance(result, list) else result


def _is_inlined(callee: object, takes_only_constants: bool) -> bool:
    if not isinstance(callee, FunctionType) or is_builtin(callee):
        return False
    return is_library(callee) or not (takes_only_constants and _is_plain_python(callee))


def _is_plain_python(function: FunctionType) -> bool:
    """Whether it is a lambda, or cannot see the kernel language at all. Given constants, it is then simply called."""
    if function.__name__ == "<lambda>":
        return True
    function = inspect.unwrap(function)
    return not function.__closure__ and not any(map(is_ours, list(function.__globals__.values())))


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
