"""The scalar unit runs ahead of a pipe that waits, so a flag may be set later in the program than it is waited for."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import timing
from pypto_pro.language import Vf as vf
from pypto_pro.language import system
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only
Matrix = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
ROW = pl.TileType([1, 64], pl.DT_FP32)
S, V, M, MTE1, MTE2, MTE3, FIX = (pl.PipeType[name] for name in ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"))
X = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 17


def order(first, second):
    system.sync_src(first, second, 0)
    system.sync_dst(first, second, 0)


def add_as_tiles(dst, src, amount):
    pl.add(dst, src, amount)


@pl.vector_function
def add_in_registers(dst, src, amount):
    every = vf.create_mask()
    vf.store_align(dst, vf.adds(vf.load_align(src, 0), amount, every), every)


@pl.simt.function(max_threads=64)
def add_one_each(dst, src, amount):
    me = pl.simt.thread_idx().x
    dst[0, me] = src[0, me] + amount


def add_in_threads(dst, src, amount):
    add_one_each[64](dst, src, amount)


@pytest.mark.parametrize("mode", ["checked", "fast"])
@pytest.mark.parametrize("add", [add_as_tiles, add_in_registers, add_in_threads])
def test_work_behind_a_wait_runs_after_the_set_with_the_operands_that_it_was_given(monkeypatch, add, mode):
    @pl.jit(auto_mutex=False)
    def backwards(x: Matrix, out: Matrix):
        with pl.section_vector():
            src, dst = pl.make_tile(ROW, addr=0), pl.make_tile(ROW, addr=256)
            amount = 0.5
            for row in pl.range(x.shape[0]):
                system.sync_dst(V, MTE3, 0)
                pl.store(out, dst, [row, 0])
                system.sync_dst(MTE2, V, 0)
                add(dst, src, amount)
                system.sync_src(V, MTE3, 0)
                amount += 1.0
                pl.load(src, x, [row, 0])
                system.sync_src(MTE2, V, 0)
                system.bar_all()

    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    out = np.zeros_like(X)

    assert warnings_of(backwards, X, out) == []
    np.testing.assert_array_equal(out, X + np.arange(64)[:, None] + 0.5)

    estimated = np.zeros_like(X)
    with timing.record():  # this takes another build of the kernel
        backwards(X, estimated)
    np.testing.assert_array_equal(estimated, out)


def test_a_queued_store_keeps_its_valid_shape_and_its_atomic_mode():
    @pl.jit(auto_mutex=False)
    def kernel(x: Matrix, out: Matrix):
        with pl.section_vector():
            tile = pl.make_tile(ROW, addr=0)
            system.sync_dst(MTE2, MTE3, 0)
            pl.set_validshape(tile, [1, 40])
            pl.store(out, tile, [0, 0], atomic=pl.AtomicType.AtomicAdd)
            pl.set_validshape(tile, [1, 64])
            pl.store(out, tile, [1, 0])
            pl.load(tile, x, [0, 0])
            system.sync_src(MTE2, MTE3, 0)

    out = np.ones((2, 64), np.float32)
    kernel(X, out)

    np.testing.assert_array_equal(out, [np.where(np.arange(64) < 40, X[0] + 1, 1), X[0]])


def test_the_cube_queues_too():
    @pl.jit(auto_mutex=False)
    def square(x: Matrix, out: Matrix):
        with pl.section_cube():
            spaces = pl.MemorySpace.Mat, pl.MemorySpace.Left, pl.MemorySpace.Right, pl.MemorySpace.Acc
            mat, left, right, acc = [pl.make_tile(pl.TileType([64, 64], pl.DT_FP32, at), addr=0) for at in spaces]
            system.sync_dst(MTE2, MTE1, 0)
            pl.move(left, mat)
            pl.move(right, mat)
            order(MTE1, M)
            pl.matmul(acc, left, right)
            order(M, FIX)
            pl.store(out, acc, [0, 0])
            pl.load(mat, x, [0, 0])
            system.sync_src(MTE2, MTE1, 0)

    out = np.zeros_like(X)
    square(X, out)

    np.testing.assert_array_equal(out, X @ X)


WAIT = "system.sync_dst(MTE2, MTE3, 1)"


@pytest.mark.parametrize(
    "between",
    [
        "order(MTE3, MTE2)",
        "order(MTE3, pl.PipeType.S)",
        "system.bar_all()",
        "pl.load(x, a, [1, 0])",
        "[pl.store(out, x, [row, 0]) for row in range(1, 40)]",
    ],
    ids=["a circle of flags", "the scalar unit waits", "a barrier", "a mutex", "a full queue"],
)
def test_a_set_that_is_itself_held_up_is_a_deadlock_at_the_wait(build, between):
    body = f"""
        x = tile(0, 0)
        pl.load(x, a, [0, 0])
        {WAIT}
        pl.store(out, x, [0, 0])
        if wrong:
            {between}
        system.sync_src(MTE2, MTE3, 1)
    """
    run = build(vector=body)
    run(0)

    found = error_of(run, 1)

    assert found.kind == "deadlock" and WAIT in found.span.text
