"""`vf.store_as` at any element."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import ir
from pypto_pro.language import vf
from tests.support import NUMPY, assert_same, compile_kernel, kernel_from, launch, run_vf

LANES = [pl.DT_INT8, pl.DT_FP16, pl.DT_FP32, pl.DT_INT64]
LENGTH = 352


@pytest.mark.parametrize("stored", [pl.DT_UINT8, pl.DT_BF16, pl.DT_INT32, pl.DT_INT64])
@pytest.mark.parametrize("lanes", LANES)
def test_a_store_at_any_element_converts_and_leaves_its_neighbours_alone(lanes, stored):
    @pl.jit
    def kernel(x: pl.Tensor[[LENGTH], lanes], y: pl.Tensor[[LENGTH], stored], start: pl.DT_INT64, count: pl.DT_INT64):
        with pl.section_vector():
            for src, dst in pl.stream(x, out=y, size=LENGTH):
                with pl.vector_scope():
                    for at in vf.lanes(dst, stored):
                        vf.store_as(dst, vf.full(111, dtype=stored), at)
                    for at in vf.lanes(count, lanes):
                        vf.store_as(dst, vf.load_as(src, at), start + at)

    x = (np.arange(LENGTH) % 101).astype(NUMPY[lanes])

    for start, count in [(0, 300), (1, 351), (31, 257), (37, 128), (351, 1), (5, 0)]:
        y = np.zeros(LENGTH, NUMPY[stored])

        launch(kernel, x, y, start, count)

        assert_same(y, np.pad(x[:count], (start, LENGTH - start - count), constant_values=111))


def test_it_takes_any_mask_and_is_ordered_with_the_loads_around_it():
    @pl.vector_function
    def shift(src, dst):
        x = vf.load_as(src, 0)
        vf.store_as(src, -x, 3, x % 3 == 0)
        for at in vf.lanes(src, pl.DT_INT32):
            vf.store_as(dst, vf.load_as(src, at), at)

    x = np.arange(128, dtype=np.int32)
    expected = x.copy()
    expected[3:67:3] = -x[:64:3]

    assert_same(run_vf(shift, x), expected)


def test_it_reaches_further_into_a_tile_than_a_16_bit_index_does():
    @pl.jit
    def kernel(y: pl.Tensor[[200_000], pl.DT_INT8]):
        with pl.section_vector():
            for dst in pl.stream(out=y, size=200_000, depth=1):
                with pl.vector_scope():
                    for at in vf.lanes(dst, pl.DT_INT8):
                        vf.store_as(dst, vf.full(0, dtype=pl.DT_INT8), at)
                    vf.store_as(dst, vf.full(7, dtype=pl.DT_INT8), 150_001)

    y = np.ones(200_000, np.int8)

    launch(kernel, y)

    assert np.flatnonzero(y).tolist() == list(range(150_001, 150_257))


@pytest.mark.parametrize(("offset", "is_aligned"), [("at + n * 8", True), ("at + n", False)])
def test_only_an_offset_that_may_be_unaligned_scatters_and_the_trips_need_no_barrier(tmp_path, offset, is_aligned):
    body = f"""with pl.vector_scope():
    for at in vf.lanes(128):
        vf.store_as(tile, vf.full(1.0), {offset})"""

    (function,) = compile_kernel(kernel_from(tmp_path, body)).ir.functions

    operations = {call.op for call in ir.calls(function.body)}
    assert ("vf._store_one" in operations) == is_aligned and "vf.mem_bar" not in operations
