"""Views of tensors and pl.share, against numpy and range."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import compile_kernel, cpu_only, error_of, kernel_from, launch

Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_INT64]
Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]


def summarise(view, out, case):
    """The shape, and a sum that weighs each element by its place."""
    total = 0
    for row in pl.range(view.shape[0]):
        line = view[row, :]
        for column in pl.range(line.shape[0]):
            total += line[column] * (row * 100 + column + 1)
    out[case, 0], out[case, 1], out[case, 2] = view.shape[0], view.shape[1], total


def summary(view):
    rows, columns = np.indices(view.shape)
    return [*view.shape, (view * (rows * 100 + columns + 1)).sum()]


def test_run_time_bounds_have_pythons_meaning():
    @pl.jit
    def kernel(x: Matrix, bounds: Matrix, out: Matrix):
        with pl.section_vector():
            for i in pl.range(bounds.shape[0]):
                summarise(x[bounds[i, 0] : bounds[i, 1], bounds[i, 2] : bounds[i, 3]], out, i)

    random = np.random.default_rng(1)
    x, bounds = random.integers(0, 1000, (5, 7)), random.integers(-9, 10, (300, 4))
    out = np.zeros((300, 3), np.int64)

    launch(kernel, x, bounds, out)

    assert out.tolist() == [summary(x[a:b, c:d]) for a, b, c, d in bounds]


def test_constant_bounds_dropped_axes_and_views_of_views():
    @pl.jit
    def kernel(x: pl.Tensor[[3, pl.DYNAMIC, 6], pl.DT_INT64], n: pl.DT_INT32, out: Matrix):
        with pl.section_vector():
            summarise(x[-1, 1:-1, :100], out, 0)
            summarise(x[n, :], out, 1)
            summarise(x[..., 2], out, 2)
            summarise(x[1:][:, n, -4:][:1], out, 3)
            summarise(x[0, 3:1, 4:2], out, 4)

    x = np.random.default_rng(2).integers(0, 1000, (3, 5, 6))
    out = np.zeros((5, 3), np.int64)

    launch(kernel, x, -2, out)

    views = x[-1, 1:-1, :100], x[-2, :], x[..., 2], x[1:][:, -2, -4:][:1], x[0, 3:1, 4:2]
    assert out.tolist() == [summary(view) for view in views]


@cpu_only
@pytest.mark.parametrize(
    ("body", "n", "kind"),
    [
        ("pl.load(tile, x[n, :], [0])", 4, "outside-tensor"),
        ("pl.load(tile, x[n, :], [0])", -5, "outside-tensor"),
        ("pl.expands(tile, 0); pl.system.bar_all(); pl.store(x[0, :n], tile, [0])", 63, "outside-tensor"),
        ("pl.expands(tile, 0); pl.system.bar_all(); pl.store(x[0, :n], tile, [0])", 32, "outside-tensor"),
        ("pl.load(tile, x[0, :n], [0]); pl.system.bar_all(); pl.store(x, tile, [3, 0])", 32, "outside-tensor"),
        (
            "pl.expands(tile, 0); pl.system.bar_all(); pl.store(pl.make_tensor(x, [16, 16])[:n], tile, [1, 0])",
            4,
            "outside-tensor",
        ),
        ("pl.load(tile, pl.make_tensor(x, [64, n])[:, 0], [0])", 4, "ignored-stride"),
    ],
)
def test_a_transfer_that_does_not_fit_its_view_is_reported(tmp_path, body, n, kind):
    kernel = kernel_from(tmp_path, body)

    assert error_of(kernel, np.zeros((4, 64), np.float32), np.zeros(1, np.int64), n).kind == kind


def test_one_row_of_a_tile_may_take_several_whole_rows_of_a_view(tmp_path):
    body = "pl.expands(tile, 1); pl.system.bar_all(); pl.store(pl.make_tensor(x, [16, 16])[:n], tile, [1, 0])"
    x = np.zeros((4, 64), np.float32)

    launch(kernel_from(tmp_path, body), x, np.zeros(1, np.int64), 5)

    assert np.flatnonzero(x).tolist() == list(range(16, 80))


@pytest.mark.parametrize(
    ("view", "phrase"),
    [("x[::2, :]", "step"), ("x[4, :]", "out of range"), ("x[0, :, :]", "3 indices"), ("x[0.5:, :]", "an integer")],
)
def test_a_bad_view_is_refused(tmp_path, view, phrase):
    assert phrase in error_of(compile_kernel, kernel_from(tmp_path, f"v = {view}")).message


def note_turns(out, n):
    for item in pl.share(n):
        out[item, 0] = out[item, 0] + 1
        out[item, 1] = pl.get_block_idx()


@pytest.mark.parametrize("n", [0, 1, 11])
def test_share_deals_out_each_item_once_among_the_cores_of_each_kind(n):
    @pl.jit
    def plain(vector: Matrix, n: pl.DT_INT64):
        with pl.section_vector():
            note_turns(vector, n)

    @pl.jit
    def mixed(vector: Matrix, cube: Matrix, n: pl.DT_INT64):
        with pl.section_vector():
            note_turns(vector, n)
        with pl.section_cube():
            note_turns(cube, n)

    alone, vector, cube = (np.zeros((12, 64), np.int64) for _ in range(3))

    launch(plain, alone, n, blocks=3)
    launch(mixed, vector, cube, n, blocks=3)

    for out, cores in ((alone, 3), (vector, 6), (cube, 3)):
        assert out[:, :2].tolist() == [[1, item % cores] if item < n else [0, 0] for item in range(12)]
