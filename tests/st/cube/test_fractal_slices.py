"""Slices of NZ and ZN tiles, in Vec, Mat and Acc."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.cube import ACC, LEFT, MAT, RIGHT, VEC, build, exact_product, loaded, moved, run, tile, whole_numbers
from tests.support import assert_same, error_of


def operands(a, b):
    return moved(loaded(a, [64, 64]), LEFT), moved(loaded(b, [64, 64]), RIGHT)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8])
@pytest.mark.parametrize("start", [32, "at run time"])
def test_slices_of_mat_tiles_are_multiplied(dtype, start):
    a, b = whole_numbers((64, 96), dtype), whole_numbers((80, 96), dtype)
    c = np.zeros((41, 27), np.int32 if dtype is np.int8 else np.float32)

    def body(a, b, c):
        with pl.section_cube():
            k = 32 if start == 32 else 32 + pl.get_block_idx()
            left = tile([48, 64], a.dtype, LEFT, [41, 50], compact=1)
            right = tile([64, 32], a.dtype, RIGHT, [50, 27], compact=1)
            pl.move(left, loaded(a, [64, 96])[16:57, k : k + 50], [0, 0])
            pl.move(right, loaded(b, [96, 80], MAT, pl.ZN, [1, 0])[k : k + 50, 48:75], [0, 0])
            acc = tile([48, 32], c.dtype, ACC, [41, 27], compact=1)
            pl.matmul(acc, left, right)
            pl.store(c, acc, [0, 0])

    run(body, a, b, c)

    assert_same(c, exact_product(a[16:57, 32:82], b.T[32:82, 48:75]))


def test_loads_fill_a_mat_tile_slice_by_slice():
    a, b, c = whole_numbers((32, 64), np.float16), whole_numbers((64, 48), np.float16), np.zeros((32, 48), np.float32)

    def body(a, b, c):
        with pl.section_cube():
            swapped = tile([32, 64], a.dtype, MAT)
            pl.load(swapped[16:, :], a, [0, 0])
            pl.load(swapped[:16, 32:], a, [16, 0])
            pl.load(swapped[:16, :32], a, [16, 32])
            acc = tile([32, 48], c.dtype, ACC)
            pl.matmul(acc, moved(swapped, LEFT), moved(loaded(b, [64, 48]), RIGHT))
            pl.store(c, acc, [0, 0])

    run(body, a, b, c)

    assert_same(c, exact_product(np.block([[a[16:, 32:], a[16:, :32]], [a[:16]]]), b))


@pytest.mark.parametrize("compact", [None, 1])
def test_matmuls_fill_strips_of_an_accumulator_and_any_part_is_stored(compact):
    a, b = whole_numbers((64, 64), np.float16), whole_numbers((64, 32), np.float16)
    c = np.zeros((20, 40), np.float32)

    def body(a, b, c):
        with pl.section_cube():
            left, right = operands(a, b)
            acc = tile([64, 64], c.dtype, ACC, compact=compact)
            pl.matmul(acc[:, :32], left, right)
            pl.matmul(acc[:, 32:], left, right)
            strip = pl.reinterpret(acc[:, 32:], shape=[64, 32])
            pl.matmul_acc(strip, strip, left, right)
            pl.store(c, acc[32:52, 16:56], [0, 0])

    run(body, a, b, c)

    once = exact_product(a, b)
    assert_same(c, np.hstack([once, 2 * once])[32:52, 16:56])


def test_a_vector_function_writes_the_panels_of_an_nz_slice():
    x, out = whole_numbers((32, 24), np.float32), np.zeros((3, 32, 8), np.float32)

    @pl.vector_function
    def fill(part):
        for panel in pl.range(2):
            for half in pl.range(2):
                pl.Vf.store_align(part + (panel * 32 + half * 8) * 8, pl.Vf.full(9.0, dtype=pl.DT_FP32))

    def body(x, out):
        with pl.section_vector():
            boxes = moved(loaded(x, [32, 24], VEC), VEC, None, pl.NZ)
            fill(boxes[16:, 8:])
            pl.store(pl.make_tensor(out, [96, 8]), pl.reinterpret(boxes, shape=[96, 8], layout=pl.ND), [0, 0])

    run(body, x, out)

    x[16:, 8:] = 9
    assert_same(out, x.reshape(32, 3, 8).transpose(1, 0, 2))


@pytest.mark.parametrize("slices_result", [True, False])
def test_a_slice_and_a_packed_result_do_not_agree(slices_result):
    a, b, c = whole_numbers((32, 64), np.float16), whole_numbers((64, 32), np.float16), np.zeros((32, 32), np.float32)

    def body(a, b, c):
        with pl.section_cube():
            left, right = operands(a, b)
            acc = tile([64, 64], c.dtype, ACC)
            pl.matmul(acc[:32, :32] if slices_result else acc, left, right)
            pl.store(c, acc[:32, 16:32], [0, 0])

    with pytest.raises(RuntimeError, match="compact-mismatch"):
        run(body, a, b, c)


def start_inside_a_box(mat, acc):
    return mat[8:, :]


def start_inside_a_panel(mat, acc):
    return acc[:, 8:]


def fill(mat, acc):
    pl.expands(mat[16:, :], 0)


def move_into(mat, acc):
    pl.move(mat[16:, :], acc)


def join_panels(mat, acc):
    pl.reinterpret(mat[16:, :], shape=[48, 64])


def widen(mat, acc):
    pl.reinterpret(mat[:, 16:], shape=[64, 64])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (start_inside_a_box, "start its rows at a multiple of 16"),
        (start_inside_a_panel, "start its columns at a multiple of 16"),
        (fill, "cannot take a slice"),
        (move_into, "cannot write to a slice"),
        (join_panels, "has gaps"),
        (widen, "this slice has 6144"),
    ],
)
def test_what_would_leave_a_slice_is_refused(misuse, message):
    def body():
        with pl.section_cube():
            misuse(tile([64, 64], pl.DT_FP16, MAT), tile([64, 64], pl.DT_FP32, ACC))

    error = error_of(build, body)

    assert message in error.message + error.help
