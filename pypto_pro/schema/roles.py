"""What an operation does to the memory behind each tile, pointer or struct that it takes.

The role stands in the signature, as in `def axpy(out: InOut[Tile], src: Tile, ...)`. An operand without one is read.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import Annotated, TypeVar


class Role(Enum):
    IN = auto()
    OUT = auto()
    """Written, though perhaps only in part."""
    IN_OUT = auto()
    SCRATCH = auto()
    """Overwritten with nothing of use. What it held does not matter."""
    HANDLE = auto()
    """Only its address or valid shape is used."""
    OUT_HANDLE = auto()
    """Its address or valid shape is changed, and its memory is left alone."""

    @property
    def reads(self) -> bool:
        return self in (Role.IN, Role.IN_OUT)

    @property
    def writes(self) -> bool:
        return self in (Role.OUT, Role.IN_OUT, Role.SCRATCH)


class State(Enum):
    """What operations share without naming it as an operand. The value is its name in messages."""

    CTRL = "CTRL"
    VECTOR_MASK = "the mask of pl.set_vec_mask"
    MASK_MODE = "the mode of pl.set_vec_mask"
    SQUEEZE_COUNT = "the count of squeezed bytes"
    SSBUF = "the buffer of pl.ssbuf_store"


_Operand = TypeVar("_Operand")
Out = Annotated[_Operand, Role.OUT]
InOut = Annotated[_Operand, Role.IN_OUT]
Scratch = Annotated[_Operand, Role.SCRATCH]
Handle = Annotated[_Operand, Role.HANDLE]
OutHandle = Annotated[_Operand, Role.OUT_HANDLE]
