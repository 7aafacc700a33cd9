"""Transfers and moves on the vector cores."""

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from tests.cube import ACC, LEFT, MAT, RIGHT, VEC, exact_product, loaded, moved, run, tile, whole_numbers
from tests.support import assert_same


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.int8, np.int16, np.int32])
def test_an_atomic_store_adds_and_the_next_store_does_not(dtype):
    x = whole_numbers((3, 21), dtype)
    total, copies = np.ones_like(x), np.ones((7, 3, 21), dtype)

    def body(x, total, copies):
        with pl.section_vector():
            rows = loaded(x, [4, 32], VEC)
            pl.store(total, rows, [0, 0], atomic=pl.AtomicType.AtomicAdd)
            pl.store(copies, rows, [pl.get_block_idx(), 0, 0])

    run(body, x, total, copies, blocks=7)

    assert_same(total, 7 * x.astype(np.float32) + 1)
    assert_same(copies, x)


def test_a_descending_order_fills_a_dn_tile_with_the_transpose():
    x, out = whole_numbers((5, 3, 19), np.float32, 100), np.zeros((5, 19), np.float32)

    def body(x, out):
        with pl.section_vector():
            turned = tile([24, 8], pl.DT_FP32, VEC, [19, 5], pl.DN)
            pl.load(turned, x, [0, 2, 0], order=[2, 0])
            pl.store(out, pl.reinterpret(turned, shape=[8, 24], layout=pl.ND)[:5, :19], [0, 0])

    run(body, x, out)

    assert_same(out, x[:, 2])


def test_a_move_in_vec_copies_extracts_or_inserts():
    x = whole_numbers((9, 27), np.float32, 100)
    out = np.zeros_like(x)

    def body(x, out):
        with pl.section_vector():
            copy, part = moved(loaded(x, [16, 32], VEC), VEC), tile([4, 8], pl.DT_FP32, VEC, [3, 5])
            pl.move(part, copy, [2, 3])
            pl.move(copy, part, [6, 21])
            pl.store(out, copy, [0, 0])

    run(body, x, out)

    x[6:, 21:26] = x[2:5, 3:8]
    assert_same(out, x)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
def test_a_move_to_nz_or_zn_gives_the_documented_boxes(dtype):
    x = whole_numbers((32, 64), dtype, 100)
    out, width = np.zeros((2, 32, 64), dtype), 32 // x.itemsize

    def body(x, out):
        with pl.section_vector():
            rows = loaded(x, [32, 64], VEC)
            pl.store(out, pl.reinterpret(moved(rows, VEC, layout=pl.NZ), layout=pl.ND), [0, 0, 0])
            pl.store(out, pl.reinterpret(moved(rows, VEC, layout=pl.ZN), layout=pl.ND), [1, 0, 0])

    run(body, x, out)

    assert_same(out[0].ravel(), x.reshape(32, -1, width).transpose(1, 0, 2).ravel())
    assert_same(out[1].ravel(), x.reshape(-1, width, 64).transpose(0, 2, 1).ravel())


def test_both_vector_cores_can_fill_the_cube_cores_operands():
    a, b = whole_numbers((40, 48), np.float16), whole_numbers((48, 32), np.float16)
    c = np.zeros((40, 32), np.float32)

    def body(a, b, c):
        a_mat, b_mat = tile([48, 48], pl.DT_FP16, MAT, [40, 48]), tile([48, 32], pl.DT_FP16, MAT)
        with pl.section_vector():
            half = tile([32, 48], pl.DT_FP16, VEC, [20, 48])
            pl.load(half, a, [pl.get_subblock_idx() * 20, 0])
            pl.insert(a_mat, moved(half, VEC, layout=pl.NZ), [pl.get_subblock_idx() * 20, 0])
            if pl.get_subblock_idx() == 0:
                pl.move(b_mat, moved(loaded(b, [48, 32], VEC), VEC, layout=pl.NZ))
            pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
        with pl.section_cube():
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE1, event_id=0)
            acc = tile([48, 32], pl.DT_FP32, ACC, [40, 32])
            pl.matmul(acc, moved(a_mat, LEFT), moved(b_mat, RIGHT))
            pl.store(c, acc, [0, 0])

    run(body, a, b, c)

    assert_same(c + 0, exact_product(a, b) + 0)


@pytest.mark.parametrize("compact", [1, 2])
def test_an_insert_follows_a_compact_source_that_a_move_has_packed(compact):
    a, b = whole_numbers((20, 48), np.float16), whole_numbers((48, 32), np.float16)
    c = np.zeros((20, 32), np.float32)

    def body(a, b, c):
        a_mat = tile([64, 48], pl.DT_FP16, MAT, [20, 48])
        with pl.section_vector():
            if pl.get_subblock_idx() == 0:
                pl.insert(a_mat, moved(loaded(a, [64, 48], VEC), VEC, compact, pl.NZ), [0, 0])
            pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
        with pl.section_cube():
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE1, event_id=0)
            acc = tile([64, 32], pl.DT_FP32, ACC, [20, 32], compact=1)
            pl.matmul(acc, moved(a_mat, LEFT), moved(loaded(b, [48, 32]), RIGHT))
            pl.store(c, acc, [0, 0])

    run(body, a, b, c)

    assert_same(c + 0, exact_product(a, b) + 0)


def test_a_bool_tile_is_stored_as_bytes():
    def body(flags, out):
        with pl.section_vector():
            pl.store(out, loaded(flags, [8, 64], VEC), [0, 0])

    flags, out = whole_numbers((3, 40), np.int8) > 0, np.zeros((3, 40), bool)
    run(body, flags, out)

    assert np.array_equal(out, flags)
