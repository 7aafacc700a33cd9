"""What the checker makes of tile operations."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import assert_same, cpu_only, error_of, launch, warnings_of
from tests.tiles import Operand, blank, run_tiles, sample


def fresh():
    return pl.make_tile(pl.TileType(shape=[8, 64], dtype=pl.DT_INT32), addr=0x8000)


def adds_garbage(out, a):
    pl.add(out, a, fresh())


def sums_garbage(out, a):
    pl.sum(out, fresh(), a, dim=1)


def divides_by_zero(out, a):
    pl.div(out, a, 0)


def divides_the_lowest_integer(out, a):
    pl.expands(out, -(2**31))
    pl.expands(a, -1)
    pl.div(out, out, a)


def shifts_by_a_negative_count(out, a):
    pl.shl(out, a, -a.valid_shape[0])  # a constant would be refused at compile time


def overwrites_its_operand(out, a):
    pl.add(a[1:8, :], a[0:7, :], 1)


def gathers_by_garbage(out, a):
    pl.gather(out, a, fresh())


def gathers_past_the_tile(out, a):
    pl.expands(out, 512)
    pl.gather(out, a, out)


def scatters_to_one_place(out, a):
    indices = fresh()
    pl.expands(indices, 3)
    pl.scatter(out, a, indices)


@cpu_only
@pytest.mark.parametrize(
    ("body", "kind", "phrase"),
    [
        (adds_garbage, "undefined-data", "never written"),
        (sums_garbage, "undefined-data", "never written"),
        (divides_by_zero, "zero-divisor", "division by zero"),
        (divides_the_lowest_integer, "division-overflow", "by -1"),
        (shifts_by_a_negative_count, "negative-shift", "negative count"),
        (overwrites_its_operand, "undefined-data", "overwrites an operand"),
        (gathers_by_garbage, "undefined-data", "used as an index"),
        (gathers_past_the_tile, "undefined-data", "outside a tile"),
        (scatters_to_one_place, "undefined-data", "different values"),
    ],
)
def test_a_result_that_the_chip_leaves_undefined_is_reported_with_its_cause(body, kind, phrase):
    found = warnings_of(run_tiles, body, blank((8, 64), "i4"), sample((8, 64), "i4"))

    assert {each.kind for each in found} == {kind}
    assert phrase in "\n".join(map(str, found))


def test_garbage_that_is_not_selected_does_no_harm():
    def body(out, mask, a):
        pl.select(out, mask, a, fresh(), a)

    a = sample((8, 64), "i4")
    assert_same(run_tiles(body, blank(a.shape, "i4"), np.full((8, 32), 255, "u1"), a)[0], a)


def test_a_result_may_trail_its_operand_in_the_same_bytes():
    def body(a):
        pl.add(a[0:7, :], a[1:8, :], 1)

    a = sample((8, 64), "i4", 0, 0, 99)
    assert_same(run_tiles(body, a)[0][:7], a[1:] + 1)


@cpu_only
def test_an_operand_does_not_broadcast():
    def body(out, a, row):
        pl.add(out, a, row)

    found = warnings_of(run_tiles, body, blank((8, 64), "f4"), sample((8, 64), "f4"), sample((1, 64), "f4"))

    assert found[0].kind == "shape-mismatch"
    assert "pl.add" in found[0].span.text


@cpu_only
def test_an_index_far_outside_ub_is_a_fault():
    def body(out, a, idx):
        pl.gather(out, a, idx)

    found = error_of(run_tiles, body, blank((1, 8), "f4"), sample((1, 8), "f4"), Operand(np.full((1, 8), -1, "i4")))

    assert found.kind == "outside-memory"


@cpu_only
def test_a_tile_operation_that_does_not_wait_for_its_load_is_a_race():
    @pl.jit
    def kernel(x: pl.Tensor[[1, 64], pl.DT_FP32]):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32), addr=0)
            pl.load(tile, x, [0, 0])
            pl.exp(tile, tile)

    found = warnings_of(launch, kernel, np.ones((1, 64), "f4"))

    assert [each.kind for each in found] == ["race"]


def test_init_output_keeps_clear_of_tiles_that_the_compiler_places():
    @pl.jit
    def kernel(x: pl.Tensor[[1, 64], pl.DT_FP32], zeros: pl.Tensor[[8], pl.DT_FP32]):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32))
            pl.load(tile, x, [0, 0])
            pl.init_output(zeros, size=8)
            pl.add(tile, tile, 1)
            pl.store(x, tile, [0, 0])

    x, zeros = np.ones((1, 64), "f4"), np.ones(8, "f4")
    launch(kernel, x, zeros)

    assert_same(x, 2)
    assert_same(zeros, 0)
