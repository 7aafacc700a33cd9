import os
import re
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

import pypto_pro.language as pl
from pypto_pro import torch_ops
from pypto_pro.runtime.report import collect
from tests.support import cpu_only, error_of

ROOT = Path(__file__).parents[2]
Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]


@pl.jit
def scaled_square(x: Vector, scale: pl.DT_FP32, y: Vector):
    with pl.section_vector():
        for i in pl.range(x.shape[0]):
            y[i] = scale * x[i] * x[i]


@pl.jit
def scaled_square_slope(grad_y: Vector, x: Vector, scale: pl.DT_FP32, grad_x: Vector):
    with pl.section_vector():
        for i in pl.range(x.shape[0]):
            grad_x[i] = 2 * scale * x[i] * grad_y[i]


@pl.jit
def add_to_one(x: Vector, first: pl.Ptr[pl.DT_FP32], second: Vector, which: pl.DT_INT64):
    target = pl.make_tensor(first if which == 0 else pl.make_ptr(second), x.shape)
    with pl.section_vector():
        for i in pl.range(x.shape[0]):
            target[i] += x[i]


@dataclass
class Tiling:
    half: int


@pl.jit
def halves(x: pl.Tensor[[pl.STATIC], pl.DT_FP32], low: Vector, high: pl.Tensor[[pl.DYNAMIC], pl.DT_INT32], t: Tiling):
    with pl.section_vector():
        for i in pl.range(t.half):
            low[i], high[i] = x[i], x[t.half + i]


square = torch_ops.register("tests::square", scaled_square, outputs={"y": "x"}, backward=scaled_square_slope)
accumulate = torch_ops.register("tests::accumulate", add_to_one)


def test_the_gradient_comes_from_the_backward_kernel(device):
    x = torch.linspace(-2, 2, 18, device=device, requires_grad=True)

    y = square(x[::2], 3.0)
    y.sum().backward()

    torch.testing.assert_close(y, 3 * x[::2] ** 2)
    torch.testing.assert_close(x.grad[::2], 6 * x[::2])


def test_what_the_kernel_writes_is_declared_as_mutated(device):
    x, first, second = (torch.full([4], value, device=device) for value in (1.0, 10.0, 20.0))

    accumulate(x, first, second, 1)

    arguments = torch.ops.tests.accumulate.default._schema.arguments
    assert [argument.name for argument in arguments if argument.is_write] == ["first", "second"]
    assert (first.tolist(), second.tolist()) == ([10] * 4, [21] * 4)


def test_outputs_and_computed_arguments_follow_from_the_inputs(device):
    def half(x):
        return [len(x) // 2]

    options = {"computed": {"t": lambda x: Tiling(len(x) // 2)}, "shapes": {"x": (8,)}, "blocks": lambda: 1}
    split = torch_ops.register("tests::split", halves, outputs={"low": half, "high": half}, **options)

    low, high = split(torch.arange(6.0, device=device))

    assert (low.tolist(), high.tolist(), high.dtype) == ([0, 1, 2], [3, 4, 5], torch.int32)


def test_the_kernels_defaults_hold_and_a_tensor_that_defaults_to_none_is_optional(device):
    @pl.jit
    def affine(x: Vector, y: Vector, bias: Vector = None, scale: pl.DT_FP32 = 2.0):
        with pl.section_vector():
            for i in pl.range(x.shape[0]):
                y[i] = scale * x[i] + (0.0 if bias is None else bias[i])

    @pl.jit
    def slopes(scale: pl.DT_FP32, grad_y: Vector, grad_x: Vector, grad_bias: Vector):
        with pl.section_vector():
            for i in pl.range(grad_y.shape[0]):
                grad_x[i] = scale * grad_y[i]
                if grad_bias is not None:
                    grad_bias[i] = grad_y[i]

    operator = torch_ops.register("tests::affine", affine, outputs={"y": [2]}, backward=slopes)
    x, bias = (torch.full([2], value, device=device, requires_grad=True) for value in (1.0, 10.0))

    results = [operator(x), operator(x, bias), operator(x, scale=3.0)]
    results.append(torch.compile(lambda x: operator(x), backend="aot_eager", fullgraph=True)(x))
    sum(results).sum().backward()

    assert [result.tolist() for result in results] == [[2, 2], [12, 12], [3, 3], [2, 2]]
    assert (x.grad.tolist(), bias.grad.tolist()) == ([9, 9], [1, 1])


@pytest.mark.parametrize(
    ("dtype", "default", "kept"),
    [(pl.DT_FP32, -1e-30, True), (pl.DT_BOOL, True, True), (pl.DT_INT32, -3, True), (pl.DT_UINT64, 2**63, False)],
)
def test_a_default_is_kept_if_a_schema_can_spell_it(dtype, default, kept):
    @pl.jit
    def kernel(x: Vector, value: dtype = default):
        pass

    schema = torch_ops.register(f"tests::default_{dtype.name}", kernel)._opoverload._schema

    assert schema.arguments[1].default_value == (default if kept else None)


@pl.jit(datatype={"x": "io", "y": "io"})
def copy_flat(x: pl.Ptr[pl.DT_UINT8], y: pl.Ptr[pl.DT_UINT8], count: pl.DT_INT64, /):
    source, target = pl.make_tensor(x, [count], dtype=io), pl.make_tensor(y, [count], dtype=io)  # noqa: F821
    with pl.section_vector():
        for i in pl.range(count):
            target[i] = source[i]


COUNTED = {"count": lambda x: x.numel()}
same = torch_ops.register("tests::same", copy_flat, outputs={"y": "x"}, computed=COUNTED, zeroed=False)


@pytest.mark.parametrize("dtype", [torch.float16, torch.int32])
def test_the_dtype_follows_the_inputs_and_a_pointer_gets_a_contiguous_copy(device, dtype):
    x = torch.arange(6, device=device).to(dtype).reshape(2, 3).t()

    torch.testing.assert_close(same(x), x)


def test_a_transposed_dn_tensor_is_refused_by_a_launch_and_copied_by_an_operator(device):
    @pl.jit
    def copy(x: pl.Tensor[[8, 8], pl.DT_FP32, pl.DN], y: pl.Tensor[[8, 8], pl.DT_FP32]):
        tile = pl.make_tile(pl.TileType([8, 8], pl.DT_FP32))
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            pl.store(y, tile, [0, 0])

    x, y = torch.arange(64.0, device=device).reshape(8, 8).t(), torch.zeros(8, 8, device=device)
    copy(x.contiguous(), y)

    assert "untransposed" in error_of(copy, x, y).help
    assert torch.equal(torch_ops.register("tests::dn", copy, outputs={"y": [8, 8]})(x), y)


def test_an_operator_made_for_one_dtype_refuses_another(device):
    options = {"outputs": {"y": "x"}, "computed": COUNTED, "dtypes": {"x": pl.DT_BF16, "y": pl.DT_BF16}}
    same_bf16 = torch_ops.register("tests::same_bf16", copy_flat, **options)

    assert error_of(same_bf16, torch.ones(4, device=device).half()).kind == "launch-type"


@pytest.mark.parametrize(("zeroed", "made_by"), [(True, "new_zeros"), (["y"], "new_zeros"), (False, "new_empty")])
def test_only_the_outputs_that_ask_for_it_are_zeroed(device, monkeypatch, zeroed, made_by):
    operator = torch_ops.register("tests::zeroed", scaled_square, outputs={"y": [3]}, zeroed=zeroed)
    monkeypatch.setattr(torch.Tensor, made_by, lambda like, shape, dtype: like.new_full(shape, 7), raising=False)

    assert operator(torch.ones(2, device=device), 2.0).tolist() == [2, 2, 7]


def test_a_write_that_the_example_hid_is_refused_until_it_is_declared(device):
    @pl.jit
    def mark(x: pl.Tensor[[pl.STATIC], pl.DT_FP32]):
        with pl.section_vector():
            if x.shape[0] > 1:
                x[1] = 7.0

    x = torch.zeros(2, device=device)
    assert "mutates=['x']" in error_of(torch_ops.register("tests::hidden", mark, shapes={"x": (1,)}), x).help
    assert x.tolist() == [0, 0]

    torch_ops.register("tests::declared", mark, mutates=["x"])(x)
    assert x.tolist() == [0, 7]


def test_a_strided_tensor_is_not_written_as_if_it_were_contiguous(device):
    x = torch.ones(4, device=device)

    assert "writes first, which is not contiguous" in error_of(accumulate, x[:2], x.clone()[::2], x[2:], 0).message


def test_advice_is_given_once(device):
    @pl.jit
    def kernel(x: Vector, y: Vector):
        with pl.section_vector():
            y[0] = x[0]  # pypto: ignore[no-such-kind]

    with collect() as found:
        operator = torch_ops.register("tests::advised", kernel, outputs={"y": "x"})
        assert not found
        for _ in range(2):
            operator(torch.ones(1, device=device))

    assert [finding.kind for finding in found] == ["ignored-comment"]


def test_a_refusal_inside_a_compiled_graph_points_at_the_users_line(device):
    compiled = torch.compile(lambda x: square(x, 2.0), backend="aot_eager", fullgraph=True)

    assert error_of(compiled, torch.ones(2, 2, device=device)).span.file == __file__


def test_operators_pass_opcheck(device):
    x = torch.randn(5, device=device)

    # torch's fourth check knows only CPU, CUDA and XPU; it runs on CPU tensors below.
    checks = ("test_schema", "test_faketensor", "test_aot_dispatch_dynamic")
    torch.library.opcheck(square, (x.clone().requires_grad_(), 0.5), test_utils=checks)
    torch.library.opcheck(accumulate, (x, x.clone(), x.clone(), 0))


def test_an_operator_is_one_node_of_a_compiled_graph(device):
    x = torch.randn(7, device=device, requires_grad=True)

    torch.compile(lambda x: square(x + 1, 2.0).sum(), backend="aot_eager", fullgraph=True)(x).backward()

    torch.testing.assert_close(x.grad, 4 * (x + 1))


@cpu_only
def test_on_the_emulated_device_the_default_backend_gives_way_to_aot_eager(device):
    x = torch.randn(7, device=device, requires_grad=True)

    with pytest.warns(RuntimeWarning, match="aot_eager"):
        torch.compile(lambda x: square(x - 1, 2.0).sum(), fullgraph=True)(x).backward()

    torch.testing.assert_close(x.grad, 4 * (x - 1))


@cpu_only
def test_on_cpu_tensors_it_passes_all_of_opcheck_and_the_default_backend_compiles_around_it():
    program = """if True:
        import torch
        from tests.st.test_torch_ops import square
        x = torch.randn(7, requires_grad=True)
        torch.library.opcheck(square, (x, 0.5))
        torch.compile(lambda x: square(x, 2.0), fullgraph=True)(x).backward(torch.ones(7))
        torch.testing.assert_close(x.grad, 4 * x)
    """

    subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=os.environ | {"PYPTO_PRO_TARGET": ""}, check=True)


@cpu_only
def test_two_processes_train_one_model():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]

    printed = subprocess.check_output(
        [*torchrun, f"--master-port={port}", ROOT / "examples" / "train.py"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        text=True,
    )

    (first_loss, first_weights), (second_loss, second_weights) = re.findall(r"loss (.*), weights (.*)", printed)
    assert first_loss != second_loss
    assert first_weights == second_weights


@pytest.mark.parametrize(
    ("name", "kernel", "options", "complaint"),
    [
        ("square", scaled_square, {}, "namespace::operator"),
        ("tests::bad", print, {}, "@pl.jit kernel"),
        ("tests::bad", scaled_square[4], {}, "not from a launch"),
        ("tests::bad", scaled_square, {"outputs": ["y"]}, "must be a dict"),
        ("tests::bad", scaled_square, {"output": {}}, "no option output"),
        ("tests::bad", scaled_square, {"outputs": {"z": "x"}}, "no parameter z"),
        ("tests::bad", scaled_square, {"outputs": {"x": "y"}}, "never writes its output x"),
        ("tests::bad", scaled_square, {"outputs": {"y": lambda n: [n]}}, "no input n"),
        ("tests::bad", scaled_square, {"backward": scaled_square_slope}, "return its results"),
        ("tests::bad", scaled_square, {"outputs": {"y": "x"}, "backward": add_to_one}, "writes no gradient"),
        ("tests::bad", scaled_square, {"outputs": {"y": "x"}, "zeroed": ["x"]}, "x, which is not an output"),
        ("tests::bad", scaled_square, {"mutates": "y"}, "must be a list of names"),
        ("tests::bad", scaled_square, {"non_differentiable": ["scale"]}, "scale, which is not a tensor"),
        ("tests::bad", scaled_square, {"outputs": {"y": "x"}, "backward": lambda dy: {}}, "cannot use dy"),
        ("tests::bad", scaled_square, {"outputs": {"y": "x"}, "backward": scaled_square_slope[2]}, "from a launch"),
        ("tests::bad", halves, {}, "its shape must be given"),
        ("tests::bad", halves, {"shapes": {"x": (8,)}}, "tiling object"),
    ],
)
def test_a_registration_that_cannot_work_is_refused(name, kernel, options, complaint):
    assert complaint in error_of(torch_ops.register, name, kernel, **options).message
