"""Cooperative groups, against lists of their members."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.st.simt.running import run_threads
from tests.support import cpu_only, error_of, kernel_from

THREADS = 64
FLAGS = np.random.default_rng(0).integers(0, 2, THREADS).astype(np.int32) * -7
DELTAS = np.resize(np.array([0, 1, 2, 5, 31, 32, 2**32 - 1], np.uint32), THREADS)


def ask(group, out, flags, deltas):
    i = pl.simt.thread_idx().x
    answers = [group.thread_rank(), group.size(), group.meta_group_rank(), group.meta_group_size()]
    answers = [*answers, group.any(i % 5 == 0), group.all(flags[i]), group.ballot(i % 3 == 0)]
    answers = [*answers, group.shfl(i, deltas[i]), group.shfl_up(i, deltas[i]), group.shfl_down(i, deltas[i])]
    for column, answer in enumerate([*answers, group.shfl_up(i, 1), group.shfl_down(i, 1)]):
        out[i, column] = answer


def expected(i, members, meta_rank, meta_size):
    rank, delta = members.index(i), int(DELTAS[i])

    def neighbour(step):
        return members[rank + step] if 0 <= rank + step < len(members) else i

    ballot = sum(1 << bit for bit, member in enumerate(members) if member % 3 == 0)
    votes = [any(member % 5 == 0 for member in members), FLAGS[members].all(), ballot]
    shuffles = [members[delta % len(members)], *map(neighbour, (-delta, delta, -1, 1))]
    return [rank, len(members), meta_rank, meta_size, *votes, *shuffles]


def run_of(i, width):
    return list(range(i - i % width, i - i % width + width))


def answers_of(function, *arrays):
    out = np.zeros([THREADS, 12], np.int64)
    run_threads(function, THREADS, out, FLAGS.copy(), DELTAS.copy(), *arrays)
    return out.tolist()


@pl.simt.function(max_threads=THREADS)
def nested_tiles(out, flags, deltas, widths):
    outer = pl.simt.tiled_partition(pl.simt.this_thread_block(), widths[0])
    ask(pl.simt.tiled_partition(outer, widths[1]), out, flags, deltas)


def test_a_tiled_partition_of_the_block():
    @pl.simt.function(max_threads=THREADS)
    def tiles(out, flags, deltas):
        ask(pl.simt.tiled_partition(pl.simt.this_thread_block(), 32), out, flags, deltas)

    assert answers_of(tiles) == [expected(i, run_of(i, 32), i // 32, 2) for i in range(THREADS)]


@pytest.mark.parametrize(("outer", "inner"), [(32, 8), (4, 1)])
def test_a_partition_of_a_partition_with_run_time_sizes(outer, inner):
    answers = answers_of(nested_tiles, np.array([outer, inner], np.uint32))
    assert answers == [expected(i, run_of(i, inner), i % outer // inner, outer // inner) for i in range(THREADS)]


def test_coalesced_threads_are_those_that_took_the_branch():
    @pl.simt.function(max_threads=THREADS)
    def active(out, flags, deltas):
        if flags[pl.simt.thread_idx().x]:
            ask(pl.simt.coalesced_threads(), out, flags, deltas)

    assert answers_of(active) == [
        expected(i, [j for j in run_of(i, 32) if FLAGS[j]], 0, 1) if FLAGS[i] else [0] * 12 for i in range(THREADS)
    ]


def test_a_binary_partition_keeps_the_predicate_that_made_it():
    @pl.simt.function(max_threads=THREADS)
    def halves(out, flags, deltas):
        flag = flags[pl.simt.thread_idx().x]
        group = pl.simt.binary_partition(pl.simt.tiled_partition(pl.simt.this_thread_block(), 4), flag)
        flag = ~flag
        ask(group, out, flags, deltas)

    def row(i):
        members = [j for j in run_of(i, 4) if FLAGS[j] == FLAGS[i]]
        is_split = len(members) < 4
        return expected(i, members, is_split and FLAGS[i] != 0, 2 if is_split else 1)

    assert answers_of(halves) == [row(i) for i in range(THREADS)]


@pl.simt.function(max_threads=THREADS)
def swap(data, out, distance):
    block = pl.simt.this_thread_block()
    i, tile = block.thread_rank(), pl.simt.tiled_partition(block, 32)
    data[i] = tile.shfl_xor(i, 1) + 1
    tile.sync()
    out[i] = data[i ^ distance[0]]


def test_the_sync_of_a_partition_orders_its_members():
    data, out = np.zeros([2, THREADS], np.int32)
    run_threads(swap, THREADS, data, out, np.array([31], np.int32))
    assert out.tolist() == [(i ^ 30) + 1 for i in range(THREADS)]


@cpu_only
def test_the_sync_of_a_partition_orders_no_other_warp():
    data, out = np.zeros([2, THREADS], np.int32)
    assert error_of(run_threads, swap, THREADS, data, out, np.array([32], np.int32)).kind == "race"


@cpu_only
@pytest.mark.parametrize(("widths", "words"), [((12, 4), "power of two"), ((8, 8), "less than"), ((4, 8), "divide")])
def test_a_bad_run_time_size_is_reported(widths, words):
    assert words in error_of(answers_of, nested_tiles, np.array(widths, np.uint32)).message


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("pl.simt.this_grid()", "wrong-place"),
        ("pl.simt.tiled_partition(pl.simt.this_thread_block(), 0)", "out-of-range"),
        ("pl.simt.tiled_partition(pl.simt.coalesced_threads(), 2)", "wrong-type"),
        ("pl.simt.coalesced_threads().shfl_xor(1.0, 1)", "undefined-name"),
    ],
)
def test_a_mistake_is_refused(tmp_path, line, kind):
    function = f"@pl.simt.function(max_threads=32)\ndef function():\n    {line}\n"
    assert error_of(kernel_from(tmp_path, "function[32]()", function).compile_for).kind == kind
