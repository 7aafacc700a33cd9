"""The classes of run-time values and scalars, and how they relate to Python's numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, cast

from pypto_pro import ir
from pypto_pro.core.dtypes import BOOL, F32, I64, U64, DataType
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.constants import shown
from pypto_pro.staging.scalars import arithmetic

LARGEST_SIZE = 2**40
"""No extent, count or id is larger: it is more bytes than a device has."""
_LONGEST_REPEATED = 8
"""The nodes of an expression that may be written out twice."""


@dataclass(frozen=True)
class Value:
    """One value of the IR."""

    noun: ClassVar[str]
    expr: ir.Expr

    def __bool__(self) -> bool:
        raise TypeError(f"{self.noun} has no truth value until the kernel runs")


def _operator(name: str, reflected: bool = False) -> Callable[[Scalar, Number], Any]:
    def apply(self: Scalar, other: Number) -> Any:
        left, right = (other, self) if reflected else (self, other)
        return arithmetic.binary(name, left, right)

    return apply


@dataclass(frozen=True)
class Scalar(Value):
    """A number that is known only at run time."""

    noun = "a run-time scalar"
    non_negative: bool = field(default=False, compare=False)
    """Known not to be negative, so that C's division serves for Python's."""
    at_most: int = field(default=LARGEST_SIZE, compare=False)
    """A bound on it, if it is non-negative. The default suits sizes and ids."""
    factor: int = field(default=1, compare=False)
    """A power of two that is known to divide it."""
    is_loaded: bool = field(default=False, compare=False)
    """It was read from memory, and no arithmetic has touched it since."""
    is_plain_count: bool = field(default=False, compare=False)
    """It is one of some constants, none negative. Like them, it goes with a UINT64 whatever its own type is."""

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


def dtype_of(number: Number) -> DataType:
    """Literals are 64-bit integers and FP32."""
    if isinstance(number, Scalar):
        return number.dtype
    if isinstance(number, bool):
        return BOOL
    if isinstance(number, float):
        return F32
    if not -(2**63) <= number < 2**64:
        fail("out-of-range", f"{shown(number)} must be representable in 64 bits to be used at run time")
    return I64 if number < 2**63 else U64


def as_expr(number: Number) -> ir.Expr:
    if isinstance(number, Scalar):
        return number.expr
    # A float literal keeps all its digits, so that it is rounded once, to the type that it ends up with.
    return ir.Const(number, dtype_of(number))


def known(number: object) -> Any:
    """A typed constant as the Python number that it holds; anything else unchanged."""
    if isinstance(number, Scalar) and isinstance(number.expr, ir.Const):
        return number.expr.value
    return number


def is_integer(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, Scalar) and not value.dtype.is_float())


def saved(number: Any, name: str) -> Any:
    """The same value, worked out once into a variable called `name`. A constant comes as a Python number."""
    number = known(number)
    if isinstance(number, Scalar) and not isinstance(number.expr, ir.Var):
        return replace(number, expr=builder().save(number.expr, name))
    return number


def shareable(value: Any) -> Any:
    """The same value, fit to be used twice. A long expression is saved, or nesting would double its text."""
    if isinstance(value, Scalar) and len(ir.parts(value.expr)) > _LONGEST_REPEATED:
        return replace(value, expr=builder().save(value.expr, "operand"))
    return value
