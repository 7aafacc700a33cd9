"""Scalar arithmetic with Python's meaning. Python numbers fold; anything else becomes an IR expression."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, cast

from pypto_pro import ir
from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, I64, U64, DataType
from pypto_pro.staging.bounds import LARGEST_SIZE, MOST_TRIPS, largest_result
from pypto_pro.staging.builder import builder, fail, span_of, warn
from pypto_pro.staging.constants import fit, holds, is_double, overflow_threshold, shown

REQUIRE = "pl._require"
"""The operation that `require` adds to the IR."""


@dataclass(frozen=True)
class Value:
    """One value of the IR."""

    noun: ClassVar[str]
    expr: ir.Expr

    def __bool__(self) -> bool:
        raise TypeError(f"{self.noun} has no truth value until the kernel runs")


def _operator(name: str, reflected: bool = False) -> Callable[[Scalar, Number], Any]:
    return lambda self, other: binary(name, other, self) if reflected else binary(name, self, other)


@dataclass(frozen=True)
class Scalar(Value):
    """A number that is known only at run time."""

    noun = "a run-time scalar"
    natural: bool = field(default=False, compare=False)
    """Known not to be negative, so that C's division serves for Python's."""
    at_most: int = field(default=LARGEST_SIZE, compare=False)
    """A bound on it, if it is natural. The default suits sizes and ids."""
    is_loaded: bool = field(default=False, compare=False)
    """It was read from memory, and no arithmetic has touched it since."""

    @property
    def dtype(self) -> DataType:
        return cast(DataType, self.expr.type)

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", True)
    __and__, __rand__ = _operator("and"), _operator("and", True)
    __or__, __ror__ = _operator("or"), _operator("or", True)
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", True)
    __rshift__, __rrshift__ = _operator("shr"), _operator("shr", True)


Number = int | float | Scalar
"""A constant or a run-time scalar."""
Integer = Annotated[int | Scalar, "integer"]
"""The same, if it is an integer."""

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": min,
    "max": max,
    **{name: getattr(operator, name) for name in _COMPARISONS},
}
_NEED_SIGNS = (*_COMPARISONS, "min", "max", "floordiv", "mod")
_BITWISE = ("and", "or", "xor", "shl", "shr")
_RIGHT_IDENTITY = {"add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "shr": 0, "mul": 1, "floordiv": 1}
_LEFT_IDENTITY = {"add": 0, "or": 0, "xor": 0, "mul": 1}


def dtype_of(number: Number) -> DataType:
    """Literals are 64-bit integers and FP32."""
    if isinstance(number, Scalar):
        return number.dtype
    if isinstance(number, bool | float):
        return BOOL if isinstance(number, bool) else F32
    if not -(2**63) <= number < 2**64:
        fail("out-of-range", f"{shown(number)} must be representable in 64 bits to be used at run time")
    return I64 if number < 2**63 else U64


def as_expr(number: Number) -> ir.Expr:
    # A float literal keeps all its digits here, so that it is rounded once, to the type that it ends up with.
    return number.expr if isinstance(number, Scalar) else ir.Const(number, dtype_of(number))


def known(number: object) -> Any:
    """A typed constant as the Python number that it holds; anything else unchanged."""
    return number.expr.value if isinstance(number, Scalar) and isinstance(number.expr, ir.Const) else number


def is_integer(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, Scalar) and not value.dtype.is_float())


def is_natural(number: Number) -> bool:
    number = known(number)
    if isinstance(number, Scalar):
        return number.natural or number.dtype.family in ("uint", "bool")
    return bool(number >= 0)


def upper_bound(number: Number) -> int | None:
    """Of an integer that is known not to be negative; otherwise None."""
    number = known(number)
    if not is_integer(number) or not is_natural(number):
        return None
    if not isinstance(number, Scalar):
        return int(number)
    highest = number.dtype.limits[1]
    return min(number.at_most, highest) if number.natural else highest


def bounded(expr: ir.Expr, bound: int | None) -> Scalar:
    """`expr`, whose exact value lies in [0, bound]. If that may not fit its type, nothing is known of it."""
    assert isinstance(expr.type, DataType)
    if bound is None or not expr.type.is_int() or bound > expr.type.limits[1]:
        return Scalar(expr)
    return Scalar(expr, natural=True, at_most=bound)


def loop_counter(counter: ir.Var, start: Integer, stop: Integer, step: Integer) -> Scalar:
    """The variable of a loop over `range(start, stop, step)`, with what that tells of it."""
    first, end, stride = map(upper_bound, (start, stop, step))
    if first is None or stride is None:
        return Scalar(counter)
    end = I64.limits[1] if end is None else min(end, I64.limits[1])
    return bounded(counter, max(min(first + stride * MOST_TRIPS, end - 1), 0))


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
        fail(kind, message.format(*texts), help, at=at)
    conversions = [_conversion(number.dtype) if isinstance(number, Scalar) else shown(number) for number in numbers]
    printed = [number for number in numbers if isinstance(number, Scalar)]
    format = message.replace("%", "%%").format(*conversions)
    if help:
        format += "; " + help.replace("%", "%%")
    check_at_run_time(outcome, finding, format, printed, at=at)


def check_at_run_time(condition: bool | Scalar, kind: str, format: str, values: list[Scalar], *, at: str = "") -> None:
    """`format` is printf's, with `%lld`, `%llu` for UINT64, and any conversion of a double."""
    printed = ir.Pack(tuple((convert(value, F32) if value.dtype is BF16 else value).expr for value in values))
    options = {"kind": ir.Const(kind), "message": ir.Const(format)}
    span = span_of(at)
    builder().block.append(ir.Assign((), ir.Call(REQUIRE, (as_expr(condition), printed), options, None, span), span))


def is_requirement(statement: ir.Statement) -> bool:
    """Whether it is one of those checks, which do nothing on the device."""
    return isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Call) and statement.value.op == REQUIRE


def is_between(number: Integer, low: Integer | None, high: Integer | None) -> bool | Scalar:
    """`low <= number <= high`, without the comparisons that cannot fail. None is no limit."""
    number, low, high = known(number), known(low), known(high)
    least = greatest = number
    if isinstance(number, Scalar):
        least, greatest = number.dtype.limits
        if (bound := upper_bound(number)) is not None:
            least, greatest = 0, bound
    result: bool | Scalar = True
    if low is not None and (isinstance(low, Scalar) or least < low):
        result = truth(binary("ge", number, low))
    if high is not None and (isinstance(high, Scalar) or greatest > high):
        result = logical("all", result, truth(binary("le", number, high)))
    return result


def require_range(name: str, number: Integer, low: Integer, high: Integer, *, at: str = "") -> None:
    message = name + " must be in [{}, {}], got {}"
    require(is_between(number, low, high), "out-of-range", message, low, high, number, at=at)


def is_multiple(number: Integer, unit: int) -> bool | Scalar:
    if unit & (unit - 1) == 0:
        return truth(binary("eq", number & (unit - 1), 0)) if unit > 1 else True
    return truth(binary("eq", number % unit, 0))


def is_whole(number: Number) -> bool | Scalar:
    """Only for the condition of `require`."""
    number = known(number)
    if not isinstance(number, Scalar):
        return float(number).is_integer()
    return Scalar(ir.Call("pl._is_whole", (_cast(number, F32).expr,), type=BOOL))


def convert(number: Number, dtype: DataType) -> Scalar:
    """The C cast. Since C leaves it undefined, a float whose whole part an integer type cannot hold is refused."""
    value = known(number)
    if not isinstance(value, Scalar) and not is_double(value):
        fail("out-of-range", f"{shown(value)} must be representable in {dtype.name}")
    if dtype.is_int() and not is_integer(value):
        _require_held(_whole_part_fits(value, dtype), value, dtype)
    return _cast(value, dtype)


def _cast(value: Number, dtype: DataType) -> Scalar:
    if not isinstance(value, Scalar):
        return Scalar(ir.Const(fit(value, dtype), dtype))
    if value.dtype is dtype:
        return value
    call = ir.Call(ir.Builtin.CAST, (value.expr,), type=dtype, span=builder().span)
    return bounded(call, upper_bound(value))


def stored(number: Number, dtype: DataType) -> Scalar:
    """The cast of a value that goes into memory. Its bits may be given with either sign, as in -1 or 0xFF."""
    result, value = convert(number, dtype), known(number)
    if dtype is BOOL or (dtype.is_int() and not is_integer(value)):
        return result
    # Arithmetic wraps in silence, and does so again where its result is stored.
    if isinstance(value, Scalar) and not (value.is_loaded or value.expr in builder().stable):
        return result
    if dtype.is_float():
        fits = _stays_finite(value, dtype)
    else:
        fits = is_between(cast(Integer, value), -(2 ** (dtype.bits - 1)), 2**dtype.bits - 1)
    if fits is False:
        message = f"{value} does not fit in {dtype.name}, and is stored as {known(result)}"
        warn("wrapped-constant", message, f"use a wider dtype, or write pl.const(..., pl.DT_{dtype.name}) to mean that")
    else:
        require(
            fits, "out-of-range", f"{{}} does not fit in {dtype.name}", value, help="convert it first if that is meant"
        )
    return result


def widen(number: Integer) -> Integer:
    """A Python integer, or a run-time one of 64 bits."""
    number = known(number)
    if isinstance(number, Scalar):
        return convert(number, I64)
    dtype_of(number)  # refuses more bits
    return int(number)


def convert_exactly(number: Number, dtype: DataType, at: str = "") -> Scalar:
    """The C cast, refusing a value that it would change by more than rounding."""
    value = known(number)
    if not isinstance(value, Scalar):
        is_held: bool | Scalar = holds(dtype, value)
    elif dtype.is_float():
        is_held = _stays_finite(value, dtype)
    elif is_integer(value):
        is_held = is_between(value, *dtype.limits)
    else:
        is_held = logical("all", _whole_part_fits(value, dtype), is_whole(value))
    _require_held(is_held, value, dtype, at)
    return _cast(value, dtype)


def _require_held(is_held: bool | Scalar, value: Number, dtype: DataType, at: str = "") -> None:
    help = ""
    if is_held is False and not dtype.is_float():
        help = "{} holds the whole numbers from {} to {}".format(dtype.name, *dtype.limits)
    require(is_held, "out-of-range", f"{{}} must be representable in {dtype.name}", value, help=help, at=at)


def _whole_part_fits(value: Number, dtype: DataType) -> bool | Scalar:
    low, high = dtype.limits
    if not isinstance(value, Scalar):
        return math.isfinite(value) and low <= int(value) <= high
    # FP32 holds `low` and `high + 1` exactly, but `low - 1` only for the narrow types.
    above = binary("gt", value, float(low - 1)) if abs(low) < 2**24 else binary("ge", value, float(low))
    return logical("all", above, binary("lt", value, float(high + 1)))


def _stays_finite(value: Number, dtype: DataType) -> bool | Scalar:
    """Whether it is as finite as a float of `dtype` as it is now."""
    if not isinstance(value, Scalar):
        return holds(dtype, value)
    if dtype not in (F16, BF16) or value.dtype in (F16, dtype):
        return True
    limit = overflow_threshold(dtype)
    if is_integer(value):
        return is_between(value, 1 - int(limit), int(limit) - 1)
    return Scalar(ir.Call("pl._stays_finite", (_cast(value, F32).expr, as_expr(limit)), type=BOOL))


def _conversion(dtype: DataType) -> str:
    if dtype.is_float():
        return "%.9g"
    return "%llu" if dtype is U64 else "%lld"


def promote(a: DataType, b: DataType) -> DataType:
    """The type in which two operands meet: the wider one, or the left one on a tie."""
    a, b = (I64 if dtype is BOOL else dtype for dtype in (a, b))
    if a.is_float() != b.is_float() or {a, b} == {F16, BF16}:
        return F32
    return b if b.bits > a.bits else a


def common_type(numbers: list[Number]) -> DataType:
    """The type of a variable that may hold any of them. On a tie a run-time value decides, not a literal."""
    result, *rest = (dtype_of(n) for n in sorted(numbers, key=lambda n: not isinstance(n, Scalar)))
    for dtype in rest:
        result = result if dtype is result else promote(result, dtype)
    if result is U64:
        return I64 if any(isinstance(number, int) and number < 0 for number in numbers) else U64
    if result.is_int():
        low, high = result.limits
        if any(dtype_of(number).limits[0] < low or dtype_of(number).limits[1] > high for number in numbers):
            return I64  # it takes both signs, as of INT32 and UINT32
    return result


def binary(name: str, a: Number, b: Number) -> Any:
    """`a <name> b`, for a name in OPERATORS."""
    _check_operands(name, a, b)
    if not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return _fold(name, a, b)
    if name in _COMPARISONS and _mixes_signs(a, b):
        return _compare_mixed(name, a, b)
    if name in ("min", "max") and _mixes_signs(a, b):
        return _choose_mixed(name, a, b)
    dtype = _operand_type(name, a, b)
    if name in ("floordiv", "mod") and _mixes_signs(a, b):
        a, b = convert_exactly(a, dtype), convert_exactly(b, dtype)
    if name in ("shl", "shr") and isinstance(known(b), Scalar):
        require_range(f"the count of a shift in {dtype.name}", cast(Scalar, b), 0, dtype.bits - 1)
    result = BOOL if name in _COMPARISONS else dtype
    left, right = convert(a, dtype), convert(b, dtype)
    if not isinstance(known(a), Scalar) and not isinstance(known(b), Scalar):
        return convert(_fold(name, known(left), known(right)), result)
    if dtype.is_int() and (simpler := _simplify(name, left, right)) is not None:
        return simpler
    if name in ("floordiv", "mod") and dtype.is_int() and is_natural(left) and _is_positive_constant(right):
        name = {"floordiv": "div", "mod": "rem"}[name]
    call = ir.Call(name, (left.expr, right.expr), type=result, span=builder().span)
    bounds = [upper_bound(left), upper_bound(right)]
    if name == "max" and dtype.is_int() and bounds.count(None) == 1:  # the other operand cuts off the negative values
        bounds = [dtype.limits[1] if bound is None else bound for bound in bounds]
    return bounded(call, largest_result(name, *bounds))


def unary(name: str, a: Scalar) -> Scalar:
    """`neg` or `invert`."""
    if name == "invert" and a.dtype.is_float():
        fail("wrong-type", "~ needs an integer, not a float")
    a = convert(a, promote(a.dtype, a.dtype))
    if isinstance(a.expr, ir.Const):
        return convert(getattr(operator, name)(a.expr.value), a.dtype)
    return Scalar(ir.Call(name, (a.expr,), type=a.dtype, span=builder().span))


def truth(number: Number) -> bool | Scalar:
    number = known(number)
    if not isinstance(number, Scalar):
        return bool(number)
    return number if number.dtype is BOOL else cast(Scalar, binary("ne", number, convert(0, number.dtype)))


def negate(condition: bool | Scalar) -> bool | Scalar:
    return (
        Scalar(ir.Call(ir.Builtin.NOT, (condition.expr,), type=BOOL))
        if isinstance(condition, Scalar)
        else not condition
    )


def logical(name: str, a: bool | Scalar, b: bool | Scalar) -> bool | Scalar:
    """`all` or `any` of two conditions. `b` is not evaluated once `a` has decided."""
    for constant, other in ((a, b), (b, a)):
        if isinstance(constant, bool):
            return other if constant == (name == "all") else constant
    return Scalar(ir.Call(name, (as_expr(a), as_expr(b)), type=BOOL))


def select(condition: bool | Scalar, a: Number, b: Number) -> Any:
    if isinstance(condition, bool):
        return a if condition else b
    dtype = common_type([a, b])
    if dtype is BOOL and (b is False or a is True):
        return logical("all", condition, truth(a)) if b is False else logical("any", condition, truth(b))
    args = condition.expr, convert(a, dtype).expr, convert(b, dtype).expr
    call = ir.Call(ir.Builtin.SELECT, args, type=dtype, span=builder().span)
    return bounded(call, largest_result("max", upper_bound(a), upper_bound(b)))


def _check_operands(name: str, a: Number, b: Number) -> None:
    if name in _BITWISE and not (is_integer(a) and is_integer(b)):
        fail("wrong-type", "bit operators need integers, not floats")
    right = known(b)
    if isinstance(right, Scalar):
        return
    if name in ("div", "floordiv", "mod") and right == 0:
        fail("bad-value", "division by zero")
    if name in ("shl", "shr") and right < 0:
        fail("bad-value", f"negative shift count {shown(right)}")


def _fold(name: str, a: Number, b: Number) -> Any:
    try:
        return OPERATORS[name](a, b)
    except (ArithmeticError, MemoryError) as problem:
        fail("python-error", f"evaluating this at compile time raised {type(problem).__name__}: {problem}")


def _mixes_signs(a: Number, b: Number) -> bool:
    """Whether no one integer type holds both."""
    may_be_negative = not (_is_never_negative(a) and _is_never_negative(b))
    return is_integer(a) and is_integer(b) and U64 in (dtype_of(a), dtype_of(b)) and may_be_negative


def _is_never_negative(number: Number) -> bool:
    """By its type, or as a constant. What else is known of a value must not decide a result's type."""
    number = known(number)
    return number.dtype.family in ("uint", "bool") if isinstance(number, Scalar) else bool(number >= 0)


def _compare_mixed(name: str, a: Number, b: Number) -> bool | Scalar:
    signed, outcome = (b, OPERATORS[name](0, -1)) if dtype_of(a) is U64 else (a, OPERATORS[name](-1, 0))
    unsigned = truth(binary(name, convert(a, U64), convert(b, U64)))
    if is_natural(signed):
        return unsigned
    return logical("any" if outcome else "all", truth(binary("lt" if outcome else "ge", signed, 0)), unsigned)


def _choose_mixed(name: str, a: Number, b: Number) -> Any:
    """The larger always fits UINT64, and the smaller INT64."""
    unsigned, signed = (a, b) if dtype_of(a) is U64 else (b, a)
    if name == "max":
        return binary("max", unsigned, convert(binary("max", signed, 0), U64))
    return binary("min", convert(binary("min", unsigned, I64.limits[1]), I64), signed)


def _operand_type(name: str, a: Number, b: Number) -> DataType:
    left, right = dtype_of(a), dtype_of(b)
    if left is right is BOOL and name in ("and", "or", "xor", "min", "max", "eq", "ne"):
        return BOOL
    dtype = promote(left, right)
    if U64 in (left, right) and dtype.is_int():
        has_wide_literal = any(isinstance(number, int) and dtype_of(number) is U64 for number in (a, b))
        return U64 if has_wide_literal or not _mixes_signs(a, b) else dtype
    if name in _NEED_SIGNS and {left.family, right.family} == {"int", "uint"}:
        signed, unsigned = (left, right) if left.is_signed_int() else (right, left)
        return signed if signed.bits > unsigned.bits else I64  # so that -1 stays below every unsigned value
    return F32 if name == "div" and not dtype.is_float() else dtype


def _simplify(name: str, a: Scalar, b: Scalar) -> Scalar | None:
    """Integer identities, which keep address arithmetic readable; and the shifts that C leaves undefined."""
    left, right = known(a), known(b)
    if isinstance(right, int) and _RIGHT_IDENTITY.get(name) == right:
        return a
    if isinstance(left, int) and _LEFT_IDENTITY.get(name) == left:
        return b
    if (name == "mul" and 0 in (left, right)) or (name == "mod" and right == 1):
        return convert(0, a.dtype)
    if name in ("shl", "shr") and isinstance(right, int) and right >= a.dtype.bits:
        keeps_sign = name == "shr" and a.dtype.is_signed_int()
        return cast(Scalar, a >> convert(a.dtype.bits - 1, a.dtype)) if keeps_sign else convert(0, a.dtype)
    return None


def _is_positive_constant(number: Scalar) -> bool:
    return isinstance(number.expr, ir.Const) and number.expr.value > 0
