"""Every kind of parameter, as a running kernel sees it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from pypto_pro._errors import KernelWarning
from pypto_pro.runtime.tilingkey import TilingKeyField
from tests.support import cpu_only

Ints = pl.Tensor[[1, pl.DYNAMIC], pl.DT_INT64]
Floats = pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32]
OFFSET = 10
# One that is collected leaves operators behind that break torch.compile in torch 2.12.
LIBRARY = torch.library.Library("pypto_pro_tests", "DEF")


def row(length, dtype, device):
    return torch.zeros(1, length, dtype=dtype, device=device)


@dataclass
class Tiling:
    flag: bool
    weights: float[3]
    sizes: int[2]


def test_scalars_extents_and_tiling_fields_arrive_intact(device):
    @pl.jit
    def kernel(ints: Ints, a: pl.DT_INT8, f: pl.DT_FP32, floats: Floats, b: pl.DT_UINT32, c: pl.DT_BOOL, t: Tiling):
        with pl.section_vector():
            ints[0, 0] = a
            ints[0, 1] = b
            ints[0, 2] = 1 if c else 0
            ints[0, 3] = ints.shape[1] * 100 + floats.shape[1]
            ints[0, 4] = t.sizes[1]
            ints[0, 5] = 1 if t.flag else 0
            floats[0, 0] = f
            floats[0, 1] = t.weights[2]

    ints, floats = row(6, torch.int64, device), row(2, torch.float32, device)
    kernel(ints, -7, 1e-7, floats, 2**32 - 1, t=Tiling(True, [1, 2, -0.3], [5, -(2**40)]), c=False)
    assert ints.tolist() == [[-7, 2**32 - 1, 0, 602, -(2**40), 1]]
    assert floats.tolist() == np.float32([[1e-7, -0.3]]).tolist()


def test_keys_dtypes_and_static_axes_are_constants_of_the_kernel_and_its_helpers(device):
    class Key:
        Step = TilingKeyField(bits=1, values=[3, 4])

    def chosen():
        return Step if io == pl.DT_FP16 else -Step  # noqa: F821

    @pl.jit(tiling_key=Key, datatype={"p": "io"})
    def kernel(out: pl.Tensor[[1, pl.STATIC], pl.DT_INT64], p: pl.Ptr[pl.DT_UINT8]):
        with pl.section_vector():
            out[0, 0] = chosen() * out.shape[1]
            if p is None:
                out[0, 1] = 1

    first, second = row(2, torch.int64, device), row(3, torch.int64, device)
    kernel[None, 1, {"Step": 3}, {"p": pl.DT_FP16}](first, None)
    kernel[None, 1, {"Step": 4}, {"p": pl.DT_BF16}](second, first)
    assert (first.tolist(), second.tolist()) == ([[6, 1]], [[-12, 0, 0]])


def test_a_changed_constant_is_never_run_stale(device, monkeypatch):
    scale, table = 2, [100]

    @pl.jit
    def kernel(out: Ints):
        with pl.section_vector():
            out[0, 0] = OFFSET * scale + table[0]

    def result():
        out = row(1, torch.int64, device)
        kernel(out)
        return out.item()

    assert result() == 120
    scale = 3
    assert result() == 130
    monkeypatch.setitem(globals(), "OFFSET", 20)
    assert result() == 160
    table[0] = 0
    assert result() == 60


@pl.jit
def add_one(x: Floats, out: Floats):
    with pl.section_vector():
        for i in pl.range(x.shape[1]):
            out[0, i] = x[0, i] + 1.0


def test_a_kernel_runs_as_a_torch_operator_and_under_torch_compile(device):
    def launch(x):
        out = torch.empty_like(x)
        add_one[None, 1](x, out)
        return out

    LIBRARY.define("add_one(Tensor x) -> Tensor")
    torch.library.impl(LIBRARY, "add_one", "NPU")(launch)
    torch.library.impl(LIBRARY, "add_one", "Meta")(torch.empty_like)
    whole = torch.compile(lambda x: torch.ops.pypto_pro_tests.add_one(x * 2), backend="eager", fullgraph=True)
    broken = torch.compile(lambda x: launch(x * 2), backend="eager")
    for length in (3, 5):
        x = torch.arange(length, dtype=torch.float32).reshape(1, -1)
        for function in (whole, broken):
            torch.testing.assert_close(function(x.to(device)).cpu(), x * 2 + 1)


@cpu_only
def test_numpy_arrays_are_written_in_place():
    out = np.zeros((1, 2), np.float32)
    add_one(np.float32([[1, 2]]), out)
    assert out.tolist() == [[2, 3]]


@cpu_only
def test_the_sanitizer_option_warns_where_nothing_is_checked(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_MODE", "fast")
    with pytest.warns(KernelWarning, match="sanitizer=True checks nothing in fast mode"):
        pl.jit(add_one.__wrapped__, sanitizer=True)(np.float32([[1]]), np.float32([[0]]))


def test_a_refusal_points_at_the_launch_even_once_torch_compile_is_imported():
    import torch._dynamo  # noqa: F401

    with pytest.raises(TypeError) as caught:
        add_one("x", "out")

    assert caught.value.span.text.strip() == 'add_one("x", "out")'
