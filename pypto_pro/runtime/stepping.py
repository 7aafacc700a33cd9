"""Pauses launches on the CPU target before each instruction, and shows it to a Python function.

The names here are those of backend_cce/host/include/model/instruction.h, which explains them.
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple

from backend_cce.source import KernelSource
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.machine import Core
from pypto_pro.runtime import model_interface

# The members of the model's enums, in order.
_CATEGORIES = (
    *("vector", "assignment", "scope", "tile", "transfer"),
    *("matmul", "scalar", "sync", "simt", "breakpoint"),
)
_PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")
_KINDS = ("register", "mask", "unalign", "memory", "tile", "tensor", "number", "variable")
SPACES = ("UB", "L1", "L0A", "L0B", "L0C", "Bias", "Scaling", "ScaleLeft", "ScaleRight", "SSBuffer", "Global")
TYPES = (
    *("S8", "U8", "S16", "U16", "S32", "U32", "S64", "U64", "F16", "BF16", "F32"),
    *("E4M3", "E5M2", "E8M0", "HiF8", "E2M1x2", "E1M2x2", "S4x2", "U4x2", None),
)
_READ = 1
_WRITTEN = 2
_KINDS_ON_THE_HOST = ("register", "mask", "unalign", "variable")


class Operand(NamedTuple):
    kind: str
    is_read: bool
    is_written: bool
    type: str | None
    space: str
    value: int
    size: int
    name: str
    shape: tuple[int, ...]
    valid_shape: tuple[int, ...]
    contents: bytes
    """What a variable or any kind of register holds before the instruction."""


class Instruction(NamedTuple):
    opcode: str
    category: str
    pipe: str
    type: str | None
    size: int
    operands: tuple[Operand, ...]
    """All but the numbers."""
    numbers: dict[str, int]
    core: Core
    block: int
    subblock: int
    cpp_line: int
    span: Span


class Pause:
    """A launch that is about to carry out `instruction`."""

    def __init__(self, model: ctypes.CDLL, status: model_interface.Status, source: KernelSource):
        self._model = model
        self._status = status
        self.instruction = _copy_instruction(status.instruction.contents, source)

    def read(self, space: str, offset: int, size: int) -> tuple[bytes, list[bool]]:
        """Bytes of the core's own memory, and whether each is known to be undefined."""
        data = ctypes.create_string_buffer(size)
        marks = ctypes.create_string_buffer(size)
        place = SPACES.index(space), self.instruction.subblock, ctypes.c_int64(offset), ctypes.c_int64(size)
        self._model.pypto_read.restype = ctypes.c_bool
        if not self._model.pypto_read(ctypes.byref(self._status), *place, data, marks):
            raise ValueError(f"no paused core has bytes {offset} to {offset + size - 1} of {space}")
        return data.raw, [mark != 0 for mark in marks.raw]


Visitor = Callable[[Pause], None]

visitor: ContextVar[Visitor | None] = ContextVar("visitor", default=None)


@contextlib.contextmanager
def each_instruction(visit: Visitor) -> Iterator[None]:
    """Launches in the block call `visit` before each instruction. If it raises, the launch is abandoned."""
    token = visitor.set(visit)
    try:
        yield
    finally:
        visitor.reset(token)


def _copy_instruction(given: model_interface.Instruction, source: KernelSource) -> Instruction:
    operands = [_copy_operand(each) for each in given.operands[: given.count]]
    return Instruction(
        opcode=given.opcode.decode(),
        category=_CATEGORIES[given.category],
        pipe=_PIPES[given.pipe],
        type=TYPES[given.type],
        size=given.bytes,
        operands=tuple(each for each in operands if each.kind != "number"),
        numbers={each.name: each.value for each in operands if each.kind == "number"},
        core=Core.CUBE if given.is_cube else Core.VECTOR,
        block=given.block,
        subblock=given.subblock,
        cpp_line=given.line,
        span=source.spans.get(given.line, source.span),
    )


def _copy_operand(given: model_interface.Operand) -> Operand:
    kind = _KINDS[given.kind]
    return Operand(
        kind=kind,
        is_read=bool(given.role & _READ),
        is_written=bool(given.role & _WRITTEN),
        type=TYPES[given.type],
        space=SPACES[given.space],
        value=given.value,
        size=given.bytes,
        name=(given.name or b"").decode(),
        shape=tuple(given.shape),
        valid_shape=tuple(given.valid_shape),
        contents=ctypes.string_at(given.value, given.bytes) if kind in _KINDS_ON_THE_HOST else b"",
    )
