"""Runs many cases that only move bits in one kernel."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import Bytes, run_vf

WIDTHS = [pl.DT_INT8, pl.DT_FP16, pl.DT_FP32, pl.DT_INT64]
"""One dtype of each size."""
UNTOUCHED = 0xA5


def bits_of(dtype):
    return np.dtype(f"u{dtype.size}")


def noise(dtype, registers=1, seed=0):
    return np.random.default_rng(seed).integers(0, 256, 256 * registers, np.uint8).view(bits_of(dtype))


def untouched(dtype, registers=1):
    return np.full(256 * registers, UNTOUCHED, np.uint8).view(bits_of(dtype))


def run_bits(function, dtype, *inputs, registers=1, **options):
    """`function(*input tiles, output tile)`, on tiles of `dtype`. It returns one row for each register of output."""
    tiles = [Bytes(x.view(np.uint8), dtype) if x.dtype == bits_of(dtype) else x for x in inputs]
    out = Bytes(untouched(dtype, registers).view(np.uint8), dtype)
    return run_vf(function, *tiles, out=out, **options).view(bits_of(dtype)).reshape(registers, -1)


@pl.vector_function
def put(out, dtype, *registers):
    """Store whole registers one after another in a tile of `dtype`."""
    every = vf.create_mask(dtype=pl.DT_UINT8)
    [vf.store_align(out, register, every, n * 256 // dtype.size) for n, register in enumerate(registers)]


def run_masks(function, count, *inputs, **options):
    """The 256 bits of each mask that `function` hands to `put_masks`."""
    out = run_vf(function, *inputs, out=np.zeros(32 * count, np.uint8), **options)
    return np.unpackbits(out, bitorder="little").reshape(count, 256)


@pl.vector_function
def put_masks(out, *masks):
    [vf.store_align(out, mask, 32 * n) for n, mask in enumerate(masks)]
