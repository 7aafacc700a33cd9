"""Kernels for on_cpu.cpp and on_npu.cpp, with every kind of parameter and of finding."""

from dataclasses import dataclass

import pypto_pro.language as pl
from pypto_pro.runtime.tilingkey import TilingKeyField

ROW = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]


@dataclass
class Tiling:
    negate: bool
    rows: int
    offsets: "float[3]"


class Key:
    Square = TilingKeyField(bits=1, values=[0, 1])
    Factor = TilingKeyField(bits=2, values=[10, -7])

    def is_valid(self, key):
        return key != (1, 10)


@pl.jit(tiling_key=Key)
def scale(x: Rows, out: Rows, tiling: Tiling):
    tile = pl.make_tile(ROW)
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx(), tiling.rows, pl.get_block_num()):
            pl.load(tile, x, [row, 0])
            if Square:  # noqa: F821
                pl.mul(tile, tile, tile)
            pl.mul(tile, tile, float(Factor))  # noqa: F821
            if tiling.negate:
                pl.neg(tile, tile)
            pl.add(tile, tile, tiling.offsets[2])
            pl.store(out, tile, [row, 0])


@pl.jit
def new(seen: pl.Ptr[pl.DT_INT64], char: pl.DT_INT8, launch: pl.DT_FP32, 大: pl.DT_UINT64, absent: Rows):
    """Its names are a keyword, one of ours and no ASCII."""
    with pl.section_vector():
        out = pl.make_tensor(seen, [4])
        out[0], out[1], out[2], out[3] = char, launch * 4, 大, absent.shape[0]
        pl.printf('say "%d"\\\n', char)


@pl.jit
def careless(out: pl.Tensor[[pl.DYNAMIC], pl.DT_INT32], divisor: pl.DT_INT32):
    with pl.section_vector():
        out[2] = 6 // divisor  # "quoted" \ */ ??/
        out[3] = 4  # pypto: ignore[outside-tensor]


@pl.jit
def together(n: pl.DT_INT32):
    with pl.section_vector():
        pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)


@pl.jit
def last_box(x: pl.Tensor[[pl.DYNAMIC, 9], pl.DT_FP32, pl.NZ]):
    with pl.section_vector():
        box = pl.make_tile(pl.TileType([16, 8], pl.DT_FP32, layout=pl.NZ))
        pl.load(box, x, [0, 0])
        pl.store(x, box, [0, 8])
