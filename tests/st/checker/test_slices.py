"""What a vector or SIMT function stores outside the slice that it was given."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import cpu_only, warnings_of

pytestmark = cpu_only
Matrix = pl.Tensor[[4, 128], pl.DT_FP32]


@pl.vector_function
def fill(dst, rows, columns, offset):
    for row in pl.range(rows):
        vf.store_align(dst + offset + row * 128, vf.full(1.0), vf.update_mask(columns, dtype=pl.DT_FP32))


def findings(body):
    """Returns a function of three numbers, which runs `body` on a tile of zeros and then stores all of that."""

    @pl.jit
    def kernel(out: Matrix, a: pl.DT_INT32, b: pl.DT_INT32, c: pl.DT_INT32):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType([4, 128], pl.DT_FP32))
            pl.expands(tile, 0.0)
            body(tile, a, b, c)
            pl.set_validshape(tile, [4, 128])
            pl.store(out, tile, [0, 0])

    def run(a=0, b=0, c=0):
        found = warnings_of(kernel, np.zeros((4, 128), np.float32), a, b, c)
        return [(each.kind, each.severity, each.span.text.split("(")[0].strip()) for each in found]

    return run


REPORTED = [("outside-tile", "error", "vf.store_align")]


def test_a_store_past_a_slice_is_a_mistake_once_it_is_used():
    def body(tile, rows, columns, offset):
        fill(tile[1:3, 8:49], rows, columns, offset)

    run = findings(body)

    assert run(2, 41, 0) == []
    assert run(2, 42, 0) == run(3, 41, 0) == run(1, 8, -8) == run(1, 1, 256) == REPORTED


def test_a_slice_with_run_time_bounds_covers_more_than_its_valid_part():
    def body(tile, start, stop, columns):
        pl.set_validshape(tile, [4, 16])
        fill(tile[:, start:stop], 4, columns, 0)

    run = findings(body)

    assert run(8, 40, 32) == []
    assert run(8, 40, 33) == REPORTED


def test_a_spill_that_the_next_slice_overwrites_is_silent():
    def body(tile, backwards, _, __):
        for step in pl.range(2):
            start = 32 * (1 - step if backwards else step)
            fill(tile[0:1, start : start + 32], 1, 64 - start, 0)

    run = findings(body)

    assert run(0) == []
    assert run(1) == REPORTED


def test_a_function_may_write_all_that_it_was_given_to_write():
    @pl.vector_function
    def fill_both(first, second):
        fill(first, 4, 64, 0)
        fill(second, 4, 64, 64)

    def body(tile, *_):
        fill_both(tile[:, :64], tile)
        fill_both(tile[:, 0:64], tile[:, 0:128])

    assert findings(body)() == []


def test_the_parent_as_a_source_does_not_widen_the_slice():
    @pl.vector_function
    def copy(dst, src, columns):
        vf.store_align(dst, vf.load_align(src, 128), vf.update_mask(columns, dtype=pl.DT_FP32))

    def body(tile, columns, *_):
        copy(tile[0:1, 0:16], tile, columns)

    run = findings(body)

    assert run(16) == []
    assert run(17) == REPORTED


def test_a_slice_stays_one_under_another_dtype():
    @pl.vector_function
    def clear(dst, count):
        vf.store_align(dst, vf.full(0, dtype=pl.DT_INT16), vf.update_mask(count, dtype=pl.DT_INT16))

    def body(tile, count, *_):
        clear(pl.reinterpret(tile[0:1, 0:16], dtype=pl.DT_INT16, shape=[1, 32]), count)

    run = findings(body)

    assert run(32) == []
    assert run(33) == REPORTED


@pytest.mark.parametrize(("threads", "is_reported"), [(16, False), (17, True)])
def test_threads_are_held_to_a_slice_too(threads, is_reported):
    @pl.simt.function(max_threads=32)
    def mark(dst):
        dst[0, pl.simt.thread_idx().x] = 1.0

    def body(tile, *_):
        mark[threads](tile[0:1, 0:16])

    found = findings(body)()

    assert [kind for kind, *_ in found] == ["outside-tile"] * is_reported
