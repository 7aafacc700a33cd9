"""clip= and fill=, against numpy's slices."""

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import assert_same, compile_kernel, cpu_only, error_of, kernel_from, launch

T = pl.DTypeVar("T")
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], T]
WIDTHS = [1, 63, 64, 65, 129]
Space = pl.MemorySpace


def numbers(shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(1, 9, shape).astype(dtype)


@pl.jit
def double(x: Matrix, y: Matrix):
    with pl.section_vector():
        tiles = pl.make_tile_group(type=pl.TileType([4, 128], x.dtype), depth=2)
        for row in pl.range(0, x.shape[0] + 4, 4):
            for column in pl.range(0, x.shape[1] + 128, 128):
                tile = tiles.next()
                pl.load(tile, x, [row, column], clip=True)
                pl.add(tile, tile, tile)
                pl.store(y, tile, [row, column], clip=True)


@pytest.mark.parametrize("width", WIDTHS)
def test_windows_that_cross_or_miss_the_edge_are_cut(width):
    x = numbers((6, width))
    y = np.zeros((5, width + 1), np.float32)

    launch(double, x, y)

    assert_same(y, np.pad(2 * x[:5], [(0, 0), (0, 1)]))


@pl.jit
def pad(x: Matrix, y: Matrix, row: pl.DT_INT64, column: pl.DT_INT64):
    with pl.section_vector():
        tile = pl.make_tile(pl.TileType([4, 128], x.dtype))
        pl.set_validshape(tile, [1, 1])
        pl.load(tile, x, [row, column], clip=True, fill=11)
        pl.store(y, tile, [0, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.uint8, np.int64])
def test_fill_gives_the_rest_of_the_tile_its_value(dtype):
    for width in WIDTHS:
        for row, column in [(0, 0), (3, 0), (2, 60), (5, 0), (0, 500)]:
            x, y = numbers((5, width), dtype), np.zeros((4, 128), dtype)

            launch(pad, x, y, row, column)

            window, expected = x[row : row + 4, column : column + 128], np.full_like(y, 11)
            expected[: window.shape[0], : window.shape[1]] = window
            assert_same(y, expected)


def test_a_clipped_store_keeps_the_valid_shape_and_other_axes_are_cut_too():
    @pl.jit
    def kernel(x: pl.Tensor[[2, 3, 20], T], y: pl.Tensor[[2, 2, 9], T], shapes: pl.Tensor[[3, 2], pl.DT_INT64]):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType([4, 32], x.dtype))
            for batch in pl.range(3):
                pl.load(tile, x, [batch, 0, 0], clip=True)
                pl.store(y, tile, [batch, 0, 0], clip=True)
                shapes[batch, 0], shapes[batch, 1] = tile.valid_shape
            pl.load(tile, x, [0, 3, 0], clip=True)

    x, y, shapes = numbers((2, 3, 20)), np.zeros((2, 2, 9), np.float32), np.ones((3, 2), np.int64)

    launch(kernel, x, y, shapes)

    assert_same(y, x[:, :2, :9])
    assert shapes.tolist() == [[3, 20], [3, 20], [0, 0]]


@pytest.mark.parametrize("shape", [[1, 16], [16, 1]])
def test_fill_orders_its_own_steps_on_a_tile_with_no_mutex(shape):
    @pl.jit
    def kernel(x: pl.Tensor[[5], T], y: pl.Tensor[[16], T], value: pl.DT_FP32):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType(shape, x.dtype), addr=0)
            pl.load(tile, x, [0], clip=True, fill=value)
            pl.system.bar_all()
            pl.store(y, tile, [0])

    x, y = numbers(5), np.zeros(16, np.float32)

    launch(kernel, x, y, -np.inf)

    assert_same(y, [*x, *[-np.inf] * 11])


@pl.jit
def linear(x: Matrix, w: Matrix, y: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]):
    with pl.section_cube():
        a = pl.make_tile(pl.TileType([32, 64], x.dtype, Space.Mat))
        b = pl.make_tile(pl.TileType([64, 32], x.dtype, Space.Mat, layout=pl.ZN))
        left = pl.make_tile(pl.TileType([32, 64], x.dtype, Space.Left))
        right = pl.make_tile(pl.TileType([64, 32], x.dtype, Space.Right))
        acc = pl.make_tile(pl.TileType([32, 32], pl.DT_FP32, Space.Acc))
        for m in pl.range(0, x.shape[0], 32):
            for n in pl.range(0, w.shape[0], 32):
                for k in pl.range(0, x.shape[1], 64):
                    pl.load(a, x, [m, k], clip=True, fill=0)
                    pl.load(b, w, [n, k], order=[1, 0], clip=True, fill=0)
                    pl.move(left, a)
                    pl.move(right, b)
                    if k == 0:
                        pl.matmul(acc, left, right)
                    else:
                        pl.matmul_acc(acc, acc, left, right)
                pl.store(y, acc, [m, n], clip=True)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("m", "k", "n"), [(1, 1, 1), (33, 63, 31), (32, 64, 32), (17, 65, 33), (5, 129, 65)])
def test_a_matmul_of_any_size_from_tiles_that_are_filled_with_zeros(m, k, n, dtype):
    x, w, y = numbers((m, k), dtype), numbers((n, k), dtype), np.zeros((m, n), np.float32)

    launch(linear, x, w, y)

    assert_same(y, x.astype(np.float32) @ w.astype(np.float32).T)


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("pl.load(tile, x, [0, 0], fill=0)", "clip leaves out"),
        ("pl.load(tile, x, [0, -1], clip=True)", "before the start"),
        ("pl.load(tile, x, [0], clip=True)", "2 axes"),
        ("pl.load(tile, x, [0, 0], clip=n > 0)", "True or False"),
        ("pl.load(tile[:, :n], x, [0, 0], clip=True)", "full shape"),
        ("pl.load(pl.make_tile(pl.TileType([1, 4], out.dtype)), out, [0], clip=True, fill=0.5)", "INT64"),
    ],
)
def test_a_misuse_is_refused(tmp_path, body, phrase):
    assert phrase in error_of(compile_kernel, kernel_from(tmp_path, body)).message


@cpu_only
def test_a_negative_offset_at_run_time_is_reported():
    found = error_of(pad, numbers((5, 8)), numbers((4, 128)), 1, -1)

    assert found.kind == "outside-tensor" and "before the start" in found.message
