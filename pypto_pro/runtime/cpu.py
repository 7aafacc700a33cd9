"""Launches a kernel on the model of the chip, and turns what the model finds into diagnostics."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import signal
import struct
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from backend_cce.source import KernelSource
from pypto_pro._errors import error
from pypto_pro.core.chips import current_chip
from pypto_pro.core.diagnostics import Diagnostic, calling_line
from pypto_pro.debugger import switches
from pypto_pro.runtime import cpu_build, locks, observing, output, stepping
from pypto_pro.runtime import model_interface as interface
from pypto_pro.runtime.arrays import storage_offset
from pypto_pro.runtime.findings import as_diagnostic, as_text
from pypto_pro.runtime.launch import DEFAULT_TIMEOUT, Argument, Buffer
from pypto_pro.runtime.model_interface import Sharing, Status
from pypto_pro.runtime.report import allowed_kinds, merged, mode, report
from pypto_pro.runtime.target import npu_module
from pypto_pro.runtime.tensor_lists import listed_tensors
from pypto_pro.runtime.tiers import SecondTier

if TYPE_CHECKING:
    from pypto_pro.debugger.watch import Watch

_UNWATCHED = contextlib.nullcontext()
_COUNT = re.compile(r"[1-9][0-9]{0,3}")


def thread_count() -> int:
    """How many threads a launch may use."""
    chosen = os.environ.get("PYPTO_PRO_THREADS", "")
    if chosen and not _COUNT.fullmatch(chosen):
        raise error("bad-environment", calling_line(), f"PYPTO_PRO_THREADS must be 1 to 9999, not {chosen!r}")
    # torchrun and job schedulers set OMP_NUM_THREADS to keep processes from fighting over the cores.
    given = _COUNT.fullmatch(chosen or os.environ.get("OMP_NUM_THREADS", ""))
    return int(given[0]) if given else len(os.sched_getaffinity(0))


def _address_of(data: bytes) -> int:
    return ctypes.cast(ctypes.c_char_p(data), ctypes.c_void_p).value or 0


def _show_output(status: Status, shown: int) -> int:
    """Print what the kernel has printed after its first `shown` bytes. Returns how many are now shown."""
    if status.output_bytes <= shown:
        return shown
    output.show(as_text(ctypes.string_at(status.output + shown, status.output_bytes - shown)))
    return int(status.output_bytes)


class _Build:
    """The libraries of a kernel and of the model that it runs on."""

    def __init__(self, source: KernelSource, timeout: float, *, reports: bool):
        self.model, library = cpu_build.load(source, timeout, reports=reports)
        self.kernel = cpu_build.kernel_in(library)
        self._source = source
        self._timeout = timeout
        self._host = cpu_build.chosen_host(source.span)
        self._reports = reports
        self._second_tiers: dict[bool, SecondTier] = {}

    def second_tier(self, checking: bool) -> SecondTier | None:
        if self._source.is_optimisable and checking not in self._second_tiers:
            tier = SecondTier(self._source, self._host, self._timeout, checking=checking, reports=self._reports)
            self._second_tiers.setdefault(checking, tier)
        return self._second_tiers.get(checking)


class CpuLauncher:
    def __init__(
        self,
        source: KernelSource,
        timeout: float = DEFAULT_TIMEOUT,
        compile_for_debugger: Callable[[], KernelSource] | None = None,
    ):
        """Without `compile_for_debugger`, which gives the kernel with a probe at each statement, it never stops."""
        self._compile_for_debugger = compile_for_debugger
        self._is_for_debugger = False
        self._source = source
        self._timeout = timeout
        self._arguments = struct.Struct(f"{interface.ARGUMENT_WORDS * len(source.slots)}Q")
        self._list_positions = [position for position, slot in enumerate(source.slots) if slot.is_list]
        self._names: dict[str, tuple[bytes, int]] = {}
        self._needs_order = False
        self.sharing = Sharing.NOT_TRIED
        # Build now, so that a failure comes before anything is marked as written.
        _ = self._reporting_build if observing.observer.get() else self._build

    @functools.cached_property
    def _build(self) -> _Build:
        return _Build(self._source, self._timeout, reports=False)

    @functools.cached_property
    def _reporting_build(self) -> _Build:
        return _Build(self._source, self._timeout, reports=True)

    @functools.cached_property
    def _for_debugger(self) -> CpuLauncher:
        assert self._compile_for_debugger
        launcher = CpuLauncher(self._compile_for_debugger(), self._timeout)
        launcher._is_for_debugger = True
        return launcher

    def launch(self, blocks: int, stream: Any, arguments: Sequence[Argument]) -> None:
        """Run the kernel to its end. The emulated device, if there is one, may capture the launch for a graph."""
        submit = getattr(npu_module(), "_submit", None)
        if submit:
            submit(self._source, blocks, stream, arguments, self.run_now)
        else:
            self.run_now(blocks, arguments)

    def run_now(self, blocks: int, arguments: Sequence[Argument]) -> None:
        """On no stream, and unseen by the emulated device."""
        allowed_kinds()  # a misspelt kind is refused even if nothing is found
        if self._compile_for_debugger and switches.needs_debugger(self._source):
            self._for_debugger.run_now(blocks, arguments)
            return
        observer = observing.observer.get()
        if observer is None:
            self._run(blocks, arguments)
            return
        with observer.listen(self._reporting_build.model, self._source, blocks) as listener:
            self._run(blocks, arguments, listener, skips_products=not observer.compute_products)

    def _run(
        self, blocks: int, arguments: Sequence[Argument], listener: int = 0, *, skips_products: bool = False
    ) -> None:
        visit = stepping.visitor.get()
        build = self._reporting_build if visit or listener else self._build
        model = build.model
        watch = self._watch(model, arguments) if self._source.probes else None
        pauses = interface.PAUSE_FOR_SIGNALS
        if visit:
            pauses |= interface.PAUSE_AT_INSTRUCTIONS
        if watch:
            pauses |= interface.PAUSE_AT_BREAKPOINTS
        listed = self._listed(arguments)
        checking = mode() != "fast"
        request = self._request(blocks, checking, len(arguments) + len(listed), pauses, listener, skips_products)
        packed = self._pack(arguments) + b"".join(listed)
        status = Status()
        pointer = ctypes.byref(status)
        shown = 0
        second_tier = None if self._is_for_debugger or visit else build.second_tier(checking)
        with locks.chip, watch or _UNWATCHED:
            optimised = second_tier.kernel() if second_tier else None
            start = time.perf_counter()
            try:
                model.pypto_launch(optimised or build.kernel, request, packed, pointer)
                # Python runs its signal handlers here, as it does between any two statements.
                while status.state >= interface.PAUSED_FOR_SIGNALS:
                    if status.state == interface.PAUSED_AT_INSTRUCTION:
                        shown = _show_output(status, shown)
                        is_at_probe = watch is not None and watch.take_pause(status)
                        if visit and not is_at_probe:
                            visit(stepping.Pause(model, status, self._source))
                    model.pypto_resume(pointer)
            except BaseException:
                model.pypto_abandon(pointer)
                self._take_results(model, status, shown)
                raise
            if second_tier:
                second_tier.seconds_run += time.perf_counter() - start
        findings = self._take_results(model, status, shown) if status.run else []
        if watch:
            findings += watch.failures
        self.sharing = Sharing(status.sharing) if status.sharing else Sharing.NOT_TRIED
        if self.sharing is Sharing.UNDONE:
            self._needs_order = True  # trying again would be wasted

        if status.state == interface.REFUSED:
            message = "a debugger or a signal handler cannot launch a kernel while it has interrupted another"
            help = "let that one end first. A handler can raise, or set a flag"
            raise error("launch-value", calling_line(), message, help)
        if status.state == interface.INTERRUPTED:
            signal.raise_signal(signal.SIGINT)  # for Python's handler, which runs only on the main thread
            raise KeyboardInterrupt
        if findings:
            # The model merges repeats by C++ line, and one Python statement may have become several.
            report(merged(findings), self._source.span)

    def _watch(self, model: ctypes.CDLL, arguments: Sequence[Argument]) -> Watch | None:
        if not self._is_for_debugger and not switches.prints_or_asserts(self._source):
            return None
        from pypto_pro.debugger.watch import Watch  # late, as it needs numpy

        return Watch(model, self._source, arguments, is_debugged=self._is_for_debugger)

    def _request(
        self, blocks: int, checking: bool, argument_count: int, pauses: int, listener: int, skips_products: bool
    ) -> bytes:
        threads = 1 if blocks == 1 or self._needs_order else thread_count()
        chip = current_chip()
        cores = chip.cube_cores, chip.vector_cores
        return interface.REQUEST.pack(
            blocks, checking, *cores, threads, argument_count, pauses, listener, skips_products
        )

    def _pack(self, arguments: Sequence[Argument]) -> bytes:
        words: list[int] = []
        for argument in arguments:
            if isinstance(argument, Buffer):
                kind = interface.WRITABLE if argument.writable else interface.READ_ONLY
                name = self._c_string(argument.parameter)
                words += (kind, argument.address, argument.size, storage_offset(argument), name)
            elif isinstance(argument, bytes):
                name = self._c_string("the tiling data")
                words += (interface.READ_ONLY, _address_of(argument), len(argument), 0, name)
            else:
                words += (interface.SCALAR, argument, 0, 0, 0)
        return self._arguments.pack(*words)

    def _listed(self, arguments: Sequence[Argument]) -> list[bytes]:
        """A further packed argument for each tensor that the kernel may find in a list."""
        if not self._list_positions:
            return []
        lists = [arguments[position] for position in self._list_positions]
        return [
            interface.ARGUMENT.pack(interface.LISTED, address, size, storage_offset, self._c_string(name))
            for name, address, size, storage_offset in listed_tensors(
                [each for each in lists if isinstance(each, Buffer)]
            )
        ]

    def _c_string(self, name: str) -> int:
        """The address of a copy that lives as long as this launcher."""
        if name not in self._names:
            data = name.encode()
            self._names.setdefault(name, (data, _address_of(data)))
        return self._names[name][1]

    def _take_results(self, model: ctypes.CDLL, status: Status, shown: int) -> list[Diagnostic]:
        """Print the rest of an ended launch's output, and give its findings."""
        try:
            _show_output(status, shown)
            return [as_diagnostic(status.findings[index], self._source) for index in range(status.finding_count)]
        finally:
            model.pypto_release(ctypes.byref(status))
