"""Additions of a smaller FP32 operand to each row of a tile, in one vector function or many."""

from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import LANES, Operand, given, on_pipe_v, padded
from pypto_pro.language import Vf as vf

COLUMNS, PITCH, CHUNKS = 653, 656, 11
ASSUMES = "Rows are padded to whole blocks of 32 bytes."


def add_to_row(add, x, addend, out, row):
    for chunk in pl.range(CHUNKS):
        mask = vf.update_mask(COLUMNS - chunk * LANES)
        offset = row * PITCH + chunk * LANES
        vf.store_align(out, add(vf.load_align(x, offset), addend, mask), mask, offset)


@pl.vector_function
def add_scalar_to_row(x, scalar, out, row):
    add_to_row(vf.adds, x, scalar, out, row)


def scalars_by_scalar_unit(x, scalars, out):
    for row in pl.range(17):
        add_scalar_to_row(x, scalars[0, row], out, row)


@pl.vector_function
def scalars_by_broadcast(x, scalars, out):
    for row in pl.range(17):
        add_to_row(vf.add, x, vf.load_align(scalars, row, dist=pl.LoadDist.BRC), out, row)


def a_scalar_for_each_row(work, *, small):
    def expected(x, scalars):
        return padded(x[:, :COLUMNS] + scalars[:, :17].T, x.shape)

    operands = [given((17, PITCH)), given((1, 24)), Operand((17, PITCH))]
    return on_pipe_v(work, operands, expected, assumes=ASSUMES)


def a_row_for_each_group(groups, rows, *, call_per, reuses=False, small):
    """Row g of the addends is added to each of the `rows` rows of group g.

    A vector function is called for each row, each group, or the whole tile.
    """

    def one_row(x, addends, out, group, row):
        for chunk in pl.range(CHUNKS):
            mask = vf.update_mask(COLUMNS - chunk * LANES)
            offset = (group * rows + row) * PITCH + chunk * LANES
            values = vf.load_align(x, offset)
            addend = vf.load_align(addends, group * PITCH + chunk * LANES)
            vf.store_align(out, vf.add(values, addend, mask), mask, offset)

    def reloading(x, addends, out, group):
        for row in pl.range(rows):
            one_row(x, addends, out, group, row)

    def reusing(x, addends, out, group):
        for chunk in pl.range(CHUNKS):
            mask = vf.update_mask(COLUMNS - chunk * LANES)
            addend = vf.load_align(addends, group * PITCH + chunk * LANES)
            for row in pl.range(rows):
                offset = (group * rows + row) * PITCH + chunk * LANES
                vf.store_align(out, vf.add(vf.load_align(x, offset), addend, mask), mask, offset)

    one_group = reusing if reuses else reloading

    @pl.vector_function
    def row_function(x, addends, out, group, row):
        one_row(x, addends, out, group, row)

    @pl.vector_function
    def group_function(x, addends, out, group):
        one_group(x, addends, out, group)

    @pl.vector_function
    def whole_function(x, addends, out):
        for group in pl.range(groups):
            one_group(x, addends, out, group)

    def work(x, addends, out):
        if call_per == "tile":
            whole_function(x, addends, out)
        elif call_per == "group":
            for group in pl.range(groups):
                group_function(x, addends, out, group)
        else:
            for row in pl.range(groups * rows):
                row_function(x, addends, out, row // rows, row % rows)

    def expected(x, addends):
        return padded((x + np.repeat(addends, rows, axis=0))[:, :COLUMNS], x.shape)

    shape = (groups * rows, PITCH)
    operands = [given(shape), given((groups, PITCH)), Operand(shape)]
    return on_pipe_v(work, operands, expected, assumes=ASSUMES)


BUILDERS = {
    "vf-bcast-row-17vf": partial(a_scalar_for_each_row, scalars_by_scalar_unit),
    "vf-bcast-row-1vf": partial(a_scalar_for_each_row, scalars_by_broadcast),
    "vf-bcast-col-17vf": partial(a_row_for_each_group, 1, 17, call_per="row"),
    "vf-bcast-col-reuse": partial(a_row_for_each_group, 1, 17, call_per="group", reuses=True),
    "vf-bcast-col-reload": partial(a_row_for_each_group, 1, 17, call_per="group"),
    "vf-bcast-mid-24vf": partial(a_row_for_each_group, 8, 3, call_per="row"),
    "vf-bcast-mid-8vf-reuse": partial(a_row_for_each_group, 8, 3, call_per="group", reuses=True),
    "vf-bcast-mid-8vf-reload": partial(a_row_for_each_group, 8, 3, call_per="group"),
    "vf-bcast-mid-1vf-reload": partial(a_row_for_each_group, 8, 3, call_per="tile"),
    "vf-bcast-mid-1vf-reuse": partial(a_row_for_each_group, 8, 3, call_per="tile", reuses=True),
}
