"""GELU in its tanh form, as a vector function. The cores take pieces of the flattened tensor in turn."""

import math

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

LANES = 64  # a register holds 64 FP32 values
PIECE = 4096
Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]

# x * (1 + tanh(u)) / 2 is x / (1 + exp(-2u)), and -2u is x * (LINEAR + CUBIC * x * x).
LINEAR = -2 * math.sqrt(2 / math.pi)
CUBIC = 0.044715 * LINEAR


@pl.vector_function
def gelu_piece(piece, out, count):
    for start in pl.range(0, count, LANES):
        lanes = vf.update_mask(count - start, dtype=pl.DT_FP32)
        x = vf.load_align(piece, start)
        slope = vf.adds(vf.muls(vf.mul(x, x, lanes), CUBIC, lanes), LINEAR, lanes)
        denominator = vf.adds(vf.exp(vf.mul(x, slope, lanes), lanes), 1.0, lanes)
        vf.store_align(out, vf.div(x, denominator, lanes), lanes, start)


@pl.jit
def gelu_kernel(x: Vector, out: Vector):
    piece_type = pl.TileType(shape=[1, PIECE], dtype=pl.DT_FP32)
    x_tiles = pl.make_tile_group(type=piece_type, depth=2)
    out_tiles = pl.make_tile_group(type=piece_type, depth=2)

    with pl.section_vector():
        length = x.shape[0]
        for first in pl.range(pl.get_block_idx() * PIECE, length, pl.get_block_num() * PIECE):
            count = pl.min(PIECE, length - first)
            x_tile, out_tile = x_tiles.next(), out_tiles.next()
            pl.set_validshape(x_tile, [1, count])
            pl.set_validshape(out_tile, [1, count])
            pl.load(x_tile, x, [first])
            gelu_piece(x_tile, out_tile, count)
            pl.store(out, out_tile, [first])


def gelu(x):
    flat = x.contiguous().view(-1)
    out = torch.empty_like(flat)
    gelu_kernel[None, 8](flat, out)
    return out.view(x.shape)


def main():
    torch.manual_seed(0)
    for shape in [(37, 1000), (3, 5), (2, PIECE)]:
        x = 10 * torch.randn(shape, device="npu:0")
        torch.testing.assert_close(gelu(x), torch.nn.functional.gelu(x, approximate="tanh"))
    print("gelu matches torch")


if __name__ == "__main__":
    main()
