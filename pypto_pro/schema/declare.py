"""The decorators that declare operations.

A declared function is called in two ways: by the frontend, for the user, and by a macro, to build on it. Its name
decides how it is spelt: `add` is `vf.add` or `pl.add`. One that begins with an underscore exists only in the IR.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.schema.binding import Argument, bind
from pypto_pro.schema.forms import Form
from pypto_pro.schema.invoke import checked_values, invoke, run_body
from pypto_pro.schema.op import DESTINATION, OPS, Effect, Op, Place
from pypto_pro.staging.builder import Site, builder, is_building
from pypto_pro.staging.destination import NO_DESTINATION, Destination
from pypto_pro.staging.scalars import Value

Declared = TypeVar("Declared", bound=Callable[..., Any])
_FACTS = {field.name for field in dataclasses.fields(Op)}


def vector_op(*forms: Form, **facts: Any) -> Callable[[Declared], Declared]:
    """A register operation. `facts` are fields of `Op`, or `option=[default, other values...]`."""
    return _declare("vf", forms, {"place": Place.VECTOR_FUNCTION, **facts})


def pure_op(*forms: Form, **facts: Any) -> Callable[[Declared], Declared]:
    """A register operation that touches nothing but its operands and its results."""
    return vector_op(*forms, effect=Effect.COMPUTES, **facts)


def vector_macro(**facts: Any) -> Callable[[Declared], Declared]:
    """A register operation whose body chooses or combines others."""
    return vector_op(**facts)


def kernel_op(*forms: Form, prefix: str = "pl", **facts: Any) -> Callable[[Declared], Declared]:
    """An operation of the kernel itself: on tiles, scalars or flags."""
    return _declare(prefix, forms, {"place": Place.KERNEL, **facts})


def macro(prefix: str = "pl", **facts: Any) -> Callable[[Declared], Declared]:
    """An operation of the kernel whose body chooses or combines others."""
    return kernel_op(prefix=prefix, **facts)


def simt_op(*forms: Form, **facts: Any) -> Callable[[Declared], Declared]:
    """An operation of one thread or, with no forms, a macro that chooses or combines such."""
    return _declare("pl.simt", forms, {"place": Place.SIMT, **facts})


def op_of(function: object) -> Op | None:
    op = getattr(function, "declaration", None)
    return op if isinstance(op, Op) else None


def _declare(prefix: str, forms: tuple[Form, ...], facts: dict[str, Any]) -> Callable[[Declared], Declared]:
    def decorate(function: Declared) -> Declared:
        name = f"{prefix}.{function.__name__}"
        assert name not in OPS, f"{name} is declared twice"
        options = {key: value for key, value in facts.items() if key not in _FACTS}
        fields = {key: value for key, value in facts.items() if key in _FACTS}
        op = OPS[name] = Op(name, function, forms=forms, options=options, **fields)

        @functools.wraps(function)
        def call(*args: object, **kwargs: object) -> object:
            return (_call_from_macro if is_building() else _call_from_python)(op, args, kwargs)

        call.declaration = op  # type: ignore[attr-defined]
        return cast(Declared, call)

    return decorate


def _call_from_macro(op: Op, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """Errors speak of the call that the user wrote, and point at the argument that was handed on."""
    outer = builder().site or Site(op.name, builder().span)
    destination = kwargs.pop(DESTINATION, NO_DESTINATION)
    assert isinstance(destination, Destination)

    def argument(name: str, value: object) -> Argument:
        same = (n for n, v in outer.values.items() if v is value and isinstance(value, Value))
        return Argument(value, outer.spans.get(name) or outer.spans.get(next(same, ""), outer.span))

    names = [*op.operands, *[""] * len(args)]
    positional = [argument(name, value) for name, value in zip(names, args, strict=False)]
    keywords = {name: argument(name, value) for name, value in kwargs.items()}
    return invoke(op, dataclasses.replace(outer), positional, keywords, destination)


def _call_from_python(op: Op, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    span = calling_line()
    if op.place is not Place.PYTHON:
        message = f"{op.name} can be used only in a kernel, or in a function that a kernel calls"
        raise error("outside-kernel", span, message, "decorate the kernel with @pl.jit and launch it")
    keywords = {name: Argument(value, span) for name, value in kwargs.items()}
    bound = bind(op.name, op.signature, span, [Argument(value, span) for value in args], keywords, op.aliases)
    return run_body(op, checked_values(op, op.name, bound))
