"""The hard `sync_all` is made of signals with ids 11 to 14, as PTO's SyncAll.hpp has it."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import cpu_only, warnings_of

pytestmark = cpu_only
Counters = pl.Tensor[[64], pl.DT_INT32]
FIX, MTE2, MTE3 = pl.PipeType.FIX, pl.PipeType.MTE2, pl.PipeType.MTE3
AMONG_BLOCKS = pl.CrossCoreSyncMode.INTER_BLOCK


def findings(kernel, *args):
    found = warnings_of(kernel[2], np.zeros(64, np.int32), *args)
    return [(each.kind, each.span.text.strip().partition("(")[0]) for each in found]


PENDING = [("unbalanced-flag", "pl.system.set_cross_core")]


@pl.jit
def across_a_mixed_barrier(counters: Counters, to_vector: pl.DT_INT64, to_cube: pl.DT_INT64):
    with pl.section_cube():
        pl.system.set_cross_core(FIX, to_vector)
        pl.system.sync_all()
        pl.system.wait_cross_core(MTE2, to_cube)
    with pl.section_vector():
        pl.system.set_cross_core(MTE3, to_cube)
        pl.system.sync_all()
        pl.system.wait_cross_core(MTE2, to_vector)


@pytest.mark.parametrize(("to_vector", "to_cube", "expected"), [(13, 0, PENDING), (0, 12, PENDING), (12, 13, [])])
def test_a_signal_within_a_block_collides_only_in_the_barriers_direction(to_vector, to_cube, expected):
    assert findings(across_a_mixed_barrier, to_vector, to_cube) == expected


@pl.jit
def around_a_vector_barrier(counters: Counters, event: pl.DT_INT64, early_blocks: pl.DT_INT64, soft: pl.DT_BOOL):
    with pl.section_vector():
        if pl.get_block_idx() < early_blocks:
            pl.system.set_cross_core(MTE3, event, AMONG_BLOCKS)
        if soft:
            pl.system.sync_all([counters], core_type=pl.SyncCoreType.AIV_ONLY, mode=pl.SyncAllMode.SOFT)
        else:
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        if pl.get_block_idx() >= early_blocks:
            pl.system.set_cross_core(MTE3, event, AMONG_BLOCKS)
        pl.system.wait_cross_core(MTE2, event, AMONG_BLOCKS)


@pytest.mark.parametrize(
    ("event", "early_blocks", "soft", "expected"),
    [(14, 2, False, PENDING), (14, 1, False, PENDING), (14, 0, False, []), (11, 2, False, []), (14, 2, True, [])],
)
def test_a_signal_among_blocks_collides_if_any_sends_it_before_a_hard_barrier(event, early_blocks, soft, expected):
    assert findings(around_a_vector_barrier, event, early_blocks, soft) == expected
