"""Sharing the compiler's constants changes no result."""

import numpy as np

import pypto_pro.language as pl
from tests.support import assert_same, run_vf

vf = pl.Vf


def test_a_constant_first_needed_in_a_loop_that_never_runs_serves_what_follows():
    @pl.vector_function
    def divide(left, right, dst, trips):
        every = vf.create_mask()
        x = vf.load_align(left, 0)
        y = vf.load_align(right, 0)
        for _ in pl.range(trips):
            x = vf.div(x, y, every, precision=True)
        vf.store_align(dst, vf.div(x, y, every, precision=True), every)

    x = np.linspace(1e-39, 3e-37, 64, dtype=np.float32)
    y = np.linspace(0.7, 9, 64, dtype=np.float32)

    assert_same(run_vf(divide, x, y, args=(0,)), x / y)
    assert_same(run_vf(divide, x, y, args=(2,)), x / y / y / y)
