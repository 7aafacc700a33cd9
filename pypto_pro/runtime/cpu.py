"""Launches a kernel on the model of the chip, and turns what the model finds into diagnostics."""

from __future__ import annotations

import ctypes
import json
import signal
import struct
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from backend_cce.source import KernelSource
from pypto_pro.diagnostics import Diagnostic, Note, Span
from pypto_pro.machine import CUBE_CORES, VECTOR_CORES
from pypto_pro.runtime import cpu_build
from pypto_pro.runtime.launch import Argument, Buffer
from pypto_pro.runtime.report import mode, report

# As in backend_cce/host/include/model/launch.h.
_SCALAR, _READ_ONLY, _WRITABLE = range(3)

_chip = threading.Lock()
"""There is one chip, and ctypes lets other threads run during a launch."""


class CpuLauncher:
    def __init__(self, source: KernelSource, timeout: float = 600):
        self._source = source
        model, kernel = cpu_build.load(source, timeout)
        self._run = model.pypto_launch
        self._run.restype = ctypes.c_char_p
        self._kernel = ctypes.byref(ctypes.c_char.in_dll(kernel, "pypto_kernel"))
        self._request = struct.Struct(f"{5 + 3 * len(source.slots)}Q")
        self._names: ctypes.Array[ctypes.c_char_p] | None = None

    def launch(self, blocks: int, stream: Any, arguments: Sequence[Argument]) -> None:
        """Run the kernel to its end. That keeps the order of every stream."""
        words = [blocks, mode() != "fast", CUBE_CORES, VECTOR_CORES, len(arguments)]
        for argument in arguments:
            if isinstance(argument, Buffer):
                words += (_WRITABLE if argument.writable else _READ_ONLY, argument.address, argument.size)
            elif isinstance(argument, bytes):
                words += (_READ_ONLY, ctypes.cast(ctypes.c_char_p(argument), ctypes.c_void_p).value or 0, len(argument))
            else:
                words += (_SCALAR, argument, 0)
        if self._names is None:
            names = [a.parameter.encode() if isinstance(a, Buffer) else b"the tiling data" for a in arguments]
            self._names = (ctypes.c_char_p * len(names))(*names)
        with _chip:
            answer = self._run(self._kernel, self._request.pack(*words), self._names)
        if answer:
            self._deliver(json.loads(answer.decode(errors="replace")))

    def _deliver(self, answer: dict[str, Any]) -> None:
        if answer["output"]:
            print(answer["output"], end="", flush=True)
        if answer["interrupted"]:
            signal.raise_signal(signal.SIGINT)  # for Python's handler, which runs only on the main thread
            raise KeyboardInterrupt
        report(_merged(map(self._diagnostic, answer["findings"])), self._source.span)

    def _diagnostic(self, finding: dict[str, Any]) -> Diagnostic:
        return Diagnostic(
            finding["kind"],
            self._span(finding["line"]),
            finding["message"],
            finding["help"],
            tuple(Note(self._span(line), message) for line, message in finding["notes"]),
            "error" if finding["fatal"] else "warning",
            finding["count"],
        )

    def _span(self, line: int) -> Span:
        return self._source.spans.get(line, self._source.span)


def _merged(findings: Iterable[Diagnostic]) -> Iterable[Diagnostic]:
    """The model merges repeats by C++ line, and one Python statement may have become several."""
    merged: dict[tuple[object, ...], Diagnostic] = {}
    for finding in findings:
        key = finding.kind, finding.severity, finding.span, *(note.span for note in finding.notes)
        first = merged.get(key)
        merged[key] = replace(first, count=first.count + finding.count) if first else finding
    return merged.values()
