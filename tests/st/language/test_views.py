"""Tiles that a loop makes, slices of slices, and other views of a slice. numpy gives the expected values."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import DTYPES, cpu_only, error_of, launch, underlined

Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
ROW = pl.TileType([1, 64], pl.DT_FP32)
X = np.arange(1, 8 * 64 + 1, dtype=np.float32).reshape(8, 64)


def result_of(kernel):
    out = np.zeros_like(X)
    launch(kernel, X.copy(), out)
    return out


def fetch(x, row):
    tile = pl.make_tile(ROW)
    pl.load(tile, x, [row, 0])
    return tile


def new_tile():
    return pl.make_tile(ROW)


def new_slot():
    return pl.make_tile_group(type=ROW, depth=2).next()


def new_pinned_slot():
    return pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0]).current()


@pytest.mark.parametrize("make", [new_tile, new_slot, new_pinned_slot])
def test_a_tile_made_in_a_loop_starts_fully_valid(make):
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            for i in pl.range(4):
                tile = make()
                if i == 1:
                    pl.set_validshape(tile, [1, 8])
                pl.load(tile, x, [i, 0])
                pl.store(out, tile, [i, 0])

    assert (result_of(kernel)[:4] != 0).sum(1).tolist() == [64, 8, 64, 64]


def test_a_tile_cannot_be_used_once_its_loop_has_made_the_next():
    @pl.jit
    def differences(x: Rows, out: Rows):
        with pl.section_vector():
            step, previous = pl.make_tile(ROW), fetch(x, 0)
            for i in pl.range(1, 4):
                current = fetch(x, i)
                pl.sub(step, current, previous)
                previous = current

    @pl.jit
    def first_of_all(x: Rows, out: Rows):
        with pl.section_vector():
            first = pl.make_tile(ROW)
            for i in pl.range(4):
                tile = fetch(x, i)
                if i == 0:
                    first = tile
            pl.store(out, first, [0, 0])

    for kernel, use in ((differences, "pl.sub("), (first_of_all, "pl.store(")):
        found = error_of(kernel.compile_for)
        assert found.kind == "bad-tile" and underlined(found).startswith(use)
        assert underlined(found.notes[0]) == "pl.make_tile(ROW)"


def test_a_tile_lasts_until_its_loop_makes_the_next():
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tile = fetch(x, 0)
            for i in pl.range(7):
                pl.store(out, tile, [i, 0])
                tile = fetch(x, i + 1)
            pl.store(out, tile, [7, 0])

    np.testing.assert_array_equal(result_of(kernel), X)


def viewing(view, dtype=np.float32):
    """What `view(tile, 1)` holds for a tile with X in it, where the 1 is a run-time value."""

    @pl.jit
    def kernel(x: Rows, out: pl.Tensor[[8, 512], DTYPES[np.dtype(dtype)]], one: pl.DT_INT64):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType([8, 64], pl.DT_FP32))
            pl.load(tile, x, [0, 0])
            pl.store(out, view(tile, one), [0, 0])

    out = np.full((8, 512), -1, dtype)
    launch(kernel, X.copy(), out, 1)
    return out[: (out[:, 0] != -1).sum(), : (out[0] != -1).sum()]


def last_row_of_a_slice(t, one):
    return t[0:2, 0:32][-1:, :]


def all_but_the_last_columns(t, one):
    return t[0:2, 0:32][0:1, :-8]


def both_bounds_negative(t, one):
    return t[2:6, 16:48][-3:-1, -16:]


def three_deep(t, one):
    return t[1:, 8:][:-2, :-16][-2:, -24:99]


def run_time_parent(t, one):
    return t[one : one + 3, 8 * one : 40][-2:, :-8]


def chosen_parent(t, one):
    part = t[0:3, :] if one == 1 else t[0:5, :]
    return part[-1:, :]


@pytest.mark.parametrize(
    "view",
    [last_row_of_a_slice, all_but_the_last_columns, both_bounds_negative, three_deep, run_time_parent, chosen_parent],
)
def test_a_negative_bound_counts_from_the_end_of_the_slice(view):
    np.testing.assert_array_equal(viewing(view), view(X, 1))


def test_an_element_must_lie_in_its_slice():
    def past_the_end(t, one):
        part = t[0:2, :]
        part[2, 0] = 0.0
        return t

    assert "must be in [0, 1]" in error_of(viewing, past_the_end).message


def element_of_a_run_time_slice(t, one):
    t[one : one + 1, :][one, 0] = 0.0


def element_of_a_chosen_slice(t, one):
    part = t[0:4, :] if one > 5 else t[3:4, :]
    part[2, 0] = 0.0


def offset_between_the_rows(t, one):
    pl.setval(t[3:, 16:32], 20, 0.0)


def widening_a_run_time_slice(t, one):
    pl.set_validshape(t[one : one + 2, :], [3, 64])


def valid_rows_past_32_bits(t, one):
    pl.set_validshape(t, [one * 2**32 + 1, 64])


@cpu_only
@pytest.mark.parametrize(
    ("misuse", "kind"),
    [
        (element_of_a_run_time_slice, "outside-tile"),
        (element_of_a_chosen_slice, "outside-tile"),
        (offset_between_the_rows, "outside-tile"),
        (widening_a_run_time_slice, "bad-valid-shape"),
        (valid_rows_past_32_bits, "outside-memory"),
    ],
)
def test_bounds_that_only_the_run_tells_hold_too(misuse, kind):
    def view(t, one):
        pl.system.bar_all()
        misuse(t, one)
        pl.system.bar_all()
        return t

    assert error_of(viewing, view).kind == kind


def test_a_slice_may_grow_from_one_trip_to_the_next():
    def sums_of_rows(t, one):
        for i in pl.range(3):
            part = t[0 : i + one, :]
            pl.set_validshape(part, [i + one, 64])
            pl.add(part, part, 1.0)
        return t[0:4, :]

    np.testing.assert_array_equal(viewing(sums_of_rows), X[:4] + np.array([[3], [2], [1], [0]]))


def rows_as_integers(t, one):
    return pl.reinterpret(t[2:4, :], dtype=pl.DT_INT32)


def run_time_window_as_integers(t, one):
    return pl.reinterpret(t[one : one + 2, 8:24], dtype=pl.DT_INT32)


def columns_as_halves(t, one):
    return pl.reinterpret(t[0:4, 8:16], dtype=pl.DT_INT16, shape=[4, 16])


def rows_as_one(t, one):
    return pl.reinterpret(t[one : one + 2, :], shape=[1, 128])


def part_of_a_row_as_two(t, one):
    return pl.reinterpret(t[3:4, 32:64], shape=[2, 16])


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        (rows_as_integers, X[2:4].view(np.int32)),
        (run_time_window_as_integers, X[1:3, 8:24].view(np.int32)),
        (columns_as_halves, X[0:4, 8:16].copy().view(np.int16)),
        (rows_as_one, X[1:3].reshape(1, 128)),
        (part_of_a_row_as_two, X[3:4, 32:].reshape(2, 16)),
    ],
)
def test_a_reinterpreted_slice_has_the_bytes_of_the_slice(view, expected):
    np.testing.assert_array_equal(viewing(view, expected.dtype), expected)


def columns_joined(t, one):
    return pl.reinterpret(t[0:8, 32:64], shape=[4, 64])


def more_than_the_rows(t, one):
    return pl.reinterpret(t[0:2, :], shape=[4, 64])


def run_time_columns_joined(t, one):
    return pl.reinterpret(t[0:2, 32 * one : 64], shape=[1, 64])


@pytest.mark.parametrize(
    "view", [columns_joined, more_than_the_rows, pytest.param(run_time_columns_joined, marks=cpu_only)]
)
def test_a_reinterpreted_slice_cannot_take_in_bytes_from_outside(view):
    assert "follow one another in memory" in error_of(viewing, view).message


def widen(tile, row, places):
    pl.set_validshape(tile[0:2, 32:64], [2, 64])


def pad(tile, row, places):
    pl.fillpad(tile[0:2, 32:64], tile[2:4, 0:8])


def scatter(tile, row, places):
    pl.scatter(tile[0:1, :], row, places)


def pack(tile, row, places):
    pl.gathermask(tile[0:2, 0:32], tile[2:4, :], pattern_mode=1)


@pytest.mark.parametrize("misuse", [widen, pad, scatter, pack])
def test_an_operation_may_not_reach_outside_its_slice(misuse):
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType([8, 64], pl.DT_FP32, pad=pl.TilePad.zero))
            misuse(tile, fetch(x, 0), pl.make_tile(pl.TileType([1, 64], pl.DT_INT32)))

    assert "this slice" in error_of(result_of, kernel).message


def test_a_tensor_view_keeps_the_strides_of_its_tensor():
    @pl.jit
    def windows(x: pl.Tensor[[4, pl.DYNAMIC], pl.DT_FP32], out: pl.Tensor[[4, 8], pl.DT_FP32], row: pl.DT_INT64):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType([2, 8], pl.DT_FP32))
            pl.load(tile, pl.tensor_view(x, [row, 8], [2, 8]), [0, 0])
            pl.store(out, tile, [0, 0])
            pl.load(tile, pl.tensor_view(x, 3, [2, 8]), [0, 0])
            pl.store(out, tile, [2, 0])

    x, out = np.arange(128, dtype=np.float32).reshape(4, 32), np.zeros((4, 8), np.float32)
    launch(windows, x, out, 1)

    np.testing.assert_array_equal(out, np.concatenate([x[1:3, 8:16], x[:2, 3:11]]))
