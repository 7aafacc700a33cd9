"""A reader follows the writers of the flags that it has read, and no others."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.st.simt.running import run_threads
from tests.support import cpu_only, warnings_of

pytestmark = cpu_only
simt = pl.simt
Words = pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]


def words(count=64):
    return np.zeros(count, np.int32)


def kinds(action, *args, **options):
    return [found.kind for found in warnings_of(action, *args, **options)]


@simt.function
def take_part(me, flags, data, awaited):
    """0 and 1 each write an element and set a flag. 2 passes flag 0 on, and 3 reads element 0."""
    if me < 2:
        data[me] = 7
        simt.threadfence()
        simt.atomic_exch(flags[me], 1)
    elif me == 2:
        while simt.atomic_or(flags[0], 0) == 0:
            pass
        simt.threadfence()
        simt.atomic_exch(flags[2], 1)
    else:
        while simt.atomic_or(flags[awaited[0]], 0) == 0:
            pass
        data[3] = data[0]


@simt.function(max_threads=4)
def among_threads(flags, data, awaited):
    take_part(simt.thread_idx().x, flags, data, awaited)


@simt.function(max_threads=1)
def among_blocks(flags, data, awaited):
    take_part(simt.block_idx().x, flags, data, awaited)


@pytest.mark.parametrize(("function", "threads", "blocks"), [(among_threads, 4, 1), (among_blocks, 1, 4)])
def test_a_thread_that_waits_for_another_writers_flag_races(function, threads, blocks):
    def run(awaited):
        return kinds(run_threads, function, threads, words(), words(), np.int32([awaited]), blocks=blocks)

    assert [run(awaited) for awaited in range(3)] == [[], ["race"], []]


@pl.jit
def read_after_a_flag(flags: Words, data: Words, awaited: pl.DT_INT32):
    with pl.section_vector():
        me, tile = pl.get_block_idx(), pl.make_tile(pl.TileType([1, 16], pl.DT_INT32))
        if me < 2:
            pl.expands(tile, 7)
        else:
            while pl.atomic_load(flags, 0 if me == 2 else awaited) == 0:
                pass
            pl.load(tile, data, [0])
        pl.store(data, tile, [me * 16])
        pl.system.bar_all()
        pl.atomic_store(flags, me, 1)


def test_a_block_that_waits_for_another_writers_flag_races():
    assert [kinds(read_after_a_flag[4], words(), words(), awaited) for awaited in range(3)] == [[], ["race"], []]


def test_what_a_cube_core_waited_for_in_an_earlier_launch_hides_no_race(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "1")

    @pl.jit
    def count_up(flags: Words, turns: pl.DT_INT32):
        with pl.section_cube():
            if pl.get_block_idx() == 0:
                for turn in pl.range(turns):
                    pl.system.bar_all()
                    pl.atomic_store(flags, 0, turn + 1)
                    pl.system.dsb()
            while pl.atomic_load(flags, 0) < turns:
                pass

    for turns in range(1, 8):
        count_up[4](words(), turns)
        assert kinds(read_after_a_flag[4], words(), words(), 1) == ["race"]


def test_the_last_block_to_count_itself_follows_all_the_others():
    @simt.function(max_threads=1)
    def add_up(count, parts):
        me, blocks = simt.block_idx().x, simt.grid_dim().x
        parts[me] = 1
        simt.threadfence()
        if simt.atomic_add(count[0], 1) == blocks - 1:
            total = 0
            for block in pl.range(blocks):
                total += parts[block]
            parts[0] = total

    parts = words(500)

    assert kinds(run_threads, add_up, 1, words(), parts, blocks=500) == []
    assert parts[0] == 500


def test_a_warp_operation_passes_on_what_one_lane_has_waited_for():
    @simt.function(max_threads=64)
    def hand_over(flag, data):
        me = simt.thread_idx().x
        if me == 63:
            data[0] = 5
            simt.threadfence()
            simt.atomic_exch(flag[0], 1)
        elif me < 32:
            if me == 0:
                while simt.atomic_or(flag[0], 0) == 0:
                    pass
            data[1 + me] = simt.warp_shfl(me, 0) + data[0]

    assert kinds(run_threads, hand_over, 64, words(), words()) == []


@pytest.mark.parametrize(("pipe", "found"), [("V", []), ("S", []), ("MTE3", ["race"])])
def test_threads_that_read_a_tile_need_their_own_pipe_to_wait_for_its_load(pipe, found):
    @simt.function(max_threads=32)
    def copy(tile, out):
        out[simt.thread_idx().x] = tile[0, simt.thread_idx().x]

    @pl.jit(auto_mutex=False)
    def kernel(x: Words, out: Words):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType([1, 32], pl.DT_INT32), addr=0)
            pl.load(tile, x, [0])
            pl.system.sync_src(pl.PipeType.MTE2, pl.PipeType[pipe], 0)
            pl.system.sync_dst(pl.PipeType.MTE2, pl.PipeType[pipe], 0)
            copy[32](tile, out)

    assert kinds(kernel, words(), words()) == found


@simt.function
def wait_for(flag):
    while simt.atomic_or(flag[0], 0) == 0:
        pass


@simt.function(max_threads=64)
def one_lane_releases_for_its_warp(flag, data, wrong):
    me = simt.thread_idx().x
    if me >= 32:
        data[me - 32] = 2
        if not wrong[0]:
            simt.warp_all(True)
        if me == 32:
            simt.threadfence()
            simt.atomic_exch(flag[0], 1)
    elif me == 0:
        wait_for(flag)
        data[63] = data[5]


@simt.function(max_threads=32)
def one_thread_releases_for_its_block(flag, data, wrong):
    me = simt.thread_idx().x
    if simt.block_idx().x == 0:
        data[me] = 2
        simt.threadfence()
        if not wrong[0]:
            simt.syncthreads()
        if me == 0:
            simt.atomic_exch(flag[0], 1)
    elif me == 0:
        wait_for(flag)
        data[63] = data[5]


@simt.function(max_threads=32)
def the_last_thread_releases_for_its_block(flag, data, wrong):
    me = simt.thread_idx().x
    if simt.block_idx().x == 0:
        data[me] = 2
        if not wrong[0]:
            simt.syncthreads()
        if me == 31:
            simt.threadfence()
            simt.atomic_exch(flag[0], 1)
        simt.syncthreads()
    elif me == 0:
        wait_for(flag)
        data[63] = data[5]


@simt.function(max_threads=32)
def the_last_lane_releases_what_its_warp_has_read(flag, data, wrong):
    me = simt.thread_idx().x
    if simt.block_idx().x == 0:
        data[32 + me] = data[me]
        if not wrong[0]:
            simt.warp_all(True)
        if me == 31:
            simt.threadfence()
            simt.atomic_exch(flag[0], 1)
    elif me == 0:
        wait_for(flag)
        data[5] = 2


@simt.function(max_threads=32)
def each_thread_counts_itself(flag, data, wrong):
    me = simt.thread_idx().x
    if simt.block_idx().x == 0:
        data[me] = 2
        simt.threadfence()
        simt.atomic_add(flag[1 if wrong[0] and me == 5 else 0], 1)
    elif me == 0:
        while simt.atomic_or(flag[0], 0) < 32 - wrong[0]:
            pass
        data[63] = data[5]


@simt.function(max_threads=64)
def one_lane_fences_and_another_sets_the_flag(flag, data, wrong):
    me = simt.thread_idx().x
    if me >= 32:
        if me == 37:
            data[5] = 2
            simt.threadfence()
        if not wrong[0]:
            simt.warp_all(True)
        if me == 40:
            simt.atomic_exch(flag[0], 1)
    elif me == 0:
        wait_for(flag)
        data[63] = data[5]


@simt.function(max_threads=4)
def the_last_to_count_itself_resets_the_counter(flag, data, wrong):
    count = simt.grid_dim().x * simt.block_dim().x
    simt.threadfence()
    if simt.atomic_add(flag[0], 1) == count - 1 - wrong[0]:
        flag[0] = 0


@simt.function(max_threads=32)
def one_thread_waits_for_its_block(flag, data, wrong):
    me = simt.thread_idx().x
    if simt.block_idx().x == 1:
        if me == 0:
            wait_for(flag)
        if not wrong[0]:
            simt.syncthreads()
        data[32 + me] = data[0]
    elif me == 0:
        data[0] = 2
        simt.threadfence()
        simt.atomic_exch(flag[0], 1)


@simt.function(max_threads=1)
def the_fence_comes_after_the_write(flag, data, wrong):
    if simt.block_idx().x == 0:
        for step in pl.range(2):
            if step == wrong[0]:
                data[0] = 2
            if step == 0:
                simt.threadfence()
        simt.atomic_exch(flag[0], 1)
    else:
        wait_for(flag)
        data[63] = data[0]


@pytest.mark.parametrize(
    ("function", "threads", "blocks"),
    [
        (one_lane_releases_for_its_warp, 64, 1),
        (one_thread_releases_for_its_block, 32, 2),
        (the_last_thread_releases_for_its_block, 32, 2),
        (the_last_lane_releases_what_its_warp_has_read, 32, 2),
        (each_thread_counts_itself, 32, 2),
        (one_lane_fences_and_another_sets_the_flag, 64, 1),
        (the_last_to_count_itself_resets_the_counter, 4, 1),
        (the_last_to_count_itself_resets_the_counter, 1, 4),
        (one_thread_waits_for_its_block, 32, 2),
        (the_fence_comes_after_the_write, 1, 2),
    ],
)
def test_a_flag_covers_only_what_is_ordered_with_it_on_both_sides(function, threads, blocks):
    def run(wrong):
        return kinds(run_threads, function, threads, words(), words(), np.int32([wrong]), blocks=blocks)

    assert run(0) == []
    assert run(1) == ["race"]
