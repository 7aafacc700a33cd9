"""Inputs, and a kernel, for testing operations that work lane by lane."""

import itertools

import ml_dtypes
import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import DTYPES, assert_same, run_vf

BF16 = ml_dtypes.bfloat16
INT8S, INT16S = [np.int8, np.uint8], [np.int16, np.uint16]
INT32S, INT64S = [np.int32, np.uint32], [np.int64, np.uint64]
INTS = [*INT8S, *INT16S, *INT32S, *INT64S]
WIDE_INTS = INTS[2:]
FLOATS = [np.float16, np.float32]
NUMBERS = [*INTS, *FLOATS, BF16]


def lanes_of(dtype):
    return 256 // np.dtype(dtype).itemsize


def bits_of(array):
    return array.view(f"u{array.itemsize}")


def edges(dtype):
    if dtype in INTS:
        info = np.iinfo(dtype)
        middle = 2 ** (info.bits // 2)
        values = [0, 1, 2, 7, middle // 2, middle - 1, middle, info.max // 2 + 1, info.max - 1, info.max]
        return np.array(values + ([-1, -2, -middle, info.min + 1, info.min] if info.min else []), dtype)
    info = ml_dtypes.finfo(dtype)
    tiny = float(info.smallest_subnormal)
    sizes = [0, tiny, float(info.tiny) - tiny, float(info.tiny), 1, 1 + float(info.eps), 3, float(info.max), np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan]).astype(dtype)


def operands(dtype, count, rows=8):
    """`count` arrays with a register to a row: every combination of edge values, then random ones."""
    random, lanes = np.random.default_rng(count), lanes_of(dtype)
    combinations = np.array(list(itertools.product(edges(dtype), repeat=count)), dtype).T
    size = rows * lanes + -combinations.shape[1] % lanes
    noise = random.integers(0, 256, (count, size * 256 // lanes), np.uint8).view(dtype)
    if dtype in INTS:
        noise >>= random.integers(0, noise.itemsize * 8, noise.shape).astype(dtype)
    else:
        noise[:, ::2] = random.normal(0, 4, noise[:, ::2].shape).astype(dtype)
    return list(np.concatenate([combinations, noise], axis=1).reshape(count, -1, lanes))


def every_value(dtype):
    """All values of an 8- or 16-bit type; for a wider one, edge and random values."""
    size = np.dtype(dtype).itemsize
    if size > 2:
        return operands(dtype, 1, rows=64)[0]
    return np.arange(256**size).astype(f"u{size}").view(dtype).reshape(-1, lanes_of(dtype))


def wide(array):
    """In a type where a product or sum of two is exact, or near enough to be rounded once more."""
    return array.astype(object if array.dtype in INTS else np.float64)


def narrow(values, dtype):
    """Integers wrap, floats round."""
    values = np.asarray(values)
    if dtype in INTS and values.dtype == object:
        values = (values % 2**64).astype(np.uint64)
    return values.astype(dtype)


def flushed(array):
    return np.where(np.abs(array) < np.finfo(array.dtype).tiny, np.copysign(0, array), array).astype(array.dtype)


def maximum(a, b):
    """IEEE 754's, in which +0 is above -0."""
    return np.maximum(a, b) if a.dtype in INTS else np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


def minimum(a, b):
    return np.minimum(a, b) if a.dtype in INTS else -maximum(-a, -b)


def assert_near(actual, expected, steps=1):
    """Floats within some representable steps. Zeros, infinities and NaNs must be the same."""
    expected = np.broadcast_to(np.asarray(expected).astype(actual.dtype), actual.shape)
    distance = np.abs(bits_of(actual).astype(np.int64) - bits_of(expected).astype(np.int64))
    is_near = (distance <= steps) & np.isfinite(actual) & np.isfinite(expected) & (actual != 0) & (expected != 0)
    assert_same(np.where(is_near, expected, actual), expected)


def call(operation, *scalars, **options):
    """An operation, with what it takes besides its registers and its mask."""
    return operation, scalars, options


def run_lanes(calls, *inputs, setup=None):
    """Each call's result on the input registers, all from one kernel.

    Each also runs under a mask of every third lane, where it must give the same in those lanes and 0 in the others.
    """
    dtype, lanes = DTYPES[inputs[0].dtype], inputs[0].shape[-1]

    @pl.vector_function
    def compute(src, dst):
        every = vf.create_mask(dtype=dtype)
        thirds = vf.create_mask(pattern=pl.MaskPattern.M3, dtype=dtype)
        registers = [vf.load_align(src, n * lanes) for n in range(len(inputs))]
        [
            vf.store_align(dst, operation(*registers, *scalars, mask, **options), every, (2 * n + k) * lanes)
            for n, (operation, scalars, options) in enumerate(calls)
            for k, mask in enumerate([every, thirds])
        ]

    source = np.concatenate([np.atleast_2d(array) for array in inputs], axis=1)
    out = run_vf(compute, source, out=np.ones((len(source), 2 * len(calls) * lanes), source.dtype), setup=setup)
    whole, partial = out.reshape(len(source), len(calls), 2, lanes).transpose(2, 1, 0, 3)
    assert_same(partial, np.where(np.arange(lanes) % 3 == 0, whole, np.zeros_like(whole)))
    return whole.reshape(len(calls), *inputs[0].shape)


def check_lanes(cases, *inputs, setup=None):
    """`cases` pairs calls with the results that they must give, bit for bit."""
    results = run_lanes([case for case, _ in cases], *inputs, setup=setup)
    for ((operation, scalars, options), expected), result in zip(cases, results, strict=True):
        try:
            assert_same(result, narrow(expected, result.dtype))
        except AssertionError as error:
            raise AssertionError(f"vf.{operation.__name__} {scalars} {options}: {error}") from None


def split_results(out, lanes):
    """The registers that were stored side by side in each row."""
    return np.split(out, out.shape[-1] // lanes, axis=-1)
