"""A kernel with no addresses and no mutex ids."""

import numpy as np

import pypto_pro.language as pl
from tests.support import launch

ROW = pl.TileType(shape=[1, 64], dtype=pl.DT_INT32)
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_INT32]


def test_tiles_without_addresses_keep_their_data_and_are_ordered_across_pipes():
    @pl.jit
    def kernel(x: Rows, out: Rows):
        with pl.section_vector():
            pinned = pl.make_tile_group(type=ROW, addrs=256, mutex_ids=[0]).current()
            rows, before = pl.make_tile_group(type=ROW, depth=2), pl.make_tile(ROW)
            pl.load(pinned, x, [0, 0])
            for i in pl.range(1, x.shape[0]):
                tile = rows.next()
                pl.load(tile, x, [i, 0])
                pl.load(before, x, [i - 1, 0])
                tile[0, 0] = before[0, 1] + pinned[0, 2]
                pl.store(out, tile, [i, 0])
            pl.store(out, pinned, [0, 0])

    x = np.arange(6 * 64, dtype=np.int32).reshape(6, 64)
    out, expected = np.zeros_like(x), x.copy()
    expected[1:, 0] = x[:-1, 1] + x[0, 2]

    launch(kernel, x, out)

    np.testing.assert_array_equal(out, expected)
