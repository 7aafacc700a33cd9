"""Refuses a kernel that is too large before the time and memory to translate it have been spent."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable
from typing import Any

from pypto_pro.frontend.captured import run_python
from pypto_pro.staging.builder import fail
from pypto_pro.staging.constants import is_number_table

MAX_CALL_DEPTH = 40
MAX_ELEMENTS = 1_000_000
"""Of a list of constant numbers, or a string, that the kernel itself builds."""
MAX_PARTS = 100_000
"""Of any other list, with those of the lists in it. Each assignment looks at them all."""
MAX_BITS = 1_000_000
"""Of an integer that it works out at compile time."""

_USE_A_LOOP = "loop with pl.range, which is not unrolled, or keep the data in a tensor"
_WIDTH_OR_PRECISION = re.compile(r"[1-9][0-9]*")
_PERCENT_SPEC = re.compile(r"%[-+ #0-9.]*.", re.DOTALL)


def check_length(length: int) -> None:
    if length > MAX_ELEMENTS:
        fail("too-large", f"this list would have more than {MAX_ELEMENTS:,} elements", _USE_A_LOOP)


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
            fail("too-large", message, _USE_A_LOOP)
        pending += [item for item in inner if isinstance(item, tuple) and not is_number_table(item)]


def as_tuple(iterable: Any) -> tuple[Any, ...]:
    """`tuple(iterable)` at compile time. The iterable may be endless."""
    items: tuple[Any, ...] = run_python(_up_to_limit, iterable)
    check_length(len(items))
    return items


def check_range(value: object) -> None:
    """For an argument of a builtin that may make a list of it, or walk it."""
    if isinstance(value, range) and value[MAX_ELEMENTS:]:  # len() overflows on a long one
        fail("too-large", f"this range has more than {MAX_ELEMENTS:,} elements", _USE_A_LOOP)


def _up_to_limit(iterable: Iterable[object]) -> tuple[object, ...]:
    return tuple(itertools.islice(iterable, MAX_ELEMENTS + 1))


def check_operator(name: str, left: object, right: object) -> None:
    """Before Python works out `left <name> right`."""
    if isinstance(left, int) and isinstance(right, int):
        if _has_too_many_bits(name, left, right):
            fail("too-large", f"this integer would have more than {MAX_BITS:,} bits", "a kernel's integers have 64")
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
        for spec in _PERCENT_SPEC.findall(left):
            check_format(spec)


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
