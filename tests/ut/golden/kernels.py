"""The kernels whose IR and C++ are kept beside this file."""

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf


@pl.vector_function
def scaled_exp(tile, columns, scale):
    for start in pl.range(0, columns, 64):
        lanes = vf.update_mask(columns - start)
        x = vf.load_align(tile, start)
        x = vf.exp_sub(vf.adds(x, 1e-8, lanes), vf.adds(x, scale, lanes), lanes)
        vf.store_align(tile, x, lanes, start)


@pl.jit
def rows(x: pl.Tensor[[pl.DYNAMIC, 256], pl.DT_FP32], columns: pl.DT_INT32, scale: pl.DT_FP32):
    tiles = pl.make_tile_group(type=pl.TileType([1, 256], pl.DT_FP32), addrs=0, mutex_ids=[2, 3])
    with pl.section_vector():
        pl.set_ctrl_spr(59, 59, 1)
        for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
            tile = tiles.next()
            pl.load(tile, x, [row, 0])
            scaled_exp(tile, columns, scale / 2)
            pl.store(x, tile, [row, 0])


def first_divisor(number):
    for half in pl.range(2, number):
        if number % half == 0:
            return half
    return -1


@pl.jit
def scalars(out: pl.Tensor[[2, 8], pl.DT_INT64], 数量: pl.DT_INT64):
    state = pl.struct("State", total=0, last=[0.5, 0])
    with pl.section_cube():
        a, b = 0, 1
        while a < 数量 and b != 13:
            a, b = b, a + b
        out[0, 0] = a // -3
    with pl.section_vector():
        state.total += first_divisor(数量)
        if pl.get_subblock_idx() == 0:
            out[1, 0] = state.total
        elif state.last[数量 % 2] > 0:
            pl.printf("%d\n", state.total)
