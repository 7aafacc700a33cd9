import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.layouts import WIDTHS, noise, put_masks, run_masks
from tests.support import assert_same

BYTES = noise(pl.DT_UINT8)
BITS = np.unpackbits(BYTES, bitorder="little")
A, B = BITS[:256], BITS[256:512]


def spread(lanes, size):
    """One bit for each lane, at its first byte."""
    return np.kron(lanes, np.arange(size) == 0)


@pytest.mark.parametrize("dtype", [*WIDTHS, pl.DT_FP8E5M2])
def test_patterns_and_counts_select_lanes(dtype):
    counts = [0, 3, 20, 128, 1000, 0xFFFFFFFF]

    @pl.vector_function
    def make(_, out):
        [put_masks(out + 32 * n, vf.create_mask(pattern=p, dtype=dtype)) for n, p in enumerate(list(pl.MaskPattern))]
        put_masks(out + 32 * 15, *[vf.update_mask(count, dtype=dtype) for count in counts])

    i = np.arange(256 // dtype.size)
    prefixes = [i < n for n in (256, 0, 1, 2, 3, 4, 8, 16, 32, 64, 128)]
    expected = [*prefixes, i % 3 == 0, i % 4 == 0, i < len(i) / 2, i < len(i) / 4, *(i < n for n in counts)]
    assert_same(run_masks(make, len(expected), BYTES), [spread(lanes, dtype.size) for lanes in expected])


def test_a_mask_comes_from_the_bits_of_a_register_or_of_the_special_register():
    def setup():
        pl.set_mask_norm()
        pl.set_vec_mask(0x8000000000000001, 0xF05)

    @pl.vector_function
    def make(src, out):
        halves, words = vf.load_align(src, dtype=pl.DT_UINT16), vf.load_align(src, dtype=pl.DT_FP32)
        chunks = vf.mask_gen_with_reg_tensor(halves, offset=15), vf.mask_gen_with_reg_tensor(words, offset=1)
        put_masks(out, *chunks, vf.get_mask_spr(), vf.get_mask_spr(width=pl.MaskWidth.B16))

    special = np.isin(np.arange(128), [0, 2, 8, 9, 10, 11, 64, 127])
    expected = [BITS[-128:].repeat(2), BITS[64:128].repeat(4), special[:64].repeat(4), special.repeat(2)]
    assert_same(run_masks(make, 4, BYTES, setup=setup), expected)


def test_reset_mask_sets_every_bit_and_the_count_mode_is_ctrl_bit_56():
    def setup():
        pl.set_vec_mask(0, 0)
        pl.set_mask_count()
        if pl.get_ctrl_spr(56, 56):
            pl.set_mask_norm()
            if not pl.get_ctrl_spr(56, 56):
                pl.reset_mask()

    @pl.vector_function
    def make(_, out):
        put_masks(out, vf.get_mask_spr(width=pl.MaskWidth.B16))

    assert_same(run_masks(make, 1, BYTES, setup=setup), 1)


def test_masks_move_pack_and_interleave_bit_by_bit():
    @pl.vector_function
    def shuffle(src, out):
        a, b = vf.load_align(src, is_reg=False), vf.load_align(src, 32, is_reg=False)
        put_masks(out, vf.move(a), vf.move(a, b), vf.move_acc(a, vf.create_mask(dtype=pl.DT_INT8), b))
        put_masks(out + 96, *[resize(a, part=part) for resize in (vf.pack, vf.unpack) for part in list(pl.PackPart)])
        [
            put_masks(out + 224 + 128 * n, *vf.interleave(a, b, dtype=dtype), *vf.de_interleave(a, b, dtype=dtype))
            for n, dtype in enumerate(WIDTHS[:3])
        ]

    expected = [A, A & B, A | B, np.pad(A[::2], (0, 128)), np.pad(A[::2], (128, 0)), *spread(A, 2).reshape(2, -1)]
    for size in (1, 2, 4):
        expected += [*BITS[:512].reshape(2, -1, size).swapaxes(0, 1).reshape(2, -1)]
        expected += [*BITS[:512].reshape(-1, 2, size).swapaxes(0, 1).reshape(2, -1)]
    assert_same(run_masks(shuffle, len(expected), BYTES), expected)


def test_masks_load_and_store_with_each_distribution_and_addressing():
    @pl.vector_function
    def copy(src, out):
        up = vf.create_mask()
        up = vf.load_align(src, 16, dist=pl.LoadDist.US)
        down = vf.load_align(src, 64, dist=pl.LoadDist.DS)
        put_masks(out, up, vf.move(vf.create_mask(dtype=pl.DT_INT8), down))
        vf.store_align(out, up, 64, dist=pl.StoreDist.PACK)
        for i in pl.range(2):
            vf.store_align(out + 96, vf.load_align(src, 32, is_reg=False, post_update=True), 32, post_update=True)
            at = vf.create_addr_reg(i, 8)
            vf.store_align(out + 160, vf.load_align(src, at, is_reg=False), at)

    expected = [BITS[128:256].repeat(2), BITS[512:1024:2], np.pad(BITS[128:256], (0, 128)), A, B, A, B]
    assert_same(run_masks(copy, 7, BYTES), expected)
