"""Launches a kernel on the model of the chip, and turns what the model finds into diagnostics."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import re
import signal
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from backend_cce.source import KernelSource
from pypto_pro._errors import error
from pypto_pro.core.chips import DEFAULT_CHIP
from pypto_pro.core.diagnostics import Diagnostic, Note, Span, calling_line
from pypto_pro.runtime import cpu_build, locks
from pypto_pro.runtime.launch import DEFAULT_TIMEOUT, Argument, Buffer
from pypto_pro.runtime.report import allowed_kinds, merged, mode, report
from pypto_pro.runtime.signals import SignalHandlers
from pypto_pro.runtime.target import npu_module

# As in backend_cce/host/include/model/launch.h.
_SCALAR, _READ_ONLY, _WRITABLE = range(3)

_COUNT = re.compile(r"[1-9][0-9]{0,3}")

_handlers = SignalHandlers()


class Sharing(IntEnum):
    """What came of sharing a launch's blocks among threads, as in launch.h."""

    NOT_TRIED = 0
    KEPT = 1
    UNDONE = 2


def thread_count() -> int:
    """How many threads a launch may use."""
    chosen = os.environ.get("PYPTO_PRO_THREADS", "")
    if chosen and not _COUNT.fullmatch(chosen):
        raise error("bad-environment", calling_line(), f"PYPTO_PRO_THREADS must be 1 to 9999, not {chosen!r}")
    # torchrun and job schedulers set OMP_NUM_THREADS to keep processes from fighting over the cores.
    given = _COUNT.fullmatch(chosen or os.environ.get("OMP_NUM_THREADS", ""))
    return int(given[0]) if given else len(os.sched_getaffinity(0))


def _storage_offset(buffer: Buffer) -> int:
    """The bytes from the start of its allocation, which is where cache lines are counted from."""
    owner = buffer.owner
    if hasattr(owner, "storage_offset"):
        return int(owner.storage_offset() * owner.itemsize)
    base = getattr(owner, "base", None)
    if hasattr(base, "ctypes"):  # a view of another numpy array
        return max(buffer.address - int(owner.base.ctypes.data), 0)
    return 0


class CpuLauncher:
    def __init__(self, source: KernelSource, timeout: float = DEFAULT_TIMEOUT):
        self._source = source
        model, kernel = cpu_build.load(source, timeout)
        self._model = model
        self._run = model.pypto_launch
        self._run.restype = ctypes.c_char_p
        self._kernel = ctypes.byref(ctypes.c_char.in_dll(kernel, "pypto_kernel"))
        self._request = struct.Struct(f"{6 + 4 * len(source.slots)}Q")
        self._latest_sharing = model.pypto_sharing
        self.sharing = Sharing.NOT_TRIED
        self._needs_order = False
        self._names: ctypes.Array[ctypes.c_char_p] | None = None

    def launch(self, blocks: int, stream: Any, arguments: Sequence[Argument]) -> None:
        """Run the kernel to its end. The emulated device, if there is one, checks the launch against its streams."""
        launching = getattr(npu_module(), "_launching", None)
        with launching(self._source, stream, arguments) if launching else contextlib.nullcontext():
            self._run_blocks(blocks, arguments)

    def _run_blocks(self, blocks: int, arguments: Sequence[Argument]) -> None:
        allowed_kinds()  # a misspelt kind is refused even if nothing is found
        threads = 1 if blocks == 1 or self._needs_order else thread_count()
        words = [blocks, mode() != "fast", DEFAULT_CHIP.cube_cores, DEFAULT_CHIP.vector_cores, threads, len(arguments)]
        for argument in arguments:
            if isinstance(argument, Buffer):
                kind = _WRITABLE if argument.writable else _READ_ONLY
                words += (kind, argument.address, argument.size, _storage_offset(argument))
            elif isinstance(argument, bytes):
                address = ctypes.cast(ctypes.c_char_p(argument), ctypes.c_void_p).value or 0
                words += (_READ_ONLY, address, len(argument), 0)
            else:
                words += (_SCALAR, argument, 0, 0)
        if self._names is None:
            names = [a.parameter.encode() if isinstance(a, Buffer) else b"the tiling data" for a in arguments]
            self._names = (ctypes.c_char_p * len(names))(*names)
        with locks.chip:
            _handlers.prepare(self._model)
            answer = self._run(self._kernel, self._request.pack(*words), self._names)
            raised = _handlers.raised
            self.sharing = Sharing(self._latest_sharing()) if threads > 1 else Sharing.NOT_TRIED
        self._needs_order |= self.sharing is Sharing.UNDONE  # so trying again would be wasted
        if answer:
            self._deliver(json.loads(answer.decode(errors="replace")), raised)

    def _deliver(self, answer: dict[str, Any], raised: BaseException | None) -> None:
        """`raised` came from a signal handler."""
        if answer["output"]:
            print(answer["output"], end="", flush=True)
        if raised is not None:
            raise raised
        if answer["interrupted"]:
            signal.raise_signal(signal.SIGINT)  # for Python's handler, which runs only on the main thread
            raise KeyboardInterrupt
        # The model merges repeats by C++ line, and one Python statement may have become several.
        report(merged(map(self._diagnostic, answer["findings"])), self._source.span)

    def _diagnostic(self, finding: dict[str, Any]) -> Diagnostic:
        return Diagnostic(
            finding["kind"],
            self._span(finding["line"]),
            finding["message"],
            finding["help"],
            tuple(Note(self._span(line), message) for line, message in finding["notes"]),
            "error" if finding["fatal"] else "warning",
            finding["count"],
            bool(finding["mild"]),
        )

    def _span(self, line: int) -> Span:
        return self._source.spans.get(line, self._source.span)
