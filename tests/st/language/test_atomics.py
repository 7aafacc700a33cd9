"""The scalar unit's atomic operations, and what the checker makes of data that cores hand over with them."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import NUMPY, compile_kernel, cpu_only, error_of, kernel_from, launch, underlined, warnings_of

Words = pl.Tensor[[32], pl.DT_INT32]
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
ROW = pl.TileType([1, 64], pl.DT_FP32)
Pipe = pl.PipeType

# Each starts from 12.
ON_NUMBERS = [(pl.atomic_add, 5, 17), (pl.atomic_sub, 5, 7), (pl.atomic_exch, 5, 5)]
ON_NUMBERS += [(pl.atomic_max, 15, 15), (pl.atomic_max, 5, 12), (pl.atomic_min, 5, 5)]
ON_INTEGERS = [*ON_NUMBERS, (pl.atomic_and, 5, 4), (pl.atomic_or, 5, 13), (pl.atomic_xor, 5, 9)]
ON_UNSIGNED = [*ON_INTEGERS, (pl.atomic_inc, 20, 13), (pl.atomic_inc, 12, 0)]
ON_UNSIGNED += [(pl.atomic_dec, 20, 11), (pl.atomic_dec, 5, 5)]


def kinds_found(kernel, *args, blocks=1):
    return {found.kind for found in warnings_of(launch, kernel, *args, blocks=blocks)}


@pytest.mark.parametrize(
    ("dtype", "cases"), [(pl.DT_FP32, ON_NUMBERS), (pl.DT_INT32, ON_INTEGERS), (pl.DT_UINT64, ON_UNSIGNED)]
)
def test_each_operation_changes_its_element_and_returns_the_old_value(dtype, cases):
    count = len(cases)

    @pl.jit
    def kernel(x: pl.Tensor[[count + 3], dtype], old: pl.Tensor[[count + 3], dtype]):
        with pl.section_vector():
            [pl.setval(old, i, operation(x, i, value)) for i, (operation, value, _) in enumerate(cases)]
            old[count] = pl.atomic_cas(x, count, 12, 3)
            old[count + 1] = pl.atomic_cas(x, count + 1, 11, 3)
            old[count + 2] = pl.atomic_load(x, count + 2)
            pl.atomic_store(x, count + 2, 40)

    x, old = np.full(count + 3, 12, NUMPY[dtype]), np.zeros(count + 3, NUMPY[dtype])
    launch(kernel, x, old)

    assert x.tolist() == [*(expected for _, _, expected in cases), 3, 12, 40]
    assert (old == 12).all()


def test_more_blocks_than_cores_of_both_kinds_count_together():
    @pl.jit
    def tally(total: Words):
        with pl.section_cube():
            pl.atomic_add(total, 0, 100)
        with pl.section_vector():
            pl.atomic_add(total, 0, 1)

    total = np.zeros(32, np.int32)
    launch(tally, total, blocks=40)

    assert total[0] == 40 * 102


def relay(waits_for_store):
    """The last block writes its row first, and each other one copies the next row once that is there."""

    @pl.jit
    def kernel(rows: Rows, flags: Words):
        with pl.section_vector():
            me, tile = pl.get_block_idx(), pl.make_tile(ROW)
            if me == rows.shape[0] - 1:
                pl.expands(tile, 1.0)
            else:
                while pl.atomic_load(flags, me + 1) == 0:
                    pl.system.nop(8)
                pl.load(tile, rows, [me + 1, 0])
                pl.add(tile, tile, 1.0)
            pl.store(rows, tile, [me, 0])
            if waits_for_store:
                pl.system.sync_src(Pipe.MTE3, Pipe.S, 0)
                pl.system.sync_dst(Pipe.MTE3, Pipe.S, 0)
            pl.atomic_store(flags, me, 1)

    return kernel


def test_a_block_waits_for_the_flag_of_a_later_one():
    rows = np.zeros((4, 64), np.float32)
    launch(relay(waits_for_store=True), rows, np.zeros(32, np.int32), blocks=4)

    assert rows[:, 63].tolist() == [4, 3, 2, 1]


@cpu_only
def test_a_flag_does_not_cover_a_store_that_is_still_running():
    arrays = np.zeros((2, 64), np.float32), np.zeros(32, np.int32)

    assert kinds_found(relay(waits_for_store=False), *arrays, blocks=2) == {"race"}


def test_a_lock_orders_the_blocks_that_take_it():
    @pl.jit
    def kernel(total: Rows, lock: Words):
        with pl.section_vector():
            tile = pl.make_tile(ROW)
            while pl.atomic_cas(lock, 0, 0, 1) != 0:
                pass
            pl.load(tile, total, [0, 0])
            pl.add(tile, tile, 1.0)
            pl.store(total, tile, [0, 0])
            pl.system.bar_all()
            pl.atomic_exch(lock, 0, 0)

    total = np.zeros((1, 64), np.float32)
    launch(kernel, total, np.zeros(32, np.int32), blocks=5)

    assert (total == 5).all()


@cpu_only
def test_tickets_do_not_keep_the_scalar_writes_of_blocks_apart():
    @pl.jit
    def compact(count: Words, out: Words):
        with pl.section_vector():
            out[pl.atomic_add(count, 0, 1)] = pl.get_block_idx() + 1

    arrays = np.zeros(32, np.int32), np.zeros(32, np.int32)

    assert kinds_found(compact, *arrays, blocks=3) == {"shared-cache-line"}


def reads_back_a_store(x, is_mended):
    pl.atomic_store(x, 0, 7)
    pl.system.dsb(scope=pl.MemDsb.DDR if is_mended else pl.MemDsb.UB)
    x[16] = pl.atomic_load(x, 0)


def updates_a_cached_write(x, is_mended):
    x[0] = 7
    if is_mended:
        pl.system.dcci(x)
    pl.atomic_add(x, 0, 1)


def reads_a_cached_copy(x, is_mended):
    before = x[0]
    pl.atomic_add(x, 0, 1)
    if is_mended:
        pl.system.dcci(x)
    x[16] = x[0] - before


def reads_a_running_store(x, is_mended):
    tile = pl.make_tile(pl.TileType([1, 8], pl.DT_INT32))
    pl.expands(tile, 7)
    pl.store(x, tile, [0])
    if is_mended:
        pl.system.bar_all()
    x[16] = pl.atomic_load(x, 0)


def updates_past_the_end(x, is_mended):
    pl.atomic_add(x, 31 if is_mended else 32, 1)


@cpu_only
@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (reads_back_a_store, "race"),
        (updates_a_cached_write, "missing-dcci"),
        (reads_a_cached_copy, "missing-dcci"),
        (reads_a_running_store, "race"),
        (updates_past_the_end, "outside-tensor"),
    ],
)
def test_a_mistake_is_reported_and_its_fix_is_not(body, kind):
    @pl.jit
    def kernel(x: Words, is_mended: pl.DT_BOOL):
        with pl.section_vector():
            if is_mended:
                body(x, True)
            else:
                body(x, False)

    assert kind in kinds_found(kernel, np.zeros(32, np.int32), False)
    assert kinds_found(kernel, np.zeros(32, np.int32), True) == set()


@pytest.mark.parametrize(
    ("line", "kind", "culprit"),
    [
        ("pl.atomic_add(tile, 0, 1)", "wrong-type", "tile"),
        ("pl.atomic_add(out, 0, 1.5)", "wrong-type", "1.5"),
        ("pl.atomic_or(x, 0, 1)", "unsupported-dtype", "x"),
        ("pl.atomic_inc(out, 0, 1)", "unsupported-dtype", "out"),
    ],
)
def test_bad_operands_are_refused(tmp_path, line, kind, culprit):
    found = error_of(compile_kernel, kernel_from(tmp_path, line))

    assert (found.kind, underlined(found)) == (kind, culprit)
