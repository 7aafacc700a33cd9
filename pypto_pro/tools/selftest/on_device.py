"""The part of a self-test that uses the device. It runs in a process of its own."""

from __future__ import annotations

import collections
import ctypes
import dataclasses
import importlib
import os
import runpy
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

from backend_cce.source import KernelSource
from pypto_pro import timing
from pypto_pro._errors import PyptoProError
from pypto_pro.core.chips import CHIPS, DEFAULT_CHIP, Chip
from pypto_pro.runtime import measuring, npu
from pypto_pro.runtime.cpu import CpuLauncher
from pypto_pro.runtime.launch import Argument, Buffer
from pypto_pro.tools.selftest import examples
from pypto_pro.tools.selftest.probe import Bits, Probe
from pypto_pro.tools.selftest.questions import PROBES
from pypto_pro.tools.selftest.results import Comparison, ExampleRun, Failure, Timing

_COMPARED_LAUNCHES = 3
"""Of each kernel."""
_TOLERANCES = {"torch.float32": 1e-5, "torch.float16": 2e-3, "torch.bfloat16": 1.6e-2}
"""Relative to a value plus the tensor's mean magnitude. Other dtypes must be equal."""
_STDOUT = 1
_SATURATION = 0
"""Of aclrtFloatOverflowMode."""


def work(names: Sequence[str], has_model: bool) -> Iterator[Any]:
    """Yields once when the device is ready, then the outcome of each example or probe."""
    torch = importlib.import_module("torch")
    importlib.import_module("torch_npu")
    torch.npu.set_device("npu:0")
    torch.npu.synchronize()
    yield None
    for name in names:
        try:
            yield _ask(torch, PROBES[name]) if name in PROBES else _run_example(torch, name, has_model)
        except Exception as failure:
            yield Failure.of(failure)


def _ask(torch: Any, probe: Probe) -> list[Bits] | Failure:
    if probe.host_saturates and (status := ctypes.CDLL("libascendcl.so").aclrtSetDeviceSatMode(_SATURATION)):
        raise RuntimeError(f"aclrtSetDeviceSatMode refuses saturation, with error {status}")
    operands, results = (torch.from_numpy(array).to("npu:0") for array in probe.memory())
    buffers = [Buffer("", tensor.data_ptr(), tensor.numel(), tensor) for tensor in (operands, results)]
    launcher = npu.NpuLauncher(probe.source)

    def run() -> None:
        launcher.launch(probe.blocks, None, probe.arguments(*buffers))
        torch.npu.synchronize()

    if not probe.prints:
        run()
    elif probe.prints not in (printed := _output_of(run)):
        return Failure(f"no: the device did not print {probe.prints!r}", printed)
    return probe.read(results.cpu().numpy())


def _output_of(action: Callable[[], None]) -> str:
    """What reaches the process's standard output. CANN's runtime prints for a kernel, from C."""
    with tempfile.TemporaryFile() as capture:
        original = os.dup(_STDOUT)
        os.dup2(capture.fileno(), _STDOUT)
        try:
            action()
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(original, _STDOUT)
            os.close(original)
        capture.seek(0)
        return capture.read().decode(errors="replace")


def _run_example(torch: Any, name: str, has_model: bool) -> ExampleRun:
    run = ExampleRun([], [])
    launches: collections.Counter[str] = collections.Counter()

    plain_launcher = npu.NpuLauncher

    class OnBothTargets(npu.NpuLauncher):
        def launch(self, blocks: int, stream: Any, arguments: Sequence[Argument]) -> None:
            launches[self._source.name] += 1
            if not has_model or launches[self._source.name] > _COMPARED_LAUNCHES:
                return super().launch(blocks, stream, arguments)
            on_host = _on_host(arguments)
            # First, while the arguments are as the example left them.
            measured = measuring.microseconds(plain_launcher(self._source), self._source, blocks, stream, arguments)
            super().launch(blocks, stream, arguments)
            torch.npu.synchronize()
            with timing.record(_chip_of(arguments), timeline=0) as estimates:
                _compare(self._source, blocks, arguments, on_host, run)
            run.timings.extend(_timing(estimate, measured) for estimate in estimates)

    try:
        with mock.patch.object(npu, "NpuLauncher", OnBothTargets):
            runpy.run_path(str(examples.shipped()[name]))["main"]()
        torch.npu.synchronize()
    except Exception as failure:
        run.failures.append(Failure.of(failure))
    return run


def _chip_of(arguments: Sequence[Argument]) -> Chip:
    name, _, _ = measuring.device_of(arguments)
    return next((chip for chip in CHIPS.values() if chip.device_name == name), DEFAULT_CHIP)


def _timing(estimate: timing.Estimate, measured: float) -> Timing:
    not_modelled = tuple(sorted({each.what for each in estimate.not_modelled}))
    return Timing(estimate.kernel, estimate.blocks, measured, estimate.microseconds, estimate.chip.sku, not_modelled)


def _on_host(arguments: Sequence[Argument]) -> list[Argument]:
    """A tensor that is passed twice is copied once."""
    buffers = (argument for argument in arguments if isinstance(argument, Buffer) and argument.owner is not None)
    copies = {(buffer.address, buffer.size): buffer.owner.detach().cpu() for buffer in buffers}

    def moved(argument: Argument) -> Argument:
        if not isinstance(argument, Buffer) or argument.owner is None:
            return argument
        copy = copies[argument.address, argument.size]
        return dataclasses.replace(argument, address=copy.data_ptr(), size=copy.nbytes, owner=copy)

    return list(map(moved, arguments))


def _compare(
    source: KernelSource, blocks: int, on_device: Sequence[Argument], on_host: Sequence[Argument], run: ExampleRun
) -> None:
    pairs = [
        (theirs, ours.owner, ours.owner.clone())
        for theirs, ours in zip(on_device, on_host, strict=True)
        if isinstance(theirs, Buffer) and isinstance(ours, Buffer) and ours.owner is not None
    ]
    try:
        CpuLauncher(source).launch(blocks, None, on_host)
    except PyptoProError as failure:
        run.failures.append(Failure(f"on the model, {Failure.of(failure).summary}", str(failure)))
        return
    for buffer, model, before in pairs:
        device = buffer.owner.detach().cpu()
        if _differ(model, before).any() or _differ(device, before).any():
            run.comparisons.append(_comparison(source.name.removeprefix("k_"), buffer.parameter, model, device))


def _comparison(kernel: str, parameter: str, model: Any, device: Any) -> Comparison:
    different = _differ(model, device)
    distance = (model.double() - device.double()).abs().nan_to_num(float("inf"), float("inf"))[different]
    size = model.double().abs().nan_to_num(0, 0)
    allowed = (_TOLERANCES.get(str(model.dtype), -1) * (size + size.mean()))[different]
    largest = float(distance.max()) if len(distance) else 0
    return Comparison(kernel, parameter, model.numel(), len(distance), int((distance > allowed).sum()), largest)


def _differ(a: Any, b: Any) -> Any:
    return (a != b) & ~(a.isnan() & b.isnan())
