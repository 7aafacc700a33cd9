import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import assert_same, launch

# Scalar writes of different cores must lie in different 64-byte lines.
Lines = pl.Tensor[[pl.DYNAMIC, 8], pl.DT_INT64]


def identify(out, row):
    out[row, 0], out[row, 1] = pl.get_block_idx(), pl.get_block_num()
    out[row, 2], out[row, 3] = pl.get_subblock_idx(), pl.get_subblock_num()


def test_a_vector_kernel_has_one_core_to_a_block():
    @pl.jit
    def kernel(out: Lines):
        with pl.section_vector():
            identify(out, pl.get_block_idx())

    out = np.zeros((3, 8), np.int64)
    launch(kernel, out, blocks=3)

    assert out[:, :4].tolist() == [[block, 3, 0, 1] for block in range(3)]


def test_a_kernel_with_no_section_runs_on_one_cube_and_two_vector_cores_a_block():
    @pl.jit
    def kernel(out: Lines):
        identify(out, pl.get_block_idx() + (4 if pl.get_subblock_num() == 1 else 0))

    out = np.zeros((6, 8), np.int64)
    launch(kernel, out, blocks=2)

    assert out[:, :4].tolist() == [[core, 2, core % 2, 2] for core in range(4)] + [[0, 2, 0, 1], [1, 2, 0, 1]]


def test_tile_work_outside_any_section_goes_to_the_cores_that_can_do_it():
    @pl.jit
    def kernel(x: Lines, out: Lines):
        tile = pl.make_tile_group(type=pl.TileType([1, 8], pl.DT_INT64), addrs=0, mutex_ids=[0]).current()
        pl.load(tile, x, [pl.get_block_idx(), 0])
        pl.store(out, tile, [pl.get_block_idx(), 0])

    x, out = np.arange(32).reshape(4, 8), np.zeros((4, 8), np.int64)
    launch(kernel, x, out, blocks=2)

    assert_same(out, x)


@pytest.mark.parametrize("mode", pl.SyncAllMode)
def test_sync_all_lets_each_core_read_what_the_others_stored(mode):
    @pl.jit
    def kernel(x: Lines, shared: Lines, out: Lines, counters: pl.Tensor[[16], pl.DT_INT32]):
        tile = pl.make_tile_group(type=pl.TileType([1, 8], pl.DT_INT64), addrs=0, mutex_ids=[0]).current()
        with pl.section_vector():
            me = pl.get_block_idx()
            pl.load(tile, x, [me, 0])
            pl.store(shared, tile, [me, 0])
            workspaces = [counters] if mode == pl.SyncAllMode.SOFT else None
            pl.system.sync_all(workspaces, core_type=pl.SyncCoreType.AIV_ONLY, mode=mode)
            pl.load(tile, shared, [(me + 1) % pl.get_block_num(), 0])
            pl.store(out, tile, [me, 0])

    x, out = np.arange(40).reshape(5, 8), np.zeros((5, 8), np.int64)
    launch(kernel, x, np.zeros_like(x), out, np.zeros(16, np.int32), blocks=5)

    assert_same(out, np.roll(x, -1, axis=0))


def test_a_struct_passes_from_the_cube_core_to_both_vector_cores():
    @pl.jit
    def kernel(out: Lines):
        message = pl.struct("Message", block=0, scale=0.0)
        with pl.section_cube():
            message.block, message.scale = pl.get_block_idx(), 2.5
            pl.ssbuf_store(message, 16)
            pl.system.set_cross_core(pipe=pl.PipeType.S, event_id=3)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=pl.PipeType.S, event_id=3)
            pl.ssbuf_load(message, 16)
            out[pl.get_block_idx(), 0] = (message.block + 2) * message.scale * 2
            pl.system.dcci(out)

    out = np.zeros((4, 8), np.int64)
    launch(kernel, out, blocks=2)

    assert out[:, 0].tolist() == [10, 10, 15, 15]


def test_trap_ends_the_work_of_its_own_core():
    @pl.jit
    def kernel(out: Lines):
        with pl.section_vector():
            if pl.get_block_idx() == 1:
                pl.trap()
            out[pl.get_block_idx(), 0] = 7

    out = np.zeros((3, 8), np.int64)
    launch(kernel, out, blocks=3)

    assert out[:, 0].tolist() == [7, 0, 7]
