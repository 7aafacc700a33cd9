import itertools
import re

import pytest

from tests.support import compile_kernel, kernel_from

TOUCH = "@pl.vector_function\ndef touch(a, b=None):\n    vf.store_align(a, vf.load_align(a, 0), vf.create_mask())"


@pytest.fixture
def locks(tmp_path):
    def compile(body):
        """The lines that lock, with the `if` in front of one, if any."""
        text = compile_kernel(kernel_from(tmp_path, body, TOUCH)).source.text
        return [" ".join(filter(None, found)) for found in re.findall(r"(if .*)?\n +get_buf\((.*), 0\);", text)]

    return compile


def group(address, ids, more=""):
    return f"pl.make_tile_group(type=row, addrs={address}, mutex_ids={ids}{more})"


def test_each_operation_locks_on_its_own_pipe_in_argument_order(locks):
    body = f"""
        a, b = {group(256, [[7, 3]])}.current(), {group(512, [1])}.current()
        pl.load(a, x, [0, 0])
        touch(b, a)
        out[0] = b[0, 0]
        pl.store(x, b, [0, 0])
    """

    assert [lock.removeprefix("PIPE_") for lock in locks(body)] == [
        *("MTE2, 7", "MTE2, 3"),
        *("V, 1", "V, 7", "V, 3"),
        "S, 1",
        "MTE3, 1",
    ]


def test_an_id_that_only_the_vector_pipe_takes_is_left_out(locks):
    assert locks(f"touch({group(256, [2])}.current(), tile)\npl.load(tile, x, [0, 0])") == []


def test_an_id_that_is_also_taken_by_hand_is_kept(locks):
    body = f"touch({group(256, [2])}.current())\npl.system.mutex_lock(pipe=pl.PipeType.MTE3, mutex_id=2)"

    assert locks(body) == ["PIPE_V, 2", "PIPE_MTE3, 2"]


def test_ids_that_may_be_equal_are_compared_at_run_time(locks):
    body = f"g = {group(256, [0, 1])}\na = g[n]\nb = g[1]\npl.load(b, x, [0, 0])\ntouch(a, b)"

    assert locks(body)[1:] == ["PIPE_V, v_a_mutex", "if (1 != v_a_mutex) { PIPE_V, 1"]


def test_a_tile_that_may_have_no_id_is_locked_only_when_it_has_one(locks):
    body = f"a = {group(256, [5])}.current() if n else tile\npl.load(a, x, [0, 0])"

    assert locks(body) == ["if (v_a_mutex != (-1)) { PIPE_MTE2, v_a_mutex"]


def test_automatic_ids_are_shared_exactly_where_tiles_overlap(locks):
    auto, wide = '"auto", depth=2', "pl.TileType([2, 64], pl.DT_FP32)"
    setup = f"""
        small, pinned, apart = {group(256, auto)}, {group(768, [0])}, {group(2048, auto)}
        large = pl.make_tile_group(type={wide}, addrs=[256, 768], mutex_ids={auto})
    """
    ranges = {"small[0]": (1, 2), "small[1]": (2, 3), "pinned[0]": (3, 4), "large[0]": (1, 3), "large[1]": (3, 5)}
    ranges |= {"apart[0]": (8, 9), "apart[1]": (9, 10)}
    loads = "; pl.system.mutex_lock(pl.PipeType.S, 31); ".join(f"pl.load({tile}, x, [0, 0])" for tile in ranges)

    held = " ".join(locks(f"{setup}    {loads}")).split("PIPE_S, 31")
    ids = {tile: set(re.findall(r", (\d+)", text)) for tile, text in zip(ranges, held, strict=True)}

    for a, b in itertools.combinations(ranges, 2):
        overlap = ranges[a][0] < ranges[b][1] and ranges[b][0] < ranges[a][1]
        assert bool(ids[a] & ids[b]) == overlap, (a, b)
