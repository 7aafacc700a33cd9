"""What a call can name besides a declared operation. Each is pure and has one result."""

from __future__ import annotations

from enum import Enum


class Builtin(str, Enum):
    """Each row is the name in IR text and the number of operands. A member equals its name."""

    # Scalar operators. Both operands have one dtype, but ADD also moves a pointer by elements.
    ADD = "add", 2
    SUB = "sub", 2
    MUL = "mul", 2
    DIV = "div", 2
    """As in C: an integer quotient is rounded toward zero."""
    REM = "rem", 2
    FLOORDIV = "floordiv", 2
    """As in Python: the quotient is rounded down."""
    MOD = "mod", 2
    MIN = "min", 2
    MAX = "max", 2
    NEG = "neg", 1

    AND = "and", 2
    OR = "or", 2
    XOR = "xor", 2
    SHL = "shl", 2
    SHR = "shr", 2
    INVERT = "invert", 1

    EQ = "eq", 2
    NE = "ne", 2
    LT = "lt", 2
    LE = "le", 2
    GT = "gt", 2
    GE = "ge", 2

    ALL = "all", 2
    """Logical `and`. Like ANY, it evaluates the second operand only if the first does not decide."""
    ANY = "any", 2
    NOT = "not", 1

    SELECT = "select", 3
    """`select(condition, a, b)` chooses between two scalars."""
    CAST = "cast", 1
    """Converts a scalar to the call's type, or reinterprets a pointer or a register."""
    PICK = "pick", 2
    """`pick(index, [a, b, ...])`. It may need a table in C++, so it is a statement of its own."""
    INDEX = "index", 2
    """`index(subscript, length)` is the subscript, which the CPU target checks against the length."""
    TRIPS = "trips", 1
    """A count as the 16-bit bound of a vector loop."""
    DATA = "data", 1
    """The pointer to a tile's first element."""
    CURSOR = "cursor", 1
    """A pointer that its instruction advances. `place_cursors` replaces it with a variable."""
    IS_NULL = "is_null", 1
    """Whether an optional tensor was left out of the launch."""

    arity: int

    def __new__(cls, name: str, arity: int) -> Builtin:
        member = str.__new__(cls, name)
        member._value_ = name
        member.arity = arity
        return member

    def __str__(self) -> str:
        return str(self.value)


BUILTINS: dict[str, Builtin] = {builtin.value: builtin for builtin in Builtin}
COMPARISONS = (Builtin.EQ, Builtin.NE, Builtin.LT, Builtin.LE, Builtin.GT, Builtin.GE)
FLOORED_DIVISIONS = (Builtin.FLOORDIV, Builtin.MOD)
