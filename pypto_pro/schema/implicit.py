"""How a macro says that the compiler, and not the kernel's author, wants an instruction."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from pypto_pro import ir
from pypto_pro.schema.op import IMPLICIT
from pypto_pro.staging.destination import Destination
from pypto_pro.staging.values import Reg

IS_IMPLICIT: ContextVar[bool] = ContextVar("implicit", default=False)


@contextmanager
def implicit() -> Iterator[None]:
    """The pure register operations that are built in here are the compiler's own.

    One whose result goes unused is dropped. One that depends on nothing in its vector function, such as a fixed mask
    or a constant, is made once for the whole function if a register is free. None is advised on its mask's width.
    """
    token = IS_IMPLICIT.set(True)
    try:
        yield
    finally:
        IS_IMPLICIT.reset(token)


def is_building_implicitly() -> bool:
    return IS_IMPLICIT.get()


def is_implicit(statement: ir.Statement) -> bool:
    if not isinstance(statement, ir.Assign) or not isinstance(statement.value, ir.Call):
        return False
    return IMPLICIT in statement.value.options


def made_explicit(statement: ir.Statement) -> ir.Assign:
    assert isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Call)
    options = {name: value for name, value in statement.value.options.items() if name != IMPLICIT}
    return replace(statement, value=replace(statement.value, options=options))


@dataclass(frozen=True)
class InPlace(Destination):
    """The call writes the very register that it accumulates on, which saves a copy."""


def in_place(register: Reg) -> InPlace:
    """As a call's `destination`: `register` is the macro's own, and its old value has no further use."""
    return InPlace(("scratch",), (register,))
