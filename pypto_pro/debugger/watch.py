"""Takes the pauses of one launch at its probes."""

from __future__ import annotations

import ctypes
import dataclasses
from typing import TYPE_CHECKING

from backend_cce.source import KernelSource
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.debugger import interface, messages, switches
from pypto_pro.debugger.values import Halted, Reader
from pypto_pro.runtime import output
from pypto_pro.runtime.findings import as_diagnostic
from pypto_pro.runtime.model_interface import Status
from pypto_pro.staging.probes import Assertion, Print, Statement

if TYPE_CHECKING:
    from pypto_pro.debugger.stops import Stops


class Watch:
    """Enter it once the launch has the chip to itself. `arguments` own the memory behind its tensors."""

    def __init__(self, model: ctypes.CDLL, source: KernelSource, arguments: object, *, is_debugged: bool):
        self._model, self._source, self._arguments = interface.declared(model), source, arguments
        self._failures: dict[int, Diagnostic] = {}
        self._wanted = (ctypes.c_bool * (max(source.probes, default=0) + 1))()
        for number, probe in source.probes.items():
            self._wanted[number] = not isinstance(probe, Statement)
        self._stops: Stops | None = None
        if is_debugged:
            from pypto_pro.debugger import stops  # late, as pdb is slow to import

            self._stops = stops.Stops(source, self._wanted)

    def __enter__(self) -> None:
        self._model.pypto_watch(self._wanted, self._stops is not None and switches.stops_at_findings())

    def __exit__(self, *exception: object) -> None:
        self._model.pypto_watch(None, False)

    @property
    def failures(self) -> list[Diagnostic]:
        """Of the assertions that only Python can report."""
        return list(self._failures.values())

    def take_pause(self, status: Status) -> bool:
        """Returns False if the launch has paused for another reason. If this raises, the launch is abandoned."""
        pointer = self._model.pypto_halt()
        if not pointer:
            return False
        halt = pointer.contents
        halted = Halted(self._model, status, halt, self._arguments)
        probe = self._source.probes[halt.probe]
        if halt.finding:
            assert self._stops
            self._stops.at_finding(halted, as_diagnostic(halt.finding.contents, self._source))
        elif isinstance(probe, Print):
            output.show(messages.text_of(probe.message, Reader(halted, halt.probe, probe)))
        elif isinstance(probe, Assertion):
            self._fail(halted, halt.probe, probe)
        elif self._stops:
            self._stops.at_statement(halted)
        return True

    def _fail(self, halted: Halted, number: int, assertion: Assertion) -> None:
        if first := self._failures.get(number):
            self._failures[number] = dataclasses.replace(first, count=first.count + 1)
            return
        failure = self._failures[number] = messages.failure_of(assertion, Reader(halted, number, assertion))
        if self._stops and switches.stops_at_findings():
            self._stops.at_finding(halted, failure)
