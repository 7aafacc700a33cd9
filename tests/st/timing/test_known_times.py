"""The time of a vector function is remembered from call to call, and must never stand for another's."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.timing.kernels import Matrix, Pipe, estimate_of, on_pipe_v, order, tiles
from tests.support import cpu_only

pytestmark = cpu_only

ADD = 7 - 4
"""The cycles from one add to the next that needs it."""


def add_up(source, target, trips, addend=1.0):
    every = vf.create_mask()
    x = vf.load_align(source, 0)
    for _ in pl.range(trips):
        x = vf.adds(x, addend, every)
    vf.store_align(target, x, every)


def chain(trips):
    """The cycles of `add_up`."""
    return 23 + 6 + (trips - 1) * ADD + (7 - 2) + 9 + 12


@pytest.mark.parametrize("tier", ["quick", "optimised"])
def test_each_launch_has_the_time_of_its_own_trips(tier, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_TIER", tier)

    launches = on_pipe_v(pl.vector_function(add_up), 20, 50, 20, 50)

    assert [launch.busy["V"] for launch in launches] == [chain(20), chain(50), chain(20), chain(50)]
    assert launches[:2] == launches[2:]


def test_each_call_in_a_launch_has_the_time_of_its_own_trips():
    def calls(source, target, count):
        for call in pl.range(count):
            with pl.vector_scope():
                add_up(source, target, 10 + call % 2 * 30)

    (launch,) = on_pipe_v(calls, 6)

    assert launch.busy["V"] == 3 * chain(10) + 3 * chain(40) - 5 * 20


def test_a_branch_counts_as_it_is_taken():
    @pl.vector_function
    def either(source, target, choice):
        if choice > 0:
            add_up(source, target, 10)
        else:
            add_up(source, target, 40)

    launches = on_pipe_v(either, 1, 0, 1)

    assert [launch.busy["V"] for launch in launches] == [chain(10), chain(40), chain(10)]


def test_a_float_that_decides_a_branch_counts():
    @pl.jit
    def kernel(x: Matrix, limit: pl.DT_FP32):
        with pl.section_vector():
            tile = tiles([1, 64]).next()
            pl.load(tile, x, [0, 0])
            with pl.vector_scope():
                if limit > 0.5:
                    add_up(tile, tile, 10, limit)
                else:
                    add_up(tile, tile, 40, limit)

    launches = [estimate_of(kernel, np.ones((1, 64), np.float32), limit) for limit in (1.0, 0.25)]

    assert [launch.busy["V"] for launch in launches] == [chain(10), chain(40)]


@pytest.mark.parametrize("tier", ["quick", "optimised"])
def test_a_gather_has_the_conflicts_of_the_indices_that_it_loads(tier, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_TIER", tier)

    @pl.jit
    def kernel(x: Matrix, indices: pl.Tensor[[1, 64], pl.DT_UINT32]):
        with pl.section_vector():
            source = pl.make_tile(pl.TileType(shape=[1, 4096], dtype=pl.DT_FP32), addr=0)
            index = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_UINT32), addr=16384)
            target = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32), addr=32768)
            pl.load(source, x, [0, 0])
            pl.load(index, indices, [0, 0])
            order(Pipe.MTE2, Pipe.V)
            with pl.vector_scope():
                every = vf.create_mask()
                vf.store_align(target, vf.gather(source, vf.load_align(index, 0), every), every)

    x, lanes = np.ones((1, 4096), np.float32), np.arange(64, dtype=np.uint32)[None]
    spread, in_one_column = (estimate_of(kernel, x, lanes * stride) for stride in (1, 64))

    # A cycle for each of 64 rows, in place of the two that any gather takes.
    assert in_one_column.busy["V"] - spread.busy["V"] == 64 - 2
