"""Vector functions whose time depends on the banks of UB."""

from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import LANES, Operand, Program, given, on_pipe_v, vector_tiles
from pypto_pro.language import Vf as vf

BY_BLOCKS = pl.DataCopyMode.DATA_BLOCK_COPY


def repeated(function, small):
    def work(*tiles):
        for _ in pl.range(2 if small else 1000):
            function(*tiles)

    return work


def add(second_address, copies, *, small):
    length = 4096

    @pl.vector_function
    def add_tiles(a, b, out):
        mask = vf.create_mask()
        for i in pl.range(length // copies // LANES):
            offsets = [copy * length // copies + i * LANES for copy in range(copies)]
            pairs = [(vf.load_align(a, offset), vf.load_align(b, offset)) for offset in offsets]
            sums = [vf.add(left, right, mask) for left, right in pairs]
            [vf.store_align(out, sums[copy], mask, offsets[copy]) for copy in range(copies)]

    operands = [given((1, length)), given((1, length)), Operand((1, length))]
    addresses = [0, second_address, 0xA000]
    return on_pipe_v(repeated(add_tiles, small), operands, np.add, addresses=addresses)


def blocks(stride, advance, *, small):
    @pl.vector_function
    def add_by_blocks(x, out):
        mask = vf.create_mask()
        for i in pl.range(8):
            start = i * advance
            values = vf.load_align(x + start, mask, data_copy_mode=BY_BLOCKS, block_stride=stride)
            values = vf.adds(values, 1.0, mask)
            vf.store_align(out + start, values, mask, data_copy_mode=BY_BLOCKS, block_stride=stride)

    operands = [given((1, 8 * LANES)), Operand((1, 8 * LANES))]
    return on_pipe_v(repeated(add_by_blocks, small), operands, lambda x: x + 1, addresses=[0, 0x4100])


def gather_and_scatter(indices, *, small):
    @pl.vector_function
    def add_at(x, places, out):
        mask = vf.create_mask()
        for i in pl.range(4):
            index = vf.load_align(places, i * LANES)
            values = vf.adds(vf.gather(x, index, mask), 1.0, mask)
            vf.scatter(out, values, index, mask)

    def expected(x, places):
        return np.where(np.isin(np.arange(256), places), x + 1, 0)

    places = Operand((1, 256), pl.DT_UINT32, values=indices.astype(np.uint32))
    return on_pipe_v(repeated(add_at, small), [given((1, 256)), places, Operand((1, 256))], expected)


def strided_gather(stride, *, small):
    tiles_in_all = 3 if small else 4 * 2**20 // (LANES * LANES)
    cores = 2 if small else 56

    @pl.vector_function
    def transpose(x, out):
        mask = vf.create_mask()
        index = vf.muls(vf.arange(0, pl.DT_INT32), stride, mask)
        for column in pl.range(LANES):
            vf.store_align(out, vf.gather(x + column, index, mask), mask, column * LANES)

    def body(x, out):
        with pl.section_vector():
            x_tile = vector_tiles([1, LANES * stride], pl.DT_FP32).next()
            out_tile = vector_tiles([1, LANES * LANES], pl.DT_FP32).next()
            pl.load(x_tile, x, [0, 0])
            for _ in pl.range(pl.get_block_idx(), tiles_in_all, cores):
                transpose(x_tile, out_tile)
            pl.store(out, out_tile, [pl.get_block_idx(), 0])

    def expected(x):
        return np.tile(x.reshape(LANES, stride)[:, :LANES].T.ravel(), cores)

    operands = [given((1, LANES * stride)), Operand((cores, LANES * LANES))]
    assumes = "All cores gather and store, over and over, within one tile each."
    return Program(body, operands, expected, cores, assumes)


BUILDERS = {
    "vf-bank-add-same-bank-u2": partial(add, 0x5000, 2),
    "vf-bank-add-same-bank": partial(add, 0x5000, 1),
    "vf-bank-add-other-bank-u2": partial(add, 0x5100, 2),
    "vf-bank-blocks-stride1": partial(blocks, 1, advance=LANES),
    "vf-bank-blocks-stride8": partial(blocks, 8, advance=8),
    "vf-bank-gather-linear": partial(gather_and_scatter, np.arange(256)),
    "vf-bank-gather-0-128": partial(gather_and_scatter, np.arange(256) % 2 * 128),
    **{f"kernel-gather-stride-{stride}": partial(strided_gather, stride) for stride in (64, 65, 68, 72)},
}
