"""The exception classes of both upstream generations, and which of them catch each kind of diagnostic."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Sequence
from typing import Any

from pypto_pro.core.diagnostics import Diagnostic, Note, Span


class PyptoProError(Exception):
    """Any mistake that pypto_pro reports. `diagnostics` holds each finding as data."""

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None, note: str | None = None):
        super().__init__(message)
        self.message, self.span, self.hint, self.note = message, span, hint, note
        self.diagnostics: tuple[Diagnostic, ...] = ()

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics)) or self.message

    def __reduce__(self) -> str | tuple[Any, ...]:
        # The class of a diagnostic's exception is made on demand, so pickle cannot find it by name.
        return (exception, (self.diagnostics,)) if self.diagnostics else super().__reduce__()


class KernelWarning(UserWarning):
    """Advice on a kernel, or a mistake that has been allowed."""

    def __init__(self, diagnostic: Diagnostic):
        super().__init__(diagnostic)
        self.diagnostic = diagnostic


class InvalidArgument(PyptoProError, ValueError): ...


class InvalidType(PyptoProError, TypeError): ...


class InvalidVal(PyptoProError, ValueError): ...


class OutOfRange(PyptoProError, ValueError): ...


class InvalidShape(PyptoProError, ValueError): ...


class InvalidOperation(PyptoProError, ValueError): ...


class InvalidFormat(PyptoProError, ValueError): ...


class InvalidTile(PyptoProError, ValueError): ...


class NotSupported(PyptoProError, NotImplementedError): ...


class NameNotFound(PyptoProError, NameError): ...


class BadFd(PyptoProError, OSError): ...


class RuntimeFailure(PyptoProError, RuntimeError): ...


class InternalError(PyptoProError, RuntimeError):
    """A fault of the compiler itself."""


class ParserError(PyptoProError):
    """A mistake in a kernel's source."""


class ParserSyntaxError(ParserError): ...


class ParserTypeError(ParserError): ...


class UndefinedVariableError(ParserError): ...


class UnsupportedFeatureError(ParserError): ...


class InvalidOperationError(ParserError): ...


class FinalRejectionError(ParserError): ...


# A kind that is not listed is found while a kernel is built or run, and is a RuntimeFailure.
CLASSES: dict[str, tuple[type[Exception], ...]] = {
    # In a kernel's source
    "bad-call": (InvalidArgument, ParserSyntaxError),
    "wrong-type": (InvalidType, ParserSyntaxError, ParserTypeError),
    "unsupported-conversion": (NotSupported, InvalidType, ParserSyntaxError, ParserTypeError),
    "unsupported-dtype": (InvalidType, NotSupported, ParserSyntaxError, ParserTypeError),
    "not-constant": (InvalidType, ParserSyntaxError, ParserTypeError),
    "bad-value": (InvalidVal, ParserSyntaxError),
    "out-of-range": (OutOfRange, InvalidVal, ParserSyntaxError, FinalRejectionError),
    "bad-shape": (InvalidShape, ParserSyntaxError),
    "bad-layout": (InvalidFormat, ParserSyntaxError),
    "bad-tile": (InvalidTile, InvalidType, ParserSyntaxError),
    "memory-overflow": (InvalidTile, ParserSyntaxError),
    "wrong-place": (InvalidOperation, NotSupported, ParserSyntaxError, InvalidOperationError),
    "bad-pipeline": (InvalidOperation, InvalidVal, ParserSyntaxError),
    "too-large": (NotSupported, ParserSyntaxError),
    "recursion": (InvalidOperation, ParserSyntaxError),
    "unknown-operation": (NotSupported, InvalidOperation, ParserSyntaxError, InvalidOperationError),
    "unsupported-option": (NotSupported, InvalidVal, ParserSyntaxError),
    "unsupported-python": (NotSupported, ParserSyntaxError, UnsupportedFeatureError),
    "unsupported-arch": (NotSupported, InvalidVal),
    "device-limit": (NotSupported, ParserSyntaxError),
    "ambiguous-tail": (NotSupported, ParserSyntaxError),
    "cpu-only": (NotSupported,),
    "needs-newer-cann": (NotSupported,),
    "undefined-name": (NameNotFound, UndefinedVariableError),
    "python-error": (RuntimeFailure, ParserSyntaxError),
    "no-source": (BadFd, ParserSyntaxError),
    # In a kernel's decorator or parameters
    "bad-option": (InvalidVal, InvalidArgument, InvalidType),
    "bad-annotation": (InvalidType, InvalidVal, ParserSyntaxError, ParserTypeError),
    # In a launch
    "launch-type": (InvalidType,),
    "launch-shape": (InvalidShape, InvalidType),
    "launch-value": (InvalidVal,),
}


def exception(diagnostics: Sequence[Diagnostic]) -> PyptoProError:
    """One exception for all of `diagnostics`; the first decides its class."""
    first = diagnostics[0]
    result = _class_of(first.kind)(first.message, first.span, first.help or None)
    result.diagnostics = tuple(diagnostics)
    return result


def error(kind: str, span: Span, message: str, help: str = "", notes: Sequence[Note] = ()) -> PyptoProError:
    return exception([Diagnostic(kind, span, message, help, tuple(notes))])


_shown: dict[Any, Any] = {}
"""Lets Python's default filter show a warning once, however often its kernel is launched."""


def warn(diagnostic: Diagnostic) -> None:
    span = diagnostic.span
    warnings.warn_explicit(KernelWarning(diagnostic), KernelWarning, span.file, span.line, registry=_shown)


@functools.cache
def _class_of(kind: str) -> type[PyptoProError]:
    bases = CLASSES.get(kind, (RuntimeFailure,))
    return type(bases[0].__name__, bases, {"__module__": __name__})
