"""What a form's text or function has to work with when its call is written out as C++."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Protocol

from pypto_pro.core.dtypes import BOOL, I4, I32, I64, U8, DataType, signed, unsigned
from pypto_pro.core.enums import MemorySpace
from pypto_pro.core.types import PointerType, RegType, Type

_BY_LABEL = {dtype.label: dtype for dtype in DataType}


def identifier(prefix: str, name: str) -> str:
    """A Python name in C++. The prefix keeps it clear of the device compiler's many short names and macros."""
    return f"{prefix}_" + "".join(c if c.isascii() and (c.isalnum() or c == "_") else f"_u{ord(c):04x}" for c in name)


def field_name(name: str) -> str:
    return identifier("f", name)


def register_type(dtype: DataType) -> str:
    """PTO has a `RegTensor` of neither INT4 nor `bool`."""
    return "vector_s4x2" if dtype is I4 else f"RegTensor<{(U8 if dtype is BOOL else dtype).ctype}>"


def pointer_type(type: PointerType) -> str:
    return f"{'__gm__' if type.space is MemorySpace.DDR else '__ubuf__'} {type.dtype.ctype}*"


@dataclass(frozen=True)
class Operand:
    """An argument or result as C++ text.

    In a format string, `{x}` is fit to be a function's argument and `{x:()}` to stand beside an operator.
    `{x:uint32}` casts a register, pointer or integer; `{x:u}` and `{x:i}` cast to the integers of its own width.
    A list stands in braces, or bare with `{x:*}`. A string is a literal, or a struct's field with `{x:field}`.
    """

    text: str
    type: Type | None = None
    value: Any = None
    """The constant, if it is one."""
    items: tuple[Operand, ...] = ()
    """The elements, if it is a list."""
    is_compound: bool = False

    @property
    def dtype(self) -> DataType:
        """Of a scalar; of the elements of a register, tile or pointer; or the value of a `dtype=` option."""
        found = next(x for x in (getattr(self.type, "dtype", None), self.type, self.value) if x is not None)
        assert isinstance(found, DataType)
        return found

    @property
    def ctype(self) -> str:
        return self.dtype.ctype

    @property
    def bits(self) -> int:
        """The lane width as instruction names give it, so 8 for the 4-bit types."""
        return self.dtype.size * 8

    def cast(self, dtype: DataType) -> Operand:
        """The same bytes of a register, the same address of a pointer, or the same value of an integer."""
        if isinstance(self.type, RegType):
            same = register_type(dtype) == register_type(self.dtype)
            return Operand(self.text if same else f"({register_type(dtype)}&){self:()}", RegType(dtype))
        if isinstance(self.type, PointerType):
            type = PointerType(dtype, self.type.space)
            same = dtype.ctype == self.ctype
            return replace(self, type=type) if same else Operand(f"({pointer_type(type)}){self:()}", type)
        if dtype is I32 and self.type is I64 and self.value is not None and abs(self.value) < 2**31:
            return replace(self, type=I32)  # the literal is an `int` already
        return self if dtype is self.type else Operand(f"({dtype.ctype}){self:()}", dtype)

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        if spec in ("", "()"):
            return f"({self.text})" if spec and self.is_compound else self.text
        if spec == "*":
            return ", ".join(item.text for item in self.items)
        if spec == "field":
            return field_name(self.value)
        if spec == "u":
            return self.cast(unsigned(self.dtype)).text
        if spec == "i":
            return self.cast(signed(self.dtype)).text
        return self.cast(_BY_LABEL[spec]).text


class Code(Protocol):
    """Where a form's function writes its instructions. Write a result last: it may be one of the operands."""

    def __call__(self, *statements: str) -> None:
        """Add statements, given without their semicolons."""

    def zeroing(self, instruction: str, *arguments: object) -> None:
        """Add a vector instruction, with MODE_ZEROING after these arguments."""

    def register(self, dtype: DataType, name: str) -> Operand:
        """A vector register that is free until the function returns."""

    def mask(self, name: str) -> Operand:
        """A mask register that is free until the function returns."""

    def unalign(self, name: str, *, stores: bool) -> Operand:
        """An unalign register that is free until the function returns."""

    def name(self, name: str) -> str:
        """An unused identifier, for a local that the function declares itself."""

    def constant(self, value: float, dtype: DataType) -> Operand:
        """A literal, rounded or wrapped to `dtype`."""

    def type(self, type: Type) -> str:
        """The C++ name of a type."""

    def include(self, header: str) -> None:
        """Have this half of the kernel include a header, given with its brackets."""
