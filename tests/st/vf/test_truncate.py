import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import DTYPES, assert_same, run_vf

ROUNDINGS = {
    None: np.trunc,
    pl.VFRoundMode.CAST_TRUNC: np.trunc,
    pl.VFRoundMode.CAST_RINT: np.rint,
    pl.VFRoundMode.CAST_FLOOR: np.floor,
    pl.VFRoundMode.CAST_CEIL: np.ceil,
    pl.VFRoundMode.CAST_ROUND: lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
}


def inputs(numpy_dtype):
    """Every 16-bit value; for FP32, every BF16 value, its neighbours, and halves."""
    every = np.arange(2**16, dtype=np.uint16)
    if numpy_dtype is not np.float32:
        return every.view(numpy_dtype).reshape(-1, 128)
    bits = every.astype(np.uint32) << 16
    halves = np.arange(-4096, 4096, dtype=np.float32) / 2
    return np.concatenate([bits, bits + 1, bits - 1, halves.view(np.uint32)]).view(np.float32).reshape(-1, 64)


@pytest.mark.parametrize("numpy_dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize("round_mode", ROUNDINGS)
def test_truncate_rounds_every_input_to_a_whole_number(numpy_dtype, round_mode):
    x = inputs(numpy_dtype)
    dtype = DTYPES[x.dtype]

    @pl.vector_function
    def truncate(src, dst):
        preg = vf.create_mask(dtype=dtype)
        whole = vf.truncate(vf.load_align(src, 0), preg, round_mode=round_mode)
        vf.store_align(dst, whole, preg)

    with np.errstate(invalid="ignore"):
        assert_same(run_vf(truncate, x), ROUNDINGS[round_mode](x.astype(np.float64)))


def test_truncate_and_exp_sub_take_their_options_by_position():
    @pl.vector_function
    def exp_of_fraction(src, dst):
        every, x = vf.create_mask(dtype=pl.DT_FP16), vf.load_align(src, 0)
        whole = vf.truncate(x, every, pl.MergeMode.ZEROING)
        vf.store_align(dst, vf.exp_sub(x, whole, every, pl.CastLayout.ONE, pl.DT_FP32), every)

    x = np.resize(np.float16([3, 2.5]), 128)

    np.testing.assert_allclose(run_vf(exp_of_fraction, x, out=np.zeros(64, np.float32)), np.exp(0.5), rtol=2e-7)


def test_truncate_zeroes_the_lanes_outside_its_mask():
    @pl.vector_function
    def truncate(src, dst):
        whole = vf.truncate(vf.load_align(src, 0), vf.update_mask(40))
        vf.store_align(dst, whole, vf.create_mask())

    x = np.linspace(-50, -1.5, 64, dtype=np.float32)

    assert_same(run_vf(truncate, x), np.where(np.arange(64) < 40, np.trunc(x), 0))
