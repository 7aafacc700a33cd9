"""The ways out of the accumulator."""

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from tests.cube import (
    ACC,
    LEFT,
    MAT,
    RIGHT,
    SCALING,
    VEC,
    exact_product,
    loaded,
    moved,
    product,
    run,
    tile,
    whole_numbers,
)
from tests.support import assert_same, launch

RELU, Mode = pl.ReluPreMode.NormalRelu, pl.AccToVecMode


def factors(dtype=np.float16, m=23, n=45):
    a, b = whole_numbers((m, 50), dtype, 30), whole_numbers((50, n), dtype, 30)
    return a, b, exact_product(a, b) + 0


def to_int8(values):
    return np.clip(np.rint(values), -128, 127)


def test_a_store_rounds_to_the_tensors_dtype_after_relu():
    a, b, sums = factors()
    half, brain = np.zeros(sums.shape, np.float16), np.zeros(sums.shape, ml_dtypes.bfloat16)

    def body(a, b, half, brain):
        with pl.section_cube():
            acc = product(a, b)
            pl.store(half, acc, [0, 0])
            pl.store(brain, acc, [0, 0], relu_pre_mode=RELU)

    run(body, a, b, half, brain)

    assert_same(half, sums)
    assert_same(brain, np.maximum(sums, 0))


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
def test_a_scale_keeps_ten_bits_of_fraction_in_each_of_its_forms(dtype):
    a, b, sums = factors(dtype)
    scale = np.array([-0.0333], np.float32)
    kept = float((scale.view(np.uint32) & 0xFFFFE000).view(np.float32)[0])
    small, half = np.zeros((3, *sums.shape), np.int8), np.zeros(sums.shape, np.float16)

    def body(a, b, scale, bits, small, half):
        with pl.section_cube():
            acc = product(a, b)
            pl.store(small, acc, [0, 0, 0], scale=-0.0333)
            pl.store(small, acc, [1, 0, 0], scale=scale[0])
            pl.store(small, acc, [2, 0, 0], scale=bits[0])
            pl.store(half, acc, [0, 0], scale=32.0)

    run(body, a, b, scale, scale.view(np.int32).copy(), small, half)

    assert_same(small, to_int8((sums * kept).astype(np.float32)))
    assert_same(half, np.clip(sums * 32, -65504, 65504))


def test_the_bits_of_a_negative_scale_can_be_passed_as_an_int32():
    a, b, sums = factors()
    out = np.zeros(sums.shape, np.int8)

    @pl.jit
    def kernel(
        a: pl.Tensor[[23, 50], pl.DT_FP16],
        b: pl.Tensor[[50, 45], pl.DT_FP16],
        out: pl.Tensor[[23, 45], pl.DT_INT8],
        bits: pl.DT_INT32,
    ):
        with pl.section_cube():
            pl.store(out, product(a, b), [0, 0], scale=bits)

    launch(kernel, a, b, out, int(np.float32(-1 / 32).view(np.uint32)))

    assert_same(out, to_int8(sums / -32))


def test_a_scale_tile_gives_each_column_a_scale_and_an_offset():
    a, b, sums = factors(n=64)
    scales, offsets = 2.0 ** -(np.arange(64) % 4 + 4), np.arange(64) - 20
    words = (scales.astype(np.float32).view(np.uint32) | (offsets & 511) << 37 | 1 << 46).reshape(1, 64)
    out = np.zeros((2, *sums.shape), np.int8)

    def body(a, b, words, out):
        result = tile([64, 64], pl.DT_INT8, VEC, [23, 64])
        with pl.section_cube():
            acc, table = product(a, b), moved(loaded(words, [1, 64], MAT, pl.ND), SCALING)
            pl.store(out, acc, [0, 0, 0], scale=table)
            pl.move(result, acc, scale=table, acc_to_vec_mode=Mode.SingleModeVec1)
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
            if pl.get_subblock_idx() == 1:
                pl.store(out, result, [1, 0, 0])

    run(body, a, b, words, out)

    assert_same(out, to_int8(sums * scales + offsets))


def test_a_move_to_vec_splits_converts_or_takes_a_window():
    a, b, sums = factors(m=22, n=64)
    halves, window, turned = (
        np.zeros((2, 22, 64), np.float32),
        np.zeros((5, 16), np.float16),
        np.zeros((64, 22), np.float32),
    )

    def body(a, b, halves, window, turned):
        rows, columns = tile([32, 64], pl.DT_FP32, VEC, [11, 64]), tile([64, 32], pl.DT_FP32, VEC, [22, 32])
        part, by_columns = tile([8, 16], pl.DT_FP16, VEC, [5, 16]), tile([64, 64], pl.DT_FP32, layout=pl.DN)
        with pl.section_cube():
            acc = product(a, b)
            pl.move(rows, acc, acc_to_vec_mode=Mode.DualModeSplitM)
            pl.move(columns, acc, acc_to_vec_mode=Mode.DualModeSplitN)
            pl.move(part, acc, [3, 32], relu_pre_mode=RELU, scale=0.5)
            pl.move(by_columns, acc)
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
            pl.store(halves, rows, [0, pl.get_subblock_idx() * 11, 0])
            pl.store(halves, columns, [1, 0, pl.get_subblock_idx() * 32])
            if pl.get_subblock_idx() == 0:
                pl.store(window, part, [0, 0])
                pl.store(turned, pl.reinterpret(by_columns, layout=pl.ND)[:, :22], [0, 0])

    run(body, a, b, halves, window, turned)

    assert_same(halves, sums)
    assert_same(window, np.maximum(sums[3:8, 32:48], 0) / 2)
    assert_same(turned, sums.T)


def test_a_result_can_go_back_to_mat_for_the_next_matmul():
    a, b = whole_numbers((64, 64), np.float16, 2), whole_numbers((64, 64), np.float16, 1)
    c = np.zeros((128, 64), np.float32)

    def body(a, b, c):
        with pl.section_cube():
            first, acc = product(a, b), tile([128, 64], pl.DT_FP32, ACC)
            right, stacked = tile([64, 64], pl.DT_FP16, MAT), tile([128, 64], pl.DT_FP16, MAT)
            pl.move(right, first)
            pl.insert(stacked, first, [0, 0], relu_pre_mode=RELU)
            pl.insert(stacked, first, [64, 0], scale=2.0)
            pl.matmul(acc, moved(stacked, LEFT), moved(right, RIGHT))
            pl.store(c, acc, [0, 0])

    run(body, a, b, c)

    first = exact_product(a, b)
    assert_same(c + 0, np.concatenate([np.maximum(first, 0), 2 * first]) @ first + 0)


def test_nz_tensors_are_read_and_written_in_boxes():
    a, b = whole_numbers((48, 64), np.float16), whole_numbers((32, 48), np.float16)
    c = np.zeros((32, 48), np.float16)

    def boxed(x):
        return x.reshape(len(x), -1, 16).transpose(1, 0, 2).reshape(x.shape).copy()

    @pl.jit
    def kernel(
        a: pl.Tensor[[48, 64], pl.DT_FP16, pl.NZ],
        b: pl.Tensor[[32, 48], pl.DT_FP16],
        c: pl.Tensor[[32, 48], pl.DT_FP16, pl.NZ],
    ):
        with pl.section_cube():
            part, acc = tile([32, 32], pl.DT_FP16, MAT), tile([32, 48], pl.DT_FP32, ACC)
            pl.load(part, a, [16, 32])
            pl.matmul(acc, moved(part, LEFT), moved(loaded(b, [32, 48]), RIGHT))
            pl.store(c, acc, [0, 0])

    launch(kernel, boxed(a), b, c)

    assert_same(c + 0, boxed(exact_product(a[16:, 32:], b)) + 0)


def test_blocks_can_add_their_results_atomically():
    a, b, sums = factors()
    c = np.ones(sums.shape, np.float32)

    def body(a, b, c):
        with pl.section_cube():
            pl.store(c, product(a, b), [0, 0], atomic=pl.AtomicType.AtomicAdd)

    run(body, a, b, c, blocks=5)

    assert_same(c, 5 * sums + 1)
