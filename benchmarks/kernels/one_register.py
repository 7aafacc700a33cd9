"""exp(a - b) on one register: a kernel of the size of those in the vendor's reference pages."""

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

Values = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


@pl.vector_function
def exp_sub(a, b, out):
    lanes = vf.create_mask(dtype=pl.DT_FP32)
    x = vf.load_align(a, 0)
    y = vf.load_align(b, 0)
    vf.store_align(out, vf.exp_sub(x, y, lanes), lanes)


@pl.jit
def exp_sub_kernel(a: Values, b: Values, out: Values):
    row = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
    a_tile = pl.make_tile_group(type=row, addrs=0, mutex_ids=[0]).current()
    b_tile = pl.make_tile_group(type=row, addrs=256, mutex_ids=[1]).current()
    out_tile = pl.make_tile_group(type=row, addrs=512, mutex_ids=[2]).current()
    with pl.section_vector():
        pl.load(a_tile, a, [0, 0])
        pl.load(b_tile, b, [0, 0])
        exp_sub(a_tile, b_tile, out_tile)
        pl.store(out, out_tile, [0, 0])
