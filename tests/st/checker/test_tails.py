"""Tails have quick paths of their own in the checker. They must still tell each byte from the next, in both tiers."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import assert_same, cpu_only, run_vf, warnings_of

pytestmark = cpu_only
X = np.arange(1, 65, dtype=np.float32)


@pytest.fixture(autouse=True, params=["quick", "optimised"])
def tier(request, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_TIER", request.param)


def kinds_of(action, *args, **kwargs):
    return [finding.kind for finding in warnings_of(action, *args, **kwargs)]


@pytest.mark.parametrize(("lane", "expected"), [(0, ["missing-mem-bar"]), (10, ["missing-mem-bar"]), (11, [])])
def test_a_load_overtakes_only_the_lanes_that_a_tail_stored(lane, expected):
    @pl.vector_function
    def store_then_load(src, dst, seen):
        vf.store_align(dst, vf.load_align(src, 0), vf.update_mask(11))
        vf.store_align(seen, vf.load_align(dst, lane, dist=pl.LoadDist.BRC_B32), vf.create_mask())

    assert kinds_of(run_vf, store_then_load, X, out=(np.zeros_like(X), np.zeros_like(X))) == expected


def test_a_mask_with_gaps_is_not_taken_for_a_tail():
    @pl.vector_function
    def store_some_then_load(src, dst, seen):
        x = vf.load_align(src, 0)
        vf.store_align(dst, x, (x < 4.0) | (x > 60.0))
        vf.store_align(seen, vf.load_align(dst, 63, dist=pl.LoadDist.BRC_B32), vf.create_mask())

    assert kinds_of(run_vf, store_some_then_load, X, out=(np.zeros_like(X), np.zeros_like(X))) == ["missing-mem-bar"]


@pl.jit
def double_a_row(
    x: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32],
    out: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32],
    computed: pl.DT_INT64,
    stored: pl.DT_INT64,
):
    row = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32, valid_shape=[-1, -1])
    src, dst = pl.make_tile(row), pl.make_tile(row)
    with pl.section_vector():
        pl.set_validshape(src, [1, x.shape[1]])
        pl.set_validshape(dst, [1, out.shape[1]])
        pl.load(src, x, [0, 0])
        with pl.vector_scope():
            vf.store_align(dst, vf.full(0.0), vf.update_mask(1))
            vf.mem_bar(mode=pl.MemBarMode.VV_ALL)
            doubled = vf.muls(vf.load_align(src, 0), 2.0, vf.update_mask(computed))
            vf.store_align(dst, doubled, vf.update_mask(stored))
        pl.store(out, dst, [0, 0])


@pytest.mark.parametrize("lanes", [1, 7, 8, 11, 63])
def test_a_tail_is_defined_up_to_its_last_lane_and_no_further(lanes):
    x = X[None, :lanes].copy()
    exact, longer = np.zeros((1, lanes), np.float32), np.zeros((1, lanes + 1), np.float32)

    double_a_row(x, exact, lanes, lanes)

    assert_same(exact, 2 * x)
    assert kinds_of(double_a_row, x, longer, lanes, lanes) == ["undefined-data"]
    assert kinds_of(double_a_row, x, longer, lanes + 1, lanes + 1) == ["undefined-data"]
    assert kinds_of(double_a_row, x, longer, lanes, lanes + 1) == []
    assert longer[0, -1] == 0
