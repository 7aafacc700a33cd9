"""What PTO's routines need of the valid shapes of their tiles."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.core.kinds import is_mistake
from tests.support import assert_same, cpu_only, error_of, launch, warnings_of
from tests.tiles import Operand, blank, run_tiles, sample

ZERO_PAD = {"pad": pl.TilePad.zero}
NZ = {"layout": pl.NZ}


def tile(valid=None, shape=(8, 64), dtype="f4", **options):
    return Operand(sample(shape, dtype, 0, 1, 9), valid, options)


def indices(shape):
    return tile(None, shape, "u4")


def calling(operation, *scalars, **options):
    def body(*tiles):
        operation(*tiles, *scalars, **options)

    return body


COLUMN = tile(None, (8, 1))
BYTES = tile(None, (1, 512), "i1")
MISTAKES = {
    "fewer columns": (calling(pl.mul, 2.0), [tile(), tile([8, 8])], "smaller valid shape"),
    "fewer rows": (calling(pl.add), [tile(), tile(), tile([7, 64])], "smaller valid shape"),
    "cast": (calling(pl.cast), [tile(dtype="f2"), tile([8, 63])], "smaller valid shape"),
    "crossed parts": (calling(pl.partadd), [tile(), tile([8, 32]), tile([4, 64])], "smaller valid shape"),
    "short result": (calling(pl.partmax), [tile([4, 64]), tile(), tile()], "rows that both operands have"),
    "row sum": (calling(pl.sum), [COLUMN, tile([8, 0]), tile()], "no elements"),
    "column argmax": (calling(pl.argmax, dim=1), [indices((1, 64)), tile([0, 64])], "no elements"),
    "row broadcast": (calling(pl.expand_sub), [tile([8, 40]), tile(), COLUMN], "swaps the roles"),
    "column broadcast": (calling(pl.expand_div, dim=1), [tile([4, 64]), tile(), tile([1, 64])], "swaps the roles"),
    "wide row factors": (calling(pl.expand_mul), [tile(), tile(), tile([8, 1])], "256 bytes apart"),
    "one of 8 factors": (calling(pl.expand_mul), [tile(), tile(), tile([8, 1], (8, 8))], "smaller valid shape"),
    "wide selection": (calling(pl.select), [BYTES, tile(None, (1, 64), "u1"), BYTES, BYTES, BYTES], "column 256"),
    "short run": (calling(pl.sort32), [tile(None, (1, 128)), tile([1, 40], (1, 64)), indices((1, 64))], "only 32 of"),
    "five runs": (calling(pl.mrgsort, block_len=64), [tile(None, (1, 512)), tile([1, 320], (1, 512))], "only 256 of"),
    "padding": (calling(pl.fillpad), [tile([4, 64], **ZERO_PAD), tile([8, 40])], "wraps around"),
    "empty transposition": (calling(pl.transpose), [tile(None, (64, 8)), tile([8, 0])], "no valid columns"),
    "empty block gather": (calling(pl.gatherb), [tile([8, 0]), tile(), indices((8, 8))], "no valid columns"),
    "empty boxes": (calling(pl.move), [tile(None, (16, 64), **NZ), tile([0, 64], (16, 64))], "no valid rows"),
    "empty insert": (calling(pl.insert, [0, 0]), [tile(), tile([8, 0])], "no valid columns"),
    "insert": (calling(pl.insert, [0, 48]), [tile(), tile([2, 32])], "needs 80 columns"),
    "window": (calling(pl.move, [0, 48]), [tile(None, (2, 32)), tile()], "needs 80 columns"),
    "boxed insert": (
        calling(pl.insert, [8, 0]),
        [tile(None, (16, 64), **NZ), tile([16, 8], (16, 64), **NZ)],
        "24 rows",
    ),
}


@cpu_only
@pytest.mark.parametrize("case", MISTAKES)
def test_valid_shapes_that_the_routine_cannot_take_are_a_mistake(case):
    body, operands, phrase = MISTAKES[case]

    found = error_of(run_tiles, body, *operands)

    assert found.kind == "shape-mismatch"
    assert phrase in found.message


@cpu_only
@pytest.mark.parametrize("is_used", [False, True])
def test_a_valid_shape_past_the_tile_is_a_mistake_once_it_is_used(is_used):
    def body(a):
        pl.set_validshape(a, [1, a.valid_shape[1] + 8])
        if is_used:
            pl.expands(a, 0.0)

    found = [each for each in warnings_of(run_tiles, body, tile()) if each.kind == "bad-valid-shape"]

    assert all("pl.set_validshape" in each.span.text for each in found)
    assert {is_mistake(each) for each in found} == {False, is_used}


def test_an_operand_may_have_a_larger_valid_shape_than_the_result():
    source = tile()

    assert_same(run_tiles(calling(pl.add, 1.0), tile([3, 5]), source)[0][:3, :5], source.array[:3, :5] + 1)


def test_a_broadcast_repeats_its_first_operand_if_only_the_second_has_the_results_shape():
    row, matrix = sample((1, 64), "f4", 1), sample((8, 64), "f4", 2)

    result = run_tiles(calling(pl.expand_sub, dim=1), blank((8, 64), "f4"), row, matrix)[0]

    assert_same(result, row - matrix)


def test_a_partial_operation_copies_the_first_operand_if_the_second_has_no_rows():
    first = tile([4, 32])

    result = run_tiles(calling(pl.partadd), blank((8, 64), "f4", [4, 32]), first, tile([0, 64]))[0]

    assert_same(result[:4, :32], first.array[:4, :32])


def test_a_nan_in_the_first_row_wins_the_search_of_its_column():
    values = np.tile(np.arange(8, dtype="f4")[:, None], 8)
    values[0, 0] = values[3, 1] = np.nan

    result = run_tiles(calling(pl.argmax, dim=1), blank((1, 8), "i4"), values)[0]

    assert result[0, :3].tolist() == [0, 7, 7]


@pl.jit
def keep_between_2_and_9(
    x: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32],
    out: pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32],
):
    with pl.section_vector():
        row, mask = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32), pl.TileType(shape=[1, 32], dtype=pl.DT_UINT8)
        values, result, above, below = pl.make_tile(row), pl.make_tile(row), pl.make_tile(mask), pl.make_tile(mask)
        pl.load(values[:, 0 : x.shape[1]], x, [0, 0])
        pl.gt(above, values, 2.0)
        pl.lt(below, values, 9.0)
        pl.and_(above, above, below)
        pl.expands(result, 1.0)
        pl.select(result, above, result, 0.0, values)
        pl.store(out, result[:, 0 : out.shape[1]], [0, 0])


def test_a_tail_may_end_inside_a_byte_of_a_mask():
    x, out = np.arange(13, dtype="f4")[None], np.zeros((1, 13), "f4")

    launch(keep_between_2_and_9, x, out)

    assert_same(out, (x > 2) & (x < 9))


@cpu_only
def test_the_first_bit_after_such_a_tail_is_undefined():
    found = error_of(launch, keep_between_2_and_9, np.ones((1, 13), "f4"), np.zeros((1, 14), "f4"))

    assert found.kind == "undefined-data"
