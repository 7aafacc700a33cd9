"""pl.stream, against numpy."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import ir
from pypto_pro.analysis.tiles import placed_tiles
from pypto_pro.language import vf
from pypto_pro.ops.sync import BARRIER
from tests.support import assert_same, compile_kernel, cpu_only, error_of, kernel_from, launch, underlined

T = pl.DTypeVar("T")
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], T]
Counts = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]
WIDTHS = [1, 63, 64, 65, 129, 400]


def numbers(shape, seed=0, dtype=np.float32):
    return np.random.default_rng(seed).integers(-99, 99, shape).astype(dtype)


def sum_and_difference(x: Matrix, y: Matrix, total: Matrix, difference: Matrix, DEPTH: pl.constexpr = 2):
    with pl.section_vector():
        for row in pl.share(x.shape[0]):
            results = total[row, :], difference[row, :]
            for a, b, plus, minus in pl.stream(x[row, :], y[row, :], out=results, size=128, depth=DEPTH):
                pl.add(plus, a, b)
                pl.sub(minus, a, b)


@cpu_only
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_rows_of_any_length_are_walked_at_any_depth(depth):
    kernel = pl.jit(sum_and_difference)

    for width in WIDTHS:
        x, y = numbers((7, width), 1), numbers((7, width), 2)
        total, difference = np.zeros_like(x), np.zeros_like(x)

        kernel[2](x, y, total, difference, DEPTH=depth)

        assert_same(total, x + y)
        assert_same(difference, x - y)


def test_the_transfers_are_ordered_without_auto_mutex_too():
    @pl.jit(auto_mutex=False)
    def kernel(x: Matrix, y: Matrix):
        with pl.section_vector():
            for src, dst in pl.stream(x, out=y, size=[2, 64], depth=1):
                pl.add(dst, src, src)

    x, y = numbers((5, 129)), np.zeros((5, 129), np.float32)

    launch(kernel, x, y)

    assert_same(y, 2 * x)


def test_two_axes_are_walked_row_major_with_tiles_of_two_dtypes():
    @pl.jit
    def kernel(x: Matrix, y: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]):
        with pl.section_vector():
            number = 0.0
            for src, dst in pl.stream(x[1:, 1:], out=y[1:, 1:], size=[3, 50]):
                pl.cast(dst, src)
                pl.add(dst, dst, number)
                number += 1000

    for height, width in [(0, 5), (4, 0), *((7, width) for width in WIDTHS)]:
        x = numbers((height + 1, width + 1), dtype=np.float16)
        y = np.zeros(x.shape, np.float32)

        launch(kernel, x, y)

        rows, columns = np.indices((height, width))
        piece = rows // 3 * -(-width // 50) + columns // 50
        assert_same(y, np.pad(x[1:, 1:] + 1000.0 * piece, [(1, 0), (1, 0)]))


def test_registers_are_loaded_and_stored_by_row_and_column_with_tails_on_both_axes():
    @pl.jit
    def kernel(x: Matrix, y: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_INT32]):
        with pl.section_vector():
            for src, dst in pl.stream(x, out=y, size=[3, 100]):
                with pl.vector_scope():
                    for row in pl.range(src.valid_shape[0]):
                        for at in vf.lanes(src.valid_shape[1]):
                            vf.store_as(dst, -vf.load_as(src, [row, at], pl.DT_FP32), [row, at])

    for width in WIDTHS:
        x, y = numbers((7, width), dtype=np.float16), np.zeros((7, width), np.int32)

        launch(kernel, x, y)

        assert_same(y, -x)


def test_one_tile_comes_alone_and_an_empty_view_makes_no_trip():
    @pl.jit
    def kernel(x: Matrix, lengths: Counts, lasts: Counts):
        with pl.section_vector():
            for row in pl.range(x.shape[0]):
                for dst in pl.stream(out=x[row, row:], size=2):
                    pl.expands(dst, 5)
                pl.system.bar_all()
                length, last = 0, -1
                for src in pl.stream(x[row, :row], size=2):
                    length += src.valid_shape[1]
                    last = src[0, src.valid_shape[1] - 1]
                lengths[row], lasts[row] = length, last

    x = numbers((6, 5), dtype=np.int32)
    before, lengths, lasts = x.copy(), np.zeros(6, np.int64), np.zeros(6, np.int64)

    launch(kernel, x, lengths, lasts)

    assert_same(x, np.tril(before, -1) + np.triu(np.full_like(x, 5)))
    assert (lengths.tolist(), lasts.tolist()) == ([0, 1, 2, 3, 4, 5], [-1, *np.diag(before, -1)])


def test_continue_ends_the_trip_and_the_views_are_evaluated_once():
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        with pl.section_vector():
            n = x.shape[1]
            for src, dst in pl.stream(x[0, :n], out=y[0, :n], size=64):
                n = n + 1
                pl.add(dst, src, src)
                if n % 2 == 0:
                    continue
                for i in pl.range(9):
                    if i == 0:
                        continue
                    pl.neg(dst, dst)
                    break

    x, y = numbers((1, 201)) + 0.5, np.zeros((1, 201), np.float32)

    launch(kernel, x, y)

    assert_same(y, np.where(np.arange(201) // 64 % 2, -2 * x, 2 * x))


@cpu_only
def test_a_trip_that_takes_no_branch_that_writes_its_result_is_reported():
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        with pl.section_vector():
            for src, dst in pl.stream(x[0, :], out=y[0, :], size=64):
                if src.valid_shape[1] == 64:
                    pl.neg(dst, src)
                    continue
                if src.valid_shape[1] == 6:
                    pl.add(dst, src, src)

    x, y = numbers((1, 134)) + 0.5, np.zeros((1, 134), np.float32)

    launch(kernel, x, y)
    problem = error_of(kernel, numbers((1, 135)), numbers((1, 135)))

    assert_same(y, np.where(np.arange(134) < 128, -x, 2 * x))
    assert problem.kind == "undefined-data"
    assert "stores dst, but has not written it" in problem.message


@cpu_only
@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(("row", "written"), [(0, 99), (2, 0), (3, 64), (4, 99)])
def test_a_trip_that_writes_only_a_part_of_its_result_is_reported(row, written, depth):
    @pl.jit
    def kernel(x: Matrix, counts: Counts, y: Matrix):
        with pl.section_vector():
            for number in pl.range(x.shape[0]):
                count = counts[number]
                for src, dst in pl.stream(x[number, :], out=y[number, :], size=128, depth=depth):
                    with pl.vector_scope():
                        for at in vf.lanes(count):
                            vf.store_as(dst, vf.load_as(src, at) + 1, at)

    x, counts, y = numbers((5, 100)), np.full(5, 100), np.zeros((5, 100), np.float32)

    launch(kernel, x, counts, y)
    counts[row] = written
    problem = error_of(kernel, x, counts, y.copy())

    assert_same(y, x + 1)
    assert problem.kind == "undefined-data" and "pl.stream" in problem.span.text
    assert "`out` unwritten" in problem.message and "pl.expands" in problem.help


@cpu_only
def test_what_an_earlier_trip_loaded_past_the_end_of_a_short_piece_is_undefined():
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        with pl.section_vector():
            for src, dst in pl.stream(x[0, :], out=y[0, :], size=64, depth=1):
                with pl.vector_scope():
                    vf.store_as(dst, vf.sum(vf.load_as(src, 0)), 0)

    x, y = numbers((1, 128)), np.zeros((1, 128), np.float32)

    launch(kernel, x, y)
    problem = error_of(kernel, numbers((1, 120)), numbers((1, 120)))

    assert_same(y[0], x.reshape(2, 64).sum(axis=1).repeat(64))
    assert problem.kind == "undefined-data" and "past the valid shape" in problem.message


def test_a_store_that_waits_for_a_later_flag_finds_its_data_after_the_buffer_is_taken_again():
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        with pl.section_vector():
            pl.system.sync_dst(set_pipe=pl.PipeType.S, wait_pipe=pl.PipeType.MTE3, event_id=0)
            for src, dst in pl.stream(x[0, :], out=y[0, :], size=64):
                pl.add(dst, src, src)
            pl.system.sync_src(set_pipe=pl.PipeType.S, wait_pipe=pl.PipeType.MTE3, event_id=0)

    x, y = numbers((1, 170)), np.zeros((1, 170), np.float32)

    launch(kernel, x, y)

    assert_same(y, x + x)


def test_the_buffers_go_on_rotating_across_an_outer_loop():
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        with pl.section_vector():
            for row in pl.range(x.shape[0]):
                for dst in pl.stream(out=y[row, :], size=64):  # pypto: ignore[undefined-data]
                    for _ in pl.range(row, 2):  # later rows show what their buffer still holds
                        pl.expands(dst, row)

    y = np.zeros((5, 64), np.int32)

    launch(kernel, y.copy(), y)

    assert y[:, 0].tolist() == [0, 1, 0, 1, 0]


def test_each_buffer_has_a_mutex_of_its_own_and_nothing_else_holds_up_a_pipe():
    (function,) = compile_kernel(pl.jit(sum_and_difference)).ir.functions

    assert len({tile.mutex_ids for tile in placed_tiles(function)}) == 8
    assert BARRIER not in {call.op for call in ir.calls(function.body)}


@pytest.mark.parametrize(
    ("stream", "body", "phrase", "culprit"),
    [
        ("t in pl.stream(x[0, :], size=8)", "break", "`break` cannot leave", "break"),
        ("t in pl.stream(x[0, :], size=8)", "if n: return", "`return` cannot leave", "return"),
        ("a, b in pl.stream(x[0, :], out=x[1, 1:], size=8)", "pass", "64 and 63", "x[1, 1:]"),
        ("a, b in pl.stream(x[0, :], out=x[1, :], size=8)", "if n: continue", "would store b", "continue"),
        ("a, b in pl.stream(x[0, :], size=8)", "pass", "one tile", "a, b"),
        ("i, t in zip([0], pl.stream(x, size=[1, 8]))", "pass", "directly", "zip([0], pl.stream(x, size=[1, 8]))"),
        ("t in pl.stream(x, size=8)", "pass", "one axis, not 2", "x"),
        ("t in pl.stream(x[:, 0], size=8)", "pass", "stride is 64", "x[:, 0]"),
        ("t in pl.stream(x[0, :], size=n)", "pass", "compile time", "n"),
        ("t in pl.stream(x[0, :], size=0)", "pass", "positive", "0"),
        ("t in pl.stream(x[0, :], size=8, depth=0)", "pass", "at least 1", "0"),
        ("t in pl.stream(size=8)", "pass", "needs a view", "pl.stream(size=8)"),
        ("t in pl.stream(x[0, :], size=40000)", "pass", "UB", "pl.stream(x[0, :], size=40000)"),
        ("t in pl.stream(x[0, :], size=64)", "pl.abs(t, tile); tile = t", "earlier iteration", "pl.abs(t, tile)"),
    ],
)
def test_a_misuse_is_refused_where_it_stands(tmp_path, stream, body, phrase, culprit):
    found = error_of(compile_kernel, kernel_from(tmp_path, f"for {stream}:\n    {body}"))

    assert phrase in found.message and underlined(found) == culprit


@cpu_only
def test_lengths_that_differ_at_run_time_are_reported():
    found = error_of(pl.jit(sum_and_difference), *(numbers((1, width)) for width in (8, 9, 8, 8)))

    assert "one length, but they have 8 and 9" in found.message
