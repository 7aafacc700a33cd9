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


def test_idle_cycles_count_and_contention_is_named_as_left_out():
    short, long = (estimate_of(wait_and_count, np.zeros(1, np.int32), times) for times in (1, 11))

    assert long.cycles - short.cycles == pytest.approx(10_000, rel=0.01)
    assert [each.what for each in long.not_modelled] == ["contention between atomic updates"]
