"""Python frames for a halted kernel and the functions that are inlined in it.

pdb and other debuggers take only real frames. So each is that of a line of code which does nothing, and which is
compiled to look like the user's line. Its variables are copies.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Collection, Mapping
from types import CodeType, FrameType

from pypto_pro.debugger.values import Halted, Reader
from pypto_pro.staging.probes import Probe, Statement

_ACTION = "__pypto_action__"


def call_chain(probes: Mapping[int, Probe], number: int) -> list[tuple[int, Statement]]:
    """A statement and those that have called its function, with their numbers. The kernel's comes first."""
    chain: list[tuple[int, Statement]] = []
    current: int | None = number
    while current is not None and isinstance(statement := probes.get(current), Statement):
        chain.insert(0, (current, statement))
        current = statement.caller
    return chain


def variables(
    halted: Halted, number: int, statement: Statement, only: Collection[str] | None = None
) -> dict[str, object]:
    """The names that have a value."""
    if not halted.model.pypto_passed(number):
        return {}
    reader = Reader(halted, number, statement)
    wanted = (name for name in statement.names if only is None or name in only)
    assigned = (name for name in wanted if reader.read(statement.is_assigned.get(name, True)))
    return {name: reader.read(statement.names[name]) for name in assigned}


def make_frame(statement: Statement, line: int, names: dict[str, object]) -> FrameType:
    frames: list[FrameType] = []
    call_from_frame(statement, line, names, functools.partial(_note_caller, frames))
    return frames[0]


def call_from_frame(statement: Statement, line: int, names: dict[str, object], action: Callable[[], object]) -> None:
    """`action` has that frame as its caller."""
    function = statement.function
    # The variables are globals too, or a comprehension at the prompt could not see them.
    module = {**function.__globals__, **statement.outer_names, **names, _ACTION: action}
    exec(_code(function.__code__.co_filename, function.__name__, statement.first_line, line), module, names)


def _note_caller(frames: list[FrameType]) -> None:
    frames.append(sys._getframe(1))


@functools.lru_cache(maxsize=1024)
def _code(file: str, name: str, first_line: int, line: int) -> CodeType:
    # A code object counts its lines from its first.
    text = "pass\n" * (line - first_line) + f"{_ACTION}()"
    return compile(text, file, "exec").replace(co_name=name, co_firstlineno=first_line)
