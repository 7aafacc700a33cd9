"""Races with an access that is not the latest. With `wrong` = 0 each kernel is its own correct twin."""

from tests.st.checker.twins import only_finding
from tests.support import cpu_only

pytestmark = cpu_only


def test_a_write_may_not_overtake_a_read_of_other_bytes_though_it_ends_equal(build):
    body = """
        x = tile(0, 0)
        if pl.get_block_idx() == 0:
            pl.load(x, a, [1, 0])
            pl.store(out, x, [0, 0])
            system.bar_all()
            if wrong:
                pl.load(x, out, [0, 0])  # the other block may have cleared it
                pl.store(out, x, [1, 0])
                system.bar_all()
        pl.expands(x, 0.0)
        pl.store(out, x, [0, 0])
    """
    found = only_finding(build(2, vector=body))

    assert found.kind == "race" and "may have cleared" in found.notes[0].span.text


def test_reading_back_equal_bytes_races_with_what_another_block_wrote_first(build):
    body = """
        x = tile(0, 0)
        if pl.get_block_idx() == 0 and wrong:
            pl.load(x, a, [1, 0])
            pl.store(out, x, [0, 0])  # for a while
            system.bar_all()
        pl.expands(x, 7.0)
        pl.store(out, x, [0, 0])
        system.bar_all()
        pl.load(x, out, [0, 0])
    """
    found = only_finding(build(2, vector=body))

    assert found.kind == "race" and "for a while" in found.notes[0].span.text


def test_blocks_may_write_equal_bytes_over_what_they_all_read_before_a_barrier(build):
    body = """
        x = tile(0, 0)
        pl.load(x, a, [1, 0])
        if wrong == 0:
            system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        pl.expands(x, 7.0)
        pl.store(a, x, [1, 0])
    """
    assert only_finding(build(3, vector=body)).kind == "race"


def test_the_first_of_three_readers_is_not_forgotten(build):
    cube = """
        pl.load(tile(0, 0, 64, Space.Mat), a, [0, 0])
        if wrong == 0:
            system.set_cross_core(pipe=MTE2, event_id=0)
    """
    vector = """
        x = tile(0, 0)
        pl.load(x, a, [1, 0])
        if wrong == 0:
            system.wait_cross_core(pipe=MTE3, event_id=0)
        system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        if pl.get_subblock_idx() == 1:
            pl.expands(x, -1.0)
            pl.store(a, x, [1, 0])
    """
    found = only_finding(build(cube=cube, vector=vector))

    assert found.kind == "race" and "the cube core" in found.message


def test_an_element_of_a_tile_is_not_forgotten_when_its_neighbour_is_written(build):
    body = """
        x = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=0)
        x[0, 0] = 1.0
        if wrong == 0:
            order(pl.PipeType.S, MTE3)
        else:
            order(pl.PipeType.S, V)
        x[0, 7] = 2.0
        pl.set_validshape(x, [1, 1])
        pl.store(out, x, [0, 0])
    """
    found = only_finding(build(vector=body))

    assert found.kind == "race" and "1.0" in found.notes[0].span.text
    assert "set_pipe=pl.PipeType.S, wait_pipe=pl.PipeType.MTE3" in found.help


def test_two_loads_into_a_tile_race_only_if_their_bytes_are_read(build):
    body = """
        x = tile(0, 0)
        pl.load(x, a, [0, 0])
        pl.load(x, a, [1, 0])
        if wrong == 0:
            pl.expands(x, 1.0)
        pl.store(out, x, [0, 0])
    """
    found = only_finding(build(vector=body))

    assert found.kind == "race" and "bar_mte2" in found.help
    assert "[1, 0]" in found.span.text and "[0, 0]" in found.notes[0].span.text
