"""A small softmax, from tile operations to one vector function."""

from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import LANES, Operand, Program, given, vector_tiles
from pypto_pro.language import Vf as vf

COLUMNS, ROWS_PER_CORE = 2048, 8
CHUNKS = COLUMNS // LANES
MERGING = pl.MergeMode.MERGING


def store_first(tile, register, row, every):
    vf.store_align(tile, register, every, row, dist=pl.StoreDist.FIRST_ELEMENT)


def broadcast(tile, rows):
    return [vf.load_align(tile, row, dist=pl.LoadDist.BRC) for row in rows]


def chunk_of(rows, chunk):
    """Its mask, and its offset in each row."""
    return vf.update_mask(COLUMNS - chunk * LANES), [row * COLUMNS + chunk * LANES for row in rows]


# Each pass takes one row, or two whose instructions alternate.
@pl.vector_function
def find_peaks(x, peaks, top, count):
    rows = [top + n for n in range(count)]
    every = vf.create_mask()
    first = vf.full(-3e38, every)
    if count == 2:
        second = vf.full(-3e38, every)
    for chunk in pl.range(CHUNKS):
        mask, offsets = chunk_of(rows, chunk)
        values = [vf.load_align(x, offset) for offset in offsets]
        first = vf.max(first, values[0], mask, mode=MERGING)
        if count == 2:
            second = vf.max(second, values[1], mask, mode=MERGING)
    store_first(peaks, vf.reduce_max(first, every), top, every)
    if count == 2:
        store_first(peaks, vf.reduce_max(second, every), top + 1, every)


@pl.vector_function
def exponentiate(x, peaks, sums, out, top, count):
    rows = [top + n for n in range(count)]
    every = vf.create_mask()
    row_peaks = broadcast(peaks, rows)
    first = vf.full(0.0, every)
    if count == 2:
        second = vf.full(0.0, every)
    for chunk in pl.range(CHUNKS):
        mask, offsets = chunk_of(rows, chunk)
        values = [vf.load_align(x, offset) for offset in offsets]
        shifted = [vf.sub(values[n], row_peaks[n], mask) for n in range(count)]
        powers = [vf.exp(value, mask) for value in shifted]
        [vf.store_align(out, powers[n], mask, offsets[n]) for n in range(count)]
        first = vf.add(first, powers[0], mask, mode=MERGING)
        if count == 2:
            second = vf.add(second, powers[1], mask, mode=MERGING)
    store_first(sums, vf.reduce_sum(first, every), top, every)
    if count == 2:
        store_first(sums, vf.reduce_sum(second, every), top + 1, every)


@pl.vector_function
def normalise(sums, out, top, count):
    rows = [top + n for n in range(count)]
    totals = broadcast(sums, rows)
    for chunk in pl.range(CHUNKS):
        mask, offsets = chunk_of(rows, chunk)
        powers = [vf.load_align(out, offset) for offset in offsets]
        shares = [vf.div(powers[n], totals[n], mask) for n in range(count)]
        [vf.store_align(out, shares[n], mask, offsets[n]) for n in range(count)]


def statistics():
    return [vector_tiles([1, 8], pl.DT_FP32).next() for _ in range(2)]


def by_three_functions(count, x, out):
    peaks, sums = statistics()
    for top in pl.range(0, x.shape[0], count):
        find_peaks(x, peaks, top, count)
        exponentiate(x, peaks, sums, out, top, count)
        normalise(sums, out, top, count)


@pl.vector_function
def all_passes(x, peaks, sums, out):
    for pair in pl.range(2):
        find_peaks(x, peaks, 2 * pair, 2)
        vf.mem_bar()
        exponentiate(x, peaks, sums, out, 2 * pair, 2)
        vf.mem_bar()
        normalise(sums, out, 2 * pair, 2)


def by_one_function(x, out):
    all_passes(x, *statistics(), out)


def by_tile_operations(x, out):
    scratch = vector_tiles([1, COLUMNS], pl.DT_FP32).next()
    statistic = vector_tiles([8, 1], pl.DT_FP32).next()
    pl.set_validshape(statistic, [1, 1])
    for row in pl.range(x.shape[0]):
        x_row, out_row = x[row : row + 1, :], out[row : row + 1, :]
        pl.row_max(statistic, x_row, scratch)
        pl.row_expand_sub(out_row, x_row, statistic)
        pl.exp(out_row, out_row)
        pl.row_sum(statistic, out_row, scratch)
        pl.row_expand_div(out_row, out_row, statistic)


def softmax(compute, height, *, small):
    cores = 2 if small else 32

    def body(x, out):
        with pl.section_vector():
            x_tile, out_tile = [vector_tiles([height, COLUMNS], pl.DT_FP32).next() for _ in range(2)]
            top = pl.get_block_idx() * ROWS_PER_CORE
            for row in pl.range(top, top + ROWS_PER_CORE, height):
                pl.load(x_tile, x, [row, 0])
                compute(x_tile, out_tile)
                pl.store(out, out_tile, [row, 0])

    def expected(x):
        return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)

    shape = (cores * ROWS_PER_CORE, COLUMNS)
    assumes = f"One tile of {height} rows for the input, and one for the output."
    return Program(body, [given(shape, low=-20, high=20), Operand(shape)], expected, cores, assumes)


BUILDERS = {
    "kernel-softmax-tile-ops": partial(softmax, by_tile_operations, 2),
    "kernel-softmax-3vf": partial(softmax, partial(by_three_functions, 1), 2),
    "kernel-softmax-2rows": partial(softmax, partial(by_three_functions, 2), 2),
    "kernel-softmax-4row-tiles": partial(softmax, partial(by_three_functions, 2), 4),
    "kernel-softmax-1vf": partial(softmax, by_one_function, 4),
}
