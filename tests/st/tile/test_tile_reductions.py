"""Reductions and broadcasts. `dim` names the axis that is kept."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.tiles import FLOATS, INTS, NUMBERS, Call, Operand, blank, check_calls, sample

NATIVE = [dtype for dtype in NUMBERS if dtype.itemsize < 8]
SHAPE, VALID = (6, 288), (5, 263)
WINDOW = np.s_[:5, :263]


def reduction(operation, reference, a, dim, dtype=None, **options):
    expected = reference(a[WINDOW], axis=1 - dim, keepdims=True).astype(dtype or a.dtype)
    out = blank((1, 288) if dim else (32, 1), expected.dtype)
    options = options or {"dim": dim}
    return Call(expected, operation, out, Operand(a, VALID), blank((1, 32), a.dtype), **options)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_reductions_cover_the_valid_shape(dtype):
    a = sample(SHAPE, dtype)
    exact = a if dtype in INTS else sample(SHAPE, "i1", 0, -7, 7).astype(dtype)  # so that order plays no part
    factors = np.where(sample(SHAPE, "u1", 1) < 8, 2, np.sign(sample(SHAPE, "i1") | 1)).astype(dtype)
    by_row = dtype.name in ("int16", "int32", "float16", "float32")
    calls = [reduction(pl.sum, np.sum, exact, dim) for dim in (0, 1) if dim or by_row or dtype.itemsize == 8]
    for dim in (0, 1) if by_row or dtype.itemsize in (1, 8) else (1,):
        calls += [reduction(pl.maximum, np.max, a, dim), reduction(pl.minimum, np.min, a, dim)]
    if dtype.itemsize in (2, 4):
        calls += [reduction(pl.prod, np.prod, factors, dim) for dim in (0, 1) if dim or by_row]
    for dim in (0, 1) if dtype in FLOATS else (1,) * (dtype.itemsize < 8):
        calls += [reduction(pl.argmax, np.argmax, exact, dim, "i4"), reduction(pl.argmin, np.argmin, exact, dim, "u4")]
    check_calls(*calls)


def tree(values):
    return values[:, 0] if values.shape[1] == 1 else tree(values[:, ::2] + values[:, 1::2])


def test_a_row_sum_is_a_tree_in_each_register_and_then_goes_left_to_right():
    a = sample((16, 384), "f2", 0, 0, 100)
    expected = tree(a[:, :128]) + tree(a[:, 128:256]) + tree(a[:, 256:])
    assert (expected != a.astype("f8").sum(axis=1).astype("f2")).any()
    check_calls(Call(expected[:, None], pl.sum, blank((16, 1), "f2"), a, a))


def test_a_column_sum_gives_what_the_manual_prints_from_a_device():
    a = (-8 + 0.25 * np.arange(64 * 128)).astype("f2").reshape(64, 128)
    printed = np.array([[63904, 63904, 63904, 64160, 64160, 64160, 64192, 64192]])
    check_calls(Call(printed, pl.sum, blank((1, 128), "f2"), Operand(a, (64, 8)), a, dim=1))


def test_a_row_result_may_be_the_first_column_of_a_row_major_tile_and_a_nan_wins():
    a = sample((4, 64), "f4")
    a[2, 9] = np.nan
    check_calls(
        Call(a.max(axis=1, keepdims=True), pl.maximum, blank((4, 8), "f4"), a, a, dim=0),
        Call(a[:2].argmax(axis=1, keepdims=True), pl.argmax, blank((4, 8), "i4"), Operand(a, (2, 64))),
    )


@pytest.mark.parametrize("dtype", NATIVE, ids=str)
def test_broadcasts_combine_each_row_or_column_with_one_value(dtype):
    a, calls = sample((6, 96), dtype, 0, 1, 99), []
    lines = [sample((32, 1), dtype, 1, 1, 9), sample((1, 96), dtype, 2, 1, 9)]
    pairs = [
        (pl.expand_add, np.add),
        (pl.expand_sub, np.subtract),
        (pl.expand_mul, np.multiply),
        (pl.expand_max, np.maximum),
        (pl.expand_min, np.minimum),
    ]
    pairs.append((pl.expand_div, np.floor_divide if dtype in INTS else np.divide))
    for dim, line in enumerate(lines):
        for operation, reference in pairs:
            out, source = blank(a.shape, dtype, (5, 71)), Operand(a, (5, 71))
            calls.append(Call(reference(a, line[:6])[:5, :71], operation, out, source, line, dim=dim))
        repeat = (pl.row_expand, pl.col_expand)[dim]
        calls.append(Call(np.broadcast_to(line[:6], a.shape)[:5, :71], repeat, blank(a.shape, dtype, (5, 71)), line))
    blocks = sample((6, 32 // dtype.itemsize), dtype, 3, 1, 9)
    check_calls(*calls, Call(a - np.tile(blocks, 3 * dtype.itemsize), pl.expand_sub, blank(a.shape, dtype), a, blocks))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_expdif_is_the_exponential_of_the_rounded_difference(dtype):
    a, lines = sample((16, 96), dtype, 0, -4, 4), [sample((16, 1), dtype, 1, -4, 4), sample((1, 96), dtype, 2, -4, 4)]
    calls = [
        Call(np.exp((a - line).astype("f8")), pl.expand_expdif, blank(a.shape, dtype), a, line, dim=dim)
        for dim, line in enumerate(lines)
    ]
    check_calls(*calls, compare=np.testing.assert_array_max_ulp)


@pytest.mark.parametrize(("prefix", "axis"), [("row", 1), ("col", 0)])
def test_each_name_with_an_axis_in_it_means_its_operation(prefix, axis):
    a = sample((8, 16), "f4", 0, 1, 3).round()  # small whole numbers, so that any order of operations is exact
    line = a.sum(axis, keepdims=True) % 2 + 1
    folds = {"sum": np.sum, "max": np.max, "min": np.min, "prod": np.prod}
    pairs = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
    pairs |= {"max": np.maximum, "min": np.minimum}

    def named(name, expected, other, dtype="f4", **options):
        return Call(expected, getattr(pl, f"{prefix}_{name}"), blank(expected.shape, dtype), a, other, **options)

    check_calls(
        *[named(name, fold(a, axis, keepdims=True), a) for name, fold in folds.items()],
        *[named("reduce", fold(a, axis, keepdims=True), a, op_type=n) for n, fold in enumerate(folds.values())],
        *[named(name, getattr(np, name)(a, axis, keepdims=True), a, "i4") for name in ("argmax", "argmin")],
    )
    check_calls(
        *[named(f"expand_{name}", pair(a, line), line) for name, pair in pairs.items()],
        *[named("expand_binop", pair(a, line), line, op_type=n) for n, pair in enumerate(pairs.values())],
    )


def test_the_names_of_upstreams_backend_work_too():
    a, column, row = sample((8, 16), "i4", 0, -99, 99), sample((8, 1), "i4", 1, 1, 9), sample((1, 16), "i4", 2, 1, 9)
    mask = np.packbits(a > 0, axis=1, bitorder="little")
    check_calls(
        Call(a.sum(1, keepdims=True), pl.row_sum, blank((8, 1), "i4"), a, a),
        Call(a.max(0, keepdims=True), pl.col_max, blank((1, 16), "i4"), a, a),
        Call(a.min(1, keepdims=True), pl.row_reduce, blank((8, 1), "i4"), a, a, op_type=2),
        Call(a - column, pl.row_expand_sub, blank(a.shape, "i4"), a, column),
        Call(a * row, pl.col_expand_binop, blank(a.shape, "i4"), a, row, op_type=2),
        Call(a, pl.ub_copy, blank(a.shape, "i4"), a),
        Call(a * 3, pl.muls, blank(a.shape, "i4"), a, 3),
        Call(mask, pl.cmps, Operand(np.zeros((8, 32), "u1")), a, 0, cmp_mode=4),
        Call(np.where(a > 0, a, 5), pl.sels, blank(a.shape, "i4"), np.pad(mask, [(0, 0), (0, 30)]), a, a, 5),
    )
