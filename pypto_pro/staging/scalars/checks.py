"""Rules on values. The compiler checks constants, and the CPU target checks the rest."""

from __future__ import annotations

from pypto_pro import ir
from pypto_pro.core.dtypes import BF16, F32, I32, U64
from pypto_pro.staging.builder import builder, fail, span_of
from pypto_pro.staging.constants import shown
from pypto_pro.staging.scalars import conversions
from pypto_pro.staging.scalars.base import Integer, Number, Scalar, as_expr, dtype_of, known
from pypto_pro.staging.scalars.conditions import is_between, truth

REQUIRE = "pl._require"
"""The operation that `require` adds to the IR."""


def require(
    condition: bool | Scalar,
    kind: str,
    message: str,
    *values: Number,
    help: str = "",
    at: str = "",
    finding: str = "bad-operand",
) -> None:
    """State a rule once, for constants and run-time values alike. Each `{}` in `message` shows one of `values`.

    If `condition` is known to be false, that is an error of this `kind`. If only the run will tell, the CPU target
    reports `finding` there, and the device does nothing.
    """
    outcome = truth(condition)
    if outcome is True:
        return
    numbers = [known(value) for value in values]
    if outcome is False:
        texts = ["a run-time value" if isinstance(number, Scalar) else shown(number) for number in numbers]
        is_for_sanitizer = builder().sanitizes and finding in ("outside-tensor", "outside-tile")
        fail(finding if is_for_sanitizer else kind, message.format(*texts), help, at=at)
    printed = [number for number in numbers if isinstance(number, Scalar)]
    format = message.replace("%", "%%").format(*map(_in_printf, numbers))
    if help:
        format += "; " + help.replace("%", "%%")
    check_at_run_time(outcome, finding, format, printed, at=at)


def require_range(name: str, number: Integer, low: Integer, high: Integer, *, at: str = "") -> None:
    message = name + " must be in [{}, {}], got {}"
    require(is_between(number, low, high), "out-of-range", message, low, high, number, at=at)


def require_32_bits(name: str, number: Integer, *, at: str = "", help: str = "") -> None:
    """For an operand that an instruction cuts to 32 bits, before the CPU target's own checks see it."""
    if dtype_of(number).bits > 32:
        fits = is_between(conversions.widen(number), *I32.limits)
        require(fits, "out-of-range", name + " has 32 bits, and {} does not fit", number, help=help, at=at)


def check_at_run_time(condition: bool | Scalar, kind: str, format: str, values: list[Scalar], *, at: str = "") -> None:
    """`format` is printf's, with `%lld`, `%llu` for UINT64, and any conversion of a double."""
    printable = [conversions.convert(value, F32) if value.dtype is BF16 else value for value in values]
    operands = (as_expr(condition), ir.Pack(tuple(value.expr for value in printable)))
    options = {"kind": ir.Const(kind), "message": ir.Const(format)}
    span = span_of(at)
    builder().block.append(ir.Assign((), ir.Call(REQUIRE, operands, options, None, span), span))


def is_requirement(statement: ir.Statement) -> bool:
    """Whether it is one of those checks, which do nothing on the device."""
    call = ir.call_in(statement)
    return call is not None and call.op == REQUIRE


def _in_printf(number: Number) -> str:
    """A constant's own text, or the conversion that prints a run-time value."""
    if not isinstance(number, Scalar):
        return shown(number)
    if number.dtype.is_float():
        return "%.9g"
    return "%llu" if number.dtype is U64 else "%lld"
