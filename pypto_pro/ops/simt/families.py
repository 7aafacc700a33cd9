"""Declares operations that differ only in name, forms and docstring, so that each is one row of a table."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from pypto_pro.core.dtypes import BF16, F16, F32, DataType
from pypto_pro.schema import Effect, Form, simt_op
from pypto_pro.staging.scalars import Number, Scalar

Like = TypeVar("Like", bound=Callable[..., Any])
HALVES = (F16, BF16)


def nullary() -> Scalar: ...
def unary(value: Number) -> Scalar: ...
def binary(lhs: Number, rhs: Number) -> Scalar: ...
def ternary(lhs: Number, rhs: Number, addend: Number) -> Scalar: ...


def declare(like: Like, name: str, doc: str, *forms: Form, **facts: Any) -> Like:
    """An operation with the signature of `like`. It is pure, unless `facts` say otherwise."""
    function = FunctionType(like.__code__, like.__globals__, name, like.__defaults__)
    function.__qualname__, function.__doc__ = name, doc
    function.__annotations__, function.__kwdefaults__ = like.__annotations__, like.__kwdefaults__
    return cast(Like, simt_op(*forms, **{"effect": Effect.PURE, **facts})(function))


def through_fp32(code: str, dtype: DataType, /, **columns: Any) -> Form:
    """The FP32 `code` for a 16-bit type: operands widen exactly, and a result that is no BOOL is rounded to even."""
    widened = code.replace("{", f"pypto::from_{dtype}({{").replace("}", "})")
    return Form(widened if "dst" in columns else f"pypto::to_{dtype}({widened})", (dtype,), **columns)


def on_halves(code: str, **columns: Any) -> list[Form]:
    return [through_fp32(code, dtype, **columns) for dtype in HALVES]


def on_floats(code: str, **columns: Any) -> list[Form]:
    return [Form(code, (F32,), **columns), *on_halves(code, **columns)]
