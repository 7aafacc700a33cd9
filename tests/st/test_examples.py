"""Each example checks itself against torch."""

import ast
import functools
import re
import runpy
from pathlib import Path

import pytest
import torch
from torch.nn import functional

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_runs_clean_in_strict_mode(path, device):
    runpy.run_path(str(path))["main"]()


def test_only_exp_sub_pins_its_tiles():
    assert [path.stem for path in EXAMPLES if re.search(r"[( ]addrs?=", path.read_text())] == ["exp_sub"]


@functools.cache
def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))[name]


def normal(*shape, dtype=torch.float32, scale=1):
    generator = torch.Generator().manual_seed(sum(shape))
    return (scale * torch.randn(shape, generator=generator)).to(dtype)


def on_device(name, *operands, **options):
    return example(name)(*(operand.to("npu:0") for operand in operands), **options).cpu()


def cases(*long_widths):
    """FP32 at each width round a register and at `long_widths`, and the other dtypes at two."""
    widths = [1, 63, 64, 65, *long_widths]
    narrow = [(width, dtype) for dtype in (torch.float16, torch.bfloat16) for width in (65, 1000)]
    return pytest.mark.parametrize(("width", "dtype"), [(width, torch.float32) for width in widths] + narrow)


@cases(4097, 8192)
def test_layer_norm(width, dtype, device):
    x, (weight, bias) = 3 + normal(3, width, dtype=dtype), normal(2, width, dtype=dtype)

    expected = functional.layer_norm(x.double(), [width], weight.double(), bias.double())

    torch.testing.assert_close(on_device("layer_norm", x, weight, bias), expected.to(dtype))


def test_layer_norm_loses_no_digits_of_the_variance_to_a_large_mean_an_outlier_or_a_trend():
    x, (weight, bias) = normal(4, 4096), normal(2, 4096)
    x[0] += 20
    x[1, 0] = 1e4
    x[2] += torch.linspace(0, 50, 4096)
    x[3] = 0.5

    expected = functional.layer_norm(x.double(), [4096], weight.double(), bias.double())

    torch.testing.assert_close(on_device("layer_norm", x, weight, bias), expected.float())


@cases(8193, 50257)
@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu(width, dtype, approximate, device):
    x = normal(3, width, dtype=dtype, scale=3)

    expected = functional.gelu(x.double(), approximate=approximate)

    torch.testing.assert_close(on_device("gelu", x, approximate=approximate), expected.to(dtype))


@cases(4097, 8192)
def test_causal_softmax(width, dtype, device):
    queries = min(width, 65)
    hidden = torch.ones(queries, width, dtype=torch.bool).triu(width - queries + 1)
    scores = normal(2, queries, width, dtype=dtype, scale=5).masked_fill(hidden, float("nan"))

    expected = torch.softmax(scores.double().masked_fill(hidden, float("-inf")), dim=-1)

    torch.testing.assert_close(on_device("causal_softmax", scores), expected.to(dtype))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"),
    [(1, 1, 1), (63, 63, 63), (64, 64, 64), (65, 65, 65), (129, 65, 257), (3, 768, 3072), (2, 16, 50257)],
)
def test_linear(rows, inputs, outputs, dtype, device):
    x, weight, bias = (
        normal(rows, inputs, dtype=dtype),
        normal(outputs, inputs, dtype=dtype),
        normal(outputs, dtype=dtype),
    )
    weight /= inputs**0.5

    expected = functional.linear(x.double(), weight.double(), bias.double())

    torch.testing.assert_close(on_device("linear", x, weight, bias), expected.to(dtype))


@pytest.mark.parametrize("classes", [1, 63, 64, 65, 16385, 50257])
def test_cross_entropy_and_its_gradient(classes, device):
    logits = normal(4, classes, dtype=torch.bfloat16, scale=4)
    logits[1, :-1] = float("-inf")  # whole pieces of it, in the longer rows
    logits.requires_grad_()
    targets, weights = torch.tensor([0, classes - 1, classes - 1, classes // 2]), normal(4)

    losses = on_device("cross_entropy", logits, targets)
    expected = functional.cross_entropy(logits.double(), targets, reduction="none").float()

    torch.testing.assert_close(losses, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits, weights) for each in (losses, expected)))


def kernel_lines(name):
    """Those of an example's kernels and of the helpers that they call, with signatures, less blanks and comments."""
    text = (ROOT / "examples" / f"{name}.py").read_text()
    functions = {node.name: node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}
    kernels = [node for node in functions.values() if node.decorator_list]
    used = {node.id for kernel in kernels for node in ast.walk(kernel) if isinstance(node, ast.Name)}
    lines = []
    for node in {*kernels, *(functions[name] for name in used & functions.keys())}:
        first = min(each.lineno for each in [node, *node.decorator_list])
        lines += text.splitlines()[first - 1 : node.end_lineno]
    return sum(1 for line in lines if line.strip() and not line.strip().startswith("#"))


def test_the_everyday_kernels_of_a_language_model_take_at_most_100_lines():
    counts = {name: kernel_lines(name) for name in ("layer_norm", "gelu", "causal_softmax", "linear", "cross_entropy")}

    assert sum(counts.values()) <= 100, counts
