"""Elements that a transfer moves from past an axis, or leaves in its tile from the load before."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.checker.twins import only_finding
from tests.support import NUMPY, cpu_only, error_of, warnings_of

pytestmark = cpu_only
D, F16, F32, Space = pl.DYNAMIC, pl.DT_FP16, pl.DT_FP32, pl.MemorySpace
Matrix = pl.Tensor[[D, D], F32]
ROW = pl.TileType([1, 64], F32)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def kinds(launch, *args):
    return [found.kind for found in warnings_of(launch, *args)]


def test_rows_loaded_along_a_shorter_axis_are_traced_to_the_load():
    @pl.jit
    def kernel(cache: pl.Tensor[[D, 16, D, 64], F32], out: Matrix):
        tile = pl.make_tile(pl.TileType([16, 64], F32))
        with pl.section_vector():
            pl.load(tile, cache, [0, 0, 0, 0])  # order=[1, 3] is forgotten
            pl.store(out, tile, [0, 0])

    found = error_of(kernel, zeros(4, 16, 2, 64), zeros(16, 64))

    assert found.kind == "outside-tensor" and "pl.load" in found.span.text
    assert kinds(kernel, zeros(1, 16, 16, 64), zeros(16, 64)) == []


@pytest.mark.parametrize("mode", ["checked", "fast"])
@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ((0, 0, 0, 16), "columns 16 to 47 along an axis of 40"),
        ((0, 1, 0, -1), "columns -1 to 30 along an axis of 40"),
        ((0, 0, 2, 0), "rows 2 to 5 along an axis of 5"),
        ((0, 3, 0, 0), "the offset 3 on an axis of 3"),
    ],
)
def test_a_store_that_leaves_an_axis_inside_the_tensor_raises(monkeypatch, mode, offsets, message):
    @pl.jit
    def kernel(out: pl.Tensor[[2, 3, D, D], pl.DT_INT16], at: pl.Tensor[[4], pl.DT_INT32]):
        tile = pl.make_tile(pl.TileType([4, 32], pl.DT_INT16))
        with pl.section_vector():
            pl.expands(tile, 1)
            pl.store(out, tile, [at[0], at[1], at[2], at[3]])

    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    out = zeros(2, 3, 5, 40, dtype=np.int16)
    kernel(out, np.int32([1, 2, 1, 8]))

    assert message in error_of(kernel, out, np.int32(offsets)).message


@pytest.mark.parametrize("order", [[0, 1], [1, 0]], ids=["plain", "transposed"])
def test_a_matmul_may_load_past_an_axis_only_what_it_does_not_store(order):
    @pl.jit
    def kernel(a: pl.Tensor[[D, D], F16], b: pl.Tensor[[32, 32], F16], out: Matrix, rows: pl.DT_INT32):
        spaces = Space.Mat, Space.Mat, Space.Left, Space.Right
        a_mat, b_mat, left, right = [pl.make_tile(pl.TileType([32, 32], F16, space)) for space in spaces]
        acc = pl.make_tile(pl.TileType([32, 32], F32, Space.Acc))
        with pl.section_cube():
            view = pl.make_tensor(a, [a.shape[0] - 16, a.shape[1] - 16], [a.shape[1], 1])
            pl.load(a_mat, view, [0, 0], order=order)
            pl.load(b_mat, b, [0, 0])
            pl.move(left, a_mat)
            pl.move(right, b_mat)
            pl.matmul(acc, left, right)
            pl.set_validshape(acc, [rows, 32])
            pl.store(out, acc, [0, 0])

    def run(m, k, stored):
        a = np.ones([(m + 16, k + 16)[axis] for axis in order], np.float16)
        return kinds(kernel, a, np.ones((32, 32), np.float16), zeros(32, 32), stored)

    assert run(m=21, k=32, stored=21) == []
    assert run(m=21, k=32, stored=22) == ["outside-tensor"]
    assert run(m=32, k=31, stored=1) == ["outside-tensor"]


def test_an_accumulator_stored_into_the_next_row_is_reported(build):
    body = """
        mat, acc = tile(0, 0, 64, Space.Mat), tile(0, 1, 64, Space.Acc)
        left, right = tile(0, 2, 64, Space.Left), tile(0, 3, 64, Space.Right)
        pl.load(mat, a, [0, 0])
        pl.move(left, mat)
        pl.move(right, mat)
        pl.matmul(acc, left, right)
        pl.set_validshape(acc, [1, 48])
        pl.store(out, acc, [0, 16 + wrong])
    """
    assert only_finding(build(cube=body)).kind == "outside-tensor"


def test_a_tail_that_is_loaded_past_its_row_and_never_stored_is_silent(build):
    body = """
        x = tile(0, 0)
        pl.load(x, a, [0, 24])
        pl.add(x, x, x)
        pl.set_validshape(x, [1, 40 + wrong])
        pl.store(out, x, [0, 0])
    """
    assert only_finding(build(vector=body)).kind == "outside-tensor"


def test_one_row_of_a_tile_may_take_whole_rows_of_a_tensor():
    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        tile = pl.make_tile(ROW)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            pl.store(out, tile, [0, 0])

    x, out = np.arange(64, dtype=np.float32).reshape(4, 16), zeros(8, 8)

    assert kinds(kernel, x, out) == []
    np.testing.assert_array_equal(out.ravel(), x.ravel())


@pytest.mark.parametrize("row", [2**40, -(2**40), 2**41])
def test_a_far_overrun_does_not_land_in_another_tensor(row):
    @pl.jit
    def kernel(before: Matrix, out: pl.Tensor[[D, 64], F32], after: Matrix, last: Matrix, row: pl.DT_INT64):
        tile = pl.make_tile(ROW)
        with pl.section_vector():
            pl.expands(tile, 1.0)
            pl.store(out, tile, [row, 0])

    tensors = [zeros(1, 64) for _ in range(4)]

    assert error_of(kernel, *tensors, row).kind == "outside-memory"
    assert not np.any(tensors)


@pytest.mark.parametrize("in_place", [False, True], ids=["as loaded", "changed in place"])
def test_a_sum_over_lanes_left_from_the_load_before_is_reported(in_place):
    @pl.vector_function
    def add_up(tile, total, count):
        every = vf.create_mask()
        summed = vf.reduce_sum(vf.load_align(tile, 0), vf.update_mask(count))
        vf.store_align(total, vf.add(vf.load_align(total, 0), summed, every), every)

    @pl.jit
    def kernel(x: Matrix, out: Matrix, wrong: pl.DT_INT32):
        tile, total = pl.make_tile(ROW), pl.make_tile(ROW)
        with pl.section_vector():
            pl.expands(total, 0.0)
            for start in pl.range(0, x.shape[1], 64):
                count = pl.min(64, x.shape[1] - start)
                pl.set_validshape(tile, [1, count])
                pl.load(tile, x, [0, start])
                if in_place:
                    pl.mul(tile, tile, 2.0)
                add_up(tile, total, count + wrong)
            pl.store(out, total, [0, 0])

    found = only_finding(lambda wrong: kernel(np.ones((1, 96), np.float32), zeros(1, 64), wrong))

    assert found.kind == "undefined-data" and "pl.load" in found.span.text


def test_rows_left_in_a_mat_tile_spoil_only_their_rows_of_the_product(build):
    body = """
        first, second, acc = tile(0, 0, 64, Space.Mat), tile(0x4000, 4, 64, Space.Mat), tile(0, 1, 64, Space.Acc)
        left, right = tile(0, 2, 64, Space.Left), tile(0, 3, 64, Space.Right)
        pl.load(first, a, [0, 0])
        pl.load(second, a, [0, 0])
        pl.move(left, first)
        pl.move(right, second)
        pl.set_validshape(first, [20, 64])
        pl.load(first, a, [1, 0])
        pl.set_validshape(first, [64, 64])
        pl.move(left, first)
        pl.matmul(acc, left, right)
        pl.set_validshape(acc, [20 + wrong, 64])
        pl.store(out, acc, [0, 0])
    """
    assert only_finding(build(cube=body)).kind == "undefined-data"


@pytest.mark.parametrize(
    "refill",
    [
        "pl.expands(x, 0.0); pl.set_validshape(x, [1, 64]); pl.load(x, a, [9, 0])",
        "pl.load(x, a, [4, 0]); system.bar_mte2(); pl.set_validshape(x, [1, 64]); pl.load(x, a, [9, 0])",
        "pl.load(x[1:4, :], a, [4, 0]); pl.set_validshape(x, [1, 64]); pl.load(x, a, [9, 0])",
        "pl.load(x[0:1, :], a, [9, 0])",
    ],
    ids=["padding", "loaded padding", "in parts", "one slice"],
)
def test_the_rest_of_a_tile_may_be_kept_on_purpose(build, refill):
    body = f"""
        x = tile(0, 0, 4)
        pl.load(x, a, [0, 0])
        pl.store(out, x, [0, 0])
        {refill}
        pl.set_validshape(x, [4, 64])
        pl.store(out, x, [4, 0])
    """
    assert warnings_of(build(vector=body), 0) == []


@pytest.mark.parametrize("dtype", [pl.DT_INT8, F16, F32, pl.DT_INT64])
def test_a_mask_from_a_negative_count_is_a_mistake_if_it_is_used(dtype):
    lanes = 2048 // dtype.bits

    @pl.vector_function
    def copy(tile, count):
        every = vf.update_mask(0xFFFFFFFF, dtype=dtype)
        vf.store_align(tile, vf.load_align(tile, 0), every, lanes)
        vf.store_align(tile, vf.load_align(tile, 0), vf.update_mask(count - lanes, dtype=dtype), 2 * lanes)

    @pl.jit
    def kernel(x: pl.Ptr[dtype], count: pl.DT_INT32):
        tile = pl.make_tile(pl.TileType([1, 3 * lanes], dtype))
        with pl.section_vector():
            pl.load(tile, pl.make_tensor(x, [1, 3 * lanes]), [0, 0])
            copy(tile, count)

    x = zeros(3 * lanes, dtype=NUMPY[dtype])
    found = only_finding(lambda wrong: kernel(x, lanes - wrong))

    assert "negative count" in found.message and "update_mask" in found.span.text


@pytest.mark.parametrize(
    ("stride", "offsets", "expected"),
    [
        (100, (0, 6, 36), []),
        (100, (0, 0, 40), ["outside-tensor"]),
        (100, (0, 7, 0), ["outside-tensor"]),
        (200, (0, 7, 36), []),
        (200, (0, 0, 40), ["outside-tensor"]),
        (64, (0, 0, 64), []),
    ],
)
def test_a_window_stays_on_the_axes_that_set_stride_keeps(stride, offsets, expected):
    @pl.jit
    def kernel(out: pl.Tensor[[D, D, D], F32], stride: pl.DT_INT32, at: pl.Tensor[[3], pl.DT_INT32]):
        tile = pl.make_tile(pl.TileType([2, 64], F32))
        with pl.section_vector():
            pl.expands(tile, 1.0)
            pl.set_stride(out, [stride, 1])
            pl.store(out, tile, [at[0], at[1], at[2]])

    assert kinds(kernel, zeros(2, 8, 100), stride, np.int32(offsets)) == expected


def test_a_window_of_4_bit_values_stays_on_its_axis():
    @pl.jit
    def kernel(packed: pl.Ptr[pl.DT_UINT8], column: pl.DT_INT32):
        tile = pl.make_tile(pl.TileType([2, 64], pl.DT_FP4E2M1))
        with pl.section_vector():
            values = pl.make_tensor(packed, [4, 48], dtype=pl.DT_FP4E2M1)
            pl.set_stride(values, [96, 1])
            pl.load(tile, values, [0, column])
            pl.store(values, tile, [2, 0])

    assert kinds(kernel, zeros(192, dtype=np.uint8), 16) == []
    assert kinds(kernel, zeros(192, dtype=np.uint8), 17) == ["outside-tensor"]


def test_a_cast_leaves_lanes_over_like_the_load_before_it():
    @pl.jit
    def kernel(x: pl.Tensor[[D, D], F16], out: Matrix):
        halves, floats = pl.make_tile(pl.TileType([1, 64], F16)), pl.make_tile(ROW)
        with pl.section_vector():
            for start in pl.range(0, x.shape[1], 64):
                valid = [1, pl.min(64, x.shape[1] - start)]
                pl.set_validshape(halves, valid)
                pl.set_validshape(floats, valid)
                pl.load(halves, x, [0, start])
                pl.cast(floats, halves)
                pl.set_validshape(floats, [1, 64])
                pl.store(out, floats, [0, start])

    assert kinds(kernel, zeros(1, 128, dtype=np.float16), zeros(1, 128)) == []
    found = error_of(kernel, zeros(1, 125, dtype=np.float16), zeros(1, 128))
    assert found.kind == "undefined-data" and "leaves over from a larger result" in found.message


def test_an_accumulator_that_goes_through_another_tile_keeps_its_tail():
    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        part, old, new = pl.make_tile(ROW), pl.make_tile(ROW), pl.make_tile(ROW)
        with pl.section_vector():
            pl.load(old, x, [0, 0])
            for start in pl.range(64, x.shape[1], 64):
                [pl.set_validshape(tile, [1, pl.min(64, x.shape[1] - start)]) for tile in (part, old, new)]
                pl.load(part, x, [0, start])
                pl.add(new, old, part)
                pl.move(old, new)
            pl.set_validshape(new, [1, 64])
            pl.store(out, new, [0, 0])

    out = zeros(1, 64)
    assert kinds(kernel, np.ones((1, 160), np.float32), out) == []
    assert out[0].tolist() == [3] * 32 + [2] * 32


def test_a_run_time_extent_of_a_view_must_not_be_negative():
    @pl.jit
    def kernel(x: Matrix, rows: pl.DT_INT32):
        with pl.section_vector():
            x[0, 0] = pl.make_tensor(x, [rows, 8]).shape[0]

    assert kinds(kernel, zeros(1, 8), 0) == []
    assert kinds(kernel, zeros(1, 8), -1) == ["bad-operand"]


def test_one_row_of_a_tile_leaves_its_matrix_only_by_whole_matrices():
    @pl.jit
    def kernel(x: pl.Tensor[[D, D, D, 8], F32], out: Matrix, batch: pl.DT_INT32, head: pl.DT_INT32, row: pl.DT_INT32):
        tile = pl.make_tile(ROW)
        with pl.section_vector():
            pl.load(tile, x, [batch, head, row, 0])
            pl.store(out, tile, [0, 0])

    def run(shape, *offsets):
        return kinds(kernel, zeros(*shape, 8), zeros(1, 64), *offsets)

    assert run((2, 2, 10), 0, 1, 2) == run((2, 3, 4), 0, 1, 0) == run((3, 2, 2), 1, 0, 0) == []
    assert run((2, 2, 10), 0, 0, 3) == run((2, 2, 6), 0, 0, 0) == ["outside-tensor"]
    assert run((2, 3, 4), 0, 2, 0) == run((3, 2, 2), 0, 1, 0) == ["outside-tensor"]


def first_batch(x):
    return x[0:1, :, :]


def rows_with_gaps(x):
    return x[:, 0:2, :]


def made_tensor(x):
    return pl.make_tensor(x, [1, 4, 8])


def view_with_gaps(x):
    return pl.tensor_view(x, [0, 0, 0], [4, 2, 8])


@pytest.mark.parametrize("view", [first_batch, rows_with_gaps, made_tensor, view_with_gaps])
def test_one_row_of_a_tile_takes_only_the_matrices_of_its_view(view):
    @pl.jit
    def kernel(out: pl.Tensor[[4, 4, 8], F32]):
        tile = pl.make_tile(ROW)
        with pl.section_vector():
            pl.expands(tile, 1.0)
            pl.store(view(out), tile, [0, 0, 0])

    assert kinds(kernel, zeros(4, 4, 8)) == ["outside-tensor"]


def test_a_batch_offset_is_checked_after_set_stride():
    @pl.jit
    def kernel(out: pl.Tensor[[2, 2, 4, 64], F32], head: pl.DT_INT32):
        tile = pl.make_tile(pl.TileType([4, 64], F32))
        with pl.section_vector():
            pl.expands(tile, 1.0)
            pl.set_stride(out, [64, 1])
            pl.store(out, tile, [0, head, 0, 0])

    assert kinds(kernel, zeros(2, 2, 4, 64), 1) == []
    assert kinds(kernel, zeros(2, 2, 4, 64), 2) == ["outside-tensor"]


def test_the_bits_that_a_smaller_comparison_leaves_over_are_undefined():
    @pl.jit
    def kernel(x: Matrix, out: pl.Tensor[[2, 32], pl.DT_UINT8], columns: pl.DT_INT32):
        values, mask = pl.make_tile(pl.TileType([1, 256], F32)), pl.make_tile(pl.TileType([1, 32], pl.DT_UINT8))
        with pl.section_vector():
            for row in pl.range(2):
                pl.set_validshape(values, [1, 256 if row == 0 else columns])
                pl.load(values, x, [row, 0])
                pl.gt(mask, values, 0.0)
                pl.store(out, mask, [row, 0])

    out = zeros(2, 32, dtype=np.uint8)

    assert kinds(kernel, zeros(2, 256) + 1, out, 131) == []
    np.testing.assert_array_equal(out[1], np.packbits(np.arange(256) < 131, bitorder="little"))
    assert kinds(kernel, zeros(2, 256) + 1, out, 128) == ["undefined-data"]


def test_a_64_bit_comparison_masks_only_a_tail_of_at_most_32():
    @pl.jit
    def kernel(x: pl.Tensor[[1, 64], pl.DT_INT64], out: pl.Tensor[[1, 32], pl.DT_UINT8], columns: pl.DT_INT32):
        values, mask = pl.make_tile(pl.TileType([1, 64], pl.DT_INT64)), pl.make_tile(pl.TileType([1, 32], pl.DT_UINT8))
        with pl.section_vector():
            pl.load(values, x, [0, 0])
            pl.set_validshape(values, [1, columns])
            pl.eq(mask, values, 0)
            pl.set_validshape(mask, [1, (columns + 7) // 8])
            pl.store(out, mask, [0, 0])

    def run(columns):
        return kinds(kernel, zeros(1, 64, dtype=np.int64), zeros(1, 32, dtype=np.uint8), columns)

    assert run(29) == run(40) == run(64) == []
    assert run(37) == ["undefined-data"]


def test_a_scratch_tile_that_the_chip_leaves_alone_holds_no_result(build):
    body = """
        x, kept, fresh = tile(0, 0, rows=8), tile(0x800, 1, rows=8), tile(0x1000, 2, rows=8)
        sums = pl.make_tile(pl.TileType([8, 1], pl.DT_FP32))
        pl.load(x, a, [0, 0])
        pl.load(kept, a, [8, 0])
        pl.sum(sums, x, kept)
        pl.sum(sums, x, fresh)
        pl.store(out, fresh if wrong else kept, [0, 0])
    """
    assert "never written" in only_finding(build(vector=body)).message


@pytest.mark.parametrize(
    ("width", "operation"),
    [
        (64, "pl.move(result, x)"),
        (32, "pl.gathermask(result, x, pattern_mode=1)"),
        (128, "pl.sort32(result, x, indices, scratch)"),
    ],
)
def test_what_a_smaller_rearrangement_leaves_over_is_undefined(build, width, operation):
    body = f"""
        x, scratch = tile(0, 0), tile(0x100, 1)
        result = pl.make_tile(pl.TileType([1, {width}], pl.DT_FP32))
        indices = pl.make_tile(pl.TileType([1, 64], pl.DT_UINT32))
        pl.expands(indices, 0)
        for row in pl.range(2):
            pl.set_validshape(x, [1, 64 - 32 * row * wrong])
            pl.load(x, a, [row, 0])
            {operation}
            pl.store(pl.make_tensor(out, [2, {width}]), result, [row, 0])
    """
    assert "leaves over from a larger result" in only_finding(build(vector=body)).message
