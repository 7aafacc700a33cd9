"""An operator's derivative is right, or refused."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import pypto_pro.language as pl
from pypto_pro import torch_ops
from tests.support import error_of

Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]


@pl.jit
def products(x: Vector, w: Vector, y: Vector, square: Vector):
    with pl.section_vector():
        for i in pl.range(x.shape[0]):
            y[i], square[i] = x[i] * w[i], x[i] * x[i]


@pl.jit
def slope_in_x(w: Vector, grad_y: Vector, grad_x: Vector):
    with pl.section_vector():
        for i in pl.range(w.shape[0]):
            grad_x[i] = w[i] * grad_y[i]


def all_slopes(x, w, grad_y, grad_square):
    grad_w = torch.empty_like(w)
    slope_in_x(x, grad_y, grad_w)
    return {"grad_x": w * grad_y + 2 * x * grad_square, "grad_w": grad_w}


def register(name, backward, **options):
    outputs = {"y": "x", "square": "x"}
    return torch_ops.register(f"gradients::{name}", products, outputs=outputs, backward=backward, **options)


partial = register("partial", slope_in_x)
declared = register("declared", slope_in_x, non_differentiable=["w", "square"])
whole = register("whole", all_slopes)


@pytest.fixture
def x(device):
    return torch.tensor([1.0, 2.0], device=device, requires_grad=True)


@pytest.fixture
def w(device):
    return torch.tensor([5.0, 7.0], device=device, requires_grad=True)


def test_a_backward_kernel_needs_only_the_gradients_that_are_in_use(x, w):
    partial(x, w.detach())[0].sum().backward()

    assert x.grad.tolist() == [5, 7]


def test_a_gradient_that_the_backward_cannot_take_is_refused(x, w):
    loss = sum(partial(x, w.detach())).sum()

    assert "a gradient arrives for the output square" in error_of(loss.backward).message


def test_an_input_that_gets_no_gradient_is_refused(x, w):
    refusal = error_of(partial(x, w)[0].sum().backward)

    assert "the input w of gradients::partial needs a gradient" in refusal.message
    assert refusal.span.file == __file__


def test_what_is_declared_non_differentiable_counts_as_a_constant(x, w):
    y, square = declared(x, w)
    (y + square).sum().backward()

    assert (square.requires_grad, x.grad.tolist(), w.grad) == (False, [5, 7], None)


@pytest.mark.parametrize(("output", "slopes"), [(0, ([5, 7], [1, 2])), (1, ([2, 4], [0, 0]))])
def test_a_backward_function_gets_zeros_for_an_unused_output(x, w, output, slopes):
    whole(x, w)[output].sum().backward()

    assert (x.grad.tolist(), w.grad.tolist()) == slopes


def test_a_backward_function_may_return_what_it_was_given(x, w):
    passing = register("passing", lambda grad_y: {"grad_x": grad_y, "grad_w": grad_y})

    passing(x, w)[0].backward(w.detach())

    assert x.grad.tolist() == w.grad.tolist() == [5, 7]
    assert x.grad.data_ptr() != w.grad.data_ptr()


@pytest.mark.parametrize(
    ("backward", "complaint"),
    [
        (lambda grad_y: grad_y, "must return a dict"),
        (lambda grad_y: {"grad_x": grad_y}, "w needs a gradient"),
        (lambda grad_y: {"grad_x": grad_y, "grad_v": grad_y}, "grad_v, which is the gradient of no input"),
        (lambda grad_y: {"grad_x": grad_y[:1], "grad_w": grad_y}, "grad_x of shape [1]"),
        (lambda x, grad_y: {"grad_x": x.mul_(2), "grad_w": grad_y}, "writes x"),
    ],
)
def test_a_wrong_backward_function_is_refused(x, w, backward, complaint):
    assert complaint in error_of(register("wrong", backward)(x, w)[0].sum().backward).message


@pytest.mark.parametrize("operator", [declared, whole])
def test_a_second_derivative_is_refused(x, w, operator):
    (slope,) = torch.autograd.grad(operator(x, w)[0].sum(), x, create_graph=True)

    with pytest.raises(RuntimeError, match="no autograd formula"):
        torch.autograd.grad(slope.sum(), x)


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_forward_mode_is_refused(x, w):
    x, w = x.detach(), w.detach()
    with forward_ad.dual_level():
        by_dual = error_of(torch.ops.gradients.whole, x, forward_ad.make_dual(w, x))
    by_transform = error_of(torch.func.jvp, lambda x: whole(x, w), (x,), (w,))

    assert "w has a tangent" in by_dual.message
    assert "x has a tangent" in by_transform.message


def test_a_tangent_is_not_lost_on_the_way_backward(x, w):
    y = whole(x, w)[0]
    with forward_ad.dual_level():
        loss = (y * forward_ad.make_dual(torch.ones_like(y), torch.ones_like(y))).sum()

        assert "grad_y has a tangent" in error_of(torch.autograd.grad, loss, x).message


def test_torch_func_is_refused_with_a_way_forward(x, w):
    refusal = error_of(torch.func.grad(lambda x: whole(x, w.detach())[0].sum()), x.detach())

    assert "torch.autograd.grad" in refusal.help


@pytest.mark.parametrize("backward", [slope_in_x, lambda w, grad_y: {"grad_x": w * grad_y}], ids=["kernel", "function"])
def test_an_input_that_the_backward_does_not_read_may_be_overwritten(x, w, backward):
    hidden = x * 1
    hidden += register("residual", backward)(hidden, w.detach())[0]

    (slope,) = torch.autograd.grad(hidden.sum(), x, create_graph=True)

    assert slope.tolist() == [6, 8]
    with pytest.raises(RuntimeError, match="no autograd formula"):
        torch.autograd.grad((slope + x).sum(), x)


def test_a_backward_function_may_recompute_with_autograd(x, w):
    def recompute(x, w, grad_y):
        with torch.enable_grad():
            return {"grad_x": torch.autograd.grad(x.requires_grad_() * w, x, grad_y)[0]}

    register("recomputed", recompute)(x, w.detach())[0].sum().backward()

    assert x.grad.tolist() == [5, 7]


@pytest.mark.parametrize("reentrant", [False, True])
def test_an_operator_may_be_checkpointed(x, w, reentrant):
    checkpoint(lambda x: partial(x * 2, w.detach())[0], x, use_reentrant=reentrant).sum().backward()

    assert x.grad.tolist() == [10, 14]


def test_a_learnt_value_is_not_taken_for_a_plain_number(x, w):
    @pl.jit
    def scale(x: Vector, factor: pl.DT_FP32, y: Vector):
        with pl.section_vector():
            y[0] = factor * x[0]

    operator = torch_ops.register("gradients::scale", scale, outputs={"y": [1]})

    assert "factor requires a gradient" in error_of(operator, x, w[0]).message
    assert "factor requires a gradient" in error_of(operator, x, factor=w[0]).message
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.tensor(2.0), torch.tensor(1.0))
        assert "factor has a tangent" in error_of(operator, x, dual).message


def test_a_gradient_is_not_lost_through_a_mutated_input(x, w):
    in_place = torch_ops.register("gradients::in_place", slope_in_x)
    out = torch.zeros_like(x)

    assert "cannot follow" in error_of(in_place, x, w, out).message
    with torch.no_grad():
        in_place(x, w, out)
    assert out.tolist() == [5, 14]


@pytest.mark.parametrize("backward", [slope_in_x, all_slopes])
def test_an_empty_batch_has_empty_results_and_gradients(device, backward):
    x = torch.zeros(0, device=device, requires_grad=True)

    y, _ = register("empty", backward)(x, x.detach())
    y.sum().backward()

    assert y.shape == x.grad.shape == (0,)


def test_a_backward_launch_has_the_blocks_of_the_forward(device):
    rows = pl.Tensor[[4, 16], pl.DT_FP32]

    @pl.jit
    def forward(x: rows, y: rows):
        with pl.section_vector():
            y[pl.get_block_idx(), 0] = 2 * x[pl.get_block_idx(), 0]

    @pl.jit
    def backward(grad_y: rows, grad_x: rows):
        with pl.section_vector():
            grad_x[pl.get_block_idx(), 0] = 2 * grad_y[pl.get_block_idx(), 0]

    options = {"outputs": {"y": "x"}, "blocks": 4, "backward": torch_ops.Launch(backward)}
    x = torch.ones(4, 16, device=device, requires_grad=True)

    torch_ops.register("gradients::blocks", forward, **options)(x).sum().backward()

    assert x.grad[:, 0].tolist() == [2, 2, 2, 2]
