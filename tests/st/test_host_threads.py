"""Blocks share the host's threads only where that cannot be told from running them in order."""

import ctypes
import os
import runpy
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from pypto_pro.runtime import cpu
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only
EXAMPLES = Path(__file__).parents[2] / "examples"
BLOCKS, WIDTH = 256, 2048
Rows = pl.Tensor[[pl.DYNAMIC, WIDTH], pl.DT_FP32]
X = np.random.default_rng(0).normal(size=(BLOCKS, WIDTH)).astype(np.float32)


@pytest.fixture(autouse=True, params=["fast", "checked"])
def mode(request, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", request.param)
    monkeypatch.setenv("PYPTO_PRO_THREADS", "4")
    return request.param


def each_block(body):
    """A new kernel, which has not yet learnt whether its blocks are independent."""

    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            row = pl.make_tile(pl.TileType(shape=[1, WIDTH], dtype=pl.DT_FP32))
            body(x, out, row, pl.get_block_idx())

    return kernel


def double(x, out, row, block):
    pl.load(row, x, [block, 0])
    pl.add(row, row, row)
    pl.store(out, row, [block, 0])


def run(body, x, out, blocks=BLOCKS):
    """Returns the findings and what came of the threads."""
    kernel = each_block(body)
    found = warnings_of(kernel[None, blocks], x, out)
    return found, outcome(kernel)


def outcome(kernel):
    (built,) = kernel._built.values()
    return built.launchers["cpu"].sharing


@pytest.mark.parametrize("in_place", [False, True])
def test_independent_blocks_share_the_threads(in_place):
    x = X.copy()
    out = x if in_place else np.zeros_like(X)

    assert run(double, x, out) == ([], cpu.Sharing.KEPT)
    np.testing.assert_array_equal(out, 2 * X)


@pytest.mark.parametrize(
    ("name", "function", "dtype", "shapes"),
    [
        ("softmax", "softmax", torch.float32, [(300, 1000)]),
        ("matmul", "matmul", torch.float16, [(500, 333), (333, 700)]),
        ("flash_attention", "attention", torch.float16, [(3, 384, 128)] * 3),
    ],
)
def test_an_example_gives_the_same_bits_on_any_number_of_threads(name, function, dtype, shapes, monkeypatch):
    names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    inputs = [torch.randn(shape, dtype=dtype).to("npu:0") for shape in shapes]
    results = set()

    for threads in (1, 2, 3, 8):
        monkeypatch.setenv("PYPTO_PRO_THREADS", str(threads))
        results.add(names[function](*inputs).cpu().numpy().tobytes())
        assert outcome(names[f"{function}_kernel"]) is (cpu.Sharing.KEPT if threads > 1 else cpu.Sharing.NOT_TRIED)

    assert len(results) == 1


def last_block_wins(x, out, row, block):
    pl.load(row, x, [block, 0])
    pl.store(out, row, [block % 2, 0])


def chain(x, out, row, block):
    pl.load(row, out, [block, 0])
    pl.add(row, row, 1.0)
    pl.store(out, row, [(block + 1) % BLOCKS, 0])


def read_ahead(x, out, row, block):
    double(x, out, row, block)
    pl.load(row, out, [BLOCKS - 1 - block, 0])
    pl.store(x, row, [block, 0])


def accumulate(x, out, row, block):
    pl.load(row, x, [block, 0])
    pl.store(out, row, [0, 0], atomic=pl.AtomicType.AtomicAdd)


def overrun_late(x, out, row, block):
    double(out, out, row, block)
    if block == BLOCKS - 3:
        pl.store(x, row, [BLOCKS, 0])


def neighbours_in_a_cache_line(x, out, row, block):
    double(x, x, row, block)
    out[block % 128, block // 128] = 1.0


def steered_by_the_block_before(x, out, row, block):
    pl.load(row, x, [block, 0])
    dawdle(row)
    pl.store(out, row, [0 if row[0, 0] == X[0, 0] else block, 0])
    pl.store(x, row, [(block + 1) % BLOCKS, 0])


def dawdle(row):
    """For long enough that every thread gets blocks."""
    for _ in pl.range(0, 200):
        pl.mul(row, row, 1.0)


def slow_chain(x, out, row, block):
    pl.load(row, out, [block, 0])
    dawdle(row)
    pl.store(out, row, [(block + 1) % BLOCKS, 0])


@pytest.mark.parametrize(
    "body",
    [
        last_block_wins,
        chain,
        slow_chain,
        read_ahead,
        accumulate,
        overrun_late,
        neighbours_in_a_cache_line,
        steered_by_the_block_before,
    ],
)
def test_where_order_matters_results_and_findings_are_those_of_one_thread(body, monkeypatch):
    def observe(threads):
        monkeypatch.setenv("PYPTO_PRO_THREADS", str(threads))
        x, out = X.copy(), X[::-1].copy()
        found, _ = run(body, x, out)
        return [(each.kind, each.message, each.count) for each in found], x.tobytes(), out.tobytes()

    expected = observe(1)

    for threads in (2, 3, 4, 4, 8):
        assert observe(threads) == expected


def test_an_attempt_is_undone_before_the_launch_runs_again_and_is_not_repeated():
    kernel, out = each_block(overrun_late), X.copy()

    for sharing, factor in [(cpu.Sharing.UNDONE, 2), (cpu.Sharing.NOT_TRIED, 4)]:
        (found,) = warnings_of(kernel[None, BLOCKS], X.copy(), out)

        assert (found.kind, found.count, outcome(kernel)) == ("outside-tensor", 1, sharing)
        np.testing.assert_array_equal(out, factor * X)


def test_blocks_print_in_order(capsys):
    def speak(x, out, row, block):
        double(x, out, row, block)
        pl.printf("%d ", block)

    run(speak, X.copy(), X.copy())

    assert capsys.readouterr().out.split() == [str(block) for block in range(BLOCKS)]


def test_blocks_that_meet_all_run():
    def swap(x, out, row, block):
        double(x, x, row, block)
        pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        pl.load(row, x, [31 - block, 0])
        pl.store(out, row, [block, 0])

    out = np.zeros_like(X)

    assert run(swap, X.copy(), out, blocks=32) == ([], cpu.Sharing.UNDONE)
    np.testing.assert_array_equal(out[:32], 2 * X[31::-1])


def test_a_fault_is_that_of_the_first_block_to_have_one():
    def divide(x, out, row, block):
        double(out, out, row, block)
        x[block, 0] = 1000 // (block % 100 - 99)

    out = X.copy()

    assert error_of(run, divide, X.copy(), out).kind == "zero-divisor"
    np.testing.assert_array_equal(out, np.vstack([2 * X[:100], X[100:]]))


def test_a_fault_stops_later_blocks_that_would_never_end():
    def spin(x, out, row, block):
        pl.load(row, x, [block, 0])
        while block > 0:
            pass
        for _ in pl.range(0, 100):
            dawdle(row)
        out[0, 0] = 1000 // block

    assert error_of(run, spin, X.copy(), X.copy()).kind == "zero-divisor"
    assert run(double, X.copy(), X.copy()) == ([], cpu.Sharing.KEPT)


def test_a_write_to_read_only_memory_is_an_error_and_is_not_undone(tmp_path):
    np.save(tmp_path / "x.npy", X)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    x = np.ctypeslib.as_array(ctypes.cast(mapped.ctypes.data, ctypes.POINTER(ctypes.c_float)), X.shape)

    assert error_of(run, double, x, x).kind == "crash"


@pl.vector_function(mode="simt", max_threads=32)
def clear(row):
    row[0, pl.simt.thread_idx().x] = 0.0


def start_simt_threads(x, out, row, block):
    clear[32](row)


def read_the_clock(x, out, row, block):
    out[block, 0] = pl.get_cycle()


@pytest.mark.parametrize("body", [start_simt_threads, read_the_clock])
def test_what_all_blocks_share_keeps_a_launch_on_one_thread(body):
    assert run(body, X.copy(), X.copy(), blocks=8) == ([], cpu.Sharing.UNDONE)


def test_each_block_starts_with_garbage_in_its_tiles(monkeypatch):
    @pl.vector_function
    def copy_then_clear(row):
        lanes = vf.create_mask()
        vf.store_align(row, vf.load_align(row, 0), lanes, 64)
        vf.mem_bar(mode=pl.MemBarMode.VLD_VST)
        vf.store_align(row, vf.full(0.0, lanes), lanes)

    def leak(x, out, row, block):
        copy_then_clear(row)
        pl.store(out, row, [block, 0])

    out = X.copy()
    run(leak, X.copy(), out)

    assert (out[:, :64] == 0).all() and np.isnan(out[:, 64:]).all()


def test_ctrl_c_stops_every_thread_and_keeps_what_they_wrote():
    def spin(x, out, row, block):
        double(out, out, row, block)
        while block < BLOCKS:
            pass

    out = X.copy()

    def interrupt():
        while not np.array_equal(out[:4], 2 * X[:4]):  # four blocks are running at once
            continue
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run(spin, X.copy(), out)
    np.testing.assert_array_equal(out, np.vstack([2 * X[:4], X[4:]]))
    assert run(double, X.copy(), out) == ([], cpu.Sharing.KEPT)


@pytest.mark.parametrize(
    ("ours", "openmp", "expected"), [("3", "1", 3), ("", "5", 5), ("", "4,2", None), ("", "", None)]
)
def test_the_environment_gives_the_number_of_threads(ours, openmp, expected, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", ours)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)

    assert cpu.thread_count() == (expected or len(os.sched_getaffinity(0)))


@pytest.mark.parametrize("text", ["0", "-1", "many", "2.0"])
def test_a_bad_number_of_threads_is_refused(text, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", text)

    assert error_of(run, double, X.copy(), X.copy()).kind == "bad-environment"
