"""pypto_pro. Every launch has 32 blocks, gets numpy views of the inputs, and writes to an output made beforehand."""

import numpy as np

import pypto_pro.language as pl
from benchmarks.examples import example
from benchmarks.kernels import COLUMNS, ROWS
from pypto_pro.language import Vf as vf

BLOCKS = 32
LANES = 64
Rows = pl.Tensor[[pl.DYNAMIC, COLUMNS], pl.DT_FP32]
AnyRows = pl.Tensor[[pl.Dim("rows"), pl.Dim("columns", max=COLUMNS)], pl.DT_FP32]


def double_buffer():
    return pl.make_tile_group(type=pl.TileType(shape=[ROWS, COLUMNS], dtype=pl.DT_FP32), depth=2)


@pl.vector_function
def softmax_tile(x, out):
    lanes = vf.create_mask(dtype=pl.DT_FP32)
    for row in pl.range(0, ROWS * COLUMNS, COLUMNS):
        peaks = vf.full(float("-inf"), lanes)
        for column in pl.range(0, COLUMNS, LANES):
            peaks = vf.max(peaks, vf.load_align(x, row + column), lanes)
        peak = vf.full(vf.reduce_max(peaks, lanes), lanes)

        sums = vf.full(0.0, lanes)
        for column in pl.range(0, COLUMNS, LANES):
            powers = vf.exp_sub(vf.load_align(x, row + column), peak, lanes)
            sums = vf.add(sums, powers, lanes)
            vf.store_align(out, powers, lanes, row + column)
        total = vf.full(vf.reduce_sum(sums, lanes), lanes)

        vf.mem_bar()
        for column in pl.range(0, COLUMNS, LANES):
            vf.store_align(out, vf.div(vf.load_align(out, row + column), total, lanes), lanes, row + column)


@pl.jit
def softmax_kernel(x: Rows, out: Rows):
    x_tiles, out_tiles = double_buffer(), double_buffer()
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx() * ROWS, x.shape[0], pl.get_block_num() * ROWS):
            x_tile, out_tile = x_tiles.next(), out_tiles.next()
            pl.load(x_tile, x, [row, 0])
            softmax_tile(x_tile, out_tile)
            pl.store(out, out_tile, [row, 0])


@pl.vector_function
def exp_sub_tile(a, b, out):
    lanes = vf.create_mask(dtype=pl.DT_FP32)
    for at in pl.range(0, ROWS * COLUMNS, LANES):
        vf.store_align(out, vf.exp_sub(vf.load_align(a, at), vf.load_align(b, at), lanes), lanes, at)


@pl.jit
def exp_sub_kernel(a: Rows, b: Rows, out: Rows):
    a_tiles, b_tiles, out_tiles = double_buffer(), double_buffer(), double_buffer()
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx() * ROWS, a.shape[0], pl.get_block_num() * ROWS):
            a_tile, b_tile, out_tile = a_tiles.next(), b_tiles.next(), out_tiles.next()
            pl.load(a_tile, a, [row, 0])
            pl.load(b_tile, b, [row, 0])
            exp_sub_tile(a_tile, b_tile, out_tile)
            pl.store(out, out_tile, [row, 0])


@pl.vector_function
def short_softmax_row(src, dst, columns):
    peak, total = vf.full(float("-inf")), vf.full(0.0)
    for at in vf.lanes(columns):
        peak = vf.max(peak, vf.load_as(src, at))
    peak = vf.amax(peak)

    for at in vf.lanes(columns):
        power = vf.exp_sub(vf.load_as(src, at), peak)
        total += power
        vf.store_as(dst, power, at)
    total = vf.sum(total)

    for at in vf.lanes(columns):
        vf.store_as(dst, vf.load_as(dst, at) / total, at)


@pl.jit
def short_softmax_kernel(x: AnyRows, out: AnyRows):
    rows, columns = x.shape
    with pl.section_vector():
        for turn in pl.share((rows + ROWS - 1) // ROWS):
            top, bottom = turn * ROWS, (turn + 1) * ROWS
            for src, dst in pl.stream(x[top:bottom, :], out=out[top:bottom, :], size=[ROWS, COLUMNS]):
                count = pl.min(ROWS, rows - top)
                with pl.vector_scope():
                    for row in pl.range(count):
                        short_softmax_row(src + row * COLUMNS, dst + row * COLUMNS, columns)


def launch(kernel, *inputs):
    arrays = [tensor.numpy() for tensor in inputs]
    out = inputs[0].new_full(inputs[0].shape, np.nan).numpy()  # torch aligns it as it does the peers' outputs

    def call():
        kernel[None, BLOCKS](*arrays, out)
        return out

    return call


def softmax(x):
    return launch(softmax_kernel, x)


def exp_sub(a, b):
    return launch(exp_sub_kernel, a, b)


def matmul(a, b):
    return launch(example("matmul").matmul_kernel, a, b)  # b is square


def attention(q, k, v):
    return launch(example("flash_attention").attention_kernel, q, k, v)


def short_softmax(x):
    return launch(short_softmax_kernel, x)
