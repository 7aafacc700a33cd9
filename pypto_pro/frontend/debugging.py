"""Translates `print`, `assert` and `breakpoint()`, and marks each statement for the debugger."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from pypto_pro.core.marks import is_library
from pypto_pro.frontend import expressions
from pypto_pro.frontend.captured import mapping_items, run_python
from pypto_pro.frontend.frames import POISON, Frame
from pypto_pro.ops import messages, probing
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.flow import when
from pypto_pro.staging.merging import pin
from pypto_pro.staging.probes import Field, Message, Statement, number_of
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Mask, describe, is_static

_CONVERSIONS = {"s": str, "r": repr, "a": ascii}


def call_print(frame: Frame, node: ast.Call) -> None:
    items: list[Message] = []
    for argument in node.args:
        if isinstance(argument, ast.Starred):
            items += [(_field(value),) for value in expressions.spread(frame, argument)]
        else:
            items.append(_message(frame, argument))
    options = _constant_keywords(frame, node, "print")
    options.pop("flush", None)
    separator = _text_option(options, "sep", " ")
    end = _text_option(options, "end", "\n")
    for name, value in options.items():
        if name != "file" or value is not None:
            fail("bad-call", f"print takes no {name}= in a kernel", "it takes sep, end and flush, and writes to stdout")

    message: list[str | Field] = []
    for position, item in enumerate(items):
        if position:
            message.append(separator)
        message += item
    messages.print_message((*message, end))


def run_assert(frame: Frame, node: ast.Assert) -> None:
    current = builder()
    test = _asserted(frame, node.test)
    if test is True:
        return
    if test is False:
        message = _message(frame, node.msg) if node.msg else ()
        text = "".join(piece if isinstance(piece, str) else f"<{describe(piece.value)}>" for piece in message)
        fail("bad-value", f"assertion failed: {text or ast.unparse(node.test)}")
    pin(test)
    current.span = frame.span(node.test)  # which the report quotes
    if isinstance(test, Mask):
        messages.assert_mask(test, _message(frame, node.msg) if node.msg else ())
    elif node.msg is None or current.scope:  # a branch would cost a vector function its hardware loop
        messages.assert_scalar(test, _message(frame, node.msg) if node.msg else ())
    else:
        with when(scalars.negate(test)):  # as in Python, only a failure evaluates the message
            messages.assert_scalar(False, _message(frame, node.msg))


def call_breakpoint(frame: Frame, node: ast.Call) -> None:
    current = builder()
    arguments = tuple(value for argument in node.args for value in expressions.spread(frame, argument))
    if not is_static(arguments):
        fail("not-constant", "the arguments of breakpoint must be known at compile time")
    keywords = _constant_keywords(frame, node, "breakpoint")
    # If it is all of its statement, that statement's probe serves, so that a step does not stop there twice.
    number = number_of(current.block[-1]) if current.block else None
    probe = None if number is None else current.probes.table[number]
    if not isinstance(probe, Statement) or probe.span != current.span:
        probe = _add_statement(frame)
    probe.hook_arguments = arguments, keywords
    help = "remove it, or set PYTHONBREAKPOINT=0, before running on an NPU"
    probe.device_error = probing.device_error("stop at a breakpoint", help)


def mark_statement(frame: Frame, node: ast.stmt) -> None:
    """In a build for the debugger, each statement of the user's starts with a probe."""
    if not builder().probes.at_each_statement or is_library(frame.definition.function):
        return
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    # A vector function's early return is legal only if no more than a bare `return` follows its branches.
    is_bare_return = isinstance(node, ast.Return) and node.value is None and builder().scope is not None
    if not is_docstring and not is_bare_return:
        _add_statement(frame)


def _add_statement(frame: Frame) -> Statement:
    current, definition = builder(), frame.definition
    probes = current.probes
    probe = Statement(span=current.span, function=definition.function, first_line=definition.node.lineno)
    if probes.at_each_statement:
        probe.names = {name: value for name, value in frame.values.items() if value is not POISON}
        probe.is_assigned = _assigned_flags(frame)
        probe.outer_names = {**definition.enclosed(), **frame.translation.constants}
        probe.caller = probes.latest.get(frame.call.caller) if frame.call else None
    probes.latest[frame.call] = probing.add_probe(probe, (*probe.names.values(), *probe.is_assigned.values()))
    return probe


def _assigned_flags(frame: Frame) -> dict[str, object]:
    """A name that lacks its flag gets one when the kernel is translated again; see `unassigned.py`."""
    flags: dict[str, object] = {}
    for name in sorted(frame.maybe_unassigned & frame.values.keys()):
        if name in frame.assigned_flags:
            flags[name] = Scalar(frame.assigned_flags[name])
        else:
            builder().hindsight.flagged.add((frame.definition.node, name))
    return flags


def _asserted(frame: Frame, node: ast.expr) -> bool | Scalar | Mask:
    if isinstance(node, ast.BoolOp) or not builder().scope:
        return expressions.condition(frame, node)
    value = expressions.evaluate(frame, node)
    return value if isinstance(value, Mask) else expressions.truth(value)


def _message(frame: Frame, node: ast.expr) -> Message:
    if isinstance(node, ast.JoinedStr):
        return tuple(_pieces(frame, node))
    return (_field(expressions.evaluate(frame, node)),)


def _pieces(frame: Frame, node: ast.JoinedStr) -> Iterator[str | Field]:
    for part in node.values:
        if not isinstance(part, ast.FormattedValue):
            yield expressions.evaluate(frame, part)
            continue
        value = expressions.evaluate(frame, part.value)
        conversion = chr(part.conversion) if part.conversion >= 0 else ""
        spec = expressions.evaluate(frame, part.format_spec) if part.format_spec else ""
        yield _field(value, conversion, spec)


def _field(value: object, conversion: str = "", spec: str = "") -> str | Field:
    """A constant is formatted now."""
    value = scalars.known(value)
    if is_static(value):
        if conversion:
            value = run_python(_CONVERSIONS[conversion], value)
        text: str = run_python(format, value, spec)
        return text
    pin(value)
    if spec:
        run_python(format, _stand_in(value, conversion), spec)  # so that a bad spec is an error now
    return Field(value, conversion, spec)


def _stand_in(value: object, conversion: str) -> object:
    """A constant that takes the same format specs. Those of an array apply to each element."""
    dtype = getattr(value, "dtype", None)
    if conversion:
        return ""
    if isinstance(value, Mask):
        return False
    if dtype is None:
        return ()
    return 0.0 if dtype.is_float() else 0


def _constant_keywords(frame: Frame, node: ast.Call, callee: str) -> dict[str, object]:
    keywords: dict[str, object] = {}
    for keyword in node.keywords:
        value = expressions.evaluate(frame, keyword.value)
        if not is_static(value):
            fail(
                "not-constant", f"the keywords of {callee} must be known at compile time, but one is {describe(value)}"
            )
        keywords.update([(keyword.arg, value)] if keyword.arg else mapping_items(value))
    return keywords


def _text_option(options: dict[str, object], name: str, default: str) -> str:
    value = options.pop(name, None)
    if value is not None and not isinstance(value, str):
        fail("wrong-type", f"{name} must be a string, not {describe(value)}")
    return default if value is None else value
