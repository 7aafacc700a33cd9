"""A loop that waits for memory to change is a deadlock once nothing can change it, and not before."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.st.simt.running import run_threads
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only
simt, Pipe = pl.simt, pl.PipeType
Words = pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]
ROW = pl.TileType([1, 8], pl.DT_INT32)


def words():
    return np.zeros(32, np.int32)


@pytest.mark.parametrize("mode", ["checked", "fast"])
def test_a_barrier_of_atomics_hangs_with_more_blocks_than_cores(monkeypatch, mode):
    @pl.jit
    def meet(arrived: Words):
        with pl.section_vector():
            pl.atomic_add(arrived, 0, 1)
            while pl.atomic_add(arrived, 0, 0) < pl.get_block_num():
                pass

    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    arrived = words()
    meet[56](arrived)
    assert arrived[0] == 56

    found = error_of(meet[57], words())

    assert found.kind == "deadlock" and "while pl.atomic_add" in found.span.text
    assert "like 55 more" in found.message and "at most 56 blocks" in found.help


def plain_read(flags):
    while flags[0] == 0:
        pl.system.dcci(flags)


def counts_its_tries(flags):
    tries, seen = 0, 0
    while seen == 0:
        seen = pl.atomic_load(flags, 0)
        tries += 1
    flags[16] = tries


def takes_its_lock_twice(flags):
    for _ in pl.range(2):
        while pl.atomic_exch(flags, 0, 1) != 0:
            pl.system.nop(4)


def goes_round_three_flags(flags):
    at = 0
    while pl.atomic_load(flags, at) == 0:
        at = (at + 1) % 3


def backs_off(flags):
    delay = 1
    while pl.atomic_load(flags, 0) == 0:
        for _ in pl.range(delay):
            pl.system.nop(1)
        delay = pl.min(delay * 2, 16)


def polls_through_a_tile(flags):
    tile = pl.make_tile(ROW)
    while True:
        pl.load(tile, flags, [0])
        if tile[0, 0] != 0:
            break


def polls_into_a_struct(flags):
    state = pl.struct("State", seen=0)
    while state.seen == 0:
        state.seen = pl.atomic_load(flags, 0)


def kernel_of(body):
    @pl.jit
    def kernel(flags: Words):
        with pl.section_vector():
            body(flags)

    return kernel


@pytest.mark.parametrize(
    "wait",
    [
        plain_read,
        counts_its_tries,
        takes_its_lock_twice,
        goes_round_three_flags,
        backs_off,
        polls_through_a_tile,
        polls_into_a_struct,
    ],
)
def test_a_wait_for_what_nobody_writes_is_a_deadlock(wait):
    found = error_of(kernel_of(wait), words())

    assert found.kind == "deadlock" and "while " in found.span.text


def gives_up(flags):
    tries = 0
    while pl.atomic_load(flags, 0) == 0 and tries < 5000:
        tries += 1
    flags[16] = tries


def counts_in_a_tensor(flags):
    while pl.atomic_add(flags, 16, 1) < 4999:
        pass


def counts_in_a_tile(flags):
    tile = pl.make_tile(ROW)
    pl.expands(tile, 0)
    while tile[0, 0] < 5000:
        pl.add(tile, tile, 1)
    pl.store(flags, tile, [16])


def counts_in_a_struct(flags):
    state = pl.struct("State", tries=0)
    while pl.atomic_load(flags, 0) == 0 and state.tries < 5000:
        state.tries += 1
    flags[16] = state.tries


def counts_in_a_valid_shape(flags):
    tile = pl.make_tile(pl.TileType([1, 8000], pl.DT_INT32))
    while pl.atomic_load(flags, 0) == 0 and tile.valid_shape[1] > 5000:
        pl.set_validshape(tile, [1, tile.valid_shape[1] - 1])
    flags[16] = tile.valid_shape[1]


def watches_the_clock(flags):
    start = pl.get_cycle()
    while pl.atomic_load(flags, 0) == 0 and pl.get_cycle() - start < 20000:
        pass
    flags[16] = 5000


@pytest.mark.parametrize(
    "loop",
    [gives_up, counts_in_a_tensor, counts_in_a_tile, counts_in_a_struct, counts_in_a_valid_shape, watches_the_clock],
)
def test_a_long_loop_that_will_end_runs_to_its_end(loop):
    flags = words()

    assert warnings_of(kernel_of(loop), flags) == []
    assert flags[16] == 5000


def test_a_block_waits_for_as_long_as_another_is_at_work():
    def body(flags):
        if pl.get_block_idx() == 0:
            counts_its_tries(flags)
        else:
            tries = 0
            while pl.atomic_load(flags, 1) == 0 and tries < 5000:
                tries += 1
            pl.atomic_store(flags, 0, 1)

    flags = words()
    kernel_of(body)[2](flags)

    assert flags[0] == 1 and flags[16] > 0


def test_threads_that_wait_for_a_block_that_cannot_start_are_a_deadlock():
    @simt.function(max_threads=64)
    def meet(arrived):
        if simt.thread_idx().x == 0:
            simt.atomic_add(arrived[0], 1)
        while simt.atomic_add(arrived[0], 0) < simt.grid_dim().x:
            pass

    run_threads(meet, 40, words(), blocks=3)

    found = error_of(run_threads, meet, 40, words(), blocks=60)

    assert found.kind == "deadlock" and "while simt.atomic_add" in found.span.text


def test_a_thread_that_waits_for_one_at_a_barrier_is_a_deadlock():
    @simt.function(max_threads=64)
    def wait(flag):
        if simt.thread_idx().x == 0:
            while simt.atomic_or(flag[0], 0) == 0:
                pass
        simt.syncthreads()
        simt.atomic_exch(flag[0], 1)

    assert error_of(run_threads, wait, 64, words()).kind == "deadlock"


def test_threads_that_spin_are_run_again_alike_for_a_shuffle():
    @simt.function(max_threads=64)
    def hand_over(flag, out):
        me = simt.thread_idx().x
        if me == 0:
            while simt.atomic_or(flag[0], 0) == 0:
                pass
        elif me >= 32 and me < 48:
            above = simt.warp_shfl_down(me, 1)
            if me < 47:
                out[me - 32] = above
            simt.atomic_exch(flag[0], 1)

    out = words()
    run_threads(hand_over, 64, words(), out)

    assert out[:15].tolist() == list(range(33, 48))
