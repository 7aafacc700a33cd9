"""The check accepts a sound kernel, and rejects each of many small changes to it at the right line."""

import re

import pytest

from tests.signatures import check, plugin

KERNEL = """#include <cstdint>
#include <pto/pto-inst.hpp>
#include "pypto_pro.h"
using namespace pto;
#if defined(__DAV_VEC__)
__aicore__ inline void k_impl_vector(__gm__ float* a, float k, int64_t n, uint32_t u, bfloat16_t b) {
    Tile<TileType::Vec, float, 2, 64, BLayout::RowMajor, -1, -1, SLayout::NoneBox, 512, PadValue::Null> tile(2, 64);
    TASSIGN(tile, 0x100);
    pypto::Window<float> window(a, pypto::WindowShape(1, n), pypto::WindowStride(1, 1, 1, n, 1));
    get_buf(PIPE_MTE2, 3, 0);
    TLOAD(tile, window);
    __ubuf__ float* p = (__ubuf__ float*)tile.data();
    const float scale = k * 0.5f + (float)n;
    __VEC_SCOPE__ {
        RegTensor<float> x;
        MaskReg m = pset_b32(PAT_ALL);
        const uint16_t trips = pypto::trips(n);
        for (uint16_t i = 0; i < trips; ++i) {
            vlds(x, p + 8, i * 64, NORM);
            vmuls(x, x, scale, m, MODE_ZEROING);
            vtrc(x, x, ROUND_Z, m, MODE_ZEROING);
            vsts(x, p, i * 64, NORM_B32, m);
        }
    }
    TSTORE(window, tile);
}
#endif
#if defined(__DAV_CUBE__)
__aicore__ inline void k_impl_cube(__gm__ half* h) {
    Tile<TileType::Mat, half, 32, 48, BLayout::ColMajor, 32, 48, SLayout::RowMajor, 512, PadValue::Null> mat;
    pypto::Window<half> source(h, pypto::WindowShape(32, 48), pypto::WindowStride(1, 1, 1, 48, 1));
    TLOAD(mat, source);
}
#endif
// unguarded
"""
MULTIPLY = "vmuls(x, x, scale, m, MODE_ZEROING);"
FAULTS = [
    ("ROUND_Z, m,", "m, ROUND_Z,", "vtrc"),
    ("NORM_B32", "NORM", "vsts: argument 4 must be one of"),
    (MULTIPLY, "vshls(x, x, 1, m, MODE_ZEROING);", "no matching function for call to 'vshls'"),
    ("p + 8", "a", "no matching function for call to 'vlds'"),
    ("(__ubuf__ float*)tile.data()", "(__ubuf__ float*)a", "from one memory to another"),
    ("PIPE_MTE2, 3", "PIPE_MTE2, 300", "changes value"),
    ("pypto::WindowStride(1, 1, 1, n, 1)", "Stride<-1, -1, -1, -1, -1>()", "'Stride' is ambiguous"),
    ("MaskReg m =", "int block_idx = 0; MaskReg m =", "illegal initializer"),
    ("WindowShape(1, n)", "WindowShape(1, 1, n)", "give each run-time axis"),
    ("float, 2, 64", "float, 2, 65", "multiple of 32 bytes"),
    ("half, 32, 48,", "half, 40, 48,", "whole boxes"),
    ("TASSIGN(tile, 0x100)", "TASSIGN(tile, a)", "address is an integer"),
    ("TLOAD(tile, window)", "TLOAD(window, tile)", "no matching function for call to 'TLOAD'"),
    ("TLOAD(tile, window)", "pypto::Window<half> w; TLOAD(tile, w)", "element sizes differ"),
    ("TSTORE(window, tile)", "pypto::Window<float, Layout::DN> w; TSTORE(w, tile)", "layouts differ"),
    ("TLOAD(mat, source)", "TSTORE(source, mat)", "cube: .*must be Vec or Acc"),
    ("TLOAD(mat, source)", "mat.SetValidShape(1, 1)", "fixed in the type"),
    ("TLOAD(mat, source)", "pset_b32(PAT_ALL)", "cube: .*undeclared"),
    ("// unguarded", "pypto::WindowShape shape;", "host: .*undeclared"),
    ("uint16_t i =", "int i =", "counter of a vector loop"),
    ("i < trips", "i < n", "bound of a vector loop"),
    (MULTIPLY, "for (uint16_t j = 0; j < 2; ++j) " * 5 + MULTIPLY, "more than five"),
    (MULTIPLY, "while (n) {}", "WhileStmt"),
    (MULTIPLY, "__VEC_SCOPE__ { n = 1; }", "nested vector scope"),
    (MULTIPLY, "rls_buf(PIPE_V, 0, 0);", "rls_buf in a vector scope"),
    (MULTIPLY, "TLOAD(tile, window);", "TLOAD in a vector scope"),
    (MULTIPLY, "tile.SetValue(0, k);", "SetValue in a vector scope"),
    ("x, scale, m", "x, p[1], m", "scalar memory access"),
    ("x, scale, m", "x, (float)n, m", "float conversion in a vector loop"),
    ("TSTORE(window, tile)", "mem_bar(VST_VLD)", "mem_bar outside a vector scope"),
    ("0.5f", "0.5", "double"),
    ("(float)n", "(float)u", "between unsigned and floating point"),
    ("(float)n", "(float)b", "conversion of a bfloat16_t"),
]


@pytest.fixture(scope="module")
def verdicts():
    """Of the sound kernel, each faulty one, and the sound one again, checked together."""
    plugin.require_clang()
    return check.check_all([KERNEL, *(KERNEL.replace(old, new) for old, new, _ in FAULTS), KERNEL])


def test_a_sound_kernel_is_accepted_beside_faulty_ones(verdicts):
    assert verdicts[0] == verdicts[-1] == check.check(KERNEL) == []


@pytest.mark.parametrize("number", range(len(FAULTS)), ids=[message for _, _, message in FAULTS])
def test_a_fault_is_rejected_at_its_line(verdicts, number):
    old, _, message = FAULTS[number]
    line = KERNEL[: KERNEL.index(old)].count("\n") + 1

    report = "\n".join(verdicts[number + 1])

    assert re.search(message, report)
    assert f"kernel.cpp:{line}:" in report
