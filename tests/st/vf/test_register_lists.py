"""Lists of registers, with which a comprehension unrolls a loop."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import assert_same, compile_vf, run_vf

X = np.arange(128, dtype=np.float32)


def test_each_result_goes_straight_into_its_register():
    @pl.vector_function
    def powers(src, dst):
        lanes = vf.create_mask()
        xs = [vf.load_align(src, at) for at in (0, 64)]
        for _ in pl.range(2):
            xs = [vf.mul(x, vf.adds(x, 1.0, lanes), lanes) for x in xs]
        [vf.store_align(dst, x, lanes, at) for x, at in zip(xs, (0, 64), strict=True)]

    once = X * (X + 1)

    assert "vmov" not in compile_vf(powers, pl.DT_FP32, pl.DT_FP32).source.text
    assert_same(run_vf(powers, X), once * (once + 1))


def test_a_register_keeps_its_old_value_until_the_whole_list_is_computed():
    @pl.vector_function
    def mix(src, dst):
        lanes = vf.create_mask()
        a, b = vf.load_align(src, 0), vf.load_align(src, 64)
        a, b = vf.add(a, b, lanes), vf.sub(a, b, lanes)
        a, b = vf.muls(b, 3.0, lanes), a
        a, b = [x for t in [vf.add(a, b, lanes)] for x in (t, vf.mul(t, b, lanes))]
        vf.store_align(dst, a, lanes, 0)
        vf.store_align(dst, b, lanes, 64)

    a, b = X.reshape(2, 64)
    a, b = 3 * (a - b), a + b

    assert_same(run_vf(mix, X), np.concatenate([a + b, (a + b) * b]))
