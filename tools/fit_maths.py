"""Fits the polynomials of the maths library, and writes them to its coefficients.py: `python -m tools.fit_maths`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

OUTPUT = Path(__file__).parents[1] / "pypto_pro" / "library" / "coefficients.py"
_NODES = 2000
_ROUNDS = 300

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    target: Callable[[float], float]
    weight: Callable[[float], float]
    """What an error of 1 in the polynomial is worth in the function that uses it."""
    low: float
    high: float
    degree: int
    is_even: bool = False
    """Whether it is a polynomial in x * x."""
    constant: float | None = None
    """The constant term, where it has to be exact."""


def _normal_cdf(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


# 1 / pi is rounded to FP32, so the nearest multiple of pi is missed by a little for the largest angles.
_REDUCED_ANGLE = math.pi / 2 + 0.18

FITS = [
    Fit(
        "TANH",
        "tanh(x) / x",
        target=lambda x: math.tanh(x) / x,
        weight=lambda x: x / math.tanh(x),
        low=0.0,
        high=0.625,
        degree=5,
        is_even=True,
        constant=1.0,
    ),
    Fit(
        "ERF",
        "erf(x) / x",
        target=lambda x: math.erf(x) / x,
        weight=lambda x: x / math.erf(x),
        low=0.0,
        high=0.875,
        degree=5,
        is_even=True,
    ),
    Fit(
        "LOG_ERFC",
        "ln(1 - erf(x))",
        target=lambda x: math.log(math.erfc(x)),
        weight=math.erfc,
        low=0.875,
        high=4.0,
        degree=6,
    ),
    Fit(
        "EXPM1",
        "expm1(x) / x",
        target=lambda x: math.expm1(x) / x,
        weight=lambda x: x / math.expm1(x),
        low=-0.4375,
        high=0.4375,
        degree=6,
        constant=1.0,
    ),
    Fit(
        "SIN",
        "sin(x) / x",
        target=lambda x: math.sin(x) / x,
        weight=lambda x: x,
        low=0.0,
        high=_REDUCED_ANGLE,
        degree=4,
        is_even=True,
        constant=1.0,
    ),
    Fit(
        "COS",
        "cos(x)",
        target=math.cos,
        weight=lambda x: 1.0,
        low=0.0,
        high=_REDUCED_ANGLE,
        degree=5,
        is_even=True,
        constant=1.0,
    ),
    Fit(
        "ATANH",
        "(atanh(x) - x) / x**3",
        target=lambda x: sum(x ** (2 * n) / (2 * n + 3) for n in range(12)),  # the quotient would cancel
        weight=lambda x: x * x,
        low=0.0,
        high=0.172,
        degree=3,
        is_even=True,
    ),
    Fit(
        "GELU",
        "ln(cdf(-x) / cdf(x)) / x for the normal distribution",
        target=lambda x: math.log(_normal_cdf(-x) / _normal_cdf(x)) / x,
        weight=lambda x: x * _normal_cdf(x) * _normal_cdf(-x) * max(x, 1.0),
        low=0.0,
        high=6.0,
        degree=6,
        is_even=True,
    ),
]


def minimax(basis: Array, values: Array) -> Array:
    """Lawson's algorithm: least squares, with ever more weight on the points that are furthest off."""
    scales = np.abs(basis).max(axis=0)
    emphasis = np.ones(len(values))
    for _ in range(_ROUNDS):
        root = np.sqrt(emphasis)
        solution: Array = np.linalg.lstsq(basis / scales * root[:, None], values * root)[0] / scales
        emphasis *= np.abs(basis @ solution - values)
        emphasis /= emphasis.max()
    return solution


def solve(fit: Fit) -> tuple[list[np.float32], float]:
    """The coefficients from the constant term up, and the worst weighted error.

    Each is rounded to FP32 before the higher ones are fitted again, so that those make up for it.
    """
    nodes = np.polynomial.chebyshev.chebpts1(_NODES)
    points = fit.low + (fit.high - fit.low) * (nodes + 1) / 2
    weights = np.array([fit.weight(x) for x in points])
    remainder = weights * np.array([fit.target(x) for x in points])
    variable = points * points if fit.is_even else points
    basis = weights[:, None] * np.vander(variable, fit.degree + 1, increasing=True)

    coefficients = []
    for power in range(fit.degree + 1):
        if power == 0 and fit.constant is not None:
            coefficient = np.float32(fit.constant)
        else:
            coefficient = np.float32(minimax(basis[:, power:], remainder)[0])
        coefficients.append(coefficient)
        remainder -= float(coefficient) * basis[:, power]
    return coefficients, float(np.abs(remainder).max())


def module_text() -> str:
    lines = ['"""Written by tools/fit_maths.py. Each polynomial starts from its highest power."""']
    for fit in FITS:
        coefficients, error = solve(fit)
        variable = "x * x" if fit.is_even else "x"
        lines += [
            "",
            f"# {fit.meaning}, in powers of {variable}. Its weighted error is {error:.1e}.",
            f"{fit.name}_LIMIT = {fit.high:.6}",
            f"{fit.name} = (",
            *(f"    {coefficient!s}," for coefficient in reversed(coefficients)),
            ")",
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(module_text(), encoding="utf-8")
