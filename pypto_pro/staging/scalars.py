"""Scalar arithmetic with Python's meaning. Python numbers fold; anything else becomes an IR expression."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, cast

from pypto_pro import ir
from pypto_pro.dtypes import BF16, BOOL, F16, F32, I64, U64, DataType
from pypto_pro.staging.builder import builder, fail, warn
from pypto_pro.staging.constants import fit, holds, is_double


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
        fail("out-of-range", f"{number} must be representable in 64 bits to be used at run time")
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


def convert(number: Number, dtype: DataType) -> Scalar:
    """The C cast."""
    value = known(number)
    if not isinstance(value, Scalar):
        if not is_double(value) or (dtype.is_int() and not math.isfinite(value)):
            fail("out-of-range", f"{value} must be representable in {dtype.name}")
        return Scalar(ir.Const(fit(value, dtype), dtype))
    if value.dtype is dtype:
        return value
    natural = is_natural(value) and dtype.bits > value.dtype.bits
    return Scalar(ir.Call("cast", (value.expr,), type=dtype, span=builder().span), natural)


def stored(number: Number, dtype: DataType) -> Scalar:
    """The cast of a value that goes into memory. Its bits may be given with either sign, as in -1 or 0xFF."""
    result, value = convert(number, dtype), known(number)
    if isinstance(value, Scalar) or dtype is BOOL:
        return result
    if not (holds(dtype, value) if dtype.is_float() else -(2 ** (dtype.bits - 1)) <= int(value) < 2**dtype.bits):
        message = f"{value} does not fit in {dtype.name}, and is stored as {known(result)}"
        warn("wrapped-constant", message, f"use a wider dtype, or write pl.const(..., pl.DT_{dtype.name}) to mean that")
    return result


def widen(number: Integer) -> Integer:
    """A Python integer, or a run-time one of 64 bits."""
    number = known(number)
    return convert(number, I64) if isinstance(number, Scalar) else int(number)


def convert_exactly(number: Number, dtype: DataType, at: str = "") -> Scalar:
    """The C cast, refusing a constant that it would change by more than rounding."""
    value = known(number)
    if not isinstance(value, Scalar) and not holds(dtype, value):
        limits = (
            "" if dtype.is_float() else "{} holds the whole numbers from {} to {}".format(dtype.name, *dtype.limits)
        )
        fail("out-of-range", f"{value} must be representable in {dtype.name}", limits, at=at)
    return convert(number, dtype)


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
    return result


def binary(name: str, a: Number, b: Number) -> Any:
    """`a <name> b`, for a name in OPERATORS."""
    _check_operands(name, a, b)
    if not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return _fold(name, a, b)
    if name in _COMPARISONS and _mixes_signs(a, b):
        return _compare_mixed(name, a, b)
    dtype = _operand_type(name, a, b)
    result = BOOL if name in _COMPARISONS else dtype
    left, right = convert(a, dtype), convert(b, dtype)
    if not isinstance(known(a), Scalar) and not isinstance(known(b), Scalar):
        return convert(_fold(name, known(left), known(right)), result)
    if dtype.is_int() and (simpler := _simplify(name, left, right)) is not None:
        return simpler
    if name in ("floordiv", "mod") and dtype.is_int() and is_natural(left) and _is_positive_constant(right):
        name = {"floordiv": "div", "mod": "rem"}[name]
    call = ir.Call(name, (left.expr, right.expr), type=result, span=builder().span)
    return Scalar(call, dtype is I64 and _stays_natural(name, is_natural(left), is_natural(right)))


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
    return Scalar(ir.Call("not", (condition.expr,), type=BOOL)) if isinstance(condition, Scalar) else not condition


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
    return Scalar(ir.Call("select", args, type=dtype, span=builder().span), is_natural(a) and is_natural(b))


def _check_operands(name: str, a: Number, b: Number) -> None:
    if name in _BITWISE and not (is_integer(a) and is_integer(b)):
        fail("wrong-type", "bit operators need integers, not floats")
    right = known(b)
    if isinstance(right, Scalar):
        return
    if name in ("div", "floordiv", "mod") and right == 0:
        fail("bad-value", "division by zero")
    if name in ("shl", "shr") and right < 0:
        fail("bad-value", f"negative shift count {right}")


def _fold(name: str, a: Number, b: Number) -> Any:
    try:
        return OPERATORS[name](a, b)
    except (ArithmeticError, MemoryError) as problem:
        fail("python-error", f"evaluating this at compile time raised {type(problem).__name__}: {problem}")


def _mixes_signs(a: Number, b: Number) -> bool:
    """Whether no one integer type holds both."""
    may_be_negative = not (is_natural(a) and is_natural(b))
    return is_integer(a) and is_integer(b) and U64 in (dtype_of(a), dtype_of(b)) and may_be_negative


def _compare_mixed(name: str, a: Number, b: Number) -> bool | Scalar:
    signed, outcome = (b, OPERATORS[name](0, -1)) if is_natural(a) else (a, OPERATORS[name](-1, 0))
    unsigned = truth(binary(name, convert(a, U64), convert(b, U64)))
    return logical("any" if outcome else "all", truth(binary("lt" if outcome else "ge", signed, 0)), unsigned)


def _operand_type(name: str, a: Number, b: Number) -> DataType:
    left, right = dtype_of(a), dtype_of(b)
    if left is right is BOOL and name in ("and", "or", "xor", "min", "max", "eq", "ne"):
        return BOOL
    dtype = promote(left, right)
    if U64 in (left, right) and dtype.is_int() and is_natural(a) and is_natural(b):
        return U64
    if name in _COMPARISONS and {left.family, right.family} == {"int", "uint"}:
        return I64  # so that -1 stays below every unsigned value of 32 bits or fewer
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


def _stays_natural(name: str, left: bool, right: bool) -> bool:
    if name in ("max", "and"):
        return left or right
    if name in ("mod", "rem"):
        return right
    return name in ("add", "mul", "div", "floordiv", "shr", "min") and left and right
