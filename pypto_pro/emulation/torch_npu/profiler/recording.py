"""Collects an estimate for each launch in the steps that a schedule chooses."""

from __future__ import annotations

import contextlib
import os
import socket
import warnings
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

from backend_cce.source import KernelSource
from pypto_pro import timing
from pypto_pro.core.chips import current_chip
from pypto_pro.emulation.torch_npu.profiler import exports
from pypto_pro.emulation.torch_npu.profiler.options import ProfilerAction, ProfilerActivity, Schedule
from pypto_pro.timing.recording import why_too_long

_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


def _leave_out(source: KernelSource) -> None:
    message = f"the profile leaves out a launch of {source.python_name}, which is {why_too_long()}"
    warnings.warn_explicit(message, RuntimeWarning, source.span.file, source.span.line)


class profile:
    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Schedule | None = None,
        on_trace_ready: Callable[[profile], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: object = None,
    ):
        self._lists_kernels = not activities or ProfilerActivity.NPU in activities
        self._schedule = schedule
        self._on_trace_ready = on_trace_ready
        self.step_num = 0
        self.current_action = ProfilerAction.NONE
        self.tasks: list[exports.Task] = []
        """Those of the latest finished cycle of the schedule."""
        self._is_running = False
        self._has_saved = False
        self._unsaved: list[exports.Task] = []
        self._recording = contextlib.ExitStack()
        self._estimates: list[timing.Estimate] = []

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        if not self._is_running:
            self._is_running = True
            self._begin_step()

    def step(self) -> None:
        if not self._is_running:
            return
        self._end_step()
        if self.current_action is ProfilerAction.RECORD_AND_SAVE:
            self._save()
        self.step_num += 1
        self._begin_step()

    def stop(self) -> None:
        if not self._is_running:
            return
        self._is_running = False
        self._end_step()
        # A loop's last step() may begin a new cycle, whose empty files would be taken for the result.
        is_empty_extra_cycle = self._has_saved and not self._unsaved
        if self.current_action in _RECORDING and not is_empty_extra_cycle:
            self._save()

    def export_chrome_trace(self, output_path: str | os.PathLike[str]) -> None:
        exports.write_trace(Path(output_path), self.tasks)

    def _begin_step(self) -> None:
        self.current_action = self._schedule(self.step_num) if self._schedule else ProfilerAction.RECORD
        self._estimates = []
        if self.current_action in _RECORDING and self._lists_kernels:
            # Autograd launches from threads of its own.
            recorder = timing.record(current_chip(), timeline=0, all_threads=True, on_too_long=_leave_out)
            self._estimates = self._recording.enter_context(recorder)

    def _end_step(self) -> None:
        self._recording.close()
        for estimate in self._estimates:
            start = self._unsaved[-1].end if self._unsaved else 0.0
            self._unsaved.append(exports.Task(estimate, self.step_num, start))

    def _save(self) -> None:
        self.tasks, self._unsaved = self._unsaved, []
        self._has_saved = True
        if self._on_trace_ready:
            self._on_trace_ready(self)


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[profile], None]:
    """Writes each cycle to a new folder, named and laid out as torch_npu's."""

    def write(finished: profile) -> None:
        worker = f"{worker_name or socket.gethostname()}_{os.getpid()}"
        folder = Path(dir_name or ".", f"{worker}_{datetime.now():%Y%m%d%H%M%S%f}_ascend_pt", "ASCEND_PROFILER_OUTPUT")
        folder.mkdir(parents=True)
        exports.write_kernel_details(folder / "kernel_details.csv", finished.tasks)
        exports.write_statistics(folder / "op_statistic.csv", finished.tasks)
        exports.write_trace(folder / "trace_view.json", finished.tasks)

    return write
