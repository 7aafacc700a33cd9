"""Loads along three axes, hints for the L2 cache, and the dtypes that an accumulator is stored in."""

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from tests.cube import (
    ACC,
    LEFT,
    MAT,
    RIGHT,
    SCALING,
    build,
    exact_product,
    loaded,
    moved,
    product,
    run,
    tile,
    whole_numbers,
)
from tests.support import cpu_only, error_of, launch, underlined, warnings_of

Load, Store = pl.TLoadL2Hint, pl.TStoreL2Hint
Heads = pl.Tensor[[pl.DYNAMIC, 2, pl.DYNAMIC, 24], pl.DT_FP16]
Square = pl.Tensor[[32, 32], pl.DT_FP32]


@pl.jit
def gram(x: Heads, out: Square, first: pl.DT_INT64, rows: pl.DT_INT64):
    """`m @ m.T`, for some rows `m` of the second head."""
    with pl.section_cube():
        a = tile([32, 32], pl.DT_FP16, MAT, [rows, 24])
        b = tile([32, 32], pl.DT_FP16, MAT, [24, rows], layout=pl.ZN)
        pl.load(a, x, [first, 1, 0, 0], order=[0, 2, 3])
        pl.load(b, x, [first, 1, 0, 0], order=[3, 2, 0])
        acc = tile([32, 32], pl.DT_FP32, ACC, [rows, rows], compact=1)
        pl.matmul(acc, moved(a, LEFT), moved(b, RIGHT))
        pl.store(out, acc, [0, 0])


@pytest.mark.parametrize(("inner", "first", "rows"), [(4, 0, 32), (3, 2, 17), (1, 1, 9), (40, 9, 32), (5, 8, 10)])
def test_two_axes_merge_into_the_rows_or_the_columns_of_a_tile(inner, first, rows):
    x, out = whole_numbers((10, 2, inner, 24), np.float16), np.zeros((32, 32), np.float32)
    launch(gram, x, out, first, rows)

    merged = x[first:, 1].reshape(-1, 24)[:rows]
    np.testing.assert_array_equal(out[:rows, :rows], exact_product(merged, merged.T))


@cpu_only
def test_merged_rows_past_the_outer_axis_are_reported():
    x, out = whole_numbers((10, 2, 5, 24), np.float16), np.zeros((32, 32), np.float32)

    assert {found.kind for found in warnings_of(launch, gram, x, out, 8, 11)} & {"outside-tensor", "undefined-data"}


def test_a_merged_load_is_clipped_to_the_outer_axis():
    def body(x, b, out):
        with pl.section_cube():
            a = tile([32, 32], pl.DT_FP16, MAT)
            pl.load(a, x, [2, 1, 0, 0], order=[0, 2, 3], clip=True)
            acc = tile([32, 32], pl.DT_FP32, ACC, [a.valid_shape[0], 32], compact=1)
            pl.matmul(acc, moved(a, LEFT), moved(loaded(b, [32, 32]), RIGHT))
            pl.store(out, acc, [0, 0])

    x, b = whole_numbers((5, 2, 3, 24), np.float16), whole_numbers((24, 32), np.float16)
    out = np.zeros((9, 32), np.float32)
    run(body, x, b, out)

    np.testing.assert_array_equal(out, exact_product(x[2:, 1].reshape(9, 24), b))


@pytest.mark.parametrize(
    ("memory", "offsets", "options", "kind", "culprit"),
    [
        (MAT, [0, 0, 0, 0], {"order": [2, 0, 3]}, "bad-shape", "options"),
        (MAT, [0, 0, 0, 0], {"order": [0, 1, 2]}, "bad-shape", "options"),
        (MAT, [0, 0, 1, 0], {"order": [0, 2, 3]}, "bad-value", "offsets"),
        (MAT, [0, 0, 0, 0], {"order": [3, 2, 0]}, "bad-layout", "target"),
        (pl.MemorySpace.Vec, [0, 0, 0, 0], {"order": [0, 2, 3]}, "wrong-place", "target"),
        (MAT, [0, 0, 0, 0], {"l2_cache_mode": Load.NotAllocDrop}, "unsupported-option", "options"),
        (MAT, [0, 0, 0, 0], {"l2_cache_mode": Store.NotAllocClean}, "wrong-type", "options"),
    ],
)
def test_a_load_that_the_chip_lacks_is_refused(memory, offsets, options, kind, culprit):
    def body(x):
        target = tile([16, 16], pl.DT_FP16, memory)
        pl.load(target, x, offsets, **options)

    found = error_of(build, body, np.zeros((4, 2, 4, 16), np.float16))

    assert (found.kind, underlined(found)) == (kind, culprit)


def test_hints_reach_the_instructions_and_change_no_value():
    def body(a, b, scales, rows, out):
        with pl.section_vector():
            row = tile([1, 32], pl.DT_FP32)
            pl.load_tile(row, rows, [0, 0], l2_cache_mode=Load.NotAllocDrop)
            pl.store_tile(rows, row, [1, 0], l2_cache_mode=Store.NotAllocClean)
        with pl.section_cube():
            words = moved(loaded(scales, [1, 64], layout=pl.ND), SCALING, compact=None)
            hint, final = Store.NormalPersistent, pl.STPhase.Final
            acc = product(a, b)
            pl.store(out, acc, [0, 0, 0], l2_cache_mode=hint)
            pl.store(out, acc, [1, 0, 0], l2_cache_mode=hint, scale=2.0)
            pl.store(out, acc, [2, 0, 0], l2_cache_mode=hint, scale=words)
            pl.store(out, acc, [3, 0, 0], l2_cache_mode=hint, relu_pre_mode=pl.ReluPreMode.NormalRelu)
            pl.store(out, product(a, b, pl.AccPhase.Final), [4, 0, 0], l2_cache_mode=hint, phase=final)

    a, b = whole_numbers((16, 32), np.float16), whole_numbers((32, 64), np.float16)
    scales = np.full((1, 64), np.float32(0.5).view(np.uint32), np.int64)
    rows, out = whole_numbers((2, 32), np.float32), np.zeros((5, 16, 64), np.float16)
    run(body, a, b, scales, rows, out)

    exact = exact_product(a, b)
    np.testing.assert_array_equal(out, [exact, exact * 2, exact / 2, np.maximum(exact, 0), exact])
    np.testing.assert_array_equal(rows[1], rows[0])
    text = build(body, a, b, scales, rows, out).source.text
    assert (text.count("TLOAD<TLoadL2Hint::"), text.count("TSTORE<TStoreL2Hint::")) == (1, 6)


@pytest.mark.parametrize("source", [np.float16, np.int8])
def test_an_accumulator_becomes_uint8_or_bf16(source):
    def body(a, b, unsigned, scaled, unscaled):
        acc = product(a, b)
        pl.store(unsigned, acc, [0, 0], scale=4.0)
        pl.store(scaled, acc, [0, 0], scale=0.25)
        pl.store(unscaled, acc, [0, 0])

    a, b = whole_numbers((16, 64), source, 9), whole_numbers((64, 32), source, 9)
    outputs = [np.zeros((16, 32), dtype) for dtype in (np.uint8, ml_dtypes.bfloat16, ml_dtypes.bfloat16)]
    run(body, a, b, *outputs)

    exact = exact_product(a, b)
    for output, expected in zip(outputs, [np.clip(exact * 4, 0, 255), exact / 4, exact], strict=True):
        np.testing.assert_array_equal(output, expected.astype(output.dtype))
