"""torch_npu's fused operators, against torch's own on the CPU."""

import pytest
import torch
from torch.nn import functional

HEADS, WIDTH = 4, 8
FROM_BNSD = {
    "BNSD": lambda t: t,
    "BSND": lambda t: t.transpose(1, 2),
    "BSH": lambda t: t.transpose(1, 2).flatten(2),
    "SBH": lambda t: t.permute(2, 0, 1, 3).flatten(2),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def operands(queries=3, keys=5):
    """Two query heads share each key head."""
    return torch.randn(2, HEADS, queries, WIDTH), *torch.randn(2, 2, HEADS // 2, keys, WIDTH)


def attention(query, key, value, visible=None):
    return functional.scaled_dot_product_attention(query, key, value, visible, scale=0.3, enable_gqa=True)


def compressed_mask():
    return torch.ones(2048, 2048, dtype=torch.bool).triu(1).npu()


@pytest.mark.parametrize("layout", FROM_BNSD)
def test_attention_and_its_gradient_in_each_layout(torch_npu, layout):
    query, key, value = operands()
    key.requires_grad_()
    arranged = [FROM_BNSD[layout](operand).npu() for operand in (query, key, value)]
    expected = FROM_BNSD[layout](attention(query, key, value))

    output = torch_npu.npu_fusion_attention(*arranged, HEADS, layout, scale=0.3)[0].cpu()

    torch.testing.assert_close(output, expected)
    torch.testing.assert_close(*(torch.autograd.grad(result.square().sum(), key) for result in (output, expected)))


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"sparse_mode": 2}, ["10000", "11000", "11100"]),
        ({"sparse_mode": 3}, ["11100", "11110", "11111"]),
        ({"sparse_mode": 4, "pre_tockens": 1, "next_tockens": 0}, ["01100", "00110", "00011"]),
        ({"sparse_mode": 1}, ["10101", "01000", "00011"]),
        ({"sparse_mode": 0, "next_tockens": 1}, ["11000", "01000", "10010"]),
    ],
)
def test_attention_sees_the_keys_that_its_sparse_mode_leaves(torch_npu, options, rows):
    inputs = operands()
    visible = torch.tensor([[digit == "1" for digit in row] for row in rows])
    mask = compressed_mask() if options["sparse_mode"] > 1 else ~visible.npu()

    output = torch_npu.npu_fusion_attention(
        *(operand.npu() for operand in inputs), HEADS, "BNSD", atten_mask=mask, scale=0.3, **options
    )[0]

    torch.testing.assert_close(output.cpu(), attention(*inputs, visible))


def test_a_query_that_sees_no_key_gives_zeros(torch_npu):
    inputs = [operand.npu() for operand in operands(queries=5, keys=3)]

    output = torch_npu.npu_fusion_attention(*inputs, HEADS, "BNSD", atten_mask=compressed_mask(), sparse_mode=3)[0]

    assert output.abs().sum((0, 1, 3)).bool().tolist() == [False, False, True, True, True]


def test_the_bias_is_scaled_and_the_statistics_give_the_log_of_the_sum(torch_npu):
    query, key, value = operands()
    bias = torch.randn(2, HEADS, 3, 5)

    output, row_max, row_sum, *_ = torch_npu.npu_fusion_attention(
        query.npu(), key.npu(), value.npu(), HEADS, "BNSD", pse=bias.npu(), scale=0.3
    )

    torch.testing.assert_close(output.cpu(), attention(query, key, value, 0.3 * bias))
    scores = 0.3 * (query @ key.repeat_interleave(2, 1).mT + bias)
    expected = scores.logsumexp(-1, keepdim=True).expand(2, HEADS, 3, 8)
    torch.testing.assert_close((row_max + row_sum.log()).cpu(), expected)


def test_packed_sequences_attend_only_to_themselves(torch_npu):
    query, key, value = torch.randn(3, 5, HEADS, WIDTH)
    visible = torch.block_diag(torch.ones(2, 2), torch.ones(3, 3)).tril().bool()
    lengths = {"actual_seq_qlen": [2, 2, 5], "actual_seq_kvlen": [2, 2, 5]}

    output, row_max, *_ = torch_npu.npu_fusion_attention(
        query.npu(), key.npu(), value.npu(), HEADS, "TND", None, None, compressed_mask(), 0.3, sparse_mode=3, **lengths
    )

    expected = attention(*(operand.transpose(0, 1) for operand in (query, key, value)), visible)
    torch.testing.assert_close(output.cpu(), expected.transpose(0, 1))
    assert row_max.shape == (5, HEADS, 8)


@pytest.mark.parametrize(
    ("options", "refusal", "said"),
    [
        ({"sparse_mode": 6}, NotImplementedError, "sparse_mode=6"),
        ({"prefix": [1, 1]}, NotImplementedError, "prefix"),
        ({"seed": 1}, NotImplementedError, "seed"),
        ({"head_num": 2}, ValueError, "4 heads"),
        ({"input_layout": "NBSD"}, ValueError, "input_layout"),
        ({"sparse_mode": 2}, ValueError, "2048"),
        ({"next_tockens": 0}, ValueError, "outside pre_tockens"),
    ],
)
def test_attention_refuses_what_it_would_get_wrong(torch_npu, options, refusal, said):
    usual = {"head_num": HEADS, "input_layout": "BNSD", "atten_mask": torch.zeros(3, 5, dtype=torch.bool).npu()}

    with pytest.raises(refusal, match=said):
        torch_npu.npu_fusion_attention(*(operand.npu() for operand in operands()), **usual | options)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("atten_mask", (4, 6)), ("atten_mask", (2, 1, 1, 5)), ("atten_mask", (1, HEADS, 3, 5)), ("pse", (3, 5))],
)
def test_attention_takes_only_the_shapes_that_the_vendor_lists(torch_npu, name, shape):
    option = torch.zeros(shape, dtype=torch.float32 if name == "pse" else torch.bool).npu()

    with pytest.raises(ValueError, match=f"{name} has shape"):
        torch_npu.npu_fusion_attention(*(operand.npu() for operand in operands()), HEADS, "BNSD", **{name: option})


def test_rms_norm_of_fp16_does_not_overflow(torch_npu):
    x, gamma = (1000 * torch.randn(2, 3, 8)).half(), torch.randn(3, 8)

    y, reciprocal_rms = torch_npu.npu_rms_norm(x.npu(), gamma.npu(), epsilon=0.5)

    torch.testing.assert_close(y.cpu(), functional.rms_norm(x.float(), (3, 8), gamma, 0.5).half())
    torch.testing.assert_close(reciprocal_rms.cpu(), 24**0.5 / x.float().norm(dim=(1, 2), keepdim=True))


@pytest.mark.parametrize(("mode", "expected"), [("half", [-29, -38, 13, 24]), ("interleave", [-19, 12, -37, 34])])
def test_rotary_mul_pairs_halves_or_neighbours(torch_npu, mode, expected):
    x = torch.tensor([[[1.0, 2, 3, 4]]]).npu()

    result = torch_npu.npu_rotary_mul(x, torch.ones_like(x), torch.full_like(x, 10), mode)

    assert result.flatten().tolist() == expected
    with pytest.raises(NotImplementedError, match="rotate"):
        torch_npu.npu_rotary_mul(x, x, x, rotate=torch.eye(4).npu())
    with pytest.raises(NotImplementedError, match="quarter"):
        torch_npu.npu_rotary_mul(x, x, x, "quarter")
    with pytest.raises(ValueError, match="before the last"):
        torch_npu.npu_rotary_mul(x, x[..., :1], x[..., :1], mode)


def test_swiglu_gates_the_second_half_by_the_first(torch_npu):
    x = torch.randn(6, 3)

    torch.testing.assert_close(torch_npu.npu_swiglu(x.npu(), dim=0).cpu(), x[:3] * x[:3].sigmoid() * x[3:])
    with pytest.raises(ValueError, match="even"):
        torch_npu.npu_swiglu(x.npu())


def test_the_fused_operators_are_in_torch_ops_too():
    query, key, value = operands()
    x, gamma = torch.randn(2, 3, 8, requires_grad=True), torch.randn(8)
    cosines, sines = torch.randn(2, 2, 3, 8)
    first, second = x.chunk(2, -1)

    attended = torch.ops.npu.npu_fusion_attention(query.npu(), key.npu(), value.npu(), HEADS, "BNSD", scale=0.3)[0]
    normalised, _ = torch.ops.npu.npu_rms_norm.default(x.npu(), gamma.npu(), epsilon=1e-5)
    rotated = torch.ops.npu.npu_rotary_mul(x.npu(), cosines.npu(), sines.npu())
    gated = torch.ops.npu.npu_swiglu(x.npu())

    torch.testing.assert_close(attended.cpu(), attention(query, key, value))
    torch.testing.assert_close(normalised.cpu(), functional.rms_norm(x, [8], gamma, 1e-5))
    torch.testing.assert_close(rotated.cpu(), x * cosines + torch.cat([-second, first], -1) * sines)
    expected = functional.silu(first) * second
    torch.testing.assert_close(gated.cpu(), expected)
    torch.testing.assert_close(torch.autograd.grad(gated.sum(), x), torch.autograd.grad(expected.sum(), x))
