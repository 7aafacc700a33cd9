"""pl.constexpr, pl.Dim and pl.DTypeVar, in launches, operators and the command line."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from backend_cce.toolchain.host_toolchain import Toolchain
from pypto_pro import torch_ops
from pypto_pro.core.diagnostics import NOWHERE
from tests.command import pypto_pro
from tests.support import assert_same, cpu_only, error_of

pytestmark = cpu_only
ROWS, COLUMNS = pl.Dim("rows"), pl.Dim("columns", max=128)
T = pl.DTypeVar("T", pl.DT_FP32, pl.DT_FP16, pl.DT_BF16)
Matrix = pl.Tensor[[ROWS, COLUMNS], T]
FACTOR = 1000  # a parameter of this name hides it in its own kernel only


def multiply(x, y, factor):
    tile = pl.make_tile(pl.TileType([1, 128], T))
    pl.set_validshape(tile, [1, x.shape[1]])
    for row in pl.range(x.shape[0]):
        pl.load(tile, x, [row, 0])
        pl.mul(tile, tile, factor)
        pl.store(y, tile, [row, 0])


@pl.jit
def scale(x: Matrix, y: Matrix, FACTOR: pl.constexpr = 2):
    with pl.section_vector():
        multiply(x, y, FACTOR)


@pl.jit
def scale_backward(grad_y: Matrix, grad_x: Matrix, FACTOR: pl.constexpr = 2):
    with pl.section_vector():
        multiply(grad_y, grad_x, FACTOR)


def matrices(shape=(3, 65), dtype=np.float32):
    x = np.random.default_rng(0).integers(-8, 8, shape).astype(dtype)
    return x, np.zeros_like(x)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_the_arguments_choose_the_dtype(dtype):
    x, y = matrices(dtype=dtype)

    scale(x, y)

    assert_same(y, x * 2)


def test_each_constexpr_value_is_one_variant_whatever_the_shape():
    kernel = pl.jit(scale.__wrapped__)

    for shape, factor in [((3, 65), 2), ((1, 128), 3), ((2, 1), np.int64(3))]:
        x, y = matrices(shape)
        kernel(x, y, FACTOR=factor)
        assert_same(y, x * factor)

    assert len(kernel.variants()) == 2


def test_values_that_python_holds_equal_are_different_variants():
    x, y = np.ones((1, 1), np.float32), np.ones((1, 1), np.float32)

    for zero in (0.0, -0.0):
        scale(x, y, FACTOR=zero)
        assert_same(y, zero)


def test_a_helper_sees_its_global_and_not_the_constexpr_of_that_name():
    def global_factor():
        return pl.constexpr(FACTOR)

    @pl.jit
    def kernel(FACTOR: pl.constexpr, out: pl.Ptr[pl.DTypeVar("I")], *, FUNCTION: pl.constexpr = global_factor):
        with pl.section_vector():
            view = pl.make_tensor(out, [2])
            view[0], view[1] = FUNCTION() + FACTOR, out.dtype == pl.DT_INT16

    out = np.zeros(2, np.int16)
    kernel(out=out, FACTOR=7)

    assert out.tolist() == [1007, 1]
    assert "FACTOR" in error_of(kernel, out=out).message


@pytest.mark.parametrize(
    ("x", "y", "phrases"),
    [
        ((3, 64), (4, 64), ["argument y", "rows = 4", "argument x has 3"]),
        ((3, 129), (3, 129), ["argument x", "columns = 129", "max is 128"]),
    ],
)
def test_axes_that_break_their_dim_are_a_value_error(x, y, phrases):
    with pytest.raises(ValueError, match="launch-shape") as caught:
        scale(np.zeros(x, np.float32), np.zeros(y, np.float32))

    assert all(phrase in str(caught.value) for phrase in phrases)


@pytest.mark.parametrize(
    ("dtypes", "keywords", "phrase"),
    [
        ("f4 f2", {}, "makes T DT_FP16, but argument x makes it DT_FP32"),
        ("i4 i4", {}, "int32, which T cannot be"),
        ("f8 f8", {}, "float64, which a kernel cannot take"),
        ("f4 f4", {"FACTOR": np.ones(2)}, "is a pl.constexpr"),
        ("f4 f4", {"FACTR": 2}, "no parameter FACTR"),
    ],
)
def test_a_launch_that_chooses_no_variant_is_refused(dtypes, keywords, phrase):
    arrays = [np.zeros((1, 1), dtype) for dtype in dtypes.split()]

    assert phrase in error_of(scale, *arrays, **keywords).message


def test_a_tensor_that_is_none_takes_no_part():
    @pl.jit
    def kernel(bias: pl.Tensor[[COLUMNS], T], x: Matrix, y: Matrix):
        with pl.section_vector():
            multiply(x, y, 3)

    x, y = matrices(dtype=np.float16)
    kernel(None, x, y)

    assert_same(y, x * 3)


@pytest.mark.parametrize(
    "make",
    [lambda: pl.Dim(3), lambda: pl.Dim("n", max=0), lambda: pl.DTypeVar(pl.DT_FP32), lambda: pl.DTypeVar("T", 3)],
)
def test_a_bad_dim_or_dtype_variable_is_refused(make):
    assert error_of(make).kind == "bad-annotation"


def test_an_operator_takes_them_under_torch_compile_with_dynamic_shapes(device):
    operator = torch_ops.register("short::scale", scale, outputs={"y": "x"}, backward=scale_backward)
    compiled = torch.compile(lambda x: operator(x, FACTOR=3), backend="aot_eager", fullgraph=True, dynamic=True)

    for shape, dtype in [((3, 65), torch.float32), ((5, 7), torch.float32), ((2, 9), torch.float16)]:
        x = torch.from_numpy(matrices(shape)[0]).to(device, dtype).requires_grad_()
        y = compiled(x)
        y.sum().backward()
        assert y.dtype == dtype and torch.equal(y, x * 3) and torch.equal(x.grad, torch.full_like(x, 3))
    assert torch.equal(operator(x), x * 2)


def test_a_computed_constexpr_reaches_the_backward_too(device):
    options = {"outputs": {"y": "x"}, "computed": {"FACTOR": lambda x: x.shape[0]}, "backward": scale_backward}
    x = torch.ones(3, 4, device=device, requires_grad=True)

    torch_ops.register("short::by_rows", scale, **options)(x).sum().backward()

    assert torch.equal(x.grad, torch.full_like(x, 3))


def test_an_operator_finds_what_a_generic_kernel_writes(device):
    y = torch.zeros(2, 2, dtype=torch.float16, device=device)

    torch_ops.register("short::scale_into", scale)(torch.ones_like(y), y)

    assert y.tolist() == [[2, 2], [2, 2]]


SOURCE = """
import pypto_pro.language as pl

Vector = pl.Tensor[[pl.Dim("n", max=4)], pl.DTypeVar("T", pl.DT_FP32, pl.DT_INT32)]

@pl.jit
def shift(x: Vector, y: Vector, BY: pl.constexpr = 1234):
    with pl.section_vector():
        for i in pl.range(x.shape[0]):
            y[i] = x[i] + BY
"""
MAIN = """
#include <cstdio>
#include "generic_kernels.h"
int main() {
    int32_t x[5] = {1, 2}, y[5] = {};
    for (auto [m, n] : {std::pair{2, 2}, {2, 3}, {5, 5}}) {
        try {
            generic_kernels::shift_int32(1, {x, {m}}, {y, {n}});
            std::printf("%d %d\\n", y[0], y[1]);
        } catch (const pypto_pro::Error& error) {
            std::puts(error.findings[0].message.c_str());
        }
    }
}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "generic.py").write_text(SOURCE)
    return tmp_path / "generic.py"


def test_dump_shows_each_dtype_unless_a_flag_chooses(capsys, file):
    every = pypto_pro(capsys, "dump", file).out
    one = pypto_pro(capsys, "dump", file, "--dtype", "y=int32", "--constexpr", "BY=4321").out

    assert "float*" in every and "int32_t*" in every and "1234" in every
    assert "float*" not in one and "4321" in one


def test_a_library_has_a_function_for_each_dtype_and_checks_its_dims(capsys, file, tmp_path):
    built = pypto_pro(capsys, "build", file, "-o", tmp_path / "out", "--target", "cpu", "--constexpr", "BY=10")
    assert built.status == 0 and "shift_fp32" in built.out
    (tmp_path / "main.cpp").write_text(MAIN)
    library = "out/lib/cpu/libgeneric_kernels.so"
    command = [*Toolchain.find(NOWHERE).command, "-std=c++17", "-Iout/include", "main.cpp", library, "-o", "main"]
    subprocess.run([*command, f"-Wl,-rpath,{tmp_path}/out/lib/cpu"], cwd=tmp_path, check=True)

    printed = subprocess.run([tmp_path / "main"], capture_output=True, text=True, check=True).stdout

    assert printed.splitlines() == [
        "11 12",
        "argument y of shift has n = 3 on axis 0, but argument x has 2 on axis 0",
        "argument x of shift has n = 5 on axis 0, but its max is 4",
    ]
