"""exp(a - b), the inner step of a softmax: tiles come in, a vector function works on them, tiles go out."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

LANES = 64  # a register holds 64 FP32 values
TILE = 2048


@pl.vector_function
def exp_sub(a, b, out, count):
    for start in pl.range(0, count, LANES):
        lanes = vf.update_mask(count - start, dtype=pl.DT_FP32)
        x = vf.load_align(a, start)
        y = vf.load_align(b, start)
        result = vf.exp_sub(x, y, lanes)
        vf.store_align(out, result, lanes, start)


@pl.jit
def exp_sub_kernel(
    a: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32],
    b: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32],
    out: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32],
):
    # Two tiles of each, so that one is filled while the other is used. Their mutexes keep the pipes in step.
    # The other examples leave the addresses and the ids to the compiler.
    tile_type = pl.TileType(shape=[1, TILE], dtype=pl.DT_FP32)
    a_tiles = pl.make_tile_group(type=tile_type, addrs=0x0000, mutex_ids=[0, 1])
    b_tiles = pl.make_tile_group(type=tile_type, addrs=0x4000, mutex_ids=[2, 3])
    out_tiles = pl.make_tile_group(type=tile_type, addrs=0x8000, mutex_ids=[4, 5])

    with pl.section_vector():
        length = a.shape[0]
        for start in pl.range(pl.get_block_idx() * TILE, length, pl.get_block_num() * TILE):
            count = pl.min(TILE, length - start)
            a_tile = a_tiles.next()
            b_tile = b_tiles.next()
            out_tile = out_tiles.next()
            pl.set_validshape(a_tile, [1, count])
            pl.set_validshape(b_tile, [1, count])
            pl.set_validshape(out_tile, [1, count])

            pl.load(a_tile, a, [start])
            pl.load(b_tile, b, [start])
            exp_sub(a_tile, b_tile, out_tile, count)
            pl.store(out, out_tile, [start])


def main():
    torch.manual_seed(0)
    a = torch.randn(100_003, device="npu:0")
    b = torch.randn_like(a)
    out = torch.empty_like(a)

    exp_sub_kernel[None, 8](a, b, out)  # on the current stream, with 8 blocks

    torch.testing.assert_close(out, torch.exp(a - b))
    print("exp_sub matches torch")


if __name__ == "__main__":
    main()
