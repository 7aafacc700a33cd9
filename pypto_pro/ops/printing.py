"""Printing and assertions. The device prints after the kernel has ended; the CPU target, to `sys.stdout`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from pypto_pro import ir
from pypto_pro.core.dtypes import F32, I64, U32, U64
from pypto_pro.schema import Code, Form, Handle, Operand, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail, site, span_of
from pypto_pro.staging.flow import when
from pypto_pro.staging.scalars import Number, Scalar, is_integer
from pypto_pro.staging.values import Pointer, describe

__all__ = ["printf", "pto_assert", "trap"]

_CONVERSION = re.compile(r"(%%|%[-+ #0]*\d{0,3}(?:\.\d{1,2})?.?)", re.DOTALL)


@macro(aliases={"fmt": "format_str"})
def printf(format_str: str, *args: Number | Pointer, loc: bool = False) -> None:
    """Print as C does, with flags, width and precision: `%d %i %u %x` for integers, `%f` for numbers, `%p`, `%%`.

    The device has no `%e` or `%g`. `loc=True` puts the file and line in front.
    """
    _write(location() * loc + format_str, args)


@macro(aliases={"fmt": "format_str", "cond": "condition"})
def pto_assert(condition: Number, format_str: str | None = None, *args: Number | Pointer, loc: bool = False) -> None:
    """If `condition` is false, print it and the message, and go on. The CPU target also raises `failed-assertion`."""
    if args and format_str is None:
        fail("bad-call", f"{site().name} got values to print, but no format", at="args")
    span = span_of("condition")
    source = span.text[span.column : span.end_column]
    failure = f"Assertion failed: {literal(source)}"
    message = f"{location() * loc}{failure}{': ' + format_str if format_str else ''}"
    with when(scalars.negate(scalars.truth(condition))):
        _write(message.removesuffix("\n") + "\n", args)
        report, values = _as_finding(format_str or "", args)
        report = f"assertion failed: {literal(source)}{': ' + report if report else ''}"
        scalars.check_at_run_time(False, "failed-assertion", report, values, at="condition")


@macro()
def trap() -> None:
    """End this core's work, as `return` in the kernel does. Other cores go on, and the host sees no error."""
    builder().block.append(ir.Jump("trap", span_of()))


def literal(text: str) -> str:
    """A format that prints `text` as it is."""
    return text.replace("%", "%%")


def location() -> str:
    return literal(f"[{os.path.basename(builder().span.file)}:{builder().span.line}] ")


def _as_finding(format: str, args: Sequence[Number | Pointer]) -> tuple[str, list[Scalar]]:
    """A checked format and its values, as `check_at_run_time` takes them."""
    pieces, remaining = _CONVERSION.split(format.removesuffix("\n")), iter(args)
    values = []
    for position in range(1, len(pieces), 2):
        if pieces[position] == "%%":
            continue
        conversion, value = _converted(pieces[position], next(remaining))
        if isinstance(value, Pointer):
            pieces[position] = "a pointer"
            continue
        is_unsigned = conversion[-1] in "ux"
        pieces[position] = f"{conversion[:-1]}ll{conversion[-1]}" if is_unsigned else conversion
        values.append(scalars.convert(value, U64) if is_unsigned else value)
    return "".join(pieces), values


def _write(format: str, args: Sequence[Number | Pointer]) -> None:
    if "\0" in format:
        fail("bad-value", "a format cannot contain a NUL character", at="format_str")
    pieces = _CONVERSION.split(format)
    wanted = sum(piece != "%%" for piece in pieces[1::2])
    if wanted != len(args):
        fail("bad-call", f"the format takes {wanted} values, but {len(args)} are given", at="format_str")
    text, remaining = "", iter(args)
    values: list[Scalar | Pointer] = []
    for position, piece in enumerate(pieces):
        if position % 2 == 0 or piece == "%%":
            text += piece
            continue
        conversion, value = _converted(piece, next(remaining))
        if isinstance(value, Scalar) and value.dtype is U64:
            _print(values, format=text)
            _write_wide(conversion, value)
            text, values = "", []
        else:
            text, values = text + conversion, [*values, value]
    _print(values, format=text)


def _converted(conversion: str, value: Number | Pointer) -> tuple[str, Scalar | Pointer]:
    """A conversion that the device's printf has, and the value as the type that it reads."""
    flags, letter = conversion[:-1], conversion[-1]
    if letter not in "diuxfp" or not flags:
        help = "use %d, %i, %u, %x, %f or %p"
        if letter in "eEgG":
            help += "; a precision, as in %.12f, shows a small number"
        fail("bad-value", f"the device cannot print {conversion!r}", help, at="format_str")
    if isinstance(value, Pointer) != (letter == "p") or (letter in "diux" and not is_integer(value)):
        fail("wrong-type", f"{conversion} cannot print {describe(value)}", at="args")
    if isinstance(value, Pointer):
        return f"{flags}lld", value
    if letter == "f":
        return conversion, scalars.convert(value, F32)
    dtype = scalars.dtype_of(value)
    if letter in "di" and dtype is not U64:
        return f"{flags}lld", scalars.convert(value, I64)
    return flags + ("x" if letter == "x" else "u"), scalars.convert(value, U64 if dtype.bits == 64 else U32)


def _write_wide(conversion: str, value: Scalar) -> None:
    """The device has no unsigned 64-bit conversions, so a large value goes in two parts, without its width."""
    is_small = scalars.binary("le", value, U32.limits[1])
    with when(is_small):
        _print([scalars.convert(value, U32)], format=conversion)
    with when(scalars.negate(is_small)):
        if conversion.endswith("x"):
            words = [scalars.convert(value >> 32, U32), scalars.convert(value, U32)]
            _print(words, format="0x" * ("#" in conversion) + "%x%08x")
        else:
            _print([scalars.convert(value // 10, I64), scalars.convert(value % 10, U32)], format="%lld%u")


def _write_print(code: Code, values: Operand, format: Operand) -> None:
    def argument(value: Operand) -> str:
        if value.type in (F32, U32):
            return value.text
        return f"(long long){value:()}" if value.type is I64 else f"(long long)(uint64_t){value:()}"

    if format.value:
        code(f"PYPTO_PRINTF({', '.join([format.text, *map(argument, values.items)])})")


@kernel_op(Form(_write_print), prints=True)
def _print(values: Handle[Sequence[Scalar | Pointer]], *, format: str) -> None: ...
