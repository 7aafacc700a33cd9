"""The debugger's build of a kernel must do what the usual one does."""

import re

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import compiler
from tests.support import assert_same, cpu_only
from tests.terminal import typing

pytestmark = cpu_only

Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
BIG = pl.TileType(shape=[1, 40000], dtype=pl.DT_FP32)


@pytest.fixture
def sources(monkeypatch):
    """The C++ of each compilation, by whether it is for the debugger."""
    texts, compile_kernel = {}, compiler.compile_kernel

    def keep(definition, variant):
        compiled = compile_kernel(definition, variant)
        texts[variant.for_debugger] = compiled.source.text
        return compiled

    monkeypatch.setattr(compiler, "compile_kernel", keep)
    monkeypatch.setenv("PYPTO_PRO_PDB", "1")
    return texts


def addresses_and_locks(text):
    return re.findall(r"^ *((?:TASSIGN|get_buf|rls_buf)\(.*)", text, re.MULTILINE)


def test_tiles_keep_their_addresses_and_locks(sources):
    @pl.jit
    def kernel(x: Matrix, y: Matrix, z: Matrix):
        spare = pl.make_tile(BIG)  # noqa: F841
        with pl.section_vector():
            for row in pl.share(x.shape[0]):
                for src, dst in pl.stream(x[row, :], out=y[row, :], size=12288):
                    pl.add(dst, src, src)
                for src, dst in pl.stream(x[row, :], out=z[row, :], size=9000, depth=3):
                    pl.mul(dst, src, src)

    x = np.arange(16, dtype=np.float32).reshape(2, 8)
    y, z = np.zeros_like(x), np.zeros_like(x)
    kernel[1](x, y, z)

    assert_same(y + z, 2 * x + x * x)
    assert addresses_and_locks(sources[True]) == addresses_and_locks(sources[False]) != []


def test_printing_does_not_stop_tiles_from_sharing_memory(capsys):
    @pl.jit
    def kernel(x: Matrix):
        with pl.section_vector():
            for value in (1.0, 2.0):
                tile = pl.make_tile(BIG)
                pl.expands(tile, value)
                print(tile[0:1, 0:2])

    kernel(np.zeros((1, 8), np.float32))
    assert capsys.readouterr().out == "[[1. 1.]]\n[[2. 2.]]\n"


def test_a_delayed_stage_shows_the_values_of_its_own_iteration(monkeypatch):
    @pl.pipeline.stage
    def first(out, i):
        out[0, i] = 1.0

    @pl.pipeline.stage
    def second(out, i, state):
        breakpoint()
        out[1, i] = state.twice

    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=2))
    def kernel(out: Matrix):
        state = pl.struct("State", twice=0)
        for i in pl.range(3):
            state.twice = 2 * i
            with pl.section_cube():
                first(out, i)
            with pl.section_vector():
                second(out[2 * pl.get_subblock_idx() + 1 :], i, state)

    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
    out = np.zeros((5, 16), np.float32)
    with typing(*["p i, state.twice", "c"] * 6) as session:
        kernel(out)
    assert session.printed == ["(0, 0)", "(1, 2)", "(2, 4)"] * 2
    assert out[2, :3].tolist() == [0, 2, 4]
