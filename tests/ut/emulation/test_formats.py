import copy
import ctypes
import io
import pickle

import ml_dtypes
import numpy as np
import pytest
import torch


def memory_of(tensor, dtype):
    return np.frombuffer(ctypes.string_at(tensor.data_ptr(), tensor.untyped_storage().nbytes()), dtype)


def test_an_nz_tensor_is_rows_to_torch_and_strips_to_a_kernel(torch_npu):
    expected = torch.arange(20 * 24, dtype=torch.int16).view(20, 24)
    nz = torch_npu.npu_format_cast(expected.npu(), 29)

    nz[3].add_(1000)
    expected[3] += 1000

    row, column = np.indices((20, 24))
    np.testing.assert_array_equal(memory_of(nz, np.int16)[column // 16 * 32 * 16 + row * 16 + column % 16], expected)
    assert torch.equal(nz.cpu(), expected)
    plain = torch_npu.npu_format_cast(nz, 2)
    np.testing.assert_array_equal(memory_of(plain, np.int16), expected.flatten())
    assert (torch_npu.get_npu_format(nz), torch_npu.get_npu_format(plain)) == (29, 2)


def saved_and_loaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    return torch.load(io.BytesIO(file.getvalue()), **options)


def pickled(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("again", [copy.deepcopy, saved_and_loaded, pickled])
@pytest.mark.parametrize("wrap", [lambda t: t, torch.nn.Parameter, lambda t: t[1]], ids=["tensor", "parameter", "view"])
def test_an_nz_tensor_stays_nz(torch_npu, again, wrap):
    rows = torch.arange(2 * 20 * 24).half().view(2, 20, 24)
    nz = wrap(torch_npu.npu_format_cast(rows.npu(), 29))

    duplicate = again(nz)

    assert (torch_npu.get_npu_format(duplicate), type(duplicate)) == (29, type(nz))
    assert duplicate.data_ptr() != nz.data_ptr()
    assert torch.equal(duplicate.cpu(), wrap(rows))


def test_a_saved_nz_tensor_is_rows_on_the_cpu(torch_npu):
    rows = torch.arange(20 * 24).half().view(20, 24)

    assert torch.equal(saved_and_loaded(torch_npu.npu_format_cast(rows.npu(), 29), map_location="cpu"), rows)


def test_a_format_cast_passes_the_gradient_on(torch_npu):
    weights = torch.ones(16, 16, dtype=torch.float16, device="npu", requires_grad=True)
    inputs = torch.arange(16.0).half().npu()[None]

    (inputs @ torch_npu.npu_format_cast(weights, 29)).sum().backward()

    assert weights.grad.tolist() == [[row] * 16 for row in range(16)]


COPIES = {
    "from the host": lambda nz, rows: nz.copy_(rows.cpu()),
    "into": lambda nz, rows: nz.copy_(rows),
    "out of": lambda nz, rows: rows.copy_(nz),
    "clone": lambda nz, rows: nz.clone(),
    "to another dtype": lambda nz, rows: nz.float(),
}


@pytest.mark.parametrize("action", COPIES.values(), ids=COPIES)
def test_an_nz_tensor_is_copied_only_to_the_host(torch_npu, action):
    rows = torch.ones(16, 16, dtype=torch.float16, device="npu")

    with pytest.raises(RuntimeError, match="only to the host"):
        action(torch_npu.npu_format_cast(rows, 29), rows)


def test_quant_parameters_hold_19_bits_of_scale_and_9_of_offset(torch_npu):
    scale = torch.tensor([0x3F801FFF, 0x3F801000, 0xC0003000], dtype=torch.uint32).view(torch.float32).npu()
    offset = torch.tensor([2.6, -1, 300]).npu()

    truncated = torch_npu.npu_trans_quant_param(scale)
    rounded = torch_npu.npu_trans_quant_param(scale, offset, round_mode=1)

    assert truncated.tolist() == [0x4000_3F800000, 0x4000_3F800000, 0x4000_C0002000]
    assert rounded.tolist() == [0x4060_3F802000, 0x7FE0_3F800000, 0x5FE0_C0004000]


def test_hif8_rounds_ties_away_and_has_one_zero(torch_npu):
    inf = float("inf")
    given = [1, -1, 1.0625, 0.5, 32768, 40959, 40960, -inf, 2**-23, -(2**-24), -0.0, float("nan")]
    kept = [1, -1, 1.125, 0.5, 32768, 32768, inf, -inf, 2**-22, 0, 0, float("nan")]

    codes = torch_npu.npu_dtype_cast(torch.tensor(given).npu(), torch_npu.hifloat8)

    assert codes.tolist() == [0x08, 0x88, 0x09, 0x18, 0x6E, 0x6E, 0x6F, 0xEF, 0x01, 0, 0, 0x80]
    np.testing.assert_array_equal(torch_npu.npu_dtype_cast(codes, torch.float32, torch_npu.hifloat8).cpu(), kept)


def test_fp4_matches_ml_dtypes_with_the_first_of_a_pair_low(torch_npu):
    values = np.arange(-64, 64, dtype=np.float32) / 8
    expected = values.astype(ml_dtypes.float4_e2m1fn)

    pairs = torch_npu.npu_dtype_cast(torch.tensor(values).npu(), torch_npu.float4_e2m1fn_x2)

    np.testing.assert_array_equal(pairs.cpu(), expected.view(np.uint8)[::2] | expected.view(np.uint8)[1::2] << 4)
    back = torch_npu.npu_dtype_cast(pairs, torch_npu.float32, input_dtype=torch_npu.float4_e2m1fn_x2)
    np.testing.assert_array_equal(back.cpu(), expected.astype(np.float32))


def test_an_nz_tensor_is_allocated_in_whole_boxes_of_garbage(torch_npu):
    tensor = torch_npu.empty_with_format([20, 20], dtype=torch.float16, device="npu", acl_format=29)

    assert (torch_npu.get_npu_format(tensor), tensor.shape) == (29, (20, 20))
    assert tensor.untyped_storage().nbytes() == 32 * 32 * 2
    assert tensor.cpu().isnan().all()
