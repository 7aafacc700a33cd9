"""Tile operations whose result shares bytes with an operand. The chip stores one register at a time."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import assert_same, cpu_only, error_of, launch
from tests.tiles import run_tiles, sample

VALUES = sample((8, 128), "f4")
BACKWARDS = np.arange(1024, dtype="i4")[::-1].reshape(8, 128)


def column(tile):
    return pl.reinterpret(tile, shape=[8, 1], layout=pl.DN)


def gathers_onto_its_source(t, places):
    pl.gather(t, t, places)


def gathers_blocks_onto_their_source(t, places):
    offsets = pl.reinterpret(places, dtype=pl.DT_UINT32)
    pl.expands(offsets, 0)
    pl.gatherb(t, t, offsets)


def scatters_onto_its_source(t, places):
    pl.scatter(t, t, places)


def scatters_onto_its_indices(t, places):
    pl.scatter(places, pl.reinterpret(t, dtype=pl.DT_INT32), places)


def subtracts_its_own_first_row(t, places):
    pl.expand_sub(t, t, t[0:1, :], dim=1)


def keeps_its_row_factors_in_the_result(t, places):
    pl.expand_mul(t, t, column(t))


def sums_rows_onto_a_later_row(t, places):
    pl.sum(t[1:8, :], t[0:7, :], places)


def transposes_onto_a_part_of_its_source(t, places):
    square = pl.reinterpret(t, shape=[32, 32])
    pl.transpose(square[0:16, 8:24], square[0:16, 0:16])


def widens_in_place(t, places):
    pl.cast(t, pl.reinterpret(t, dtype=pl.DT_FP16, shape=[8, 128]))


def compares_into_a_later_row(t, places):
    pl.gt(pl.reinterpret(t, dtype=pl.DT_UINT8, shape=[8, 512])[1:8, :], t[0:7, :], 0.0)


def sorts_in_place(t, places):
    pl.sort32(t[0:1, :], t[0:1, 0:64], pl.reinterpret(places, dtype=pl.DT_UINT32))


def merges_through_one_of_its_lists(t, places):
    first, second = pl.reinterpret(t, shape=[1, 128]), pl.reinterpret(places, dtype=pl.DT_FP32, shape=[1, 128])
    pl.mrgsort2(first, second, second, pl.reinterpret(t, shape=[1, 256]))


def moves_onto_later_rows(t, places):
    pl.move(t[1:8, :], t[0:7, :])


def inserts_into_itself(t, places):
    pl.insert(t, t[0:2, :], [1, 0])


def boxes_in_place(t, places):
    rows = pl.reinterpret(t, shape=[16, 64])
    pl.move(pl.reinterpret(rows, layout=pl.NZ), rows)


@cpu_only
@pytest.mark.parametrize(
    "body",
    [
        gathers_onto_its_source,
        gathers_blocks_onto_their_source,
        scatters_onto_its_source,
        scatters_onto_its_indices,
        subtracts_its_own_first_row,
        keeps_its_row_factors_in_the_result,
        sums_rows_onto_a_later_row,
        transposes_onto_a_part_of_its_source,
        widens_in_place,
        compares_into_a_later_row,
        sorts_in_place,
        merges_through_one_of_its_lists,
        moves_onto_later_rows,
        inserts_into_itself,
        boxes_in_place,
    ],
)
def test_a_result_that_overtakes_an_operand_is_a_mistake(body):
    found = error_of(run_tiles, body, VALUES, BACKWARDS)

    assert found.kind == "undefined-data"
    assert "overwrites an operand" in found.message


def gathers_onto_its_indices(t, places):
    values = pl.reinterpret(places, dtype=pl.DT_FP32)
    pl.gather(values, t, places)
    pl.move(t, values)


def gathers_one_row_from_another(t, places):
    pl.gather(t[0:1, :], t, places)


def gathers_one_register_in_place(t, places):
    pl.gather(t[7:8, 64:128], t, places)


def subtracts_its_own_last_row(t, places):
    pl.expand_sub(t, t, t[7:8, :], dim=1)


def repeats_its_own_first_row(t, places):
    pl.col_expand(t, t[0:1, :])


def takes_column_maxima_into_its_first_row(t, places):
    pl.maximum(t[0:1, :], t, places, dim=1)


def takes_row_maxima_into_its_start(t, places):
    pl.maximum(column(t), t, places, dim=0)


def moves_onto_earlier_rows(t, places):
    pl.move(t[0:7, :], t[1:8, :])


@pytest.mark.parametrize(
    ("body", "part", "expected"),
    [
        (gathers_onto_its_indices, np.s_[:], VALUES[::-1, ::-1]),
        (gathers_one_row_from_another, np.s_[0], VALUES[7, ::-1]),
        (gathers_one_register_in_place, np.s_[7, 64:], VALUES[7, :63:-1]),
        (subtracts_its_own_last_row, np.s_[:], VALUES - VALUES[7]),
        (repeats_its_own_first_row, np.s_[:], VALUES[0]),
        (takes_column_maxima_into_its_first_row, np.s_[0], VALUES.max(0)),
        (takes_row_maxima_into_its_start, np.s_[0, :8], VALUES.max(1)),
        (moves_onto_earlier_rows, np.s_[:7], VALUES[1:]),
    ],
)
def test_a_result_may_replace_what_has_been_read(body, part, expected):
    assert_same(run_tiles(body, VALUES, BACKWARDS)[0][part], expected)


def test_a_gather_does_not_race_with_a_load_of_rows_that_it_skips():
    @pl.jit(auto_mutex=False)
    def kernel(x: pl.Tensor[[2, 64], pl.DT_FP32], order: pl.Tensor[[1, 64], pl.DT_INT32]):
        with pl.section_vector():
            table = pl.make_tile(pl.TileType(shape=[2, 64], dtype=pl.DT_FP32))
            places = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_INT32))
            taken = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32))
            pl.load(table[1:2, :], x, [1, 0])
            pl.load(places, order, [0, 0])
            pl.system.bar_all()
            pl.load(table[0:1, :], x, [0, 0])
            pl.gather(taken, table, places)
            pl.system.bar_all()
            pl.store(x, taken, [0, 0])

    x = sample((2, 64), "f4")
    launch(kernel, x, np.arange(127, 63, -1, dtype="i4")[None])

    assert_same(x[0], x[1, ::-1])
