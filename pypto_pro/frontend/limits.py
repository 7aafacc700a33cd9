"""Refuses a kernel that is too large before the time and memory to translate it have been spent."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from types import ModuleType
from typing import Any, NoReturn

from pypto_pro.frontend.captured import run_python
from pypto_pro.frontend.repeats import MAX_ELEMENTS, MAX_PARTS, USE_A_LOOP, check_repeats
from pypto_pro.staging.builder import fail
from pypto_pro.staging.constants import is_number_table

MAX_CALL_DEPTH = 40
MAX_BITS = 1_000_000
"""Of an integer that it works out at compile time."""

_WIDTH_OR_PRECISION = re.compile(r"[1-9][0-9]*")
_PERCENT_SPEC = re.compile(r"%[-+ #0-9.]*.", re.DOTALL)
_FORMAT_FIELD = re.compile(r"\{[^{}:]*:([^{}]*)\}")
_OPERATOR_NAMES = {"concat": "add", "radd": "add", "rmul": "mul", "lshift": "shl"}


def check_length(length: int) -> None:
    if length > MAX_ELEMENTS:
        fail("too-large", f"this list would have more than {MAX_ELEMENTS:,} elements", USE_A_LOOP)


def check_list(items: tuple[object, ...], repeats: int = 1) -> None:
    """For a list that holds `items`, so many times over."""
    check_length(len(items) * repeats)
    if set(map(type, items)) <= {bool, int, float}:
        return
    count, pending = 0, [items]
    while pending:
        inner = pending.pop()
        count += len(inner) * repeats
        if count > MAX_PARTS:
            message = f"this list would have more than {MAX_PARTS:,} elements, with those of the lists in it"
            fail("too-large", message, USE_A_LOOP)
        pending += [item for item in inner if isinstance(item, tuple) and not is_number_table(item)]
    check_repeats(items * repeats)


def check_arguments(count: int) -> None:
    if count > MAX_PARTS:
        fail("too-large", f"this call would have more than {MAX_PARTS:,} arguments", "pass them as one list")


def check_operands(count: int) -> None:
    """For a list of which each element becomes an operand of the chip's code."""
    if count > MAX_PARTS:
        fail("too-large", f"this would write out more than {MAX_PARTS:,} elements as code", USE_A_LOOP)


def as_tuple(iterable: Any) -> tuple[Any, ...]:
    """`tuple(iterable)` at compile time. The iterable may be endless."""
    items: tuple[Any, ...] | None = run_python(_within_limit, iterable)
    check_length(MAX_ELEMENTS + 1 if items is None else len(items))
    return items or ()


def check_range(value: object) -> None:
    """For an argument of a builtin that may make a list of it, or walk it."""
    if isinstance(value, range) and value[MAX_ELEMENTS:]:  # len() overflows on a long one
        fail("too-large", f"this range has more than {MAX_ELEMENTS:,} elements", USE_A_LOOP)


def _within_limit(iterable: Iterable[object]) -> tuple[object, ...] | None:
    items = tuple(itertools.islice(iterable, MAX_ELEMENTS + 1))
    return items if len(items) <= MAX_ELEMENTS else None


def check_call(callee: Any, args: Sequence[Any]) -> None:
    """Before one of Python's own functions or methods, whose result may be far larger than its arguments."""
    owner = getattr(callee, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        args = (owner, *args)
    if len(args) == 2:
        check_operator(_OPERATOR_NAMES.get(name := callee.__name__.strip("_"), name), *args)
    match callee.__name__, args:
        case "ljust" | "rjust" | "center" | "zfill" | "to_bytes", (_, int(width), *_):
            check_text(width)
        case "bytes" | "bytearray", (int(length),):
            check_text(length)
        case "replace", (str(text), str(old), str(new)):
            check_text(len(text) + text.count(old) * (len(new) - len(old)))
        case "join", (str(separator), str() | tuple() as pieces):
            check_text(len(separator) * (len(pieces) - 1))
        case "format", (str(template), *_) if owner is template:
            check_format(" ".join(_FORMAT_FIELD.findall(template)))
        case "format", (_, str(spec)):
            check_format(spec)
        case "sum", (tuple(lists), tuple()):
            check_length(sum(len(each) for each in lists if isinstance(each, tuple)))


def check_result(result: object, operands: Sequence[object]) -> None:
    """After such a call or an operator. What was too long to begin with has come from outside the kernel."""
    if _size_of(result) <= max([MAX_ELEMENTS, *map(_size_of, operands)]):
        return
    if isinstance(result, int):
        _refuse_integer()
    (check_length if isinstance(result, tuple) else check_text)(_size_of(result))


def _size_of(value: object) -> int:
    if isinstance(value, int):
        return value.bit_length()
    return len(value) if isinstance(value, str | bytes | tuple) else 0


def _refuse_integer() -> NoReturn:
    fail("too-large", f"this integer would have more than {MAX_BITS:,} bits", "a kernel's integers have 64")


def check_operator(name: str, left: object, right: object) -> None:
    """Before Python works out `left <name> right`."""
    if isinstance(left, int) and isinstance(right, int):
        if _has_too_many_bits(name, left, right):
            _refuse_integer()
    elif name == "add" and isinstance(left, tuple) and isinstance(right, tuple):
        check_list((*left, *right))
    elif name == "add" and isinstance(left, str | bytes) and isinstance(right, str | bytes):
        check_text(len(left) + len(right))
    elif name == "mul":
        items, count = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(items, tuple) and isinstance(count, int):
            check_list(items, count)
        elif isinstance(items, str | bytes) and isinstance(count, int):
            check_text(len(items) * count)
    elif name == "mod" and isinstance(left, str):
        specs = _PERCENT_SPEC.findall(left)
        for spec in specs:
            check_format(spec)
        if isinstance(right, tuple) and any(spec.endswith("*") for spec in specs):  # widths among the values
            check_text(max((abs(value) for value in right[:-1] if isinstance(value, int)), default=0))


def check_format(spec: str) -> None:
    for digits in _WIDTH_OR_PRECISION.findall(spec):
        check_text(float(digits))  # int() refuses thousands of digits


def check_text(length: float) -> None:
    if length > MAX_ELEMENTS:
        message = f"this string would have more than {MAX_ELEMENTS:,} characters"
        fail("too-large", message, "make it shorter, or build it outside the kernel")


def _has_too_many_bits(name: str, left: int, right: int) -> bool:
    if left == 0 or right == 0:
        return False
    if name == "mul":
        return left.bit_length() + right.bit_length() - 1 > MAX_BITS
    if name == "shl":
        return right > 0 and left.bit_length() + right > MAX_BITS
    return name == "pow" and abs(left) > 1 and right >= MAX_BITS / math.log2(abs(left))
