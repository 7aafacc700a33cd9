"""Python's operators and built-in functions, on constants and run-time values."""

from __future__ import annotations

import ast
import builtins
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pypto_pro import ir
from pypto_pro.core.dtypes import BOOL, F32, I64
from pypto_pro.frontend import limits
from pypto_pro.frontend.captured import run_python
from pypto_pro.ops import tensors
from pypto_pro.ops.control import Range
from pypto_pro.ops.scalar import magnitude
from pypto_pro.ops.vf import operators as vf_operators
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import Site, builder, fail
from pypto_pro.staging.merging import pin
from pypto_pro.staging.scalars import Number, Scalar, is_integer
from pypto_pro.staging.values import (
    Array,
    Group,
    Mask,
    Pointer,
    Record,
    Reg,
    Tensor,
    Tile,
    describe,
    is_static,
    tile_pointer,
)

_CHAIN_LENGTH = 32
_NAMES: dict[type, tuple[str, str]] = {
    ast.Add: ("add", "+"),
    ast.Sub: ("sub", "-"),
    ast.Mult: ("mul", "*"),
    ast.Div: ("div", "/"),
    ast.FloorDiv: ("floordiv", "//"),
    ast.Mod: ("mod", "%"),
    ast.Pow: ("pow", "**"),
    ast.MatMult: ("matmul", "@"),
    ast.BitAnd: ("and", "&"),
    ast.BitOr: ("or", "|"),
    ast.BitXor: ("xor", "^"),
    ast.LShift: ("shl", "<<"),
    ast.RShift: ("shr", ">>"),
    ast.Eq: ("eq", "=="),
    ast.NotEq: ("ne", "!="),
    ast.Lt: ("lt", "<"),
    ast.LtE: ("le", "<="),
    ast.Gt: ("gt", ">"),
    ast.GtE: ("ge", ">="),
    ast.USub: ("neg", "-"),
    ast.UAdd: ("pos", "+"),
    ast.Invert: ("invert", "~"),
}


def binary(op: ast.AST, left: Any, right: Any) -> Any:
    name, symbol = _NAMES[type(op)]
    limits.check_operator(name, left, right)
    if isinstance(left, Number) and isinstance(right, Number) and name in scalars.OPERATORS:
        return scalars.binary(name, left, right)
    if _has_lanes(left, right):
        return _on_lanes(vf_operators.binary, symbol, name, left, right)
    joins_lists = name in ("add", "mul") and all(isinstance(x, tuple | int) for x in (left, right))
    if joins_lists and name == "mul":
        pin((left, right))
    if joins_lists or (is_static(left) and is_static(right)):
        result = run_python(scalars.OPERATORS.get(name) or getattr(operator, name), left, right)
        if name == "mod" and isinstance(left, str):
            limits.check_result(result, (left, right))
        return result
    if name == "add" and is_integer(left):
        left, right = right, left
    if name in ("add", "sub") and isinstance(left, Pointer | Tile) and is_integer(right):
        count = right if name == "add" else 0 - scalars.widen(right)
        if builder().scope:
            return (tile_pointer(left) if isinstance(left, Tile) else left) + count
        if isinstance(left, Pointer):
            return tensors.advance(left, count)
    message = f"{symbol} does not work on {describe(left)} and {describe(right)}"
    fail("wrong-type", message, _instead(name, left, right))


def unary(op: ast.AST, operand: object) -> Any:
    name, symbol = _NAMES[type(op)]
    if isinstance(operand, Scalar):
        return operand if name == "pos" else scalars.unary(name, operand)
    if _has_lanes(operand):
        return _on_lanes(vf_operators.unary, symbol, name, operand)
    if not is_static(operand):
        fail("wrong-type", f"{symbol} does not work on {describe(operand)}", _instead(name, operand))
    return run_python(getattr(operator, name), operand)


def _has_lanes(*operands: object) -> bool:
    return any(isinstance(operand, Reg | Mask) for operand in operands)


def _on_lanes(build: Callable[..., Any], symbol: str, name: str, *operands: object) -> Any:
    """Errors speak of the operator, rather than of the operations that carry it out."""
    current = builder()
    outer, current.site = current.site, Site(f"`{symbol}`", current.span)
    try:
        return build(name, *operands)
    finally:
        current.site = outer


def compare(op: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(op, ast.In | ast.NotIn):
        result = _contains(right, left)
    elif isinstance(op, ast.Is | ast.IsNot):
        result = _is(left, right)
    elif isinstance(op, ast.Eq | ast.NotEq) and _are_lists(left, right) and not is_static((left, right)):
        equal = (binary(ast.Eq(), a, b) for a, b in zip(left, right, strict=False))
        result = _reduce("all", (len(left) == len(right), *equal))
    else:
        return binary(op, left, right)
    return scalars.negate(result) if isinstance(op, ast.NotIn | ast.IsNot | ast.NotEq) else result


def _reduce(name: str, conditions: tuple[bool | Scalar, ...]) -> bool | Scalar:
    result: bool | Scalar = _chain(functools.partial(scalars.logical, name), conditions)
    return result


def _chain(combine: Callable[[Any, Any], Any], items: Sequence[Any]) -> Any:
    """`functools.reduce`, cut into statements: a C++ compiler limits how deep an expression nests."""
    result = items[0]
    for count, item in enumerate(items[1:], 1):
        result = combine(result, item)
        if count % _CHAIN_LENGTH == 0 and isinstance(result, Scalar) and isinstance(result.expr, ir.Call):
            result = replace(result, expr=builder().save(result.expr))
    return result


def _are_lists(*values: object) -> bool:
    return all(isinstance(value, tuple) for value in values)


def _is(left: object, right: object) -> bool | Scalar:
    if is_static(left) and is_static(right):
        return bool(run_python(operator.is_, left, right))
    if left is not None and right is not None:
        help = "compare numbers with =="
        fail("unsupported-python", "`is` can compare a run-time value only with None", help)
    value = right if left is None else left
    pointer = value.pointer if isinstance(value, Tensor) else value
    if not isinstance(pointer, Pointer):
        return False
    return Scalar(ir.Call(ir.Builtin.IS_NULL, (pointer.expr,), type=BOOL))


def _contains(container: object, item: object) -> bool | Scalar:
    if is_static(container) and is_static(item):
        if not isinstance(item, int):
            limits.check_range(container)
        return bool(run_python(operator.contains, container, item))
    if isinstance(container, set | frozenset):
        container = tuple(sorted(run_python(tuple, container), key=repr))
    if isinstance(container, tuple):
        limits.check_operands(len(container))
        equal = (binary(ast.Eq(), item, element) for element in container)
        return _reduce("any", (False, *equal))
    if not isinstance(container, Range | range) or not isinstance(item, Number) or not is_integer(item):
        fail("wrong-type", f"`in` cannot look for {describe(item)} in {describe(container)}")
    start, stop, step = container.start, container.stop, container.step
    upward = scalars.logical("all", scalars.binary("le", start, item), scalars.binary("lt", item, stop))
    downward = scalars.logical("all", scalars.binary("ge", start, item), scalars.binary("gt", item, stop))
    between = scalars.select(scalars.binary("gt", step, 0), upward, downward)
    distance = scalars.convert(item, I64) - scalars.widen(start)  # a narrow or unsigned one would wrap
    is_on_step = scalars.truth(scalars.binary("eq", distance % scalars.widen(step), 0))
    return scalars.logical("all", between, is_on_step)


def _instead(name: str, *operands: object) -> str:
    if any(isinstance(operand, Tile) for operand in operands):
        return "tiles have no operators: use pl.add and its like. `tile + n` is an address only in a vector function"
    return "only constants can be raised to a power" if name == "pow" else ""


def _fold(name: str) -> Callable[..., Any]:
    def fold(*values: Any) -> Any:
        items = values[0] if len(values) == 1 else values
        if not isinstance(items, tuple):
            fail("wrong-type", f"{name} needs a list or several numbers, not only {describe(items)}")
        limits.check_operands(len(items))
        return _chain(combine, [item if _has_lanes(item) else _number(item) for item in items])

    def combine(left: Any, right: Any) -> Any:
        if _has_lanes(left, right):
            return _on_lanes(vf_operators.binary, "sum" if name == "add" else name, name, left, right)
        return scalars.binary(name, left, right)

    return fold


def _number(value: object) -> Number:
    if not isinstance(value, Number):
        fail("wrong-type", f"a number is needed here, not {describe(value)}")
    return value


def _sum(values: object, start: object = 0) -> Any:
    if not isinstance(values, tuple):
        fail("wrong-type", f"sum needs a list, not {describe(values)}")
    return _fold("add")((start, *values))


def _abs(value: object) -> Any:
    if _has_lanes(value):
        return _on_lanes(vf_operators.unary, "abs", "abs", value)
    number = _number(value)
    assert isinstance(number, Scalar)
    return magnitude(number)


def _divmod(a: object, b: object) -> tuple[Number, Number]:
    dividend, divisor = scalars.shareable(_number(a)), scalars.shareable(_number(b))
    return dividend // divisor, dividend % divisor


def _len(value: object) -> int:
    if isinstance(value, Array):
        return value.type.length
    if isinstance(value, Record):
        return len(value.fields)
    if not isinstance(value, tuple | Group):
        fail("wrong-type", f"{describe(value)} has no len()")
    return len(value.slots if isinstance(value, Group) else value)


BUILTINS: dict[object, Callable[..., Any]] = {
    builtins.min: _fold("min"),
    builtins.max: _fold("max"),
    builtins.sum: _sum,
    builtins.abs: _abs,
    builtins.len: _len,
    builtins.int: lambda value: scalars.kept(_number(value), I64),
    builtins.float: lambda value: scalars.convert(_number(value), F32),
    builtins.bool: lambda value: scalars.truth(_number(value)),
    builtins.divmod: _divmod,
}
"""Those that also work on run-time values."""
