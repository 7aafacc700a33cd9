"""Takes correct kernels, removes each synchronisation in turn, and expects a report every time.

A removal is a run-time argument, so that all the mutants of a kernel share one build.
"""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import PyptoProError
from pypto_pro.language import Vf as vf
from tests.support import cpu_only, warnings_of

pytestmark = cpu_only
Matrix = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
S, V, MTE2, MTE3 = pl.PipeType.S, pl.PipeType.V, pl.PipeType.MTE2, pl.PipeType.MTE3
ROW = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
BLOCKS, ROWS = 2, 12


@pl.vector_function
def double(src, dst):
    lanes = vf.create_mask(dtype=pl.DT_FP32)
    value = vf.load_align(src, 0)
    vf.store_align(dst, vf.add(value, value, lanes), lanes)


@pl.jit(auto_mutex=False)
def with_flags(a: Matrix, out: Matrix, drop: pl.DT_INT32):
    """0 to 7 drop one set or one wait; 8 to 11 drop a set and its wait."""

    ins = pl.make_tile_group(type=ROW, addrs=0, depth=2)
    outs = pl.make_tile_group(type=ROW, addrs=0x200, depth=2)
    with pl.section_vector():
        count = ROWS // BLOCKS
        for i in pl.range(count):
            row, slot = pl.get_block_idx() * count + i, i % 2
            wait(V, MTE2, slot, i >= 2, 0, drop)
            pl.load(ins[slot], a, [row, 0])
            signal(MTE2, V, slot, True, 1, drop)
            wait(MTE2, V, slot, True, 1, drop)
            wait(MTE3, V, slot, i >= 2, 2, drop)
            double(ins[slot], outs[slot])
            signal(V, MTE2, slot, i + 2 < count, 0, drop)
            signal(V, MTE3, slot, True, 3, drop)
            wait(V, MTE3, slot, True, 3, drop)
            pl.store(out, outs[slot], [row, 0])
            signal(MTE3, V, slot, i + 2 < count, 2, drop)


def signal(source, target, event, needed, edge, drop):
    if needed and drop != edge and drop != 8 + edge:
        pl.system.sync_src(set_pipe=source, wait_pipe=target, event_id=event)


def wait(source, target, event, needed, edge, drop):
    if needed and drop != 4 + edge and drop != 8 + edge:
        pl.system.sync_dst(set_pipe=source, wait_pipe=target, event_id=event)


@pl.jit(auto_mutex=False)
def with_mutexes(a: Matrix, out: Matrix, drop: pl.DT_INT32):
    """0 to 7 drop one lock or one unlock; 8 to 11 drop a lock and its unlock."""

    ins = pl.make_tile_group(type=ROW, addrs=0, depth=2)
    outs = pl.make_tile_group(type=ROW, addrs=0x200, depth=2)
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx(), ROWS, BLOCKS):
            slot = row // BLOCKS % 2
            lock(MTE2, slot, 0, drop)
            pl.load(ins[slot], a, [row, 0])
            unlock(MTE2, slot, 0, drop)
            lock(V, slot, 1, drop)
            lock(V, 2 + slot, 2, drop)
            double(ins[slot], outs[slot])
            unlock(V, slot, 1, drop)
            unlock(V, 2 + slot, 2, drop)
            lock(MTE3, 2 + slot, 3, drop)
            pl.store(out, outs[slot], [row, 0])
            unlock(MTE3, 2 + slot, 3, drop)


def lock(pipe, mutex, place, drop):
    if drop != place and drop != 8 + place:
        pl.system.mutex_lock(pipe=pipe, mutex_id=mutex)


def unlock(pipe, mutex, place, drop):
    if drop != 4 + place and drop != 8 + place:
        pl.system.mutex_unlock(pipe=pipe, mutex_id=mutex)


@pl.jit
def across_blocks(a: Matrix, out: Matrix, drop: pl.DT_INT32):
    """Each block copies rows to `out`, and doubles those that the other block has copied."""

    ins = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0, 1])
    outs = pl.make_tile_group(type=ROW, addrs=0x200, mutex_ids=[2, 3])
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx(), ROWS, BLOCKS):
            tile, result, other = ins.next(), outs.next(), row + 1 - 2 * pl.get_block_idx()
            pl.load(tile, a, [row, 0])
            pl.store(out, tile, [row, 0])
            if drop != 0 and drop != 2:
                pl.system.set_cross_core(pipe=MTE3, event_id=1, sync_mode=pl.CrossCoreSyncMode.INTER_BLOCK)
            if drop != 1 and drop != 2:
                pl.system.wait_cross_core(pipe=MTE2, event_id=1, sync_mode=pl.CrossCoreSyncMode.INTER_BLOCK)
            pl.load(tile, out, [other, 0])
            double(tile, result)
            pl.store(out, result, [other, 0])
        if drop != 3:
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        pl.load(ins.next(), out, [ROWS - BLOCKS + pl.get_block_idx(), 0])


@pl.jit
def within_a_block(a: Matrix, out: Matrix, drop: pl.DT_INT32):
    """The cube core hands out row numbers through the scalar buffer, which it must not overwrite too soon."""

    job = pl.struct("Job", row=0)
    with pl.section_cube():
        for row in pl.range(2 * pl.get_block_idx(), ROWS, 2 * BLOCKS):
            job.row = row
            pl.ssbuf_store(job, 0)
            if drop != 0 and drop != 4:
                pl.system.set_cross_core(pipe=S, event_id=0)
            if drop != 1 and drop != 5:
                pl.system.wait_cross_core(pipe=S, event_id=1)
    with pl.section_vector():
        tile = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()
        for _ in pl.range(ROWS // (2 * BLOCKS)):
            if drop != 2 and drop != 4:
                pl.system.wait_cross_core(pipe=S, event_id=0)
            pl.ssbuf_load(job, 0)
            if drop != 3 and drop != 5:
                pl.system.set_cross_core(pipe=S, event_id=1)
            pl.load(tile, a, [job.row + pl.get_subblock_idx(), 0])
            double(tile, tile)
            pl.store(out, tile, [job.row + pl.get_subblock_idx(), 0])


@pytest.mark.parametrize(
    ("kernel", "mutants", "balanced"),
    [
        (with_flags, 12, [8, 9, 10, 11]),
        (with_mutexes, 12, [8, 9, 10, 11]),
        (across_blocks, 4, [2, 3]),
        (within_a_block, 6, [4, 5]),
    ],
    ids=["flags", "mutexes", "across blocks", "within a block"],
)
def test_each_removed_synchronisation_is_reported(kernel, mutants, balanced):
    a = np.arange(ROWS * 64, dtype=np.float32).reshape(ROWS, 64)

    def reports(drop):
        try:
            return {found.kind for found in warnings_of(kernel[BLOCKS], a, np.zeros_like(a), drop)}
        except PyptoProError as failure:
            return {found.kind for found in failure.diagnostics}

    out = np.zeros_like(a)
    assert warnings_of(kernel[BLOCKS], a, out, -1) == []
    np.testing.assert_array_equal(out, 2 * a)
    for drop in range(mutants):
        # With both halves gone nothing is out of balance, and only the order of the accesses can tell.
        expected = {"race"} if drop in balanced else {"race", "deadlock", "unbalanced-flag", "unbalanced-lock"}
        assert reports(drop) & expected, f"mutant {drop}"
