"""Measures the maths library against torch in FP64, and records its worst errors: `python -m tools.sweep_maths`.

Each function runs on the CPU target as it is, and with the chip's inexact instructions nudged 1 ULP each way.
"""

from __future__ import annotations

import argparse
import functools
import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray

from pypto_pro.library import maths
from pypto_pro.ops import vf as operations
from tools import maths_kernels
from tools.maths_reference import RECORD

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

LEAST_NORMAL = 2.0**-126
LARGEST_ANGLE = 2.0**22
RTOL, ATOL = 1.3e-6, 1e-5  # torch's defaults for FP32
NUDGES = [(0, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)]
"""In ULP: for exp, ln and sqrt, and for div. No function uses two of the first three on ordinary values."""

_MAGNITUDES = [0.0, 1e-45, 1e-40, 1.1754942e-38, LEAST_NORMAL, 1e-30, 1e-10, 0.5, 1.0, 1.5, 2.0, 3.0, 87.0, 88.0]
_MAGNITUDES += [89.0, 104.0, 126.0, 127.0, 128.0, 150.0, 2.0**17, LARGEST_ANGLE, 2.0**23 + 1, 2.0**24, 1e10, 1e30]
_MAGNITUDES += [3.4028235e38, math.inf]
SPECIALS = np.array([*_MAGNITUDES, *(-value for value in _MAGNITUDES), math.nan], np.float32)


@dataclass(frozen=True)
class Bound:
    limit: float
    unit: str
    scale: Callable[[Doubles], Doubles]
    """What one unit of error is, at an exact result."""


def _ulp(exact: Doubles) -> Doubles:
    exponent = np.frexp(exact)[1]
    spacing: Doubles = np.ldexp(1.0, exponent - 24)
    return spacing


ULP = Bound(4, "ULP", _ulp)
ABSOLUTE = Bound(1e-6, "absolute", np.ones_like)
RELATIVE = Bound(RTOL, "relative", np.abs)
TOLERANCE = Bound(1, "of torch's tolerance", lambda exact: ATOL + RTOL * np.abs(exact))


@dataclass(frozen=True)
class Case:
    reference: Callable[..., torch.Tensor]
    bound: Bound
    low: float
    high: float
    """The range in which most happens, which is sampled more densely."""


def _within_range(function: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[torch.Tensor], torch.Tensor]:
    return lambda x: function(x.where(x.abs() <= LARGEST_ANGLE, math.nan))


CASES = {
    "tanh": Case(torch.tanh, ULP, -10, 10),
    "sigmoid": Case(torch.sigmoid, ULP, -90, 20),
    "erf": Case(torch.erf, ULP, -4.5, 4.5),
    "exp2": Case(torch.exp2, ULP, -130, 130),
    "expm1": Case(torch.expm1, ULP, -20, 90),
    "log1p": Case(torch.log1p, ULP, -1, 8),
    "rsqrt": Case(torch.rsqrt, ULP, 0, 4),
    "sin": Case(_within_range(torch.sin), ABSOLUTE, -LARGEST_ANGLE, LARGEST_ANGLE),
    "cos": Case(_within_range(torch.cos), ABSOLUTE, -LARGEST_ANGLE, LARGEST_ANGLE),
    "pow": Case(torch.pow, RELATIVE, 0, 2),
    "silu": Case(torch.nn.functional.silu, TOLERANCE, -20, 20),
    "gelu": Case(torch.nn.functional.gelu, TOLERANCE, -7, 7),
    'gelu, approximate="tanh"': Case(functools.partial(torch.nn.functional.gelu, approximate="tanh"), TOLERANCE, -7, 7),
}


def exact(case: Case, *operands: NDArray[Any]) -> Doubles:
    with np.errstate(invalid="ignore"):
        tensors = [torch.from_numpy(operand.astype(np.float64)) for operand in operands]
    return case.reference(*tensors).numpy()


def operands(name: str, count: int) -> list[Floats]:
    """At least `count` values for each operand: any bit pattern, the function's own range, and the special ones."""
    case, random = CASES[name], np.random.default_rng(0)
    quarter = -(-count // 4)

    def any_bits() -> Floats:
        return random.integers(0, 2**32, quarter, np.uint32).view(np.float32)

    even = random.uniform(case.low, case.high, quarter)
    small = random.uniform(case.low, case.high, 2 * quarter) * 2 ** random.uniform(-16, 0, 2 * quarter)
    if name != "pow":
        parts: list[NDArray[Any]] = [SPECIALS, any_bits(), even, small, _near_powers_of_two(case)]
        return [np.concatenate([part.astype(np.float32) for part in parts])]

    # Exponents that spread the results over all of FP32, since the error grows with their logarithm.
    with np.errstate(all="ignore"):
        bases = np.concatenate([np.abs(any_bits()), even, 1 + small[:quarter] - small[quarter:]]).astype(np.float32)
        exponents = (random.uniform(-105, 90, len(bases)) / np.log(np.abs(bases))).astype(np.float32)
    negative = random.random(len(bases)) < 0.2
    bases[negative], exponents[negative] = -bases[negative], np.rint(exponents[negative])
    special_bases, special_exponents = np.meshgrid(SPECIALS, SPECIALS)
    return [
        np.concatenate([special_bases.ravel(), any_bits(), bases]),
        np.concatenate([special_exponents.ravel(), any_bits(), exponents]),
    ]


def _near_powers_of_two(case: Case) -> Floats:
    """Where the result's ULP halves, an error counts double. Bisection finds those arguments."""
    grid = np.linspace(case.low, case.high, 2001)
    exponents = np.frexp(exact(case, grid))[1]
    crosses = exponents[:-1] != exponents[1:]
    left, right, wanted = grid[:-1][crosses], grid[1:][crosses], exponents[:-1][crosses]
    for _ in range(40):
        middle = (left + right) / 2
        is_before = np.frexp(exact(case, middle))[1] == wanted
        left, right = np.where(is_before, middle, left), np.where(is_before, right, middle)
    bits = left.astype(np.float32).view(np.int32)[:, None] + np.arange(-16, 17, dtype=np.int32)
    neighbours: Floats = bits.ravel().view(np.float32)
    return neighbours


def errors(result: Floats, expected: Doubles, bound: Bound) -> Doubles:
    """In the bound's unit. Infinite where a zero, an infinity or a NaN differs from torch's."""
    with np.errstate(all="ignore"):
        measured: Doubles = np.abs(result - expected) / bound.scale(expected)
        rounded = expected.astype(np.float32)
    is_special = ~np.isfinite(rounded) | (np.abs(rounded) < LEAST_NORMAL)
    got, wanted = result[is_special], rounded[is_special]
    same_sign = np.signbit(got) == np.signbit(wanted)
    is_right = np.where(np.isfinite(wanted), same_sign & (np.abs(got) <= LEAST_NORMAL), got == wanted)
    if bound is TOLERANCE:  # torch's own formula cancels to 0 where the true result is merely tiny
        is_right |= (wanted == 0) & same_sign & (np.abs(got) < ATOL)
    else:
        is_right &= (expected[is_special] != 0) | (got == 0)
    is_right |= np.isnan(got) & np.isnan(wanted)
    measured[is_special] = np.where(is_right, 0, math.inf)
    measured[np.isnan(measured)] = math.inf
    return measured


@contextmanager
def nudged(step: int, division_step: int) -> Iterator[None]:
    """While this lasts, the library is compiled for a chip that is so many ULP from the model."""
    changed = ModuleType(operations.__name__)
    vars(changed).update(vars(operations))
    for name, ulps in {"exp": step, "ln": step, "sqrt": step, "div": division_step}.items():
        if ulps:
            setattr(changed, name, maths_kernels.nudge(getattr(operations, name), ulps))
    with mock.patch.object(maths, "vf", changed):
        yield


@functools.cache
def _kernel(nudge: tuple[int, int]) -> Any:
    return maths_kernels.make_kernel(maths_kernels.FUNCTIONS.values())


def run(name: str, inputs: list[Floats], nudge: tuple[int, int]) -> Floats:
    result = np.empty_like(inputs[0])
    with nudged(*nudge):
        _kernel(nudge)(inputs[0], inputs[-1], result, list(maths_kernels.FUNCTIONS).index(name))
    return result


def worst_errors(name: str, count: int) -> list[tuple[float, list[float]]]:
    """For each of `NUDGES`, the worst error and its operands."""
    case, inputs = CASES[name], operands(name, count)
    expected = exact(case, *inputs)
    found = []
    for nudge in NUDGES:
        measured = errors(run(name, inputs, nudge), expected, case.bound)
        at = measured.argmax()
        found.append((float(measured[at]), [float(operand[at]) for operand in inputs]))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the worst errors of the maths library.")
    parser.add_argument("--count", type=int, default=10_000_000, help="values for each function")
    count = parser.parse_args().count
    os.environ.update(PYPTO_PRO_TARGET="cpu", PYPTO_PRO_MODE="fast")

    functions, failed = {}, []
    for name, case in CASES.items():
        found = worst_errors(name, count)
        plain, (worst, where) = found[0][0], max(found)
        print(f"{name}: {plain:.3g} {case.bound.unit}; nudged, {worst:.3g} at {where}", flush=True)
        functions[name] = {"unit": case.bound.unit, "plain": f"{plain:.3g}", "nudged": f"{worst:.3g}"}
        if worst > case.bound.limit:
            failed.append(name)
    if failed:
        print(f"outside their bounds: {', '.join(failed)}", file=sys.stderr)
        return 1
    if count >= parser.get_default("count"):
        record = {"version": 1, "count": count, "functions": functions}
        RECORD.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return 0


if __name__ == "__main__":
    sys.exit(main())
