"""Kernels with jit(mode="simt"), whose body is that of a thread."""

import itertools
import math

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from tests.support import cpu_only, error_of

Integers = pl.Tensor[[pl.DYNAMIC], pl.DT_INT32]
Table = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_INT64]


@pl.jit(mode="simt", max_threads=64)
def places(out: Table):
    grid, block = pl.simt.this_grid(), pl.simt.this_thread_block()
    answers = [*grid.block_index(), *block.thread_index(), *grid.group_dim(), *block.group_dim()]
    answers = [*answers, grid.block_rank(), grid.num_blocks(), grid.size(), grid.is_valid()]
    for column, answer in enumerate(answers):
        out[grid.thread_rank(), column] = answer


@pl.jit(mode="simt", max_threads=32)
def rotate(data: Integers, out: Integers, is_fenced: pl.DT_BOOL, leaver: pl.DT_INT32):
    grid = pl.simt.this_grid()
    i, n = pl.simt.cast(grid.thread_rank(), pl.DT_INT64), data.shape[0]
    if pl.simt.block_idx().x == leaver:
        return
    data[i] = i
    if is_fenced:
        pl.simt.threadfence()
    grid.sync()
    out[i] = data[(i + 32) % n]


@pytest.mark.parametrize(("grid", "threads"), [((70, 1, 1), (3, 1, 1)), ((2, 3, 2), (4, 2, 5)), ((1, 1, 3), (4, 2, 5))])
def test_each_thread_knows_its_place(device, grid, threads):
    blocks, total = math.prod(grid), math.prod(grid) * math.prod(threads)
    out = torch.zeros(total, 16, dtype=torch.int64, device="npu:0")

    places[grid, threads](out)

    def positions(shape):
        return [position[::-1] for position in itertools.product(*map(range, shape[::-1]))]

    assert out.tolist() == [
        [*block, *thread, *grid, *threads, rank, blocks, total, 1]
        for rank, block in enumerate(positions(grid))
        for thread in positions(threads)
    ]


def test_a_thread_has_its_own_copy_of_a_scalar_and_may_return(device):
    @pl.jit(mode="simt", max_threads=32)
    def count_from(out: Integers, start: pl.DT_INT32, step: pl.constexpr):
        i = pl.simt.block_idx().x * pl.simt.block_dim().x + pl.simt.thread_idx().x
        if i >= out.shape[0]:
            return
        start += i * step
        out[i] = start

    out = torch.zeros(50, dtype=torch.int32, device="npu:0")
    count_from[torch.npu.current_stream(), 2, 32](out, 7, step=2)
    assert out.tolist() == list(range(7, 107, 2))


def test_the_grid_barrier_can_be_passed_again_and_again(device):
    @pl.jit(mode="simt", max_threads=32)
    def count(total: Integers, seen: Table):
        grid = pl.simt.this_grid()
        for turn in pl.range(seen.shape[0]):
            pl.simt.atomic_add(total[0], 1)
            grid.sync()
            seen[turn, grid.thread_rank()] = pl.simt.atomic_add(total[0], 0)
            grid.sync()

    for _ in range(2):
        seen = torch.zeros(3, 128, dtype=torch.int64, device="npu:0")
        count[(2, 2), 32](torch.zeros(1, dtype=torch.int32, device="npu:0"), seen)
        assert seen.tolist() == [[128] * 128, [256] * 128, [384] * 128]


def test_a_fence_and_the_grid_barrier_hand_data_to_another_block(device):
    data, out = (torch.full([96], -1, dtype=torch.int32, device="npu:0") for _ in range(2))
    rotate[3, 32](data, out, True, -1)
    assert out.tolist() == [*range(32, 96), *range(32)]


@cpu_only
@pytest.mark.parametrize(
    ("blocks", "is_fenced", "leaver", "kind"),
    [
        (3, False, -1, "race"),
        (3, True, 0, "unbalanced-flag"),
        (3, True, 2, "unbalanced-flag"),
        (200, True, -1, "launch-value"),
    ],
)
def test_a_grid_barrier_that_cannot_work_is_reported(blocks, is_fenced, leaver, kind):
    data, out = np.full([2, blocks * 32], -1, np.int32)
    assert error_of(rotate[blocks, 32], data, out, is_fenced, leaver).kind == kind


@pytest.mark.parametrize(
    ("item", "kind"),
    [
        (4, "launch-value"),
        ((1, 1, 1), "launch-value"),
        ((None, 4), "bad-shape"),
        ((0, 4), "bad-shape"),
        ((1, (1, 1, 1, 1)), "bad-shape"),
        ((1, True), "bad-shape"),
        ((1, (8, 9)), "out-of-range"),
        (((256, 256), 1), "out-of-range"),
    ],
)
def test_a_bad_launch_is_refused(item, kind):
    assert error_of(places.__getitem__, item).kind == kind


def test_a_launch_needs_brackets():
    assert "places[grid, threads]" in error_of(places, np.zeros([1, 16], np.int64)).help


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"mode": "simt"}, "bad-call"),
        ({"mode": "simt", "max_threads": 2049}, "out-of-range"),
        ({"mode": "simt", "max_threads": 32, "sanitizer": True}, "unsupported-option"),
        ({"max_threads": 32}, "bad-option"),
    ],
)
def test_bad_options_are_refused(options, kind):
    assert error_of(pl.jit, **options).kind == kind


def test_a_simt_kernel_has_no_sections():
    @pl.jit(mode="simt", max_threads=32)
    def kernel(out: Integers):
        with pl.section_vector():
            out[0] = 1

    assert error_of(kernel.compile_for).kind == "wrong-place"
