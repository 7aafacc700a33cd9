"""Under the asc dialect a vector function is a `__simd_vf__` function, and the CPU target runs that text."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.signatures import check, plugin
from tests.support import assert_same, compile_vf, error_of, kernel_from, run_vf


@pytest.fixture(autouse=True)
def _asc(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_DIALECT", "asc")


@pl.vector_function
def add_to_the_first(src, out, count, addend):
    for i in pl.range((count + 63) // 64):
        lanes = vf.update_mask(count - i * 64)
        at = vf.create_addr_reg(i, 64, dtype=pl.DT_FP32)
        vf.store_align(out, vf.adds(vf.load_align(src, at), addend, lanes), lanes, 64, post_update=True)


def text_of_add():
    return compile_vf(add_to_the_first, pl.DT_FP32, pl.DT_FP32, args=(100, 0.5)).source.text


def test_only_asc_takes_a_vector_function_out_of_the_kernel(monkeypatch):
    asc = text_of_add()
    monkeypatch.setenv("PYPTO_PRO_DIALECT", "cce")
    cce = text_of_add()

    assert "__simd_vf__ inline void t_simd(" in asc
    assert "__VEC_SCOPE__" not in asc
    assert "__VEC_SCOPE__" in cce
    assert "simd" not in cce


def test_a_cursor_starts_again_at_each_call_and_a_tail_is_masked():
    x = np.arange(3 * 128, dtype=np.float32).reshape(3, 128)

    result = run_vf(add_to_the_first, x, args=(100, 0.5))

    assert_same(result[:, :100], x[:, :100] + 0.5)


def test_a_finding_names_the_same_line_in_both_dialects(monkeypatch):
    @pl.vector_function
    def misaligned(src, out):
        for i in pl.range(2):
            x = vf.load_align(src, i * 3)
            vf.store_align(out, x, vf.create_mask())

    asc = error_of(run_vf, misaligned, np.zeros(128, np.float32))
    monkeypatch.setenv("PYPTO_PRO_DIALECT", "cce")
    cce = error_of(run_vf, misaligned, np.zeros(128, np.float32))

    assert "vf.load_align(src, i * 3)" in asc.span.text
    assert (asc.kind, asc.span, asc.message) == (cce.kind, cce.span, cce.message)


def test_a_vector_function_that_needs_a_struct_stays_in_the_kernel(tmp_path):
    before = """
        @pl.vector_function
        def fill(tile, table, n):
            vf.store_align(tile, vf.full(table.values[n], dtype=pl.DT_INT32), vf.create_mask())
    """
    body = """
        table = pl.struct("Table", values=[1, 2, 3])
        fill(tile, table, n)
    """

    text = kernel_from(tmp_path, body, before).compile_for().source.text

    assert "__VEC_SCOPE__" in text
    assert "__simd_vf__" not in text


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("RegTensor<float> ", "pto::RegTensor<float> ", "the constructor of pto::RegTensor<float> is not"),
        ("vag_b32(", "::vag_b32(", "vag_b32 is not a __simd_callee__"),
        ("PYPTO_USE_SIMD_NAMES;", "PYPTO_USE_SIMD_NAMES; ::pypto::trips(1);", "trips is not a __simd_callee__"),
        ("PYPTO_USE_SIMD_NAMES;", "PYPTO_USE_SIMD_NAMES; while (true) {}", "WhileStmt in a vector scope"),
    ],
)
def test_the_signature_check_knows_what_a_simd_function_may_not_hold(old, new, fault):
    plugin.require_clang()

    assert fault in "\n".join(check.check(text_of_add().replace(old, new)))
