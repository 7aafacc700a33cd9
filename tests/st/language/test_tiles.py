"""Tiles as values. The tests run in strict mode, where a missing lock is an error."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import assert_same, launch

Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
ROW = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
BLOCK = pl.TileType(shape=[8, 64], dtype=pl.DT_FP32)


def numbers(rows, columns=64):
    return np.arange(rows * columns, dtype=np.float32).reshape(rows, columns)


def run(kernel, x, *args, shape=None, blocks=1):
    out = np.full(shape or x.shape, -1, np.float32)
    launch(kernel, x, out, *args, blocks=blocks)
    return out


@pl.vector_function
def add(dst, a, b):
    preg = vf.create_mask()
    vf.store_align(dst, vf.add(vf.load_align(a, 0), vf.load_align(b, 0), preg), preg)


def test_the_cursor_starts_at_the_last_slot_and_wraps():
    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        group = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[4, 9, 2])
        with pl.section_vector():
            for slot in pl.range(3):
                pl.load(group[slot], x, [slot, 0])
            pl.store(out, group.current(), [0, 0])
            for step in pl.range(4):
                pl.store(out, group.next(), [1 + step, 0])
            pl.store(out, group.previous(), [5, 0])

    x = numbers(3)

    assert_same(run(kernel, x, shape=(6, 64)), x[[2, 0, 1, 2, 0, 2]])


@pytest.mark.parametrize("mutex_ids", [([0, 1], [2, 3]), ([[0, 5], [1, 6]], [7, 8]), ("auto", "auto")])
def test_locks_follow_a_tile_through_branches_loops_and_helpers(mutex_ids):
    def choose(groups, row):
        if row % 3 == 0:
            return groups[0].next()
        return groups[row % 2].next()

    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        groups = [pl.make_tile_group(type=ROW, addrs=512 * n, mutex_ids=mutex_ids[n], depth=2) for n in (0, 1)]
        total = pl.make_tile_group(type=ROW, addrs=2048, mutex_ids=[20]).current()
        with pl.section_vector():
            last = choose(groups, 0)
            pl.load(last, x, [0, 0])
            for row in pl.range(1, x.shape[0]):
                tile = choose(groups, row)
                pl.load(tile, x, [row, 0])
                add(total, tile, tile if row == 4 else last)  # one tile twice must be locked once
                pl.store(out, total, [row, 0])
                last = tile

    x = numbers(9)

    assert_same(run(kernel, x)[1:], x[1:] + x[[0, 1, 2, 4, 4, 5, 6, 7]])


def test_flags_order_tiles_that_have_no_mutex():
    def hand_over(source, target, event):
        pl.system.sync_src(set_pipe=source, wait_pipe=target, event_id=event)
        pl.system.sync_dst(set_pipe=source, wait_pipe=target, event_id=event)

    @pl.jit(auto_mutex=False)
    def kernel(x: Matrix, out: Matrix):
        tile = pl.make_tile(ROW, addr=0)
        with pl.section_vector():
            for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
                pl.load(tile, x, [row, 0])
                hand_over(pl.PipeType.MTE2, pl.PipeType.V, row % 2)
                add(tile, tile, tile)
                pl.system.mutex_lock(pipe=pl.PipeType.V, mutex_id=3)
                pl.system.mutex_unlock(pipe=pl.PipeType.V, mutex_id=3)
                pl.system.mutex_lock(pipe=pl.PipeType.MTE3, mutex_id=3)
                pl.store(out, tile, [row, 0])
                pl.system.mutex_unlock(pipe=pl.PipeType.MTE3, mutex_id=3)
                pl.system.bar_all()

    x = numbers(11)

    assert_same(run(kernel, x, blocks=4), 2 * x)


def test_a_valid_shape_is_shared_by_every_name_of_a_tile():
    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        group = pl.make_tile_group(type=BLOCK, addrs=0, mutex_ids=[0, 1])
        with pl.section_vector():
            tile = group.next()
            pl.set_validshape(group[0], [x.shape[0], x.shape[1]])
            pl.load(tile, x, [0, 0])
            pl.store(out, tile, [tile.valid_shape[0] - 2, 1])

    x, expected = numbers(3, 5), np.full((6, 7), -1, np.float32)
    expected[1:4, 1:6] = x

    assert_same(run(kernel, x, shape=(6, 7)), expected)


def test_a_slice_is_cut_to_the_valid_shape_and_keeps_the_pitch():
    @pl.jit
    def kernel(x: Matrix, out: Matrix, first: pl.DT_INT64):
        tile = pl.make_tile_group(type=BLOCK, addrs=0, mutex_ids=[0]).current()
        with pl.section_vector():
            pl.set_validshape(tile, [6, 40])
            pl.load(tile, x, [0, 0])
            tile[3, 17] = tile[0, 1] * 1000
            pl.store(out, tile[first:, 16:48], [0, 0])

    x = numbers(6, 40)
    expected = x.copy()
    expected[3, 17] = 1000

    assert_same(run(kernel, x, 2, shape=(4, 24)), expected[2:, 16:])


def test_reinterpret_shares_the_bytes_the_locks_and_the_cursor():
    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        floats = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0, 1])
        words = pl.reinterpret(floats, dtype=pl.DT_INT16, shape=[2, 64])
        halves = pl.make_tensor(out, [2 * x.shape[0], 64], dtype=pl.DT_INT16)
        with pl.section_vector():
            for row in pl.range(x.shape[0]):
                pl.load(floats.next(), x, [row, 0])
                pl.store_tile(halves, words.current(), [row, 0])

    x = numbers(5)

    assert_same(run(kernel, x), x)


def test_views_of_global_memory_follow_their_strides():
    @pl.jit
    def kernel(x: pl.Ptr[pl.DT_FP32], out: Matrix, missing: pl.Ptr[pl.DT_FP32]):
        tile = pl.make_tile_group(type=pl.TileType([2, 64], pl.DT_FP32), addrs=0, mutex_ids=[0]).current()
        cube = pl.make_tensor(x + 64, [3, 2, 64], [192, 64, 1])
        with pl.section_vector():
            for step in pl.range(3):
                pl.load(tile, cube, [0, step % 2, 0], order=[0, 2])
                pl.store(out, tile, [2 * step, 0])
                if step == 1 and missing is None:
                    pl.set_stride(cube, [320, 1])

    x = numbers(10)

    assert_same(run(kernel, x, None, shape=(6, 64)), x[[1, 4, 2, 5, 1, 6]])
