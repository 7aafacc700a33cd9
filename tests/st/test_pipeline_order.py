"""What a delayed stage shares with the rest of its loop: it gets its own iteration's, or the kernel is refused."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import cpu_only, error_of, launch, underlined

ROWS = 6
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
ROW = pl.TileType([1, 64], pl.DT_FP32)
ITERATION = np.arange(ROWS, dtype=np.float32)


@pl.pipeline.stage
def run(helper=None, *args):
    if helper:
        helper(*args)


def on_vector(helper, *args):
    """On the first vector core, with its pipes in order."""
    if pl.get_subblock_idx() == 0:
        helper(*args)
        pl.system.bar_all()


def nothing(*args):
    pass


def looping(*, before=nothing, early=nothing, late=nothing, after=nothing, preload=2):
    """Each helper takes `(x, out, tiles, i)`. `early` and `late` are stages, and the other two the loop's own work."""

    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload))
    def kernel(x: Rows, out: Rows):
        tiles = pl.make_tile_group(type=ROW, depth=4)
        with pl.section_vector():
            [pl.expands(tiles[n], 1.0) for n in range(4)]
        for i in pl.range(ROWS):
            with pl.section_vector():
                on_vector(before, x, out, tiles, i)
            with pl.section_cube():
                run()
            with pl.section_vector():
                run(on_vector, early, x, out, tiles, i)
            with pl.section_cube():
                run()
            with pl.section_vector():
                run(on_vector, late, x, out, tiles, i)
                on_vector(after, x, out, tiles, i)

    return kernel


def result_of(kernel):
    x, out = np.zeros((2, ROWS, 64), np.float32)
    launch(kernel, x, out)
    return out


def refusal_of(**parts):
    """The serial form must be right."""
    result_of(looping(**parts, preload=0))
    return error_of(result_of, looping(**parts))


def store_first(x, out, tiles, i):
    pl.store(out, tiles[0], [i, 0])


def narrow_first(x, out, tiles, i):
    pl.set_validshape(tiles[0], [1, 8 + 8 * i])


@pytest.mark.parametrize("setter", ["before", "early"])
def test_a_delayed_stage_has_the_valid_shape_of_its_own_iteration(setter):
    out = result_of(looping(**{setter: narrow_first}, late=store_first))

    np.testing.assert_array_equal(out.sum(1), 8 + 8 * ITERATION)


def test_a_valid_shape_that_is_set_after_a_stage_serves_its_next_iteration():
    out = result_of(looping(late=store_first, after=narrow_first))

    assert out.sum(1).tolist() == [64, 8, 16, 24, 32, 40]


def test_stages_may_narrow_a_tile_that_they_share_if_they_restore_it():
    def store_part(x, out, tiles, i):
        narrow_first(x, out, tiles, i)
        pl.store(x, tiles[0], [i, 0])
        pl.set_validshape(tiles[0], [1, 64])

    assert result_of(looping(early=store_first, late=store_part)).sum(1).tolist() == [64] * ROWS


@cpu_only
def test_a_valid_shape_cannot_go_back_to_an_earlier_stage():
    found = refusal_of(early=store_first, late=narrow_first)

    assert (found.kind, underlined(found)) == ("reordered-access", "pl.store(out, tiles[0], [i, 0])")
    assert "set_validshape" in found.notes[0].span.text


def through_row(row):
    def write(x, out, tiles, i):
        pl.expands(tiles[0], float(i))
        pl.store(x, tiles[0], [row(i), 0])

    def read(x, out, tiles, i):
        pl.load(tiles[1], x, [row(i), 0])
        pl.store(out, tiles[1], [i, 0])

    return write, read


def modulo(count):
    def row(i):
        return i % count

    return row


def test_global_memory_may_carry_data_through_enough_rows():
    write, read = through_row(modulo(3))

    np.testing.assert_array_equal(result_of(looping(early=write, late=read))[:, 0], ITERATION)


@cpu_only
@pytest.mark.parametrize(("writer", "reader", "rows"), [("early", "late", 2), ("late", "after", ROWS)])
def test_global_memory_that_another_iteration_reaches_first_is_refused(writer, reader, rows):
    write, read = through_row(modulo(rows))

    found = refusal_of(**{writer: write, reader: read})

    assert found.kind == "reordered-access" and "`x`" in found.message
    assert {underlined(found)[:7], underlined(found.notes[0])[:7]} == {"pl.load", "pl.stor"}


@cpu_only
def test_arguments_that_alias_are_followed_too():
    def write(x, out, tiles, i):
        pl.expands(tiles[0], float(i + 1))
        pl.store(out, tiles[0], [i, 0])

    def read_row_before(x, out, tiles, i):
        pl.load(tiles[1], x, [max(i - 1, 0), 0])

    kernel = looping(early=read_row_before, late=write)
    x, out = np.zeros((2, ROWS, 64), np.float32)

    kernel(x, out)
    assert error_of(kernel, x, x).kind == "reordered-access"


@cpu_only
def test_a_delayed_store_may_not_undo_a_later_one():
    def store_two(x, out, tiles, i):
        pl.expands(tiles[1], 2.0)
        pl.store(out, tiles[1], [i, 0])

    assert "overwrites a later result" in refusal_of(late=store_first, after=store_two).message


def test_atomic_stores_may_change_places():
    def add(x, out, tiles, i):
        pl.store(out, tiles[0], [0, 0], atomic=pl.AtomicType.AtomicAdd)

    assert result_of(looping(before=add, early=add, late=add))[0, 0] == 3 * ROWS


def fill_first(x, out, tiles, i):
    pl.expands(tiles[0], float(i))


def test_a_stage_that_accumulates_reads_its_tile():
    def accumulate(x, out, tiles, i):
        pl.axpy(tiles[0], tiles[1], 1.0)

    assert refusal_of(before=fill_first, late=accumulate).kind == "shallow-tile"


@cpu_only
def test_the_loop_cannot_read_at_once_what_a_delayed_stage_writes():
    def fill(x, out, tiles, i):
        pl.expands(tiles[i % 4], float(i))

    def store(x, out, tiles, i):
        pl.store(out, tiles[i % 4], [i, 0])

    assert refusal_of(late=fill, after=store).kind == "reordered-access"


def test_stages_that_share_a_cursor_cannot_keep_data_in_its_slots():
    def store_next(x, out, tiles, i):
        pl.store(out, tiles.next(), [i, 0])

    assert "two stages take slots" in refusal_of(early=store_next, late=store_next).message


@pl.vector_function
def fill_some(tile, value):
    pl.Vf.store_align(tile, pl.Vf.full(value), pl.Vf.update_mask(8))


@pl.vector_function
def copy_some(dst, src):
    pl.Vf.store_align(dst, pl.Vf.load_align(src, 0), pl.Vf.update_mask(8))


def test_the_spare_lanes_of_a_shared_scratch_tile_do_not_matter():
    def through_scratch(x, out, tiles, i):
        fill_some(tiles[0], float(i))
        copy_some(tiles[1], tiles[0])
        pl.store(out, tiles[1], [i, 0])

    for parts in ({"early": fill_first, "late": through_scratch}, {"early": through_scratch, "late": fill_first}):
        np.testing.assert_array_equal(result_of(looping(**parts))[:, 0], ITERATION)


@cpu_only
def test_the_other_lanes_of_a_partly_written_tile_matter_if_they_are_used():
    @pl.vector_function
    def copy_all(dst, src):
        pl.Vf.store_align(dst, pl.Vf.load_align(src, 0), pl.Vf.create_mask())

    def use_all(x, out, tiles, i):
        fill_some(tiles[0], -1.0)
        copy_all(tiles[1], tiles[0])
        pl.store(out, tiles[1], [i, 0])

    assert refusal_of(early=use_all, late=fill_first).kind == "reordered-access"


@cpu_only
def test_an_atomic_store_may_not_move_past_a_plain_one():
    def add(x, out, tiles, i):
        pl.store(out, tiles[0], [0, 0], atomic=pl.AtomicType.AtomicAdd)

    def restart(x, out, tiles, i):
        pl.store(out, tiles[0], [0, 0])
        pl.system.bar_all()
        add(x, out, tiles, i)

    assert refusal_of(before=restart, late=add).kind == "reordered-access"


def atomic_mode(dtype):
    def set_mode(x, out, tiles, i):
        pl.set_ctrl_spr(6, 8, dtype)

    return set_mode


@cpu_only
def test_a_ctrl_mode_cannot_be_set_around_a_delayed_stage():
    found = refusal_of(before=atomic_mode(1), late=store_first, after=atomic_mode(0))

    assert found.kind == "reordered-access" and "CTRL" in found.message


def test_a_stage_may_set_and_restore_a_ctrl_mode():
    def add_twice(x, out, tiles, i):
        pl.set_ctrl_spr(6, 8, 1)
        pl.store(out, tiles[0], [i, 0])
        pl.set_ctrl_spr(6, 8, 0)

    assert result_of(looping(early=store_first, late=add_twice))[:, 0].tolist() == [2] * ROWS


def test_the_vector_mask_cannot_be_set_for_a_delayed_stage():
    @pl.vector_function
    def fill_masked(tile):
        pl.Vf.store_align(tile, pl.Vf.full(2.0), pl.Vf.get_mask_spr())

    def set_mask(x, out, tiles, i):
        pl.set_vec_mask(0, 1 << i)

    def use_mask(x, out, tiles, i):
        fill_masked(tiles[0])

    assert "pl.set_vec_mask" in refusal_of(before=set_mask, late=use_mask).message


def test_a_slot_that_the_outer_loop_chooses_cannot_serve_all_inner_iterations():
    def store(out, tile, row):
        pl.store(out, tile, [row, 0])

    @pl.jit(pipeline=pl.pipeline.PipelineConfig(1))
    def kernel(out: Rows):
        tiles = pl.make_tile_group(type=ROW, depth=2)
        for job in pl.range(0, ROWS, 2):
            tile = tiles.next()
            for row in pl.range(job, job + 2):
                with pl.section_cube():
                    run()
                with pl.section_vector():
                    pl.expands(tile, float(row))
                    run(store, out, tile, row)

    assert error_of(kernel.compile_for).kind == "shallow-tile"
