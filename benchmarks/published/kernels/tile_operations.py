"""One tile operation on pipe V."""

from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import Operand, given, on_pipe_v, padded
from pypto_pro.core.machine import MEMORIES


def add(rows, columns, *, small):
    # Several rows were measured in a wider tile, so that each has a loop of its own.
    shape = (rows, columns if rows == 1 else columns + 32)

    def work(x, y, out):
        pl.add(out, x, y)

    def add_in_place(x, out):
        pl.add(out, x, out)

    def expected(x, y):
        return padded((x + y)[:, :columns], shape)

    def expected_in_place(x, y):
        return y + padded(x[:, :columns], shape)

    valid = [rows, columns]
    if 3 * 4 * shape[0] * shape[1] > MEMORIES[pl.MemorySpace.Vec].size:
        assumes = "In place, since three such tiles do not fit in UB."
        return on_pipe_v(add_in_place, [given(shape)] * 2, expected_in_place, valid=valid, assumes=assumes)
    return on_pipe_v(work, [given(shape), given(shape), Operand(shape)], expected, valid=valid)


def unary(operation, expected, dtype, columns, *, small):
    def work(x, out):
        operation(out, x)

    operands = [given((1, columns), dtype, low=0.25), Operand((1, columns), dtype)]
    return on_pipe_v(work, operands, expected)


def at_most_one(out, x):
    pl.minimum(out, x, 1.0)


def transpose(rows, columns, *, small):
    def work(x, out):
        pl.transpose(out, x)

    operands = [given((rows, columns), pl.DT_FP16), Operand((columns, rows), pl.DT_FP16)]
    assumes = "The source also has an older figure, 8 to 26 times smaller, that it cannot place."
    return on_pipe_v(work, operands, np.transpose, assumes=assumes)


def copy(*, small):
    def work(x, out):
        pl.insert(out, x, [0, 0])  # PTO makes this the copy instruction, and a move a vector function

    return on_pipe_v(work, [given((1, 40)), Operand((1, 40))], lambda x: x)


def sorted_records(values, run):
    """Each run in descending order, as pairs of a value and an index of 0."""
    descending = -np.sort(-values.reshape(-1, run))
    return np.stack([descending, np.zeros_like(descending)], axis=-1).reshape(1, -1)


def sorted_runs(length, runs):
    def sample(generator, shape):
        return sorted_records(generator.uniform(-2, 2, length * runs), length)

    return Operand((1, 2 * length * runs), sample=sample)


def sort(groups, *, small):
    def work(x, indices, out):
        pl.sort32(out, x, indices)

    length = 32 * groups
    operands = [given((1, length)), Operand((1, length), pl.DT_UINT32), Operand((1, 2 * length))]
    return on_pipe_v(work, operands, partial(sorted_records, run=32))


def merge_fours(length, repeats, *, small):
    def work(x, out):
        pl.mrgsort(out, x, block_len=2 * length)

    lists = sorted_runs(length, 4 * repeats)
    return on_pipe_v(work, [lists, Operand(lists.shape)], lambda x: sorted_records(x[:, ::2], 4 * length))


SIZES = (64, 192, 320, 640, 1280)
UNARY = {
    "exp-fp16": (pl.exp, np.exp, pl.DT_FP16, (128, 640, 1280)),
    "exp-fp32": (pl.exp, np.exp, pl.DT_FP32, SIZES),
    "rsqrt-fp32": (pl.rsqrt, lambda x: x**-0.5, pl.DT_FP32, SIZES),
    "mins-fp32": (at_most_one, lambda x: np.minimum(x, 1), pl.DT_FP32, SIZES),
}
BUILDERS = {
    **{f"tile-add-1x{columns}": partial(add, 1, columns) for columns in SIZES},
    **{
        f"tile-add-{rows}x{columns}": partial(add, rows, columns)
        for rows in (2, 20)
        for columns in (128, 192, 640, 1280)
    },
    **{
        f"tile-{name}-1x{columns}": partial(unary, operation, expected, dtype, columns)
        for name, (operation, expected, dtype, sizes) in UNARY.items()
        for columns in sizes
    },
    **{f"tile-trans-{rows}x128": partial(transpose, rows, 128) for rows in (64, 128)},
    **{f"tile-sort32-{groups}": partial(sort, groups) for groups in (1, 2, 8, 32)},
    "tile-merge-4x32x8": partial(merge_fours, 32, 8),
    "tile-merge-4x128x2": partial(merge_fours, 128, 2),
    "tile-ub-copy-160B": copy,
}
