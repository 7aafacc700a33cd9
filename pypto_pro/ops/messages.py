"""What Python's `print` and `assert` become: a probe on the CPU target, and printf where the device can do it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pypto_pro.core.dtypes import BOOL
from pypto_pro.ops import probing
from pypto_pro.ops.printing import literal, printf, pto_assert
from pypto_pro.schema.lanes import loop_mask
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.flow import when
from pypto_pro.staging.probes import Assertion, Field, Message, Print
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Mask, describe, is_static

_PRINTF_SPEC = re.compile(r"(?P<align>[<>]?)(?P<flags>[+ ]?#?0?)(?P<size>\d{0,3}(?:\.\d{1,2})?)(?P<letter>[dxf]?)")
"""The format specs of Python's that printf has too."""


class _Number(NamedTuple):
    conversion: str
    """printf's. If it is empty, the value is printed as True or False."""
    value: Scalar


_Piece = str | _Number


class _Unprintable(Exception):
    """Its text completes "the device cannot ..."."""


def print_message(message: Message) -> None:
    probe = Print(span=builder().span, message=message)
    probing.add_probe(probe, _values(message))
    try:
        pieces = _for_device(message, "print")
    except _Unprintable as problem:
        help = "remove it before running on an NPU. There, pl.dump_data prints a tile or a tensor"
        probe.device_error = probing.device_error(str(problem), help)
        return
    with when(scalars.negate(probing.is_watched())):
        _print_on_device(pieces)


def assert_scalar(condition: bool | Scalar, message: Message) -> None:
    try:
        pieces = _for_device(message, "assert")
    except _Unprintable as problem:
        probe = Assertion(span=builder().span, message=message, device_error=probing.device_error(str(problem)))
        probing.add_probe(probe, _values(message), scalars.negate(condition))
        return
    format, values = _as_format(pieces)
    pto_assert(condition, format, *values)


def assert_mask(mask: Mask, message: Message) -> None:
    """It must be true in every lane, or in those of the innermost `vf.lanes` loop."""
    active = loop_mask()
    dtype = mask.dtype or (active.dtype if active else None)
    if dtype is None:
        help = "assert a comparison, or a mask that was made for one dtype"
        fail("wrong-type", "the width of this mask's lanes is not known", help)
    error = probing.device_error("assert in a vector function")
    probe = Assertion(span=builder().span, message=message, mask=mask, active=active, device_error=error)
    holds = probing.holds_in_lanes(mask, active, dtype.size)
    probing.add_probe(probe, (mask, active, _values(message)), scalars.negate(holds))


def _values(message: Message) -> tuple[object, ...]:
    return tuple(piece.value for piece in message if isinstance(piece, Field))


def _for_device(message: Message, action: str) -> list[_Piece]:
    if builder().scope or builder().in_simt:
        raise _Unprintable(f"{action} in a {'SIMT' if builder().in_simt else 'vector'} function")
    pieces: list[_Piece] = []
    for piece in message:
        if isinstance(piece, str):
            pieces.append(piece)
        elif piece.conversion and piece.spec:
            raise _Unprintable(f"print with both !{piece.conversion} and a format")
        else:
            pieces += _field_for_device(piece.value, piece.spec)
    if any("\0" in piece for piece in pieces if isinstance(piece, str)):
        raise _Unprintable("print a NUL character")
    return pieces


def _field_for_device(value: object, spec: str) -> Iterator[_Piece]:
    value = scalars.known(value)
    if isinstance(value, Scalar):
        yield _Number(_conversion(value, spec), value)
    elif is_static(value):  # an entry of a tuple
        yield repr(value)
    elif isinstance(value, tuple):
        yield "("
        for position, entry in enumerate(value):
            if position:
                yield ", "
            yield from _field_for_device(entry, "")
        yield ",)" if len(value) == 1 else ")"
    else:
        raise _Unprintable(f"print {describe(value)}")


def _conversion(value: Scalar, spec: str) -> str:
    if value.dtype is BOOL and not spec:
        return ""
    match = _PRINTF_SPEC.fullmatch(spec)
    if match is None or not _means_the_same(match, value):
        raise _Unprintable(f"print {describe(value)} with the format {spec!r}")
    letter = match["letter"] or ("f" if value.dtype.is_float() else "d")
    return f"%{'-' if match['align'] == '<' else ''}{match['flags']}{match['size']}{letter}"


def _means_the_same(spec: re.Match[str], value: Scalar) -> bool:
    if spec["align"] and "0" in spec["flags"]:
        return False
    if spec["letter"] == "x":  # Python prints a sign where C prints two's complement
        return value.dtype.is_unsigned_int() or scalars.is_non_negative(value)
    return bool(spec["letter"]) or "." not in spec["size"]


def _print_on_device(pieces: list[_Piece]) -> None:
    waiting: list[_Piece] = []
    for piece in pieces:
        if isinstance(piece, str) or piece.conversion:
            waiting.append(piece)
            continue
        _printf(waiting)
        waiting = []
        with when(piece.value):
            printf("True")
        with when(scalars.negate(piece.value)):
            printf("False")
    _printf(waiting)


def _printf(pieces: list[_Piece]) -> None:
    format, values = _as_format(pieces)
    printf(format, *values)


def _as_format(pieces: list[_Piece]) -> tuple[str, list[Scalar]]:
    format = "".join(literal(piece) if isinstance(piece, str) else piece.conversion or "%d" for piece in pieces)
    return format, [piece.value for piece in pieces if not isinstance(piece, str)]
