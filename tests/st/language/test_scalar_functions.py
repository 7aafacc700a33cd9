"""Rounding and magnitudes of scalars, and the statements that change no value."""

import math

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import assert_same, compile_kernel, error_of, kernel_from, launch, underlined

Floats = pl.Tensor[[pl.DYNAMIC, 3], pl.DT_FP32]


def test_floats_round_as_in_numpy():
    @pl.jit
    def rounded(x: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32], out: Floats):
        for i in pl.range(x.shape[0]):
            out[i, 0], out[i, 1], out[i, 2] = pl.floor(x[i]), pl.ceil(x[i]), pl.scalar_abs(x[i])

    edges = [0.0, 0.3, 1.5, 7.0, 8388607.5, 3e38, 1e-45, math.inf]
    x = np.array([*edges, *(-edge for edge in edges), math.nan], np.float32)
    out = np.zeros((len(x), 3), np.float32)
    launch(rounded, x, out)

    assert_same(out, np.stack([np.floor(x), np.ceil(x), np.abs(x)], axis=1))


@pytest.mark.parametrize(
    ("dtype", "numpy", "pairs"),
    [
        (pl.DT_INT32, np.int32, [(9, 4), (-9, 4), (9, -4), (-9, -4), (8, 4), (0, 3), (-(2**31), 3), (2**31 - 1, 2)]),
        (pl.DT_UINT64, np.uint64, [(9, 4), (0, 3), (2**64 - 1, 2), (1, 2**64 - 1)]),
        (pl.DT_FP32, np.float32, [(7.5, 2.0), (-7.5, 2.0), (6.0, -2.0), (0.5, -2.0)]),
    ],
)
def test_ceildiv_rounds_the_exact_quotient_up(dtype, numpy, pairs):
    @pl.jit
    def divide(x: pl.Tensor[[pl.DYNAMIC, 2], dtype], out: pl.Tensor[[pl.DYNAMIC], dtype]):
        for i in pl.range(x.shape[0]):
            out[i] = pl.ceildiv(x[i, 0], x[i, 1])

    out = np.zeros(len(pairs), numpy)
    launch(divide, np.array(pairs, numpy), out)

    assert out.tolist() == [-(-a // b) for a, b in pairs]


def test_constants_stay_constant_and_results_keep_their_dtypes():
    @pl.jit
    def kernel(n: pl.DT_INT32, out: pl.Tensor[[8], pl.DT_INT64]):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType([pl.ceildiv(9, 4), pl.scalar_abs(-64)], pl.DT_FP32))
            out[0], out[1] = tile.shape
            out[2], out[3] = pl.floor(-1.5), pl.ceil(-1.5)
            out[4], out[5] = pl.scalar_abs(n), pl.floor(n)
            out[6] = pl.ceil(n < 0)
            out[7] = pl.ceildiv(n, 2**20 + 1)

    out = np.zeros(8, np.int64)
    launch(kernel, -(2**31), out)

    assert out.tolist() == [3, 64, -2, -1, -(2**31), -(2**31), 1, -2047]


def test_barriers_idling_and_marks_run_on_both_kinds_of_core():
    def work(out, row, pipe):
        pl.system.dsb()
        pl.system.dsb(scope=pl.MemDsb.UB)
        pl.system.nop(4)
        pl.system.icache_preload(7)
        pl.system.icache_preload(row)
        pl.mark_stamp(pipe, 4095)
        out[row, 0] = 1

    @pl.jit
    def kernel(out: pl.Tensor[[3, 16], pl.DT_INT32]):
        with pl.section_cube():
            work(out, 2, pl.PipeType.FIX)
        with pl.section_vector():
            work(out, pl.get_subblock_idx(), pl.PipeType.V)

    out = np.zeros((3, 16), np.int32)
    launch(kernel, out)

    assert out[:, 0].tolist() == [1, 1, 1]
    text = compile_kernel(kernel).source.text
    assert all(call in text for call in ("dsb(DSB_ALL)", "dsb(DSB_UB)", "nop<4>()", "mark_stamp<PIPE_FIX>(4095)"))
    assert "icache_preload(7)" in text


@pytest.mark.parametrize(
    ("line", "kind", "culprit"),
    [
        ("out[0] = pl.ceildiv(n, 0)", "bad-value", "pl.ceildiv(n, 0)"),
        ("pl.system.nop(-1)", "out-of-range", "-1"),
        ("pl.system.nop(n)", "not-constant", "n"),
        ("pl.system.icache_preload(8)", "out-of-range", "8"),
        ("pl.system.enable_hf32()", "wrong-place", "pl.system.enable_hf32()"),
        ("pl.mark_stamp(pl.PipeType.S, 4096)", "out-of-range", "4096"),
        ("pl.mark_stamp(pl.PipeType.ALL, 1)", "bad-call", "pl.PipeType.ALL"),
        ("pl.mark_stamp(pl.PipeType.M, 1)", "wrong-place", "pl.mark_stamp(pl.PipeType.M, 1)"),
    ],
)
def test_bad_operands_are_refused(tmp_path, line, kind, culprit):
    found = error_of(compile_kernel, kernel_from(tmp_path, line))

    assert (found.kind, underlined(found)) == (kind, culprit)
