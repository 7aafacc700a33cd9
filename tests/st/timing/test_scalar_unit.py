"""Estimates of what the scalar unit does besides arithmetic."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.st.timing.kernels import estimate_of
from tests.support import cpu_only

pytestmark = cpu_only


@pl.jit
def wait_and_count(total: pl.Tensor[[1], pl.DT_INT32], times: pl.DT_INT32):
    with pl.section_vector():
        for _ in pl.range(times):
            pl.system.nop(1000)
        pl.system.dsb()
        pl.mark_stamp(pl.PipeType.V, 0)
        pl.atomic_add(total, 0, 1)


def test_spinning_on_an_atomic_is_named_and_not_timed():
    @pl.jit
    def meet(arrived: pl.Tensor[[1], pl.DT_INT32]):
        with pl.section_vector():
            pl.atomic_add(arrived, 0, 1)
            while pl.atomic_add(arrived, 0, 0) < pl.get_block_num():
                pass

    launch = estimate_of(meet, np.zeros(1, np.int32), blocks=32)

    # On the host the first block polls about 2,000 times, and each would take 200 cycles.
    assert launch.busy["S"] < 10_000
    assert "spinning on memory" in [each.what for each in launch.not_modelled]


def test_a_long_run_of_atomics_that_change_memory_is_timed():
    @pl.jit
    def count(total: pl.Tensor[[1], pl.DT_INT32]):
        with pl.section_vector():
            for _ in pl.range(3000):
                pl.atomic_add(total, 0, 1)

    assert estimate_of(count, np.zeros(1, np.int32)).busy["S"] >= 3000 * 200


def test_idle_cycles_count_and_contention_is_named_as_left_out():
    short, long = (estimate_of(wait_and_count, np.zeros(1, np.int32), times) for times in (1, 11))

    assert long.cycles - short.cycles == pytest.approx(10_000, rel=0.01)
    assert [each.what for each in long.not_modelled] == ["contention between atomic updates"]
