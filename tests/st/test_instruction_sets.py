"""The model gives the same bits, NaNs included, whichever instructions it is built with and however much it checks."""

import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from backend_cce.toolchain import instruction_sets
from pypto_pro.language import Vf as vf
from tests import cube
from tests.support import cpu_only, error_of, run_vf

pytestmark = cpu_only
EXAMPLES = Path(__file__).parents[2] / "examples"
UNARY = [vf.exp, vf.ln, vf.sqrt, vf.relu, vf.truncate, vf.reduce_sum, vf.reduce_max, vf.reduce_min]
BINARY = [vf.add, vf.sub, vf.mul, vf.div, vf.max, vf.min]


def hostile(dtype, seed, shape=(256, 256)):
    """Any bits at all in the first half, and ordinary values in the second. `shape` counts bytes."""
    random = np.random.default_rng(seed)
    values = random.integers(0, 256, shape, np.uint8).view(dtype)
    values[len(values) // 2 :] = random.normal(0, 8, values[len(values) // 2 :].shape)
    values[0, :4] = [0, -0.0, np.inf, -np.inf]
    return values


def lanes(dtype, narrower):
    @pl.vector_function
    def everything(a, b, out):
        every = vf.create_mask(dtype=a.dtype)
        x, y = vf.load_align(a, 0), vf.load_align(b, 0)
        results = [op(x, every) for op in UNARY] + [op(x, y, every) for op in BINARY]
        results += [vf.astype(vf.astype(x, every, dtype=other), every, dtype=a.dtype) for other in narrower]
        [vf.store_align(out, result, every, i * a.shape[1]) for i, result in enumerate(results)]

    a, b = hostile(dtype, 1), hostile(dtype, 2)
    return run_vf(everything, a, b, out=np.tile(a, len(UNARY + BINARY + narrower)))


def product(dtype):
    def multiply(a, b, c):
        with pl.section_cube():
            pl.store(c, cube.product(a, b), [0, 0])

    size = np.dtype(dtype).itemsize
    b = np.random.default_rng(4).normal(0, 8, (37, 48)).astype(dtype)
    c = np.zeros((64, 48), np.float32)
    cube.run(multiply, hostile(dtype, 3, (64, 37 * size)), b, c)
    return c


def example(name, function, dtype, *shapes):
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator).to(dtype).to("npu:0") for shape in shapes]
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))[function](*inputs).cpu().numpy()


def all_results():
    return {
        "FP32 lanes": lanes(np.float32, [pl.DT_FP16, pl.DT_BF16, pl.DT_INT32]),
        "FP16 lanes": lanes(np.float16, [pl.DT_FP32]),
        **{f"{dtype.__name__} matmul": product(dtype) for dtype in (np.float16, ml_dtypes.bfloat16, np.float32)},
        "softmax": example("softmax", "softmax", torch.float32, (64, 1000)),
        "attention": example("flash_attention", "attention", torch.float16, *[(1, 256, 128)] * 3),
    }


def loaded_models():
    return {line.split()[5] for line in Path("/proc/self/maps").read_text().splitlines() if "libpypto-model" in line}


@pytest.mark.parametrize("narrower", instruction_sets.available()[:-1])
def test_results_are_the_same_bits_as_with_the_widest(narrower, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ISA", instruction_sets.available()[-1])
    expected = all_results()
    monkeypatch.setenv("PYPTO_PRO_ISA", narrower)

    results = all_results()

    assert len(loaded_models()) >= 2
    assert [name for name in results if results[name].tobytes() != expected[name].tobytes()] == []


def test_fast_mode_gives_the_same_bits_as_the_checks_do(monkeypatch):
    expected = all_results()
    monkeypatch.setenv("PYPTO_PRO_MODE", "fast")

    results = all_results()

    assert [name for name in results if results[name].tobytes() != expected[name].tobytes()] == []


def test_an_instruction_set_that_the_processor_lacks_is_refused(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ISA", "mmx")

    found = error_of(product, np.float16)

    assert found.kind == "bad-environment"
    assert "portable" in found.message
