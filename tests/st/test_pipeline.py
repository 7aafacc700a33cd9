"""Pipelined loops compute what their serial form does. Strict mode reports any race, and any signal left set."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.pipelines import HALF, IN_L1, SUMS, Inputs, N, Outputs, Space, chain, project
from tests.support import launch

Config = pl.pipeline.PipelineConfig
Log = pl.Tensor[[64, 4], pl.DT_INT64]


def small_integers(rows):
    return np.random.default_rng(rows).integers(-2, 3, (rows, N)).astype(np.float16)


@pytest.mark.parametrize(
    ("config", "options"),
    [
        pytest.param(Config(sync_only=True), {}, id="sync_only"),
        pytest.param(Config(1), {"depths": (1, 1, 1)}, id="1"),
        pytest.param(Config(2), {}, id="2"),
        pytest.param(Config([3]), {"depths": (3, 2, 2)}, id="3"),
        pytest.param(Config(0), {"scores_at": 0, "products_at": 0}, id="0-shared"),
        pytest.param(Config(1), {"scores_at": 0, "products_at": 0}, id="1-shared"),
        pytest.param(Config(2), {"scores_at": 0, "products_at": 0, "depths": (2, 3, 2)}, id="2-shared"),
        pytest.param(Config(3), {"scores_at": 0, "products_at": 4096, "depths": (3, 4, 2)}, id="3-partly-shared"),
    ],
)
def test_a_chain_of_stages_is_right_for_any_number_of_iterations(config, options):
    kernel, w = chain(config, **options), small_integers(N)
    for rounds, steps in [(0, 3), (2, 0), (1, 1), (1, 2), (5, 1), (3, 3)]:
        rows = rounds * steps * N
        x = small_integers(max(rows, 1))
        out = np.full((max(rows - 5, 1), N), -1, np.float32)
        scores = x.astype(np.float32) @ w
        expected = (scores + np.arange(len(x))[:, None] // (N * max(steps, 1))) @ w + scores

        launch(kernel, x, w, out, rounds, steps)

        np.testing.assert_array_equal(out, expected[: len(out)] if rows else -1, f"{rounds} x {steps}")


@pl.pipeline.stage
def drain(out, row, scores):
    pl.store(out, scores.next(), [row + HALF * pl.get_subblock_idx(), 0])


@pl.pipeline.stage
def idle():
    pass


@pl.pipeline.stage
def mark(out, row, scratch):
    pl.expands(scratch, row)
    pl.store(out, scratch, [row + HALF * pl.get_subblock_idx(), 0])


def test_a_third_stage_may_borrow_the_bytes_of_a_hand_over():
    @pl.jit(pipeline=Config(2))
    def kernel(x: Inputs, w: Inputs, out: Outputs, marks: Outputs):
        scores = pl.make_tile_group(type=SUMS, addrs=0, mutex_ids="auto", fwd_ids=[0, 1], bwd_ids=[0, 1])
        scratch = pl.make_tile_group(type=SUMS, addrs=1024, mutex_ids="auto", depth=1).current()
        cube = pl.make_tuple(
            left=pl.make_tile_group(type=pl.TileType([N, N], pl.DT_FP16, Space.Left)),
            right=pl.make_tile(pl.TileType([N, N], pl.DT_FP16, Space.Right)),
            acc=pl.make_tile_group(type=pl.TileType([N, N], pl.DT_FP32, Space.Acc)),
        )
        with pl.section_cube():
            weights = pl.make_tile(IN_L1)
            pl.load(weights, w, [0, 0])
            pl.move(cube.right, weights)
        for row in pl.range(0, x.shape[0], N):
            with pl.section_cube():
                project(x, row, cube, scores)
            with pl.section_vector():
                drain(out, row, scores)
            with pl.section_cube():
                idle()
            with pl.section_vector():
                mark(marks, row, scratch)

    x, w = small_integers(7 * N), small_integers(N)
    out, marks = np.zeros((2, *x.shape), np.float32)

    launch(kernel, x, w, out, marks)

    np.testing.assert_array_equal(out, x.astype(np.float32) @ w)
    np.testing.assert_array_equal(marks[:, 0], np.arange(len(x)) // N * N)


@pl.pipeline.stage
def square_into_workspace(x, workspace, row, scores):
    left, right = [pl.make_tile(pl.TileType([N, N], pl.DT_FP16, space)) for space in (Space.Left, Space.Right)]
    tile, acc = pl.make_tile(IN_L1), pl.make_tile(pl.TileType([N, N], pl.DT_FP32, Space.Acc))
    pl.load(tile, x, [row, 0])
    pl.gemm(acc, tile, tile, l0a=left, l0b=right)
    pl.store(workspace, acc, [row % (2 * N), 0])
    pl.move(scores.next(), acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def copy_from_workspace(out, workspace, row, scores):
    tile, mine = scores.next(), HALF * pl.get_subblock_idx()
    pl.load(tile, workspace, [row % (2 * N) + mine, 0])
    pl.store(out, tile, [row + mine, 0])


def test_the_signals_of_a_group_also_order_a_workspace_of_the_same_depth():
    @pl.jit(pipeline=Config(1))
    def kernel(x: Inputs, workspace: Outputs, out: Outputs):
        scores = pl.make_tile_group(type=SUMS, fwd_ids=[0, 1], bwd_ids=[2, 3])
        for row in pl.range(0, x.shape[0], N):
            with pl.section_cube():
                square_into_workspace(x, workspace, row, scores)
            with pl.section_vector():
                copy_from_workspace(out, workspace, row, scores)

    x = small_integers(6 * N)
    out, blocks = np.zeros(x.shape, np.float32), x.astype(np.float32).reshape(-1, N, N)

    launch(kernel, x, np.zeros((2 * N, N), np.float32), out)

    np.testing.assert_array_equal(out, (blocks @ blocks).reshape(-1, N))


def record(log, *values):
    """Appends a row, on the first core of its kind. Row 0 counts the rows, so they show the real order."""
    if pl.get_subblock_idx() == 0:
        log[0, 0] += 1  # pypto: ignore[reordered-access]
        [pl.setval(log, 4 * log[0, 0] + n, value) for n, value in enumerate(values)]


@pl.pipeline.stage
def logged(log, *values):
    record(log, *values)


def logs(kernel, *args):
    """What the cube and the vector core have recorded."""
    arrays = [np.zeros((64, 4), np.int64) for _ in range(2)]
    launch(kernel, *arrays, *args)
    return [log[1 : log[0, 0] + 1] for log in arrays]


def four_stages(cube, vector, start, stop):
    for i in pl.range(start, stop):
        with pl.section_cube():
            logged(cube, 0, i)
        with pl.section_vector():
            logged(vector, 1, i)
        with pl.section_cube():
            logged(cube, 2, i)
        with pl.section_vector():
            logged(vector, 3, i)


def order(log):
    return " ".join(f"{'ABCD-'[stage]}{i}" for stage, i, *_ in log)


def test_each_loop_runs_its_early_stages_ahead_by_its_own_preload():
    @pl.jit(pipeline=Config([2, 0, 1]))
    def kernel(cube: Log, vector: Log):
        four_stages(cube, vector, 0, 4)
        four_stages(cube, vector, 4, 6)
        four_stages(cube, vector, 6, 9)

    cube, vector = map(order, logs(kernel))

    assert cube == "A0 A1 A2 C0 A3 C1 C2 C3 " + "A4 C4 A5 C5 " + "A6 A7 C6 A8 C7 C8"
    assert vector == "B0 B1 B2 D0 B3 D1 D2 D3 " + "B4 D4 B5 D5 " + "B6 B7 D6 B8 D7 D8"


def test_stages_run_on_through_an_outer_loop_unless_it_does_work_of_its_own():
    @pl.jit(pipeline=Config(1))
    def kernel(cube: Log, vector: Log):
        for start in pl.range(0, 4, 2):
            four_stages(cube, vector, start, start + 2)
        for start in pl.range(4, 8, 2):
            four_stages(cube, vector, start, start + 2)
            with pl.section_vector():
                record(vector, 4, start)

    cube, vector = map(order, logs(kernel))

    assert cube == "A0 A1 C0 A2 C1 A3 C2 C3 " + "A4 A5 C4 C5 A6 A7 C6 C7"
    assert vector == "B0 B1 D0 B2 D1 B3 D2 D3 " + "B4 B5 D4 D5 -4 B6 B7 D6 D7 -6"


@pl.pipeline.stage
def accumulate(state, task):
    state.total += task.pair[1]


@pl.pipeline.stage
def report(log, i, state, task, which):
    if i == 5:
        return
    record(log, i, state.total, task.pair[which] + state.count, task.square)


def test_a_delayed_stage_sees_the_scalars_and_fields_of_its_own_iteration():
    @pl.jit(pipeline=Config(3))
    def kernel(cube: Log, vector: Log, top: pl.DT_INT64):
        state = pl.struct("State", total=0, count=0)
        tasks = pl.struct_array(2, "Task", pair=[0, 0], square=0)
        which = 0
        for i in pl.range(top, 0, -1):
            if i == 7:
                continue
            task = tasks[i % 2]
            task.pair = [i, 10 * i]
            with pl.section_cube():
                idle()
            with pl.section_vector():
                accumulate(state, task)
            task.square = i * i
            with pl.section_cube():
                logged(cube, which)
            with pl.section_vector():
                report(vector, i, state, task, which)
            state.count += 100
            which = 1 - which
            if i == 2:
                break

    for top in (0, 3, 10):
        steps = [i for i in range(top, 1, -1) if i != 7]
        rows = [[i, 10 * sum(steps[: n + 1]), (i, 10 * i)[n % 2] + 100 * n, i * i] for n, i in enumerate(steps)]

        cube, vector = logs(kernel, top)

        assert cube[:, 0].tolist() == [n % 2 for n in range(len(steps))]
        assert vector.tolist() == [row for row in rows if row[0] != 5]
