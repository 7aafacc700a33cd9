import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import (
    BF16,
    FLOATS,
    INT64S,
    INTS,
    WIDE_INTS,
    bits_of,
    every_value,
    lanes_of,
    narrow,
    operands,
    split_results,
    wide,
)
from tests.support import DTYPES, assert_same, run_vf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy, on overflow and NaN


def fma(a, b, c):
    exact = wide(a) * wide(np.asarray(b, a.dtype)) + wide(c)
    if a.dtype in INTS:
        return narrow(exact, a.dtype)
    # The sum in FP64 is itself rounded. Making its last bit odd where it was inexact keeps ties from being invented.
    product, addend = wide(a) * wide(np.asarray(b, a.dtype)), wide(c)
    error = (product - (exact - (exact - product))) + (addend - (exact - product))
    is_off = np.isfinite(exact) & (error != 0) & (bits_of(exact) % 2 == 0)
    exact = np.where(is_off, np.nextafter(exact, np.copysign(np.inf, error)), exact)
    if a.dtype == BF16:  # ml_dtypes goes through FP32, so round to BF16's steps first
        step = np.ldexp(1.0, np.maximum(np.frexp(exact)[1], -125) - 8)
        exact = np.rint(exact / step) * step
    return exact.astype(a.dtype)


def forms(dtype):
    """Each operation that reads its target, its twin with an explicit accumulator, and what both compute."""
    found = [(vf.mul_add_dst, vf.mul_add_dst_acc, lambda acc, a, b: fma(a, b, acc))]
    return found if dtype in INTS else [*found, (vf.mul_dst_add, vf.mul_dst_add_acc, fma)]


@pytest.mark.parametrize(
    ("dtype", "plain", "explicit", "reference"), [(t, *form) for t in (*WIDE_INTS, *FLOATS, BF16) for form in forms(t)]
)
def test_a_fused_multiply_add_rounds_once_wherever_its_result_goes(dtype, plain, explicit, reference):
    lanes = lanes_of(dtype)

    @pl.vector_function
    def fuse(start, src0, src1, dst):
        every = vf.create_mask(dtype=DTYPES[a.dtype])
        some = vf.update_mask(21, dtype=DTYPES[a.dtype])
        acc = vf.load_align(start, 0)
        x = vf.load_align(src0, 0)
        y = vf.load_align(src1, 0)
        target, first, second = acc, x, y
        fresh = explicit(acc, x, y, every)
        target = plain(x, y, every)
        first = explicit(acc, first, y, every)
        second = explicit(acc, x, second, every)
        acc = explicit(acc, x, y, some)
        x = plain(x, y, some)
        results = [fresh, target, first, second, acc, x]
        [vf.store_align(dst, reg, every, n * lanes) for n, reg in enumerate(results)]

    c, a, b = operands(dtype, 3)
    *whole, partial, reused = split_results(run_vf(fuse, c, a, b, out=np.tile(a, 6)), lanes)

    active = np.arange(lanes) < 21
    assert_same(whole, reference(c, a, b))
    assert_same(partial, np.where(active, reference(c, a, b), dtype(0)))
    assert_same(reused, np.where(active, reference(a, a, b), dtype(0)))


@pytest.mark.parametrize("dtype", [*FLOATS, *INT64S])
def test_axpy_adds_a_multiple_to_its_accumulator(dtype):
    lanes, factor = lanes_of(dtype), 2**40 + 3 if dtype in INTS else -1.7

    @pl.vector_function
    def axpy(start, src, dst):
        every = vf.create_mask(dtype=DTYPES[a.dtype])
        acc = vf.load_align(start, 0)
        x = vf.load_align(src, 0)
        over_source = x
        over_source = vf.axpy_acc(acc, over_source, factor, every)
        partial = vf.axpy_acc(acc, x, factor, vf.update_mask(21, dtype=DTYPES[a.dtype]))
        for _ in pl.range(2):
            acc = vf.axpy(x, factor, every)
        [vf.store_align(dst, reg, every, n * lanes) for n, reg in enumerate([over_source, partial, acc])]

    c, a = operands(dtype, 2)
    once, partial, twice = split_results(run_vf(axpy, c, a, out=np.tile(a, 3)), lanes)

    expected = fma(a, factor, c)
    assert_same(once, expected)
    assert_same(partial, np.where(np.arange(lanes) < 21, expected, dtype(0)))
    assert_same(twice, fma(a, factor, expected))


@pytest.mark.parametrize(("layout", "first"), [(None, 0), (pl.CastLayout.ONE, 1)])
def test_muls_cast_rounds_ties_away_from_zero_into_alternate_lanes(layout, first):
    @pl.vector_function
    def halve(src, dst):
        x = vf.load_align(src, 0)
        x = vf.muls_cast(x, 0.5, vf.update_mask(60), dtype=pl.DT_FP16, layout=layout)
        vf.store_align(dst, x, vf.create_mask(dtype=pl.DT_FP16))

    ties = np.arange(4098, 4098 + 4 * 64, 4, dtype=np.float32)
    a = np.vstack([every_value(np.float32), ties, -ties])
    out = run_vf(halve, a, out=np.ones((len(a), 128), np.float16))

    nudged = (wide(a) / 2 * (1 + 2**-40)).astype(np.float16)  # too little to change anything but a tie
    assert_same(out[:, first::2], np.where(np.arange(64) < 60, nudged, 0))
    assert_same(out[:, 1 - first :: 2], 0)
