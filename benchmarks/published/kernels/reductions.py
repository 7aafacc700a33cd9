"""The maxima of the columns, and of the rows, of an FP32 tile."""

from functools import partial

import pypto_pro.language as pl
from benchmarks.published.kernels.program import LANES, Operand, given, on_pipe_v, padded
from pypto_pro.language import Vf as vf

ROWS, COLUMNS, PITCH = 78, 250, 256
CHUNKS = PITCH // LANES
FOURS = ROWS // 4
LOWEST = -3e38
MERGING = pl.MergeMode.MERGING


@pl.vector_function
def column_max(x, out):
    for chunk in pl.range(CHUNKS):
        mask = vf.update_mask(COLUMNS - chunk * LANES)
        peak = vf.full(LOWEST, mask)
        for row in pl.range(ROWS):
            peak = vf.max(peak, vf.load_align(x, row * PITCH + chunk * LANES), mask)
        vf.store_align(out, peak, mask, chunk * LANES)


def four_rows(x, start):
    return [vf.load_align(x, start + row * PITCH) for row in range(4)]


@pl.vector_function
def column_max_by_fours(x, out):
    for chunk in pl.range(CHUNKS):
        mask = vf.update_mask(COLUMNS - chunk * LANES)
        a = vf.full(LOWEST, mask)
        b = vf.full(LOWEST, mask)
        c = vf.full(LOWEST, mask)
        d = vf.full(LOWEST, mask)
        for four in pl.range(FOURS):
            values = four_rows(x, four * 4 * PITCH + chunk * LANES)
            a = vf.max(a, values[0], mask)
            b = vf.max(b, values[1], mask)
            c = vf.max(c, values[2], mask)
            d = vf.max(d, values[3], mask)
        for row in pl.range(ROWS % 4):
            a = vf.max(a, vf.load_align(x, (4 * FOURS + row) * PITCH + chunk * LANES), mask)
        peak = vf.max(vf.max(a, b, mask), vf.max(c, d, mask), mask)
        vf.store_align(out, peak, mask, chunk * LANES)


def store_peak(out, peaks, carry, every):
    vf.store_unalign(out, vf.reduce_max(peaks, every), carry, 1, post_update=True)


def rows_singly(x, out, first, carry, every):
    for row in pl.range(ROWS - first):
        peaks = vf.full(LOWEST, every)
        for chunk in pl.range(CHUNKS):
            mask = vf.update_mask(COLUMNS - chunk * LANES)
            values = vf.load_align(x, (first + row) * PITCH + chunk * LANES)
            peaks = vf.max(peaks, values, mask, mode=MERGING)
        store_peak(out, peaks, carry, every)
    vf.store_unalign_post(out, carry, 0, post_update=True)


@pl.vector_function
def row_max(x, out):
    rows_singly(x, out, 0, vf.unalign_reg_for_store(), vf.create_mask())


@pl.vector_function
def row_max_by_fours(x, out):
    every = vf.create_mask()
    carry = vf.unalign_reg_for_store()
    for four in pl.range(FOURS):
        a = vf.full(LOWEST, every)
        b = vf.full(LOWEST, every)
        c = vf.full(LOWEST, every)
        d = vf.full(LOWEST, every)
        for chunk in pl.range(CHUNKS):
            mask = vf.update_mask(COLUMNS - chunk * LANES)
            values = four_rows(x, four * 4 * PITCH + chunk * LANES)
            a = vf.max(a, values[0], mask, mode=MERGING)
            b = vf.max(b, values[1], mask, mode=MERGING)
            c = vf.max(c, values[2], mask, mode=MERGING)
            d = vf.max(d, values[3], mask, mode=MERGING)
        [store_peak(out, peaks, carry, every) for peaks in (a, b, c, d)]
    rows_singly(x, out, 4 * FOURS, carry, every)


def maxima(function, axis, *, small):
    def expected(x):
        return padded(x[:, :COLUMNS].max(axis), (1, PITCH))

    return on_pipe_v(function, [given((ROWS, PITCH)), Operand((1, PITCH))], expected)


BUILDERS = {
    "vf-col-max": partial(maxima, column_max, 0),
    "vf-col-max-4acc": partial(maxima, column_max_by_fours, 0),
    "vf-row-max": partial(maxima, row_max, 1),
    "vf-row-max-4rows": partial(maxima, row_max_by_fours, 1),
}
