"""Random expressions in a `vf.lanes` loop, on random dtypes and tails, against numpy."""

import random
import runpy

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import vf
from tests.support import DTYPES, assert_same, run_vf

NUMPY_TYPES = [np.float32, np.float16, ml_dtypes.bfloat16, np.int8, np.uint16, np.int32, np.uint32, np.int64]
LENGTH, TAILS = 512, 6

# Divisors are kept from 0, where the chip's integers are undefined, and floats from becoming subnormal.
ON_ANY = ["({x} + {y})", "({x} - {y})", "({x} * {y})", "({c} - {x})", "({x} * {c})", "(-{x})", "abs({x})"]
ON_FLOATS = ["({x} / (abs({y}) + 1))", "({c} / (abs({x}) + 2))"]
ON_INTEGERS = ["({x} // ({y} | 2))", "({x} % ({y} | 2))", "({x} // {c})", "({x} ^ {y})", "(~{x})", "({x} >> {c})"]
CHOICES = ["where({x} < {y}, {x}, {c})", "where(({x} >= {c}) & ~({y} == {x}), {y}, {x})"]


def expression(rng, forms, depth):
    if depth == 0:
        return rng.choice("ab")
    x, y = (expression(rng, forms, rng.randrange(depth)) for _ in range(2))
    return rng.choice(forms).format(x=x, y=y, c=rng.randint(1, 7))


@pytest.mark.parametrize("seed", range(len(NUMPY_TYPES)))
def test_an_expression_and_its_running_total_are_numpys(tmp_path, seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    numpy_type = NUMPY_TYPES[seed]
    dtype = DTYPES[np.dtype(numpy_type)]
    forms = [*ON_ANY, *CHOICES, *(ON_FLOATS if dtype.is_float() else ON_INTEGERS)]
    source = " + ".join(expression(rng, forms, depth=3) for _ in range(3))
    (tmp_path / "formula.py").write_text(f"def formula(a, b, where):\n    return {source}\n")
    formula = runpy.run_path(str(tmp_path / "formula.py"))["formula"]

    @pl.vector_function
    def accumulate(left, right, count, values, totals):
        total = vf.full(1, dtype=dtype)
        for at in vf.lanes(count, dtype):
            value = formula(vf.load_as(left, at), vf.load_as(right, at), vf.where)
            vf.store_as(values, value, at)
            total += value
        vf.store_as(totals, total, 0)

    def compute(left, right, counts, values, totals):
        accumulate(left, right, counts[0, 0], values, totals)

    def where(mask, a, b):
        return np.where(mask, a, b).astype(numpy_type)

    lanes = 256 // dtype.size
    whole = numbers.integers(-40, 40, (2, TAILS, LENGTH))
    a, b = (whole / 4 if dtype.is_float() else whole).astype(numpy_type)
    counts = np.repeat(numbers.integers(0, LENGTH + 1, (TAILS, 1), np.int32), 8, axis=1)

    values, totals = run_vf(compute, a, b, counts, out=(np.zeros_like(a), np.zeros((TAILS, lanes), numpy_type)))

    for row, count in enumerate(counts[:, 0]):
        expected, total = formula(a[row, :count], b[row, :count], where), np.ones(lanes, numpy_type)
        for at in range(0, count, lanes):
            total[: min(lanes, count - at)] += expected[at : at + lanes]
        assert_same(values[row, :count], expected)
        assert_same(values[row, count:], 0)
        assert_same(totals[row], total)
