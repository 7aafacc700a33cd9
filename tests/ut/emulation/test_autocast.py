import pytest
import torch
from torch.nn import functional

LOW = object()

# Each takes an FP32 matrix and one in the autocast dtype.
OPERATORS = {
    "matmul": (lambda wide, narrow: wide @ wide, LOW),
    "linear": (lambda wide, narrow: functional.linear(narrow, wide, wide[0]), LOW),
    "einsum": (lambda wide, narrow: torch.einsum("ij,jk", wide, narrow), LOW),
    "convolution": (lambda wide, narrow: functional.conv1d(wide[None], wide[:, :, None]), LOW),
    "attention": (lambda wide, narrow: functional.scaled_dot_product_attention(wide, wide, narrow), LOW),
    "power of a number": (lambda wide, narrow: 2**narrow, torch.float32),
    "layer norm": (lambda wide, narrow: functional.layer_norm(narrow, (4,)), torch.float32),
    "softmax": (lambda wide, narrow: narrow.softmax(0), torch.float32),
    "sum": (lambda wide, narrow: narrow.sum(0), torch.float32),
    "norm": (lambda wide, narrow: narrow.norm(), torch.float32),
    "a dtype that is given": (lambda wide, narrow: narrow.softmax(0, narrow.dtype), LOW),
    "integers": (lambda wide, narrow: wide.int().sum(), torch.int64),
    "the widest input": (lambda wide, narrow: torch.dot(wide[0], narrow[0]), torch.float32),
    "only narrow inputs": (lambda wide, narrow: torch.dot(narrow[0], narrow[0]), LOW),
    "rms norm, which CUDA widens": (lambda wide, narrow: functional.rms_norm(narrow, (4,)), LOW),
    "an operator on no list": (lambda wide, narrow: wide.relu(), torch.float32),
    "the CPU": (lambda wide, narrow: wide.cpu() @ wide.cpu(), torch.float32),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("operator", "expected"), OPERATORS.values(), ids=OPERATORS)
def test_an_operator_gets_the_dtype_that_torch_npu_gives_it(operator, expected, dtype):
    wide = torch.ones(4, 4, device="npu")

    with torch.autocast("npu", dtype=dtype):
        result = operator(wide, wide.to(dtype))

    assert result.dtype is (dtype if expected is LOW else expected)


def test_a_product_overflows_fp16():
    x = torch.full((2, 2), 300.0, device="npu")

    with torch.npu.amp.autocast():
        assert (x @ x).isinf().all()
    assert (x @ x)[0, 0] == 180_000


def test_binary_cross_entropy_is_refused():
    x = torch.full((2,), 0.5, device="npu")

    with torch.autocast("npu"), pytest.raises(RuntimeError, match="unsafe to autocast"):
        functional.binary_cross_entropy(x, x)


def test_the_scaler_skips_a_step_that_overflows_and_takes_the_next():
    weight = torch.ones(1, 1, device="npu", requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.25)
    scaler = torch.npu.amp.GradScaler()
    seen = []

    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast("npu"):
            loss = (weight @ torch.ones(1, 1, device="npu")).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        seen.append((weight.item(), scaler.get_scale()))

    assert seen == [(1, 2**15), (0.75, 2**15)]


def test_a_compiled_function_is_cast_too():
    x = torch.ones(4, 4, device="npu")

    with torch.autocast("npu"):
        product = torch.compile(lambda t: t @ t, backend="aot_eager", fullgraph=True)(x)

    assert (product.dtype, product[0, 0].item()) == (torch.float16, 4)
