"""Counts a large kernel's statements quickly, by translating each different call only once.

`least_size` reads only the source, so it cannot tell which function a method or a table gives, or which way a constant
argument sends an `if`. This can. Once a call has been left out, the translation is good only for its count: if that is
within the limit, the kernel is translated again in full.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum

from pypto_pro import ir
from pypto_pro.frontend.frames import CountedCall, Frame
from pypto_pro.staging.builder import Hindsight, builder
from pypto_pro.staging.merging import is_opaque, parts
from pypto_pro.staging.scalars import Value, known
from pypto_pro.staging.values import Tile

_SMALL_KERNEL = 2000
"""Up to so many statements, nothing is left out."""

Inlined = tuple[object, ir.Block]
"""The result of a call, and the statements that compute it."""


def translate_or_count(frame: Frame, translate: Callable[[Frame], Inlined]) -> Inlined:
    current, translation = builder(), frame.translation
    if translation.statements <= _SMALL_KERNEL or current.hindsight.is_counted:
        return translate(frame)
    arguments = tuple(frame.values[name] for name in sorted(frame.values))
    key = frame.definition, current.scope is None, current.in_simt, _likeness(arguments)
    if earlier := translation.counted_calls.get(key):
        # What is learnt from here on may be untrue, so the next translation does not get it.
        current.hindsight.is_counted = True
        current.hindsight = Hindsight()
        translation.count_statement(earlier.statements)
        return earlier.result, []
    statements, python_calls = translation.statements, current.guards.calls_made
    result, body = translate(frame)
    # A call of the user's Python is made once for each place, and none may lose its turn.
    if current.guards.calls_made == python_calls:
        translation.counted_calls[key] = CountedCall(result, translation.statements - statements, arguments)
    return result, body


def _likeness(value: object) -> tuple[object, object]:
    """Equal for arguments that lead a function through the same statements."""
    value = known(value)
    if isinstance(value, Value):
        return value.expr.type, value.extents if isinstance(value, Tile) else None
    if not is_opaque(value) and (pieces := parts(value)) is not None:
        return type(value), tuple((key, _likeness(piece)) for key, piece in pieces.items())
    return type(value), value if isinstance(value, int | float | str | range | Enum) else id(value)
