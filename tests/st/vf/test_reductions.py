import functools

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import (
    FLOATS,
    INT64S,
    INTS,
    WIDE_INTS,
    bits_of,
    lanes_of,
    maximum,
    minimum,
    operands,
)
from tests.support import DTYPES, assert_same, run_vf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy, on overflow and NaN


def reduce_rows(operation, a, active, result_dtype=None, **options):
    """The operation on each row of `a`, under the same row of `active`."""
    result_dtype = np.dtype(result_dtype or a.dtype)

    @pl.vector_function
    def reduce(src, flags, dst):
        preg = vf.ne(vf.load_align(flags, 0), 0, vf.create_mask(dtype=DTYPES[a.dtype]))
        reg = vf.load_align(src, 0)
        reg = operation(reg, preg, **options)
        vf.store_align(dst, reg, vf.create_mask(dtype=DTYPES[result_dtype]))

    return run_vf(reduce, a, active.astype(a.dtype), out=np.ones((len(a), lanes_of(result_dtype)), result_dtype))


def rows_and_masks(dtype):
    """Full, partial and empty masks, over edge values, random ones, and a few small ones that repeat."""
    random = np.random.default_rng(0)
    mixed = np.vstack(operands(dtype, 2))
    repeating = random.integers(-2, 3, mixed.shape) << (32 if dtype in INT64S else 0)
    a = np.vstack([mixed, repeating.astype(dtype), (random.normal(0, 9, mixed.shape)).astype(np.int64).astype(dtype)])
    if dtype in FLOATS:
        a = np.vstack([a, random.normal(0, 9, mixed.shape).astype(dtype)])
    a = np.repeat(a, 3, axis=0)
    return a, random.random(a.shape) < np.resize([1, 0.5, 0.05], (len(a), 1))


def tree_sum(groups):
    while groups.shape[-1] > 1:
        groups = groups[..., ::2] + groups[..., 1::2]
    return groups[..., 0]


def padded(values, lanes):
    return np.pad(values, ((0, 0), (0, lanes - values.shape[1])))


SHAPES = [(dtype, blocks) for dtype in (*WIDE_INTS, *FLOATS) for blocks in (1, 8) if blocks == 1 or dtype not in INT64S]


@pytest.mark.parametrize(("dtype", "blocks"), SHAPES)
def test_reduce_sum_adds_neighbours_in_a_tree_and_widens_16_bit_integers(dtype, blocks):
    a, active = rows_and_masks(dtype)
    result_dtype = {np.int16: np.int32, np.uint16: np.uint32}.get(dtype, dtype)

    out = reduce_rows(vf.reduce_sum, a, active, result_dtype, datablock=blocks == 8)

    terms = np.where(active, a, dtype(0)).astype(result_dtype)
    assert_same(out, padded(tree_sum(terms.reshape(len(a), blocks, -1)), out.shape[1]))


@pytest.mark.parametrize(("operation", "better"), [(vf.reduce_max, maximum), (vf.reduce_min, minimum)])
@pytest.mark.parametrize(("dtype", "blocks"), SHAPES)
def test_an_extreme_comes_with_its_first_index_unless_taken_by_block(operation, better, dtype, blocks):
    a, active = rows_and_masks(dtype)
    limits = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype in INTS else (-np.inf, np.inf)
    worst = dtype(limits[better is minimum])

    out = reduce_rows(operation, a, active, datablock=blocks == 8)

    seen = np.where(active, a, worst)
    best = functools.reduce(better, seen.reshape(len(a), blocks, -1).transpose(2, 0, 1))
    assert_same(out[:, :blocks], best)
    assert_same(bits_of(out[:, max(blocks, 2) :]), 0)
    if blocks == 1:
        index = np.argmax((bits_of(seen) == bits_of(best)) | (seen != seen), axis=1)
        is_defined = best[:, 0] != worst  # otherwise an inactive lane ties
        assert_same(bits_of(out)[is_defined, 1], index[is_defined])


@pytest.mark.parametrize("dtype", FLOATS)
def test_pair_reduce_sum_packs_the_sums_of_neighbours_into_the_lower_half(dtype):
    a, active = rows_and_masks(dtype)

    out = reduce_rows(vf.pair_reduce_sum, a, active)

    terms = np.where(active, a, dtype(0))
    assert_same(out, padded(terms[:, ::2] + terms[:, 1::2], a.shape[1]))


@pytest.mark.parametrize("bin_type", [None, pl.BinType.BIN1])
@pytest.mark.parametrize("hist_type", [None, pl.HistType.FREQUENCY])
def test_histograms_add_the_counts_of_the_active_bytes(bin_type, hist_type):
    @pl.vector_function
    def count(src, start, dst):
        some, every = vf.update_mask(201, dtype=pl.DT_UINT8), vf.create_mask(dtype=pl.DT_UINT16)
        data = vf.load_align(src, 0)
        bins = vf.load_align(start, 0)
        once = vf.histogram_acc(bins, data, some, bin_type=bin_type, hist_type=hist_type)
        for _ in pl.range(2):
            bins = vf.histograms(data, some, bin_type=bin_type, hist_type=hist_type)
        vf.store_align(dst, once, every)
        vf.store_align(dst, bins, every, 128)

    data, start = np.random.default_rng(0).integers(0, 256, 256, np.uint8), np.arange(128, dtype=np.uint16)
    out = run_vf(count, data, start, out=np.tile(start, 2))

    counts = np.bincount(data[:201], minlength=256)
    counts = (counts if hist_type else counts.cumsum()).reshape(2, 128)[int(bin_type is not None)]
    assert_same(out, np.hstack([start + counts, start + 2 * counts]))
