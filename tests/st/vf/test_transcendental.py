import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import (
    FLOATS,
    assert_near,
    call,
    every_value,
    flushed,
    lanes_of,
    operands,
    run_lanes,
    split_results,
    wide,
)
from tests.support import DTYPES, assert_same, cpu_only, run_vf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy, on overflow and NaN


LOGARITHMS = {vf.ln: np.log, vf.log: np.log, vf.log2: np.log2, vf.log10: np.log10}


def arguments(dtype):
    """Every FP16 value. For FP32, edge and random values, subnormals, and those whose exponential is subnormal."""
    if dtype is np.float16:
        return every_value(dtype)
    subnormals = np.geomspace(2.0**-149, 2.0**-126, 1024)
    extra = np.concatenate([np.linspace(-105, -86, 4096), subnormals, -subnormals]).astype(dtype)
    return np.vstack([every_value(dtype), extra.reshape(-1, 64)])


@pytest.mark.parametrize("dtype", FLOATS)
def test_only_the_precise_exp_keeps_subnormal_results(dtype):
    x = arguments(dtype)
    flushing = [{}, {"precision": False}, {"algo": pl.ExpAlgo.INTRINSIC}, {"algo": pl.ExpAlgo.PRECISION_1ULP_FTZ_TRUE}]
    keeping = [{"precision": True}, {"algo": pl.ExpAlgo.PRECISION_1ULP_FTZ_FALSE}]

    results = run_lanes([call(vf.exp, **options) for options in flushing + keeping], x)

    exact = np.exp(wide(x)).astype(dtype)
    assert np.count_nonzero((exact > 0) & (exact < np.finfo(dtype).tiny)) > 800
    assert_near(results[:4], flushed(exact))
    assert_near(results[4:], exact)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_loop_with_update_mask_covers_a_length_that_is_no_multiple_of_a_register(dtype):
    lanes = lanes_of(dtype)
    length = 2 * lanes + 13

    @pl.vector_function
    def exp_all(src, dst, n):
        for i in pl.range((n + lanes - 1) // lanes):
            preg = vf.update_mask(n - i * lanes, dtype=DTYPES[x.dtype])
            reg = vf.load_align(src, i * lanes)
            vf.store_align(dst, vf.exp(reg, preg), preg, i * lanes)

    x = np.linspace(-9, 9, 4 * lanes).astype(dtype)
    out = run_vf(exp_all, x, out=np.full_like(x, -1), args=(length,))

    assert_near(out[:length], np.exp(wide(x[:length])))
    assert_same(out[length:], -1)


@pytest.mark.parametrize("precision", [False, True])
@pytest.mark.parametrize("dtype", FLOATS)
def test_roots_and_logarithms_see_subnormals_only_when_precise(dtype, precision):
    x = arguments(dtype)

    root, *logarithms = run_lanes([call(op, precision=precision) for op in (vf.sqrt, *LOGARITHMS)], x)

    seen = wide(x if precision else flushed(x))
    assert_near(root, np.sqrt(seen))
    for result, reference in zip(logarithms, LOGARITHMS.values(), strict=True):
        # Another base costs a rounded constant and a second rounding.
        assert_near(result, reference(seen), steps=1 if reference is np.log else 2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_only_precise_division_keeps_subnormals_and_rounds_correctly(dtype):
    a, b = operands(dtype, 2, rows=600)
    # Quotients among the subnormals, where rounding twice would show; with a divisor of 2, half are ties.
    a[-200:] = np.random.default_rng(0).uniform(-2, 2, a[-200:].shape) * np.finfo(dtype).tiny
    b[-200:] = np.random.default_rng(1).uniform(1, 5, b[-200:].shape)
    b[-20:] = 2

    plain, precise = run_lanes([call(vf.div), call(vf.div, precision=True)], a, b)

    assert_near(plain, flushed(flushed(a) / flushed(b)))
    assert_same(precise, a / b)


def test_the_precise_forms_saturate_like_the_plain_ones():
    def saturate():
        pl.set_saturation_flag(pl.SaturationFlagMode.FLOAT, True)

    x = every_value(np.float16)
    references = {vf.exp: np.exp, vf.ln: np.log, vf.sqrt: np.sqrt}

    results = run_lanes([call(operation, precision=True) for operation in references], x, setup=saturate)

    assert_near(results, [np.nan_to_num(reference(wide(x)).astype(x.dtype)) for reference in references.values()])


@pytest.mark.parametrize("layout", [pl.CastLayout.ZERO, pl.CastLayout.ONE])
def test_exp_sub_of_fp32_ignores_the_layout(layout):
    a, b = operands(np.float32, 2)

    (result,) = run_lanes([call(vf.exp_sub, layout=layout)], a, b)

    assert_near(result, flushed(np.exp(wide(a - b)).astype(np.float32)))


@pytest.mark.parametrize(("layout", "first"), [(None, 0), (pl.CastLayout.ZERO, 0), (pl.CastLayout.ONE, 1)])
def test_exp_sub_widens_alternate_fp16_lanes_and_reads_the_mask_at_those(layout, first):
    @pl.vector_function
    def exp_sub(src0, src1, dst):
        every = vf.create_mask(dtype=pl.DT_FP16)
        thirds = vf.create_mask(pattern=pl.MaskPattern.M3, dtype=pl.DT_FP16)
        x = vf.load_align(src0, 0)
        y = vf.load_align(src1, 0)
        partial = vf.exp_sub(x, y, thirds, layout=layout, dtype=pl.DT_FP32)
        x = vf.exp_sub(x, y, every, layout=layout)
        vf.store_align(dst, x, every)
        vf.store_align(dst, partial, every, 64)

    a, b = operands(np.float16, 2)
    whole, partial = split_results(run_vf(exp_sub, a, b, out=np.ones(a.shape, np.float32)), 64)

    difference = (a.astype(np.float32) - b.astype(np.float32))[:, first::2]
    assert_near(whole, flushed(np.exp(wide(difference)).astype(np.float32)))
    assert_same(partial, np.where(np.arange(128)[first::2] % 3 == 0, whole, 0))


@cpu_only
@pytest.mark.parametrize("start", [0.5, 64, -64])  # the whole range of its polynomial, and both ends of FP32's
def test_the_models_exp_is_correctly_rounded_for_every_fp32_value_in_a_binade(start):
    @pl.vector_function
    def exp_all(src, dst):
        every = vf.create_mask()
        for at in pl.range(0, 16384, 64):
            vf.store_align(dst, vf.exp(vf.load_align(src, at), every), every, at)

    x = start * (1 + np.arange(2**23) / 2**23)
    exact = np.exp(x)
    near_a_tie = (exact.view(np.int64) + 2**28 + 8) % 2**29 < 16
    expected = exact.astype(np.float32)
    expected[near_a_tie] = np.exp(x[near_a_tie].astype(np.longdouble))

    result = run_vf(exp_all, x.astype(np.float32).reshape(-1, 16384))

    assert_same(result.ravel(), flushed(expected))
