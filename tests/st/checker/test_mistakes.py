"""Mistakes in other shapes than the manual's. With `wrong` = 0 each kernel is its own correct twin."""

import pytest

from tests.st.checker.twins import only_finding
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only


@pytest.mark.parametrize(("faulty", "other"), [("cube", "vector"), ("vector", "cube")])
def test_a_lock_that_a_fault_left_held_is_not_blamed_on_the_next_kernel(build, faulty, other):
    locks_twice = "system.mutex_lock(pipe=MTE2, mutex_id=3)\n" * 2

    assert error_of(build(**{faulty: locks_twice}), 1).kind == "deadlock"
    assert warnings_of(build(**{other: "system.bar_all()"}), 0) == []


def test_a_scalar_write_that_changes_nothing_still_shares_its_cache_line(build):
    run = build(2, vector="out[0, pl.get_block_idx() * (16 - 15 * wrong)] = pl.get_block_idx()")

    assert only_finding(run).kind == "shared-cache-line"


def test_blocks_may_write_the_same_scalars_to_the_same_places(build):
    assert warnings_of(build(3, vector="out[0, 0] = 0.0\nout[0, 1] = 2.0"), 0) == []


@pytest.mark.parametrize(
    ("sets", "waits"),
    [("block == 0 or wrong == 0", "wrong == 0"), ("True", "block > 0 or wrong == 0")],
    ids=["only the first block sets", "the first block does not wait"],
)
def test_a_signal_between_blocks_that_one_leaves_behind_is_reported(build, sets, waits):
    body = f"""
        block = pl.get_block_idx()
        if {sets}:
            system.set_cross_core(pipe=MTE3, event_id=1, sync_mode=Mode.INTER_BLOCK)
        if {waits}:
            system.wait_cross_core(pipe=MTE2, event_id=1, sync_mode=Mode.INTER_BLOCK)
    """
    found = only_finding(build(3, vector=body))

    assert found.kind == "unbalanced-flag"
    assert "set_cross_core" in found.span.text


def test_a_signal_that_only_one_vector_core_sets_is_reported(build):
    body = """
        if pl.get_subblock_idx() == 0 or wrong == 0:
            system.set_cross_core(pipe=MTE3, event_id=1, sync_mode=Mode.INTER_SUBBLOCK)
        if wrong == 0:
            system.wait_cross_core(pipe=MTE2, event_id=1, sync_mode=Mode.INTER_SUBBLOCK)
    """
    found = only_finding(build(3, cube="system.bar_all()", vector=body))

    assert (found.kind, found.count) == ("unbalanced-flag", 3)
    assert "vector core 0 of block 0" in found.message


def test_a_hang_at_a_barrier_names_a_block_that_has_finished_without_it(build):
    run = build(3, vector="if pl.get_block_idx() != 1:\n    system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)")

    assert "block 1 has finished" in error_of(run, 1).message


def test_the_barrier_that_is_advised_for_a_race_between_blocks_mends_it(build):
    barrier = "pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)"
    body = f"""
        x = tile(0, 0)
        pl.load(x, a, [1, 0])
        if pl.get_block_idx() == 0:
            pl.store(out, x, [0, 0])
        if wrong == 0:
            {barrier}
        if pl.get_block_idx() == 1:
            pl.load(tile(256, 1), out, [0, 0])
    """
    found = only_finding(build(2, vector=body))

    assert barrier in found.help
    assert "atomic" not in found.help


def test_clearing_a_tensor_in_one_block_races_with_the_atomic_stores_of_the_others(build):
    body = """
        x = tile(0, 0)
        pl.load(x, a, [1, 0])
        if pl.get_block_idx() == 0:
            pl.store(out, x, [0, 0])
        system.bar_all()
        if wrong == 0:
            system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        for _ in pl.range(3):
            pl.store(out, x, [0, 0], atomic=pl.AtomicType.AtomicAdd)
    """
    found = only_finding(build(3, vector=body))

    assert found.kind == "race"
    assert "atomic" not in found.notes[0].span.text


def test_blocks_may_each_store_the_same_bytes_and_read_them_back(build):
    body = """
        x = tile(0, 0)
        pl.load(x, a, [1 + wrong * pl.get_block_idx(), 0])
        pl.store(out, x, [0, 0])
        pl.load(x, out, [0, 0])
    """
    run = build(3, vector=body)

    assert warnings_of(run, 0) == []
    assert {found.kind for found in warnings_of(run, 1)} == {"race"}


def test_a_hang_points_at_a_set_whose_pipes_are_the_wrong_way_round(build):
    body = """
        system.sync_src(set_pipe=MTE2, wait_pipe=V, event_id=0)
        system.sync_dst(set_pipe=V, wait_pipe=MTE2, event_id=0)
    """
    [note] = error_of(build(vector=body), 1).notes

    assert "sync_src" in note.span.text
    assert "from pipe MTE2 to pipe V" in note.message


def test_a_statement_that_is_several_instructions_is_reported_once(build):
    [found] = warnings_of(build(cube="system.set_cross_core(pipe=MTE2, event_id=0)", vector="system.bar_all()"), 1)

    assert (found.kind, found.count) == ("unbalanced-flag", 2)


def test_refilling_a_tile_too_soon_is_one_race_with_its_reader(build):
    body = """
        x, y = pl.make_tile(pl.TileType(shape=[1, 64], dtype=pl.DT_FP32), addr=0), tile(256, 1)
        for row in pl.range(3):
            pl.load(x, a, [row, 0])
            order(MTE2, V)
            pl.add(y, x, x)
            if wrong == 0:
                order(V, MTE2)
    """
    found = only_finding(build(vector=body))

    assert "set_pipe=pl.PipeType.V, wait_pipe=pl.PipeType.MTE2" in found.help
    assert "pl.add" in found.notes[0].span.text


def test_a_race_on_the_accumulator_is_blamed_on_a_phase_that_only_the_matmul_has(build):
    body = """
        mat, acc = tile(0, 0, 64, Space.Mat), tile(0, 1, 64, Space.Acc)
        left, right = tile(0, 2, 64, Space.Left), tile(0, 3, 64, Space.Right)
        pl.load(mat, a, [0, 0])
        pl.move(left, mat)
        pl.move(right, mat)
        pl.matmul(acc, left, right, phase=pl.AccPhase.Final)
        pl.store(out, acc, [0, 0])
    """
    [race] = [found for found in warnings_of(build(cube=body), 1) if found.kind == "race"]

    assert "phase=" in race.help


def test_a_tile_inside_another_may_be_filled_in_or_blanked_but_not_destroy_a_result(build):
    body = """
        source, whole, part = tile(0, 0, 4), tile(1024, 1, 4), tile(1280, 1)
        pl.load(source, a, [0, 0])
        pl.expands(whole, 0.0)
        pl.load(part, a, [4, 0])
        pl.store(out, whole, [0, 0])
        pl.add(whole, source, source)
        if wrong == 0:
            pl.expands(part, 0.0)
        else:
            pl.load(part, a, [5, 0])
        pl.store(out, whole, [4, 0])
    """
    assert only_finding(build(vector=body)).kind == "tile-overlap"


def test_lanes_that_a_new_register_never_got_are_traced_to_its_line(build):
    body = """
        x = tile(0, 0)
        pl.load(x, a, [0, 0])
        move_part(x, x, 40 + wrong)
        pl.store(out, x, [0, 0])
    """
    found = only_finding(build(vector=body))

    assert found.kind == "undefined-data"
    assert "vf.move" in found.notes[0].span.text
