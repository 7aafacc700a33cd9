"""Tries each configuration of a kernel on copies of a launch's arguments, and keeps the times in the cache."""

from __future__ import annotations

import contextlib
import functools
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from backend_cce.source import KernelSource
from backend_cce.toolchain import host_sources
from backend_cce.toolchain.npu_toolchain import Toolchain
from pypto_pro import timing
from pypto_pro._errors import InternalError, PyptoProError, error, exception
from pypto_pro.analysis.launches import reads_grid_size
from pypto_pro.compiler import Compiled
from pypto_pro.core.chips import current_chip
from pypto_pro.core.diagnostics import Diagnostic, Note, calling_line
from pypto_pro.runtime import cache, cores, measuring, npu, output, report, simt_launch
from pypto_pro.runtime.conversion import Converter
from pypto_pro.runtime.cpu import CpuLauncher
from pypto_pro.runtime.launch import Argument, Buffer
from pypto_pro.runtime.scratch import HostScratch
from pypto_pro.runtime.target import npu_module
from pypto_pro.timing.recording import why_too_long
from pypto_pro.tuning.autotuned import Autotuned, Request
from pypto_pro.tuning.config import Config

_DOES_NOT_FIT = ("memory-overflow", "too-large", "core-limit")
_FILE = "times.json"
_VERSION = 1
"""Of that file, and of the way in which its times are taken."""


@dataclass(frozen=True)
class Choice:
    config: Config
    microseconds: Mapping[Config, float]
    is_current: Callable[[], bool]
    """Whether the constants that the chosen variant read are unchanged."""


@dataclass(frozen=True)
class _Trial:
    """A configuration that fits, ready to launch."""

    config: Config
    compiled: Compiled
    blocks: int
    arguments: Sequence[Argument]
    target: str

    @property
    def source(self) -> KernelSource:
        return self.compiled.source

    @property
    def reads_block_count(self) -> bool:
        return self.source.reads_block_count or any(map(reads_grid_size, self.compiled.ir.functions))


def choose(kernel: Autotuned, request: Request) -> Choice:
    _refuse_during_capture(kernel)
    trials: list[_Trial] = []
    misfits: list[tuple[Config, Diagnostic]] = []
    for config in kernel.configs:
        try:
            with _raising_mistakes(config):
                trials.append(_prepare(kernel, request, config))
        except PyptoProError as failure:
            if not failure.diagnostics or not _is_misfit(failure.diagnostics[0]):
                raise
            misfits.append((config, failure.diagnostics[0]))
    if not trials:
        _, first = misfits[0]
        raise exception([replace(first, message=f"no configuration of {kernel.__name__} fits: {first.message}")])
    _refuse_unshared_work(kernel, trials)

    def try_all(folder: Path) -> None:
        times = _time_all(kernel, request, trials, misfits)
        (folder / _FILE).write_text(json.dumps({"version": _VERSION, "microseconds": times}))

    with cache.held("tuning", _cache_key(kernel, trials), try_all) as folder:
        times = json.loads((folder / _FILE).read_text())["microseconds"]
    best = _fastest(trials, times)
    by_config = {trial.config: time for trial, time in zip(trials, times, strict=True) if time is not None}
    return Choice(best.config, by_config, best.compiled.is_current)


def _fastest(trials: Sequence[_Trial], times: Sequence[float | None]) -> _Trial:
    """A trial that was too long to estimate has no time."""
    known = [time for time in times if time is not None]
    if not known:
        name = trials[0].source.python_name
        message = f"in every configuration, this launch of {name} is {why_too_long()}"
        advice = f"launch it on smaller arguments first, with a key that leaves their size out; or use {name}.untuned"
        raise error("too-large", calling_line(), message, advice)
    return trials[times.index(min(known))]


def _is_misfit(refusal: Diagnostic) -> bool:
    """An `assert` on constants is how a kernel says which configurations it takes."""
    is_assertion = refusal.kind == "bad-value" and refusal.message.startswith("assertion failed")
    return is_assertion or refusal.kind in _DOES_NOT_FIT


def _prepare(kernel: Autotuned, request: Request, config: Config) -> _Trial:
    binder, values = kernel.binder, request.values
    shapes, extents = binder.shapes(values)
    specialization = binder.specialization({**request.constexprs, **config.kwargs}, binder.dtypes_of(values))
    requested = kernel.blocks_for(request, config)
    simt = None
    if max_threads := kernel.options.max_threads:
        requested = simt_launch.as_geometry(requested, max_threads)
        simt = requested.compiled_shape(max_threads)
    compiled = kernel.compile(request.constants, shapes, specialization, simt)
    converter = Converter(binder, compiled, kernel.options.dtypes_in(request.constants), specialization)
    arguments, target = converter.convert(values)
    source = compiled.source
    if any(slot.is_list and slot.is_written for slot in source.slots):
        message = f"{kernel.__name__} writes through a list of tensors, which its trials would change"
        raise error("launch-value", calling_line(), message, "compare its configurations with `pypto-pro profile`")
    if isinstance(requested, simt_launch.Geometry):
        blocks = requested.blocks
    else:
        blocks = cores.block_count(requested, source, request.stream, arguments, target)
    room = cores.room_for_blocks(source, request.stream, arguments, target)
    if source.syncs_blocks and blocks > room:
        message = f"its blocks wait for one another, and only {room} of the {blocks} can run at once"
        raise error("core-limit", calling_line(), message, f"launch at most {room} blocks")
    hidden: list[Argument] = [*extents]
    if isinstance(requested, simt_launch.Geometry):
        hidden += simt_launch.hidden_arguments(requested, source, request.stream, arguments, target)
    return _Trial(config, compiled, blocks, [*arguments, *hidden], target)


@contextlib.contextmanager
def _raising_mistakes(config: Config) -> Iterator[None]:
    """A wrong kernel is often a fast one, so a mistake ends the search, in any mode.

    Advice is dropped. The chosen configuration gives its own again when it is launched.
    """
    faults: Sequence[Diagnostic] = ()
    try:
        with report.checking(), report.collect() as found:
            yield
    except PyptoProError as failure:
        if not failure.diagnostics or isinstance(failure, InternalError):
            raise
        faults = failure.diagnostics
    mistakes = [report.with_way_out(each) for each in found if each.severity == "error"]
    if faults or mistakes:
        first, *others = [*faults, *mistakes]
        note = Note(calling_line(), f"autotune was trying {config}")
        raise exception([replace(first, notes=(*first.notes, note)), *others]) from None


def _refuse_during_capture(kernel: Autotuned) -> None:
    device = npu_module()
    if device and device.is_current_stream_capturing():
        message = f"{kernel.__name__} has not been tuned for these arguments, and a graph cannot capture its trials"
        raise error("launch-value", calling_line(), message, "launch it once before the capture")


def _refuse_unshared_work(kernel: Autotuned, trials: Sequence[_Trial]) -> None:
    """With fewer blocks, such a kernel would leave work undone, and win."""
    firsts: dict[str, _Trial] = {}
    for trial in trials:
        first = firsts.setdefault(trial.source.text, trial)
        if trial.blocks != first.blocks and not trial.reads_block_count:
            message = (
                f"{kernel.__name__} never reads pl.get_block_num(), so it does other work"
                f" with {first.blocks} blocks than with {trial.blocks}"
            )
            advice = "share the work with pl.range(pl.get_block_idx(), n, pl.get_block_num())"
            raise error("launch-value", calling_line(), message, advice)


def _time_all(
    kernel: Autotuned, request: Request, trials: Sequence[_Trial], misfits: Sequence[tuple[Config, Diagnostic]]
) -> list[float | None]:
    is_measured = trials[0].target == "npu"
    method = "measuring" if is_measured else f"estimates for the {current_chip().sku}"
    _show(f"pypto_pro: tuning {kernel.__name__} by {method}")
    for config, why in misfits:
        _show(f"  skipped {config}: {why.message}")
    timeout = kernel.options.compile_timeout
    times: list[float | None] = []
    for number, trial in enumerate(trials, 1):
        time = None
        remark = ""
        with _raising_mistakes(trial.config):
            if is_measured:
                launcher = npu.NpuLauncher(trial.source, timeout)
                time = measuring.microseconds(launcher, trial.source, trial.blocks, request.stream, trial.arguments)
            elif estimate := _estimate(trial, timeout):
                time = estimate.microseconds
                if estimate.not_modelled:
                    remark = ", without " + ", ".join(sorted({each.what for each in estimate.not_modelled}))
        times.append(time)
        outcome = f"skipped, as {why_too_long()}" if time is None else f"{time:.1f} us{remark}"
        _show(f"  {number}/{len(trials)} {trial.config}: {outcome}")
    _show(f"  chose {_fastest(trials, times).config}")
    return times


def _estimate(trial: _Trial, timeout: float) -> timing.Estimate | None:
    """There is none for a launch that is too long."""
    launcher = CpuLauncher(trial.source, timeout)
    scratch = HostScratch(trial.source, trial.arguments)
    recording = timing.record(chip=current_chip().sku, timeline=0, on_too_long=lambda _: None)
    with recording as launches, output.is_muted.set(True):
        launcher.run_now(trial.blocks, scratch.arguments)
    return launches[0] if launches else None


def _show(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def _cache_key(kernel: Autotuned, trials: Sequence[_Trial]) -> Iterator[str | bytes]:
    """All that the times depend on, but for the tensors' contents."""
    yield f"version {_VERSION}"
    first = trials[0]
    if first.target == "npu":
        yield repr(measuring.device_of(first.arguments))
        yield from Toolchain.find(first.source.span).key(first.source, kernel.options.compile_timeout)
    else:
        yield from (repr(current_chip()), _estimator_digest(), repr(sorted(report.allowed_kinds())))
    for trial in trials:
        sizes = [("buffer", each.size) if isinstance(each, Buffer) else each for each in trial.arguments]
        yield from (trial.source.text, repr([trial.blocks, trial.source.schedule_mode, sizes]))


@functools.cache
def _estimator_digest() -> str:
    python = [path.read_bytes() for path in sorted(Path(timing.__file__).parent.rglob("*.py"))]
    return cache.digest([*python, *host_sources.read().values()])
