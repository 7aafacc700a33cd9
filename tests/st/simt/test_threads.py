"""Launches, barriers, warps and atomics."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import pypto_pro.language as pl
from tests.st.simt.running import apply, run_threads
from tests.support import assert_same, launch

simt = pl.simt
LANE = np.arange(64) % 32


def test_each_thread_knows_its_place():
    @pl.vector_function(mode="simt", max_threads=128)
    def describe(out):
        t, size, block, grid = simt.thread_idx(), simt.block_dim(), simt.block_idx(), simt.grid_dim()
        facts = (simt.linear_thread_idx(), simt.lane_id(), simt.warp_size(), *(size.x, size.y, size.z))
        facts += (block.y, block.z, grid.x, grid.y, grid.z)
        for k in pl.range(len(facts)):
            out[block.x, t.z, t.y, t.x, k] = facts[k]

    out = np.zeros((2, 3, 5, 7, 11), np.int32)
    run_threads(describe, (7, 5, 3), out, blocks=2)

    expected = [[n, n % 32, 32, 7, 5, 3, 0, 0, 2, 1, 1] for n in range(105)]
    assert_same(out.reshape(2, 105, 11), expected)


def test_a_launch_works_on_ragged_tiles_between_their_loads_and_stores():
    @simt.function
    def collatz_steps(n):
        steps = 0
        while True:
            if n == 1:
                return steps
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1

    @simt.function(max_threads=64)
    def count(tile: pl.Tile[[4, 16], pl.DT_INT32], bonus: pl.DT_INT32):
        t = simt.thread_idx()
        if t.y >= tile.valid_shape[0] or t.x >= tile.valid_shape[1]:
            return
        tile[t.y, t.x] = collatz_steps(tile[t.y, t.x]) + bonus

    @pl.jit
    def kernel(x: pl.Tensor[[pl.DYNAMIC, 13], pl.DT_INT32], bonus: pl.DT_INT32):
        tiles = pl.make_tile_group(type=pl.TileType(shape=[4, 16], dtype=pl.DT_INT32), addrs=0, mutex_ids=[0, 1])
        with pl.section_vector():
            for row in pl.range(0, x.shape[0], 4):
                tile = tiles.next()
                pl.set_validshape(tile, [min(4, x.shape[0] - row), 13])
                pl.load(tile, x, [row, 0])
                simt.launch(count, threads=(16, 4), args=(tile, bonus + row))
                pl.store(x, tile, [row, 0])

    def steps(n):
        return 0 if n == 1 else 1 + steps(n // 2 if n % 2 == 0 else 3 * n + 1)

    x = np.arange(1, 131, dtype=np.int32).reshape(10, 13)
    expected = np.vectorize(steps)(x) + 1000 + np.arange(10)[:, None] // 4 * 4
    launch(kernel, x, 1000)
    assert_same(x, expected)


def test_threads_follow_the_strides_of_a_tensor_of_run_time_shape():
    @simt.function(max_threads=32)
    def copy(out, source):
        for row in pl.range(source.shape[0]):
            for column in pl.range(simt.thread_idx().x, source.shape[1], 32):
                out[row, column] = source[row, column]

    @pl.jit
    def transpose(
        x: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16], out: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]
    ):
        with pl.section_vector():
            copy[32](out, pl.make_tensor(x, out.shape, [1, x.shape[1]]))

    x, out = np.arange(45 * 7, dtype=np.float16).reshape(45, 7), np.zeros((7, 45), np.float16)
    launch(transpose, x, out)
    assert_same(out, x.T)


def test_barriers_order_a_prefix_sum_of_the_most_threads():
    @simt.function(max_threads=2048)
    def scan(x):
        i = simt.thread_idx().x
        for level in pl.range(11):
            earlier = x[i - (1 << level)] if i >= 1 << level else 0
            simt.syncthreads()
            x[i] += earlier
            simt.syncthreads()

    x = np.random.default_rng(0).integers(1, 100, 2048, np.int32)
    expected = np.cumsum(x)
    run_threads(scan, 2048, x)
    assert_same(x, expected)


def test_votes_and_lane_masks_have_a_bit_for_each_lane():
    def mask(function):
        def call(_):
            return function()

        return call

    flags = np.concatenate([np.ones(32), np.zeros(32), np.arange(32) % 5 == 0, np.ones(7)]).astype(np.int32)
    lanes = np.arange(len(flags)) % 32
    relations = {"eq": np.equal, "le": np.less_equal, "lt": np.less, "ge": np.greater_equal, "gt": np.greater}
    calls = [(vote, np.uint32, flags) for vote in (simt.warp_all, simt.warp_any, simt.warp_ballot)]
    names = ["warp_active_mask", *(f"lanemask_{name}" for name in relations)]
    every, some, ballot, active, *masks = apply(calls + [(mask(getattr(simt, n)), np.uint32, flags) for n in names])

    sizes = [32, 32, 32, 7]
    assert_same(every, np.repeat([1, 0, 0, 1], sizes))
    assert_same(some, np.repeat([1, 0, 1, 1], sizes))
    assert_same(ballot, np.repeat([0xFFFFFFFF, 0, 0x42108421, 0x7F], sizes))
    assert_same(active, np.repeat([0xFFFFFFFF, 0xFFFFFFFF, 0xFFFFFFFF, 0x7F], sizes))
    for found, relation in zip(masks, relations.values(), strict=True):
        assert_same(found, relation(np.arange(32), lanes[:, None]) @ (1 << np.arange(32)))


def test_shuffles_stay_within_their_groups():
    def shuffler(function, width):
        def call(value, lane):
            return function(value, lane, width=width)

        return call

    n = np.random.default_rng(0).integers(0, 32, 64, np.int32)
    calls, expected = [], []
    widths = {np.float32: 32, np.float16: 8, bfloat16: 4, np.int32: 16, np.uint32: 1, np.int64: 8, np.uint64: 2}
    for dtype, width in widths.items():
        x, group = (np.arange(64) * (3 << 33 if np.dtype(dtype).itemsize == 8 else 3)).astype(dtype), LANE // width
        sources = {
            simt.warp_shfl: group * width + n % width,
            simt.warp_shfl_up: np.where((LANE - n) // width == group, LANE - n, LANE),
            simt.warp_shfl_down: np.where((LANE + n) // width == group, LANE + n, LANE),
            simt.warp_shfl_xor: LANE ^ (n % width),
        }
        for function in sources:
            lanes = n % width if function is simt.warp_shfl_xor else n
            calls.append((shuffler(function, width), dtype, x, lanes))
        expected += [x[np.arange(64) - LANE + source] for source in sources.values()]

    for found, wanted in zip(apply(calls), expected, strict=True):
        assert_same(found, wanted)


def test_reductions_cover_the_lanes_that_a_warp_has():
    values = np.random.default_rng(0).integers(0, 50, 45)
    functions = {simt.warp_reduce_add: np.sum, simt.warp_reduce_max: np.max, simt.warp_reduce_min: np.min}
    inputs = [values.astype(np.uint32), *((values - 25).astype(d) for d in (np.int32, np.float16, np.float32))]
    calls = [(function, x.dtype, x) for x in inputs for function in functions]

    for (function, _, x), found in zip(calls, apply(calls), strict=True):
        assert_same(found, np.repeat([functions[function](x[:32]), functions[function](x[32:])], [32, 13]))


def test_lanes_that_part_in_a_loop_come_together_again():
    @simt.function(max_threads=32)
    def vote(out):
        lane = simt.lane_id()
        for step in pl.range(lane % 3 + 1):
            out[0, step, lane] = simt.warp_active_mask()
            if lane % 2 == 0:
                continue
            out[1, step, lane] = simt.warp_active_mask()
        out[2, 0, lane] = simt.warp_active_mask()

    out = np.zeros((3, 3, 32), np.uint32)
    run_threads(vote, 32, out)

    lanes = np.arange(32)
    looping = lanes % 3 >= np.arange(3)[:, None]
    for found, active in zip(out, [looping, looping & (lanes % 2 == 1)], strict=False):
        assert_same(found, active * (active @ (1 << lanes))[:, None])
    assert_same(out[2, 0], 0xFFFFFFFF)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64, np.float32, np.float16, bfloat16])
def test_atomics_give_the_old_value_and_leave_the_new(dtype):
    old, value = np.array([5, 0, 9, 12, 6], dtype), np.array([3, 4, 9, 7, 11], dtype)
    table = {
        simt.atomic_add: old + value,
        simt.atomic_max: np.maximum(old, value),
        simt.atomic_min: np.minimum(old, value),
    }
    is_half, kind = old.itemsize == 2, old.dtype.kind
    if not is_half:
        table |= {simt.atomic_sub: old - value, simt.atomic_exch: value, simt.atomic_cas: [5, 0, 9, 7, 6]}
    if kind in "iu":
        table |= {simt.atomic_and: old & value, simt.atomic_or: old | value, simt.atomic_xor: old ^ value}
    if kind == "u":
        table |= {simt.atomic_inc: [0, 1, 0, 0, 7], simt.atomic_dec: [3, 4, 8, 7, 5]}
    functions = list(table)

    @simt.function
    def update(atomic, row, cells, seen, values):
        i = simt.thread_idx().x
        if is_half:
            atomic(cells[row, i], values[i])
        elif atomic is simt.atomic_cas:
            seen[row, i] = atomic(target=cells[row, i], compare=12, value=values[i])
        else:
            seen[row, i] = atomic(cells, [row, i], values[i])

    @simt.function(max_threads=5)
    def each(cells, seen, values):
        [update(atomic, row, cells, seen, values) for row, atomic in enumerate(functions)]

    cells, seen = np.tile(old, (len(table), 1)), np.zeros((len(table), 5), dtype)
    run_threads(each, 5, cells, seen, value)

    assert_same(cells, [np.array(row, dtype) for row in table.values()])
    assert_same(seen, 0 if is_half else old)


def test_atomics_hand_each_thread_of_each_block_its_own_ticket():
    @simt.function(max_threads=100)
    def draw(counter, tickets):
        tickets[simt.block_idx().x, simt.thread_idx().x] = simt.atomic_add(counter[0], 1)

    counter, tickets = np.zeros(1, np.uint64), np.zeros((3, 100), np.uint64)
    run_threads(draw, 100, counter, tickets, blocks=3)

    assert counter[0] == 300
    assert_same(np.sort(tickets, axis=None), np.arange(300))


def test_a_thread_can_spin_until_another_warp_has_published_its_data():
    @simt.function(max_threads=64)
    def hand_over(flag, data):
        if simt.thread_idx().x == 0:
            while simt.atomic_or(flag[0], 0) == 0:
                pass
            simt.threadfence()
            data[1] = data[0] + 1
        elif simt.thread_idx().x == 63:
            data[0] = 41
            simt.threadfence_block()
            simt.atomic_exch(flag[0], 1)

    data = np.zeros(2, np.int32)
    run_threads(hand_over, 64, np.zeros(1, np.int32), data)
    assert_same(data, [41, 42])


def test_a_block_can_spin_until_a_later_block_has_run():
    @simt.function(max_threads=1)
    def queue(turn, order):
        block = simt.block_idx().x
        while simt.atomic_or(turn[0], 0) != 2 - block:
            pass
        order[block] = simt.atomic_add(turn[0], 1)

    order = np.zeros(3, np.int32)
    run_threads(queue, 1, np.zeros(1, np.int32), order, blocks=3)
    assert_same(order, [2, 1, 0])


def test_outside_any_section_both_vector_cores_launch_and_the_cube_does_not():
    @simt.function(max_threads=8)
    def mark(out, core):
        out[core, simt.thread_idx().x] = core + 1

    @pl.jit
    def kernel(out: pl.Tensor[[4, 8], pl.DT_INT32]):
        mark[8](out, pl.get_block_idx())

    out = np.zeros((4, 8), np.int32)
    launch(kernel, out, blocks=2)
    assert_same(out, [[1], [2], [3], [4]])


def test_a_thread_idles_while_it_waits_for_another():
    @pl.vector_function(mode="simt", max_threads=64)
    def wait_for_last(flag):
        if simt.thread_idx().x == 63:
            simt.atomic_exch(flag[0], 1)
        elif simt.thread_idx().x == 0:
            while simt.atomic_add(flag[0], 0) == 0:
                simt.nop(16)
            simt.atomic_add(flag[0], 10)

    flag = np.zeros(1, np.int32)
    run_threads(wait_for_last, 64, flag)

    assert flag[0] == 11
