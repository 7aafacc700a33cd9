"""What CTRL bits 48 and 50 govern besides a register's conversions and arithmetic."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import DTYPES, assert_same, launch, run_vf

F16, F32, U8 = pl.DT_FP16, pl.DT_FP32, pl.DT_UINT8
Space = pl.MemorySpace


def saturate():
    pl.set_ctrl_spr(48, 48, 0)


def largest(dtype):
    return float(finfo(dtype).max)


@pytest.mark.parametrize(
    ("dtype", "bit_48", "expected"), [(np.float16, 0, 65504), (np.float16, 1, np.inf), (np.float32, 0, np.inf)]
)
def test_an_atomic_add_saturates_only_fp16_and_only_under_bit_48(dtype, bit_48, expected):
    element = DTYPES[np.dtype(dtype)]

    @pl.jit
    def double(x: pl.Tensor[[32], element]):
        tile = pl.make_tile(pl.TileType([1, 32], element))
        with pl.section_vector():
            pl.set_ctrl_spr(48, 48, bit_48)
            pl.load(tile, x, [0])
            pl.store(x, tile, [0], atomic=pl.AtomicType.AtomicAdd)

    signs = np.resize([1, -1], 32)
    x = (signs * largest(dtype)).astype(dtype)
    launch(double, x)

    assert_same(x, signs * expected)


@pytest.mark.parametrize("source", [np.float32, np.float16])
def test_bit_50_keeps_no_nan_in_hif8(source):
    def keep_nan():
        saturate()
        pl.set_ctrl_spr(50, 50, 1)

    @pl.vector_function
    def narrow(src, dst):
        every = vf.create_mask(dtype=U8)
        narrowed = vf.astype(vf.load_align(src, 0), every, dtype=pl.DT_HF8)
        vf.store_align(dst, vf.bit_cast(narrowed, dtype=U8), every)

    x = np.full(256 // np.dtype(source).itemsize, np.nan, source)

    assert_same(run_vf(narrow, x, out=np.ones(256, np.uint8), setup=keep_nan), 0)


@pytest.mark.parametrize(("dtype", "saturates"), [(np.float16, True), (bfloat16, True), (np.float32, False)])
def test_truncate_saturates_all_but_fp32_under_bit_48(dtype, saturates):
    @pl.vector_function
    def truncate(src, dst):
        every = vf.create_mask(dtype=U8)
        vf.store_align(dst, vf.truncate(vf.load_align(src, 0), every), every)

    x = np.resize([np.inf, -np.inf, np.nan, 2], 256 // np.dtype(dtype).itemsize).astype(dtype)
    saturated = np.resize([largest(dtype), -largest(dtype), 0, 2], len(x))

    assert_same(run_vf(truncate, x, setup=saturate), saturated if saturates else x)


@pytest.mark.parametrize(
    ("x", "dtype", "bit_48", "expected"),
    [
        (np.float32([1e6, -np.inf, np.nan]), np.float16, 0, [65504, -65504, 0]),
        (np.float32([1e6, -np.inf, np.nan]), np.float16, 1, [np.inf, -np.inf, np.nan]),
        (np.float32([np.inf, 1, np.nan]), bfloat16, 0, [largest(bfloat16), 1, 0]),
        (np.int32([2**31 - 1, -(2**31), 65519]), np.float16, 1, [np.inf, -np.inf, 65504]),
    ],
)
def test_a_thread_s_cast_follows_bit_48(x, dtype, bit_48, expected):
    source, target = DTYPES[x.dtype], DTYPES[np.dtype(dtype)]

    @pl.vector_function(mode="simt", max_threads=32)
    def narrow(x, out):
        for i in pl.range(3):
            out[i] = pl.simt.cast(x[i], target)

    @pl.jit
    def kernel(x: pl.Tensor[[3], source], out: pl.Tensor[[3], target]):
        with pl.section_vector():
            pl.set_ctrl_spr(48, 48, bit_48)
            narrow[1](x, out)

    out = np.ones(3, dtype)
    launch(kernel, x, out)

    assert_same(out, expected)


def repeated_product(a, b, result, times, bit_48=1):
    """The first element of `times * a @ b`, for matrices that are full of `a` and of `b`."""
    source, depth = DTYPES[a.dtype], 1024 // a.itemsize
    out = np.zeros((32, 32), result)
    total = DTYPES[out.dtype]

    def tile(shape, dtype, space):
        return pl.make_tile(pl.TileType(shape=shape, dtype=dtype, target_memory=space))

    @pl.jit
    def kernel(a: pl.Tensor[[32, depth], source], b: pl.Tensor[[depth, 32], source], out: pl.Tensor[[32, 32], total]):
        a1, b1 = tile([32, depth], source, Space.Mat), tile([depth, 32], source, Space.Mat)
        a0, b0 = tile([32, depth], source, Space.Left), tile([depth, 32], source, Space.Right)
        acc = tile([32, 32], total, Space.Acc)
        with pl.section_cube():
            pl.set_ctrl_spr(48, 48, bit_48)
            pl.load(a1, a, [0, 0])
            pl.load(b1, b, [0, 0])
            pl.move(a0, a1)
            pl.move(b0, b1)
            pl.matmul(acc, a0, b0)
            for _ in pl.range(times - 1):
                pl.matmul_acc(acc, acc, a0, b0)
            pl.store(out, acc, [0, 0])

    launch(kernel, np.full((32, depth), a), np.full((depth, 32), b), out)
    return out[0, 0]


@pytest.mark.parametrize(("b", "expected"), [(127, 2**31 - 1), (-128, -(2**31))])
def test_an_int8_matmul_always_saturates(b, expected):
    assert repeated_product(np.int8(127), np.int8(b), np.int32, times=256) == expected


@pytest.mark.parametrize(("bit_48", "expected"), [(0, -largest(np.float32)), (1, -np.inf)])
def test_a_float_matmul_saturates_under_bit_48(bit_48, expected):
    assert repeated_product(np.float32(1e30), np.float32(-1e30), np.float32, times=1, bit_48=bit_48) == expected
