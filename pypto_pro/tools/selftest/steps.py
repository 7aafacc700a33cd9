"""The course of a self-test. Each step is a generator that yields a result when it has added to it."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Iterator, Sequence

from backend_cce.source import KernelSource
from pypto_pro.runtime import cpu_build, npu
from pypto_pro.runtime.cpu import CpuLauncher
from pypto_pro.runtime.launch import DEFAULT_TIMEOUT, Buffer
from pypto_pro.runtime.report import collect
from pypto_pro.tools.doctor import child
from pypto_pro.tools.selftest import examples, on_device
from pypto_pro.tools.selftest.probe import Bits, Probe
from pypto_pro.tools.selftest.questions import PROBES
from pypto_pro.tools.selftest.results import ExampleRun, Failure, Result

_SECONDS_TO_START = 300
_MOST_HANGS = 2
"""In a row. After that the device is taken to be stuck."""


def compile_all(results: Sequence[Result]) -> Iterator[Result]:
    for result in results:
        try:
            result.compiled = len([npu.build(source) for source in _sources(result.name)])
        except Exception as failure:
            result.compiled = Failure.of(failure)
        yield result


def _sources(name: str) -> list[KernelSource]:
    return [PROBES[name].source] if name in PROBES else examples.sources(examples.shipped()[name])


def ask_model(results: Sequence[Result]) -> Iterator[Result]:
    """An example's kernels are only built here, so that no compiler runs against the device's time limit."""
    for result in results:
        try:
            sources = _sources(result.name)
            launchers = [CpuLauncher(source) for source in sources]
            if result.name in PROBES:
                result.model = _model_answer(PROBES[result.name], *launchers)
            else:
                for source in sources:
                    cpu_build.load(source, DEFAULT_TIMEOUT, reports=True)  # for its estimates
        except Exception as failure:
            result.model = Failure.of(failure)
        yield result


def _model_answer(probe: Probe, launcher: CpuLauncher) -> list[Bits]:
    operands, results = probe.memory()
    buffers = [Buffer(name, a.ctypes.data, a.nbytes, a) for name, a in (("operands", operands), ("results", results))]
    with collect(), contextlib.redirect_stdout(io.StringIO()):
        launcher.launch(probe.blocks, None, probe.arguments(*buffers))
    return probe.read(results)


def use_device(results: Sequence[Result], has_model: bool, timeout: float) -> Iterator[Result]:
    """After a fault the device's context is of no more use, so a new process takes over."""
    waiting = [result for result in results if not isinstance(result.compiled, Failure)]
    hangs = 0
    while waiting and hangs < _MOST_HANGS:
        names = [result.name for result in waiting]
        with child.running(on_device.work, names, has_model, variables={"PYPTO_PRO_MODE": "fast"}) as receive:
            try:
                receive(_SECONDS_TO_START)
            except child.Lost as loss:
                yield from _give_up(waiting, Failure(f"not run: the device could not be opened: {loss}", loss.output))
                return
            while waiting:
                result = waiting.pop(0)
                hangs = hangs + 1 if _take_outcome(result, receive, timeout) else 0
                yield result
                if _spoils_the_process(result):
                    break
    yield from _give_up(
        waiting, Failure(f"not run: the device hung {_MOST_HANGS} times in a row, and may need a reset")
    )


def _take_outcome(result: Result, receive: Callable[[float], ExampleRun], timeout: float) -> bool:
    """Returns whether the device hung."""
    try:
        result.device = receive(timeout)
    except child.Lost as loss:
        result.device = Failure(str(loss), loss.output)
        return loss.hung
    return False


def _spoils_the_process(result: Result) -> bool:
    if isinstance(result.device, ExampleRun):
        return bool(result.device.failures)
    return isinstance(result.device, Failure) or PROBES[result.name].host_saturates


def _give_up(results: Sequence[Result], why: Failure) -> Iterator[Result]:
    for result in results:
        result.device = why
        yield result
