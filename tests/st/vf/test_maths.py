"""The maths library. `python -m tools.sweep_maths` runs the same comparison on ten million values."""

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import (
    assert_same,
    compile_kernel,
    compile_vf,
    cpu_only,
    error_of,
    kernel_from,
    launch,
    run_vf,
    underlined,
)
from tools import maths_kernels, maths_reference, sweep_maths

X = np.linspace(-3, 3, 64, dtype=np.float32)


def applying(function):
    @pl.vector_function
    def apply(src, dst):
        vf.store_align(dst, function(vf.load_align(src, 0)), vf.create_mask())

    return apply


@cpu_only
@pytest.mark.parametrize("name", maths_kernels.FUNCTIONS)
def test_a_function_keeps_its_bound_on_a_chip_that_is_one_ulp_off(name):
    worst, operands = max(sweep_maths.worst_errors(name, 20_000))

    assert worst <= sweep_maths.CASES[name].bound.limit, operands


@cpu_only
@pytest.mark.parametrize(("name", "nudge"), [("silu", (1, 1)), ("silu", (-1, -1)), ("log1p", (1, -1))])
def test_the_nudges_reach_the_library(name, nudge):
    x = np.linspace(1, 3, 64, dtype=np.float32)

    assert (sweep_maths.run(name, [x], nudge) != sweep_maths.run(name, [x], (0, 0))).mean() > 0.5


@pytest.mark.parametrize("name", maths_kernels.FUNCTIONS)
def test_a_function_leaves_most_registers_to_its_caller(name):
    assert maths_reference.cost(name).registers <= 10


NAMES = [name for name in maths_kernels.FUNCTIONS if name != "pow"]


@pl.jit
def apply_all(x: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32], totals: pl.Tensor[[len(NAMES) + 1, 64], pl.DT_FP32]):
    with pl.section_vector():
        for src in pl.stream(x, size=256):
            for dst in pl.stream(out=totals, size=[len(NAMES) + 1, 64]):
                with pl.vector_scope():
                    for row, name in enumerate([*NAMES, "pow"]):
                        total = vf.full(0.0)
                        for at in vf.lanes(src):
                            value = vf.load_as(src, at)
                            total += vf.pow(value, value) if name == "pow" else maths_kernels.FUNCTIONS[name](value)
                        vf.store_as(dst, vf.sum(total), 64 * row)


@pytest.mark.parametrize("length", [1, 63, 64, 65, 130])
def test_the_undefined_lanes_of_a_tail_do_no_harm(length):
    x, totals = np.linspace(0.1, 1.5, length, dtype=np.float32), np.zeros((len(NAMES) + 1, 64), np.float32)

    launch(apply_all, x, totals)

    expected = [sweep_maths.exact(sweep_maths.CASES[name], x).sum() for name in NAMES]
    np.testing.assert_allclose(totals[:, 0], [*expected, (x**x).sum()], rtol=1e-5)


def test_a_mask_zeroes_the_other_lanes():
    def first_forty(x):
        return vf.sigmoid(x, vf.update_mask(40))

    expected = np.where(np.arange(64) < 40, torch.sigmoid(torch.from_numpy(X)), 0)

    np.testing.assert_allclose(run_vf(applying(first_forty), X), expected, rtol=1e-6)


def test_an_operand_is_left_as_it_was():
    def keep(x):
        vf.sin(x), vf.sigmoid(x), vf.pow(x, x), vf.erf(x)
        return x

    assert_same(run_vf(applying(keep), X), X)


def test_either_operand_of_pow_may_be_a_number():
    @pl.vector_function
    def powers(src, first, second, third, base):
        x, every = vf.load_align(src, 0), vf.create_mask()
        vf.store_align(first, vf.pow(10000.0, x), every)
        vf.store_align(second, vf.pow(x, 3), every)
        vf.store_align(third, vf.pow(base, x), every)

    results = run_vf(powers, X, out=tuple(np.zeros((3, 64), np.float32)), args=(0.5,))

    x = X.astype(np.float64)
    np.testing.assert_allclose(results, [10000**x, x**3, 0.5**x], rtol=1.3e-6)


@pytest.mark.parametrize("function", [vf.tanh, vf.rsqrt, vf.gelu])
@pytest.mark.parametrize("dtype", [pl.DT_FP16, pl.DT_BF16, pl.DT_INT32])
def test_another_dtype_is_refused_on_the_users_line(function, dtype):
    found = error_of(compile_vf, applying(function), dtype, dtype)

    assert (found.kind, underlined(found)) == ("unsupported-dtype", "function(vf.load_align(src, 0))")
    assert f"vf.{function.__name__} works on FP32" in found.message
    assert "vf.load_as" in found.help


@pytest.mark.parametrize(
    ("call", "kind", "phrase"),
    [
        ("vf.tanh(1.0)", "wrong-type", "x of vf.tanh must be an FP32 register"),
        ("vf.tanh(tile)", "wrong-type", "x of vf.tanh must be an FP32 register"),
        ("vf.pow(2.0, 3.0)", "wrong-type", "x of vf.pow must be an FP32 register"),
        ("vf.tanh(x, x)", "wrong-type", "preg of vf.tanh must be a mask"),
        ("vf.gelu(x, approximate='fast')", "unsupported-option", "does not support 'fast'"),
        ("vf.gelu(x, x > 0)", "unsupported-option", "as approximate"),
        ("vf.tanhh(x)", "unknown-operation", "there is no vf.tanhh"),
    ],
)
def test_a_misuse_is_refused(tmp_path, call, kind, phrase):
    before = f"@pl.vector_function\ndef function(tile):\n    x = vf.load_align(tile, 0)\n    {call}"

    found = error_of(compile_kernel, kernel_from(tmp_path, "function(tile)", before))

    assert found.kind == kind
    assert phrase in found.message


def test_a_call_outside_a_vector_function_is_refused(tmp_path):
    in_kernel = error_of(compile_kernel, kernel_from(tmp_path, "vf.erf(tile)"))
    in_python = error_of(vf.erf, 1.0)

    assert (in_kernel.kind, in_python.kind) == ("wrong-place", "outside-kernel")
    assert "vf.erf" in in_kernel.message
    assert "vf.erf" in in_python.message
