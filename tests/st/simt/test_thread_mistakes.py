"""What checked mode says about threads."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.runtime import report
from tests.st.simt.running import run_threads
from tests.support import cpu_only, error_of, launch, warnings_of

simt = pl.simt

pytestmark = cpu_only


def lines(diagnostic):
    return [span.text.strip() for span in (diagnostic.span, *(note.span for note in diagnostic.notes))]


def test_a_barrier_that_a_thread_skips_is_reported_and_does_not_hang():
    @simt.function(max_threads=64)
    def skip(x):
        if simt.thread_idx().x >= x[0]:
            return
        simt.syncthreads()

    with report.collect():
        found = error_of(run_threads, skip, 64, np.int32([40]))
        run_threads(skip, 64, np.int32([64]))

    assert (found.kind, lines(found)[0]) == ("deadlock", "simt.syncthreads()")
    assert "40 of 64 threads" in found.message and "thread 40 has ended" in found.message


def test_threads_at_different_barriers_are_reported_with_both_lines():
    @simt.function(max_threads=64)
    def split(x):
        if simt.thread_idx().x < 32:
            simt.syncthreads()  # low
        else:
            simt.syncthreads()  # high

    with report.collect():
        found = error_of(run_threads, split, 64, np.int32([0]))

    assert lines(found)[:2] == ["simt.syncthreads()  # low", "simt.syncthreads()  # high"]


@pytest.mark.parametrize("distance", [1, 63], ids=["reads early", "reads late"])
def test_reading_a_neighbour_without_a_barrier_is_a_race(distance):
    @simt.function(max_threads=64)
    def rotate(x, out):
        i = simt.thread_idx().x
        x[i] = i + 1
        out[i] = x[(i + distance) % 64]

    (found,) = warnings_of(run_threads, rotate, 64, np.zeros(64, np.int32), np.zeros(64, np.int32))

    assert found.kind == "race" and "syncthreads" in found.help
    assert {"x[i] = i + 1", "out[i] = x[(i + distance) % 64]"} <= set(lines(found))


@pytest.mark.parametrize(("threads", "blocks"), [(2, 1), (1, 2)])
def test_a_plain_update_of_a_shared_counter_is_a_race_but_equal_writes_are_not(threads, blocks):
    @simt.function(max_threads=2)
    def count(x):
        x[0] += 1
        x[1] = 7

    found = warnings_of(run_threads, count, threads, np.zeros(2, np.int32), blocks=blocks)

    assert {(each.kind, lines(each)[0]) for each in found} == {("race", "x[0] += 1")}


def test_accesses_are_checked_against_tensors_tiles_and_other_pipes():
    @simt.function(max_threads=9)
    def careless(x, loaded, fresh):
        i = simt.thread_idx().x
        x[1, i] = loaded[0, 0]
        x[0, i % 8] = fresh[0, i % 8]
        fresh[0, 8 if i == 8 else 7] = fresh[0, 7]

    @pl.jit
    def kernel(x: pl.Tensor[[2, 8], pl.DT_INT32]):
        loaded = pl.make_tile(pl.TileType(shape=[1, 8], dtype=pl.DT_INT32), addr=0)
        fresh = pl.make_tile(pl.TileType(shape=[1, 8], dtype=pl.DT_INT32), addr=32)
        with pl.section_vector():
            pl.load(loaded, x, [0, 0])
            careless[9](x, loaded, fresh)

    found = {(each.kind, lines(each)[0]) for each in warnings_of(launch, kernel, np.zeros((2, 8), np.int32))}

    assert found >= {
        ("outside-tensor", "x[1, i] = loaded[0, 0]"),
        ("race", "x[1, i] = loaded[0, 0]"),
        ("undefined-data", "x[0, i % 8] = fresh[0, i % 8]"),
        ("outside-tile", "fresh[0, 8 if i == 8 else 7] = fresh[0, 7]"),
    }


def test_a_fault_in_one_thread_ends_the_launch_while_others_wait():
    @simt.function(max_threads=64)
    def divide(x):
        x[simt.thread_idx().x] = 100 // (x[simt.thread_idx().x] - 50)
        simt.syncthreads()

    assert error_of(run_threads, divide, 64, np.arange(64, dtype=np.int32)).kind == "zero-divisor"
    x = np.zeros(64, np.int32)
    run_threads(divide, 64, x)
    assert (x == -2).all()


def test_storing_an_inactive_lane_is_a_mistake_and_a_bad_width_is_a_fault():
    @simt.function(max_threads=32)
    def shuffle(x, width):
        x[simt.lane_id()] = simt.warp_shfl_down(x[simt.lane_id()], 1, width[0])

    x = np.float32([1, 2])
    (found,) = warnings_of(run_threads, shuffle, 2, x, np.int32([32]))

    assert found.kind == "undefined-data" and "not active" in found.message
    np.testing.assert_array_equal(x, [2, np.nan])
    assert "not a power of two" in error_of(run_threads, shuffle, 2, x, np.int32([3])).message


def kinds(*args, **options):
    return {found.kind for found in warnings_of(run_threads, *args, **options)}


def add(a, b):
    return a + b


@pytest.mark.parametrize(
    ("dtype", "combine"),
    [(np.int32, add), (np.float32, add), (np.int32, max), (np.uint64, min), (np.float16, simt.max)],
)
def test_garbage_from_a_shuffle_is_a_mistake_only_if_it_reaches_a_result(dtype, combine):
    @simt.function(max_threads=32)
    def reduce(x):
        value = x[simt.lane_id()]
        for step in pl.range(4):
            value = combine(value, simt.warp_shfl_down(value, 8 >> step))
        if simt.lane_id() == 0:
            x[0] = value

    assert kinds(reduce, 16, np.arange(1, 17, dtype=dtype)) == set()
    assert kinds(reduce, 15, np.arange(1, 17, dtype=dtype)) == {"undefined-data"}


def test_a_fence_is_no_barrier():
    @simt.function(max_threads=256)
    def shift(x, out):
        i = simt.linear_thread_idx()
        x[i] = 1.0 + i
        simt.threadfence_block()
        if i >= 64:
            out[i] = x[i - 64]

    (found,) = warnings_of(run_threads, shift, 256, np.zeros(256, np.float32), np.zeros(256, np.float32))

    assert found.kind == "race" and "nobody waits at a fence" in found.help


@pytest.mark.parametrize(("fence", "expected"), [(simt.threadfence, set()), (simt.threadfence_block, {"race"})])
def test_the_last_block_may_sum_what_the_others_have_handed_over(fence, expected):
    @simt.function(max_threads=1)
    def add_up(parts, done):
        parts[simt.block_idx().x] = 5
        fence()
        if simt.atomic_add(done[0], 1) == 2:
            parts[3] = parts[0] + parts[1] + parts[2]

    parts = np.zeros(4, np.int32)

    assert kinds(add_up, 1, parts, np.zeros(1, np.int32), blocks=3) == expected
    assert parts[3] == 15


def test_a_warp_operation_does_not_order_the_lanes_that_skip_it():
    @simt.function(max_threads=32)
    def vote(x, lanes):
        x[simt.lane_id()] = 1
        if simt.lane_id() < lanes[0]:
            x[32 + simt.lane_id()] = simt.warp_any(True) + x[31]

    assert kinds(vote, 32, np.zeros(64, np.int32), np.int32([32])) == set()
    assert kinds(vote, 32, np.zeros(64, np.int32), np.int32([16])) == {"race"}


def test_clearing_a_counter_races_with_the_atomic_updates_of_other_threads():
    @simt.function(max_threads=64)
    def count(x):
        if simt.thread_idx().x == 0:
            x[0] = 0
        simt.atomic_add(x[0], 1)

    assert kinds(count, 64, np.int32([9])) == {"race"}


def test_a_write_that_ends_equal_still_races_with_a_read_of_another_value():
    @simt.function(max_threads=2)
    def scratch(x):
        if simt.thread_idx().x == 0:
            x[0] = 5
            x[1] = x[0]
        x[0] = 0

    assert kinds(scratch, 2, np.zeros(2, np.int32)) == {"race"}


def test_what_a_thread_reads_outside_a_tensor_is_garbage():
    @simt.function(max_threads=9)
    def copy(x, out):
        out[simt.thread_idx().x] = x[simt.thread_idx().x]

    @pl.jit
    def kernel(x: pl.Ptr[pl.DT_INT32], out: pl.Tensor[[9], pl.DT_INT32]):
        with pl.section_vector():
            copy[9](pl.make_tensor(x, [9]), out)

    found = warnings_of(kernel, np.zeros(8, np.int32), np.zeros(9, np.int32))

    assert [each.kind for each in found if not each.is_mild] == ["undefined-data"]


@pytest.mark.parametrize(("byte", "expected"), [(2, ["race"]), (4, [])])
def test_accesses_of_different_sizes_race_where_they_share_a_byte(byte, expected):
    @simt.function(max_threads=64)
    def write(words, octets, byte):
        if simt.thread_idx().x == 0:
            words[0] = 0x01010101
        if simt.thread_idx().x == 40:
            octets[byte] = 7

    @pl.jit
    def kernel(words: pl.Tensor[[2], pl.DT_INT32], byte: pl.DT_INT32):
        with pl.section_vector():
            write[64](words, pl.make_tensor(words, [8], dtype=pl.DT_UINT8), byte)

    assert [found.kind for found in warnings_of(kernel, np.zeros(2, np.int32), byte)] == expected


@pytest.mark.parametrize(("shuffle", "good", "bad"), [(simt.warp_shfl, 33, -1), (simt.warp_shfl_xor, 7, 8)])
def test_a_run_time_lane_of_a_shuffle_is_checked(shuffle, good, bad):
    @simt.function(max_threads=32)
    def exchange(out, lane):
        out[simt.thread_idx().x] = shuffle(simt.lane_id(), lane[0], 8)

    run_threads(exchange, 32, np.zeros(32, np.int32), np.int32([good]))
    assert error_of(run_threads, exchange, 32, np.zeros(32, np.int32), np.int32([bad])).kind == "bad-operand"
