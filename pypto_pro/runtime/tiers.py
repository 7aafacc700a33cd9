"""The second tier: a kernel that has run for long is built again, optimised, while its quick build goes on serving.

Launches drive it all, under `locks.chip`. There is no thread, and one build at a time.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from backend_cce.source import KernelSource
from backend_cce.toolchain import compilers, host_sources
from backend_cce.toolchain.background import Job
from backend_cce.toolchain.host_toolchain import KERNEL_LIBRARY, optimised_flags
from pypto_pro._errors import PyptoProError, error
from pypto_pro.core.diagnostics import calling_line, listing
from pypto_pro.runtime import cache, cpu_build, locks

HOT_SECONDS = 0.25
"""How long a kernel's launches must have taken, in all. Below that, a build could hardly pay."""
_TIERS = ("auto", "quick", "optimised")
_KIND = "cpu-optimised"
_LOW_PRIORITY = ("nice", "-n", "10")

_building: SecondTier | None = None


def chosen_tier() -> str:
    tier = os.environ.get("PYPTO_PRO_TIER") or "auto"
    if tier not in _TIERS:
        raise error("bad-environment", calling_line(), f"PYPTO_PRO_TIER must be {listing(_TIERS)}, not {tier!r}")
    return tier


class SecondTier:
    """The optimised build of one kernel, for fast mode or for the modes that check."""

    def __init__(
        self, source: KernelSource, host: cpu_build.Host, timeout: float, *, checking: bool, reports: bool = False
    ):
        self._checking = checking
        self._reports = reports
        self._source = source
        self._timeout = timeout
        self._host = host
        self._key = [self._host.library, source.text, *optimised_flags(checking), *host_sources.launcher_key(source)]
        if reports:
            self._key += ["reports", host_sources.reported_inputs(source)]
        self._optimised: object | None = None
        self._has_looked = False
        self._has_tried = False
        self._failure: str | None = None
        self._job: Job | None = None
        self._deadline = 0.0
        self.seconds_run = 0.0
        """For the launcher to add to."""

    def kernel(self) -> object | None:
        """What the launch that is about to start should run, or None for the quick build."""
        tier = chosen_tier()
        if _building:
            _building._finish_if_ended()
        if tier == "quick":
            return None
        if not self._has_looked:
            self._has_looked = True
            self._load()
        if self._optimised:
            return self._optimised
        if tier == "optimised":
            self._build_now()
        elif self.seconds_run >= HOT_SECONDS and not self._has_tried and not _building:
            self._start(_LOW_PRIORITY)
        return self._optimised

    def _build_now(self) -> None:
        while _building or not self._has_tried:
            if _building:
                _building._finish_if_ended(wait=True)
            else:
                self._start()
        if self._failure is not None:
            message = compilers.with_output("the optimised build of the kernel failed", self._failure)
            raise error("host-compile", self._source.span, message, "unset PYPTO_PRO_TIER to do without it")

    def _start(self, prefix: Sequence[str] = ()) -> None:
        global _building
        self._load()  # another process may have built it meanwhile
        if self._optimised:
            self._has_tried = True
            return
        try:
            self._job = Job([*prefix, *self._command()])
            self._deadline = time.monotonic() + self._timeout
            _building = self
        except (OSError, PyptoProError) as failure:
            self._failure = str(failure)
        self._has_tried = True

    def _command(self) -> list[str]:
        """It reads entries of the cache that are not held. If they are removed meanwhile, it fails."""
        files = host_sources.optimised_headers(self._host.files, reports=self._reports)
        headers = cache.cached("cpu-headers", [*files, *files.values()], lambda new: host_sources.write(files, new))
        with cpu_build.built(self._source, self._timeout, reports=self._reports, host=self._host) as (model, quick):
            return self._host.toolchain.optimising_command(quick.parent, headers, model, self._checking)

    def _finish_if_ended(self, *, wait: bool = False) -> None:
        assert self._job
        time_left = max(self._deadline - time.monotonic(), 0)
        if self._job.has_ended(time_left if wait else 0) or wait or not time_left:
            self._finish()

    def _finish(self) -> None:
        """Keep what the job has built, if it has, and end it."""
        global _building
        job, self._job, _building = self._job, None, None
        assert job
        try:
            self._failure = job.failure() if job.has_ended() else f"it did not finish in {self._timeout:g} s"
            if self._failure is None:
                self._keep(job.folder / KERNEL_LIBRARY)
        finally:
            job.close()

    def _keep(self, built: Path) -> None:
        try:
            with cache.held(_KIND, self._key, lambda new: shutil.copy(built, new)) as folder:
                self._open(folder)
        except (OSError, PyptoProError) as failure:
            self._failure = str(failure)

    def _load(self) -> None:
        with contextlib.suppress(OSError, PyptoProError), cache.held_if_there(_KIND, self._key) as folder:
            if folder:
                self._open(folder)

    def _open(self, folder: Path) -> None:
        self._optimised = cpu_build.kernel_in(cpu_build.open_library(folder / KERNEL_LIBRARY, self._source.span))


@atexit.register
def _end_the_build() -> None:
    # A daemon thread may be in a launch for good. The job then ends with the process.
    if _building and locks.chip.acquire(blocking=False):
        try:
            if _building:
                _building._finish()
        finally:
            locks.chip.release()


def _leave_the_build_to_the_parent() -> None:
    global _building
    if _building and _building._job:
        _building._job.disown()
        _building._job = None
        _building._has_tried = False
    _building = None


os.register_at_fork(after_in_child=_leave_the_build_to_the_parent)
