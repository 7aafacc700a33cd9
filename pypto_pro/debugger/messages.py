"""The text of a kernel's `print`, and the finding of its failed `assert`."""

from __future__ import annotations

import numpy as np

from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.debugger import arrays
from pypto_pro.debugger.values import Reader, Unavailable
from pypto_pro.staging.probes import Assertion, Field, Message

_CONVERSIONS = {"s": str, "r": repr, "a": ascii}
_MOST_LANES = 8


def text_of(message: Message, reader: Reader) -> str:
    return "".join(piece if isinstance(piece, str) else _formatted(piece, reader) for piece in message)


def failure_of(assertion: Assertion, reader: Reader) -> Diagnostic:
    span = assertion.span
    text = f"assertion failed: {span.text[span.column : span.end_column]}"
    if assertion.mask is not None:
        text += f", in {_failing_lanes(assertion, reader)}"
    if assertion.message:
        text += f": {text_of(assertion.message, reader)}"
    return Diagnostic("failed-assertion", span, text, severity="warning")


def _formatted(field: Field, reader: Reader) -> str:
    value = reader.read(field.value)
    if field.conversion:
        value = _CONVERSIONS[field.conversion](value)
    if value is None or isinstance(value, Unavailable):
        return str(value)
    if not isinstance(value, np.ndarray):
        return format(value, field.spec)
    if field.spec:
        return arrays.as_text(value, lambda element: format(element.item(), field.spec))
    return str(value)


def _failing_lanes(assertion: Assertion, reader: Reader) -> str:
    fails = ~np.ma.filled(reader.read(assertion.mask), False)
    if assertion.active is not None:
        active = np.ma.getdata(reader.read(assertion.active))
        fails &= active[np.arange(len(fails)) * len(active) // len(fails)]
    lanes = np.flatnonzero(fails).tolist()
    listed = ", ".join(map(str, lanes[:_MOST_LANES]))
    rest = f" and {len(lanes) - _MOST_LANES} more" if len(lanes) > _MOST_LANES else ""
    return f"lane{'s' if len(lanes) > 1 else ''} {listed}{rest}"
