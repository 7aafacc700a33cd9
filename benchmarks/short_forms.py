"""Compares the estimates of the short examples with those of hand-tuned long forms: `python -m benchmarks.short_forms`.

Both run on every vector core of the default chip, with a cold L2. A result that differs from torch's ends the run.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch.nn import functional

from benchmarks.examples import example
from benchmarks.kernels import hand_tuned, short_tuned
from benchmarks.table import Target
from pypto_pro import timing

TARGET = Target(1.1)
HEADER = "| Kernel | Size | Short | Hand-tuned | Ratio | Verdict | Ratio of vector time |\n" + "|---" * 7 + "|"


@dataclass(frozen=True)
class Comparison:
    name: str
    size: str
    short: timing.Estimate
    tuned: timing.Estimate

    @property
    def ratio(self) -> float:
        return self.short.microseconds / self.tuned.microseconds

    def __str__(self) -> str:
        times = f"{self.short.microseconds:.1f} µs | {self.tuned.microseconds:.1f} µs"
        verdict = "met" if TARGET.is_met(self.ratio) else "missed"
        vector_ratio = self.short.busy["V"] / self.tuned.busy["V"]
        return f"| {self.name} | {self.size} | {times} | {self.ratio:.2f} | {verdict} | {vector_ratio:.2f} |"


def best(
    kernel: Callable[..., None],
    inputs: Sequence[torch.Tensor],
    expected: Sequence[torch.Tensor],
    settings: Sequence[Mapping[str, float]] = ({},),
) -> timing.Estimate:
    """The quickest launch among those with each of `settings` as its keywords."""
    with timing.record(timeline=0) as launches:
        for keywords in settings:
            outputs = [torch.full_like(each, torch.nan) for each in expected]
            kernel(*inputs, *outputs, **keywords)
            torch.testing.assert_close(outputs, expected)
    return min(launches, key=lambda launch: launch.cycles)


def softmax(rows: int, columns: int = 1000) -> Iterator[Comparison]:
    x = torch.randn(rows, columns)
    expected = [torch.softmax(x, dim=1)]
    tilings = [{"ROWS": 8, "DEPTH": 2}, {"ROWS": 8, "DEPTH": 3}, {"ROWS": 4, "DEPTH": 4}]
    short = best(example("softmax").softmax_kernel, [x], expected, [{**each, "WIDTH": 1024} for each in tilings])
    tuned = best(hand_tuned.softmax, [x], expected, tilings)
    yield Comparison("softmax", f"{rows} x {columns} FP32", short, tuned)


def layer_norm(rows: int, columns: int = 4096) -> Iterator[Comparison]:
    x, (weight, bias) = torch.randn(rows, columns).bfloat16(), torch.randn(2, columns).bfloat16()
    inputs = x, weight, bias
    expected = [functional.layer_norm(x.float(), [columns], weight.float(), bias.float()).bfloat16()]
    short = best(example("layer_norm").layer_norm_kernel, inputs, expected, [{"eps": 1e-5}])
    tuned = best(hand_tuned.layer_norm, inputs, expected, [{"eps": 1e-5, "DEPTH": depth} for depth in (2, 4, 8)])
    yield Comparison("LayerNorm", f"{rows} x {columns} BF16", short, tuned)
    short = best(short_tuned.layer_norm, inputs, expected, [{"eps": 1e-5}])
    yield Comparison("LayerNorm, several rows at once", f"{rows} x {columns} BF16", short, tuned)


def cross_entropy(rows: int, classes: int = 50257) -> Iterator[Comparison]:
    logits, targets, weights = torch.randn(rows, classes).bfloat16(), torch.randint(classes, [rows]), torch.randn(rows)
    wide = logits.float().requires_grad_()
    losses = functional.cross_entropy(wide, targets, reduction="none")
    (gradient,) = torch.autograd.grad(losses, wide, weights)
    log_sums = torch.logsumexp(wide.detach(), dim=1)
    module, size = example("cross_entropy"), f"{rows} x {classes} BF16"
    depths = [{"DEPTH": 2}, {"DEPTH": 3}]

    expected = [losses.detach(), log_sums]
    short = best(module.forward_kernel, [logits, targets], expected)
    tuned = best(hand_tuned.cross_entropy_forward, [logits, targets], expected, [*depths, {"DEPTH": 6}])
    yield Comparison("cross-entropy, forward", size, short, tuned)

    inputs, expected = [logits, targets, log_sums, weights], [gradient.bfloat16()]
    short = best(module.backward_kernel, inputs, expected)
    tuned = best(hand_tuned.cross_entropy_backward, inputs, expected, depths)
    yield Comparison("cross-entropy, backward", size, short, tuned)


def comparisons(rows: int) -> Iterator[Comparison]:
    torch.manual_seed(0)
    yield from softmax(16 * rows)
    yield from layer_norm(8 * rows)
    yield from cross_entropy(rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.short_forms", description=__doc__)
    parser.add_argument("--rows", type=int, default=256, help="of logits; the others have 16 and 8 times as many")
    rows = parser.parse_args().rows
    if rows < 1:
        parser.error("--rows must be at least 1")
    os.environ["PYPTO_PRO_TARGET"] = "cpu"
    os.environ.setdefault("PYPTO_PRO_MODE", "fast")
    print(HEADER)
    for comparison in comparisons(rows):
        print(comparison, flush=True)


if __name__ == "__main__":
    main()
