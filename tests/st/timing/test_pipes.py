"""Estimates of transfers, products and the waits between pipes, against published rates."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.core.machine import Core
from pypto_pro.timing import Cause
from tests.st.timing.kernels import Matrix, Pipe, estimate_of, scaling, tiles
from tests.support import cpu_only

pytestmark = cpu_only

Memory = pl.MemorySpace
MIB = 2**20


@pl.jit
def read_rows(x: Matrix, passes: pl.DT_INT32):
    with pl.section_vector():
        group = tiles([1, 16384], depth=2)
        for _ in pl.range(passes):
            for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
                pl.load(group.next(), x, [row, 0])  # pypto: ignore[race]


def zeros(mebibytes):
    return np.zeros((16 * mebibytes, 16384), np.float32)


def terabytes_per_second(launch):
    return launch.bytes["GM->UB"] / (launch.busy["MTE2"] / 1650) / 1e6


@pytest.mark.parametrize(
    ("chip", "l2", "published"),
    [("950PR_9589", "cold", 1.63), ("950DT_9582", "cold", 3.2), ("950PR_9589", "warm", 5.4)],
)
def test_all_cores_share_the_bandwidth_of_memory_or_of_l2(chip, l2, published):
    launch = estimate_of(read_rows, zeros(64), 1, blocks=64, chip=chip, l2=l2)

    assert terabytes_per_second(launch) == pytest.approx(published, rel=0.05)


@pytest.mark.parametrize(("mebibytes", "reads_of_memory"), [(8, 1), (136, 2)])
def test_a_second_pass_hits_only_if_the_data_fit_in_l2(mebibytes, reads_of_memory, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", "fast")

    launch = estimate_of(read_rows, zeros(mebibytes), 2)

    assert launch.roofline.memory_bytes == reads_of_memory * mebibytes * MIB
    assert launch.roofline.l2_bytes == launch.bytes["GM->UB"] == 2 * mebibytes * MIB


@pytest.mark.parametrize(("hint", "slowdown"), [(pl.TLoadL2Hint.NotAllocKeep, 2), (None, 1)])
def test_cube_cores_that_read_the_same_rows_past_l2_go_at_half_speed(hint, slowdown):
    @pl.jit
    def read(x: pl.Tensor[[8192, 256], pl.DT_FP16], lead: pl.DT_INT32):
        with pl.section_cube():
            group = tiles([256, 256], pl.DT_FP16, Memory.Mat, depth=2)
            for band in pl.range(32):
                pl.load(group.next(), x, [(band + lead * pl.get_block_idx()) % 32 * 256, 0], l2_cache_mode=hint)

    x = np.zeros((8192, 256), np.float16)
    in_step, staggered = (estimate_of(read, x, lead, blocks=32) for lead in (0, 1))

    assert in_step.busy["MTE2"] / staggered.busy["MTE2"] == pytest.approx(slowdown, rel=0.1)
    assert in_step.roofline.memory_bytes == (32 if hint else 1) * x.nbytes


@pytest.mark.parametrize(("hint", "written"), [(None, 32 - 16), (pl.TLoadL2Hint.NotAllocKeep, 0)])
def test_more_writes_stay_in_l2_if_the_loads_bypass_it(hint, written, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", "fast")

    @pl.jit
    def copy(x: Matrix, out: Matrix):
        with pl.section_vector():
            group = tiles([1, 16384], depth=2)
            for row in pl.range(x.shape[0]):
                tile = group.next()
                pl.load(tile, x, [row, 0], l2_cache_mode=hint)
                pl.store(out, tile, [row, 0])

    launch = estimate_of(copy, zeros(32), zeros(32))

    assert launch.roofline.memory_bytes == (32 + written) * MIB


@pytest.mark.parametrize(
    ("image", "window", "sectors"),
    [
        # A line of 256 elements is four sectors of 128 bytes, of which a window of 32 needs one.
        ((2, 16, 32, 256), (8, 32), 2 * 16 * 8),
        # Whole lines of 16 elements are one run in each channel.
        ((2, 16, 32, 16), (8, 16), 2 * 16 * 2),
    ],
)
def test_a_feature_map_fetches_the_sectors_that_its_window_covers(image, window, sectors):
    tile_type = pl.TileType(shape=[2, 1, *window, 16], dtype=pl.DT_FP16, target_memory=Memory.Mat, layout=pl.NC1HWC0)

    @pl.jit
    def load(x: pl.Tensor[[pl.STATIC] * 4, pl.DT_FP16, pl.NCHW]):
        with pl.section_cube():
            pl.load(pl.make_tile(tile_type), x, [0, 0, 8, 0])

    roofline = estimate_of(load, np.ones(image, np.float16)).roofline

    assert roofline.memory_bytes == roofline.l2_bytes == 128 * sectors


def test_weights_are_fetched_from_each_output_channel():
    tile_type = pl.TileType(shape=[4, 2, 16, 16], dtype=pl.DT_FP16, target_memory=Memory.Mat, layout=pl.FRACTAL_Z)

    @pl.jit
    def load(w: pl.Tensor[[32, 64, 2, 2], pl.DT_FP16, pl.NCHW]):
        with pl.section_cube():
            for channel in pl.range(0, 64, 16):
                pl.load(pl.make_tile(tile_type), w, [0, channel, 0, 0])  # pypto: ignore[race]

    w = np.ones((32, 64, 2, 2), np.float16)

    assert estimate_of(load, w).roofline.memory_bytes == w.nbytes


def test_with_one_tile_the_pipes_take_turns_and_with_three_they_overlap():
    x, out = np.ones((2, 64, 8192), np.float32)

    single, triple = (estimate_of(scaling(8192, depth), x, out) for depth in (1, 3))

    assert single.cycles > sum(single.busy[pipe] for pipe in ("MTE2", "V", "MTE3"))
    assert triple.cycles < 0.5 * single.cycles
    wait = next(wait for wait in single.waits if wait.pipe == "MTE2")
    assert (wait.cause, wait.other_pipe, wait.count) == (Cause.MUTEX, "MTE3", 63)
    assert wait.line.text.startswith("pl.load(")
    assert wait.other_line.text.startswith("pl.store(")


def test_blocks_beyond_the_cores_wait_for_one():
    x, out = np.ones((2, 65, 64), np.float32)

    launch = estimate_of(scaling(64, 1), x, out, blocks=65)

    *first_round, last = launch.block_times
    assert len(launch.cores) == 64
    assert max(block.start for block in first_round) < min(block.end for block in first_round) < last.start


@pytest.mark.parametrize(("dtype", "numpy", "depth"), [(pl.DT_FP16, np.float16, 16), (pl.DT_FP32, np.float32, 1)])
def test_the_cube_multiplies_a_pair_of_fractals_in_a_cycle(dtype, numpy, depth):
    Square = pl.Tensor[[128, 128], dtype]

    @pl.jit
    def multiply(a: Square, products: pl.DT_INT32):
        with pl.section_cube():
            staged = tiles([128, 128], dtype, Memory.Mat).next()
            left = tiles([128, 128], dtype, Memory.Left).next()
            right = tiles([128, 128], dtype, Memory.Right).next()
            acc = tiles([128, 128], pl.DT_FP32, Memory.Acc).next()
            pl.load(staged, a, [0, 0])
            pl.move(left, staged)
            pl.move(right, staged)
            pl.matmul(acc, left, right)
            for _ in pl.range(products - 1):
                pl.matmul_acc(acc, acc, left, right)

    launch = estimate_of(multiply, np.ones((128, 128), numpy), 20)

    assert launch.busy["M"] == pytest.approx(20 * 8 * 8 * 128 / depth, rel=0.02)
    assert launch.roofline.cube_flops == 20 * 2 * 128**3
    assert launch.roofline.peak_cube_flops == 32 * 2 * 16 * 16 * depth
    assert launch.bytes["L1->L0A"] == 128 * 128 * np.dtype(numpy).itemsize


def test_a_vector_core_waits_for_the_signal_of_its_cube_core():
    @pl.jit
    def relay(a: pl.Tensor[[128, 128], pl.DT_FP16], x: Matrix):
        with pl.section_cube():
            pl.load(tiles([128, 128], pl.DT_FP16, Memory.Mat).next(), a, [0, 0])
            pl.system.set_cross_core(Pipe.MTE2, 0)
        with pl.section_vector():
            pl.system.wait_cross_core(Pipe.MTE2, 0)
            pl.load(tiles([1, 64]).next(), x, [0, 0])

    launch = estimate_of(relay, np.ones((128, 128), np.float16), np.ones((1, 64), np.float32))

    loads = {interval.core: interval for interval in launch.timeline if interval.name == "TLOAD"}
    assert loads["vector 0"].start == loads["vector 1"].start == pytest.approx(loads["cube 0"].end + 200, abs=1)
    assert (launch.waits[0].core, launch.waits[0].cause) == (Core.VECTOR, Cause.CROSS_CORE)


def test_a_barrier_holds_every_block_until_the_slowest_comes():
    @pl.jit
    def meet(x: Matrix):
        with pl.section_vector():
            group = tiles([1, 8192], depth=2)
            for row in pl.range(2 * pl.get_block_idx()):
                pl.load(group.next(), x, [row, 0])  # pypto: ignore[race]
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)

    launch = estimate_of(meet, np.ones((8, 8192), np.float32), blocks=4)

    (end,) = {block.end for block in launch.block_times}
    assert end > max(interval.end for interval in launch.timeline)
