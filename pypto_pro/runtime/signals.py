"""Runs Python's signal handlers during a launch on the CPU target, as it would between two statements.

The model calls back every so often, on the main thread. If a handler raises, the launch is stopped.
"""

from __future__ import annotations

import ctypes
from collections.abc import Generator

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line

_Poll = ctypes.CFUNCTYPE(ctypes.c_bool)


class SignalHandlers:
    """Use it only while holding the chip."""

    def __init__(self) -> None:
        self.raised: BaseException | None = None
        """What stopped the latest launch, if a handler did."""
        self._model: ctypes.CDLL | None = None
        self._polls = self._run_pending()
        self._callback: object = None

    def prepare(self, model: ctypes.CDLL) -> None:
        """Before each launch."""
        if self._polls.gi_running:  # type: ignore[attr-defined]
            message = "a signal handler cannot launch a kernel while it has interrupted another"
            raise error("launch-value", calling_line(), message, "raise from the handler, or set a flag in it")
        if model is self._model and self.raised is None:
            return
        if self._model is not None:
            self._model.pypto_set_poll(None)
        self.raised = self._model = None
        self._polls = self._run_pending()
        next(self._polls)
        self._callback = _Poll(self._polls.__next__)
        model.pypto_set_poll(self._callback)
        self._model = model

    def _run_pending(self) -> Generator[bool, None, None]:
        """Gives whether to stop. A function would run the handlers as it is entered, before any `try`."""
        try:
            while True:
                yield False
                ctypes.pythonapi.PyErr_CheckSignals()
        except GeneratorExit:
            return
        except BaseException as raised:
            self.raised = raised
        yield True
