"""The rows that compare a launch under `timing.record` with a plain one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from benchmarks.contestants import CHECKED
from benchmarks.examples import example
from benchmarks.table import Row, Target, duration
from benchmarks.timing import Timed, fastest
from benchmarks.workloads import Workload, WrongResult
from pypto_pro import timing

Call = Callable[[], Any]
Check = Callable[[Any], None]

_SOFTMAX_SHAPES = ((819, 8192), (16384, 64), (37, 1000))
"""Long vector loops, loops of one trip, and a tiny launch."""
_LAYER_NORM_SHAPES = ((512, 4096), (2048, 768))


def over_checked(workloads: Sequence[Workload], seconds: float) -> Iterator[Row]:
    for workload in workloads:
        yield _row(str(workload), CHECKED.unchecked(workload).call, partial(workload.check, "checked"), seconds)
    for rows, columns in _SOFTMAX_SHAPES:
        yield _row(f"examples/softmax.py {rows}x{columns}", *_softmax(rows, columns), seconds)
    for rows, columns in _LAYER_NORM_SHAPES:
        yield _row(f"examples/layer_norm.py {rows}x{columns}", *_layer_norm(rows, columns), seconds)


def _softmax(rows: int, columns: int) -> tuple[Call, Check]:
    x, out = _random(rows, columns), torch.zeros(rows, columns).numpy()
    sizes = {"ROWS": 8, "WIDTH": 1024} if columns <= 1024 else {}

    def call() -> Any:
        example("softmax").softmax_kernel[None, 8](x.numpy(), out, **sizes)
        return out

    return call, partial(_check, "softmax", torch.softmax(x, dim=1), 0)


def _layer_norm(rows: int, columns: int) -> tuple[Call, Check]:
    x, out = _random(rows, columns), torch.zeros(rows, columns).numpy()
    weight, bias = _random(2, columns)

    def call() -> Any:
        example("layer_norm").layer_norm_kernel(x.numpy(), weight.numpy(), bias.numpy(), out, 1e-5)
        return out

    return call, partial(_check, "layer_norm", torch.nn.functional.layer_norm(x, [columns], weight, bias), 1e-5)


def _random(rows: int, columns: int) -> torch.Tensor:
    return torch.randn(rows, columns, generator=torch.Generator().manual_seed(0))


def _check(name: str, expected: torch.Tensor, atol: float, result: Any) -> None:
    if not torch.allclose(torch.from_numpy(result), expected, rtol=1e-5, atol=atol):
        raise WrongResult(f"examples/{name}.py differs from torch")


def _row(work: str, call: Call, check: Check, seconds: float) -> Row:
    def estimated() -> Any:
        with timing.record():
            return call()

    for each in estimated, call:
        check(Timed(each, {**CHECKED.environment, "PYPTO_PRO_TIER": "optimised"}).once())
    above, below = fastest([Timed(each, CHECKED.environment) for each in (estimated, call)], seconds)
    figure = "checked with an estimate / checked"
    return Row(figure, work, f"{duration(above)} / {duration(below)}", above / below, Target(2))
