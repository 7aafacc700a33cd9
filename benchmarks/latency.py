"""The rows for how long one waits for a small kernel."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from benchmarks.contestants import CHECKED, FAST
from benchmarks.examples import EXAMPLES, load
from benchmarks.kernels import one_register
from benchmarks.table import Row, Target, duration
from benchmarks.timing import Timed, fastest, in_fresh_process, least
from benchmarks.workloads import WORKLOADS

_WORK = "one register"
_FILE = Path(one_register.__file__)
_ONE_REGISTER = replace(WORKLOADS["exp_sub"], shapes=((1, 64), (1, 64)))
_KERNELS_TO_A_PROCESS = 5


def to_text(seconds: float) -> Iterator[Row]:
    def compile_one(original: Path) -> float:
        kernel = _kernel_in(_new_kernel(Path(folder), original))
        start = perf_counter()
        kernel.compile_for()
        return perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        small, larger = least(lambda: [compile_one(_FILE), compile_one(EXAMPLES / "exp_sub.py")], seconds)
    measured = "a new file each time, already imported"
    yield Row("Python to C++ text", _WORK, measured, small, Target(10e-3), is_time=True)
    yield Row("Python to C++ text", "examples/exp_sub.py", measured, larger, Target(10e-3), is_time=True)


def first_call(seconds: float) -> Iterator[Row]:
    """One process builds some new kernels, and the next finds them on disk. Neither's imports are timed."""

    def two_processes() -> list[float]:
        files = [_new_kernel(Path(folder)) for _ in range(_KERNELS_TO_A_PROCESS)]
        new, cached = (in_fresh_process(_first_calls, files, environment=CHECKED.environment) for _ in range(2))
        return [new[0], min(new[1:]), cached[0], min(cached[1:])]

    CHECKED.ready(WORKLOADS["exp_sub"])  # so that the model is built
    with tempfile.TemporaryDirectory() as folder:
        times = iter(least(two_processes, 10 * seconds))  # most of which goes to importing torch
    for figure, first, later in ("New kernel", 100e-3, 100e-3), ("Kernel from the disk cache", 40e-3, 30e-3):
        for when, limit in ("the first of a fresh process", first), ("a later one of that process", later):
            yield Row(f"{figure}, first call to result", _WORK, when, next(times), Target(limit), is_time=True)


def warm_launch(seconds: float) -> Iterator[Row]:
    kernel = one_register.exp_sub_kernel
    for who in FAST, CHECKED:
        for kind, convert in ("numpy arrays", torch.Tensor.numpy), ("torch tensors", torch.Tensor.detach):
            arguments = [convert(tensor) for tensor in _arguments()]
            timed = Timed(functools.partial(kernel, *arguments), who.environment)
            timed.once()
            _ONE_REGISTER.check(who.name, arguments[-1])
            (time,) = fastest([timed], seconds / 4)
            yield Row(f"{who.name}, warm launch of one block", _WORK, kind, time, Target(50e-6), is_time=True)


def first_build(seconds: float) -> Iterator[Row]:
    """Done once, on as many cores as the build takes."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**CHECKED.environment, "PYPTO_PRO_CACHE": f"{folder}/cache"}
        wall, cpu, said = in_fresh_process(_build, _new_kernel(Path(folder)), environment=environment)
    measured = f"{duration(cpu)} of CPU time; it says {f'`{said.splitlines()[0]}`' if said else 'nothing'}"
    yield Row("First call with an empty cache, which builds the model", _WORK, measured, wall, Target(30), is_time=True)


def _new_kernel(folder: Path, original: Path = _FILE) -> Path:
    """A copy under a name that no cache has seen. The name is part of the C++."""
    file = folder / f"exp_sub_{uuid.uuid4().hex}.py"
    file.write_text(original.read_text().replace("exp_sub_kernel", f"{file.stem}_kernel"))
    return file


def _kernel_in(file: Path) -> Any:
    return getattr(load(file), f"{file.stem}_kernel")


def _arguments() -> list[torch.Tensor]:
    a, b = _ONE_REGISTER.inputs
    return [a, b, torch.full_like(a, torch.nan)]


def _first_calls(files: Sequence[Path]) -> list[float]:
    times = []
    for file in files:
        kernel, arguments = _kernel_in(file), [tensor.numpy() for tensor in _arguments()]
        start = perf_counter()
        kernel(*arguments)
        times.append(perf_counter() - start)
        _ONE_REGISTER.check("a first call", arguments[-1])
    return times


def _build(file: Path) -> tuple[float, float, str]:
    with contextlib.redirect_stderr(io.StringIO()) as said:
        (wall,) = _first_calls([file])
    spent = os.times()
    return wall, spent.children_user + spent.children_system, said.getvalue().strip()
