"""The rows for how the cost of compiling and launching grows with the source."""

from __future__ import annotations

import functools
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contestants import CHECKED
from benchmarks.examples import load
from benchmarks.table import Row, Target, duration
from benchmarks.timing import Timed, fastest
from pypto_pro.tools import review

_KERNEL = """
@pl.jit
def {name}(out: pl.Tensor[[1], pl.DT_INT64], n: pl.DT_INT64):
    with pl.section_vector():
{body}
"""
_FACTOR = 10

Case = Callable[[Path, int], Timed]
"""Given a file to write its kernels to, and a size."""


def ten_times(seconds: float) -> Iterator[Row]:
    linear, constant = Target(1.2 * _FACTOR), Target(1.5)
    cases: list[tuple[str, str, Case, int, Target]] = [
        ("Compiling", "tiles to place", _placement, 40, linear),
        ("The review page", "kernels in a file", _review_page, 20, linear),
        ("Compiling 400 reads", "numbers in a global list", _reads_of_a_list, 800, constant),
        ("A warm launch", "numbers in a global tuple", _launch_with_a_tuple, 400, constant),
    ]
    for figure, unit, case, size, target in cases:
        with tempfile.TemporaryDirectory() as folder:
            calls = [case(Path(folder, f"growth_{count}.py"), count) for count in (size, _FACTOR * size)]
            small, large = fastest(calls, seconds / len(cases))
        measured = f"{duration(large)} / {duration(small)}"
        yield Row(f"{figure}, ten times the size / once", f"{size} {unit}", measured, large / small, target)


def _placement(file: Path, count: int) -> Timed:
    body = f"[pl.expands(pl.make_tile(pl.TileType([1, 8], pl.DT_FP32)), 1.0) for _ in range({count})]"
    return Timed(_kernels(file, body)[0].compile_for)


def _review_page(file: Path, count: int) -> Timed:
    body = "\n".join(f"out[0] = out[0] * n + {number}" for number in range(15))
    compiled = [kernel.compile_for() for kernel in _kernels(file, body, count=count)]
    return Timed(functools.partial(review.page, file.name, compiled, []))


def _reads_of_a_list(file: Path, length: int) -> Timed:
    body = "out[0] = sum([n * TABLE[i] for i in range(400)])"
    return Timed(_kernels(file, body, f"TABLE = list(range({length}))")[0].compile_for)


def _launch_with_a_tuple(file: Path, length: int) -> Timed:
    (kernel,) = _kernels(file, "out[0] = TABLE[3]", f"TABLE = tuple(range({length}))")
    timed = Timed(functools.partial(kernel, np.zeros(1, np.int64), 0), CHECKED.environment)
    timed.once()  # which builds it
    return timed


def _kernels(file: Path, body: str, before: str = "", count: int = 1) -> list[Any]:
    names = [f"kernel_{number}" for number in range(count)]
    texts = [_KERNEL.format(name=name, body=textwrap.indent(body, " " * 8)) for name in names]
    file.write_text("\n".join(["import pypto_pro.language as pl", before, *texts]))
    module = load(file)
    return [getattr(module, name) for name in names]
