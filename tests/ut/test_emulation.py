import copy
import ctypes
import gc
import io
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch

from pypto_pro import emulation

# One that is collected leaves operators behind that break torch.compile in torch 2.12.
LIBRARY = torch.library.Library("emulation_test", "DEF")


@pytest.fixture(autouse=True)
def torch_npu():
    if hasattr(torch, "npu") and not getattr(torch.npu, "is_emulated", False):
        pytest.skip("a real npu device is loaded")
    emulation.install()
    import torch_npu

    return torch_npu


def grid(device="npu:0"):
    return torch.arange(12.0, device=device).view(3, 4)


def memory_of(tensor, dtype):
    return np.frombuffer(ctypes.string_at(tensor.data_ptr(), tensor.untyped_storage().nbytes()), dtype)


def python(program, *path):
    folders = [*map(str, path), str(Path(emulation.__file__).parents[2])]
    environment = {"PYTHONPATH": os.pathsep.join(folders), "PYPTO_PRO_TARGET": "", "TORCH_DEVICE_BACKEND_AUTOLOAD": "1"}
    return subprocess.run([sys.executable, "-c", program], env=os.environ | environment, capture_output=True, text=True)


def test_the_device_appears_when_torch_is_imported_even_beside_a_broken_torch_npu(tmp_path):
    (tmp_path / "torch_npu.py").write_text("raise ImportError('libhccl.so')")
    (tmp_path / "torch_npu-1.dist-info").mkdir()
    (tmp_path / "torch_npu-1.dist-info/entry_points.txt").write_text("[torch.backends]\nnpu = torch_npu:_autoload")
    program = """
import sys
from pypto_pro import emulation
emulation.install()
emulation.install()
print("torch" in sys.modules)
import torch_npu.npu, torch
print(torch.ones(1).npu().device, torch.npu.is_emulated, torch_npu.npu is torch.npu)
"""
    done = python(program, tmp_path)

    assert (done.stdout, done.stderr) == ("False\nnpu:0 True True\n", "")


def test_an_old_torch_still_imports_and_the_version_needed_is_named(tmp_path):
    (tmp_path / "torch.py").write_text("__version__, _C = '2.4.0', None")
    program = "from pypto_pro import emulation; emulation.install(); import torch; print('ok'); import torch_npu"

    done = python(program, tmp_path)

    assert done.stdout == "ok\n"
    assert "ImportError: the emulated npu device needs torch 2.12 or later, and this is torch 2.4.0" in done.stderr


def test_a_real_backend_that_is_already_loaded_is_not_displaced(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", [])
    monkeypatch.setattr(torch.npu, "is_emulated", False)

    with pytest.raises(RuntimeError, match="already loaded a real backend, 'npu'"):
        emulation.install()


def test_data_ptr_is_host_memory_and_cpu_copies_it():
    tensor = grid()
    before = tensor.cpu()

    ctypes.c_float.from_address(tensor[1].data_ptr()).value = -1

    assert (tensor[1, 0].item(), before[1, 0].item()) == (-1, 4)


def resized_under_a_view(x):
    row = x[0]
    x.resize_(100_000).fill_(2)
    return row


def saved_and_loaded(x):
    file = io.BytesIO()
    torch.save(x, file)
    return torch.load(io.BytesIO(file.getvalue()))


def gradient(x):
    x.requires_grad_()
    torch.nn.functional.conv2d(x[None, None], x[None, None, :2, :2]).square().sum().backward()
    return x.grad


def under_default_device(x):
    with torch.device(x.device):
        return x + torch.tensor([1, 2, 3, 4])


OPERATIONS = {
    "numbers as operands": lambda x: (2**x % 3) + (3 & x.int()),
    "in place through a view": lambda x: (x.T[1].add_(5), x.data.mul_(2), x)[-1],
    "an output that grows": lambda x: torch.cat([x, x], out=x.new_empty(0)),
    "host indices and scalars": lambda x: x[torch.tensor([2, 0])] * torch.tensor(3),
    "a mask": lambda x: x[x > 3],
    "several results": lambda x: (-x).sort().indices,
    "the conjugate bit": lambda x: torch.fft.ifft(torch.fft.fft(x).conj()).conj(),
    "the kernel dtypes": lambda x: x.to(torch.float8_e4m3fn).view(torch.uint32),
    "layer norm": lambda x: torch.nn.functional.layer_norm(x, (4,)),
    "a seed": lambda x: (torch.npu.manual_seed(7), torch.randn_like(x))[1],
    "a generator": lambda x: x.normal_(generator=torch.Generator(x.device).manual_seed(7)),
    "asynchronous copies": lambda x: x.to("cpu", non_blocking=True).pin_memory().to(x.device, non_blocking=True),
    "another thread": lambda x: ThreadPoolExecutor(1).submit(torch.exp, x).result(),
    "a new storage": lambda x: x.set_(x.untyped_storage().new()),
    **{f.__name__: f for f in [copy.deepcopy, resized_under_a_view, saved_and_loaded, gradient, under_default_device]},
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_an_operation_stays_on_the_device_and_gives_what_the_cpu_gives(operation):
    result = operation(grid())

    assert result.device == torch.device("npu:0")
    torch.testing.assert_close(result.cpu(), operation(grid("cpu")), rtol=0, atol=0)


def test_a_tensor_left_on_the_host_is_noticed():
    with pytest.raises(RuntimeError, match="same device"):
        grid() + grid("cpu")
    with pytest.raises(TypeError, match="npu:0"):
        grid().numpy()


def test_memory_lives_as_long_as_a_view_of_it_and_no_longer():
    row = grid()[1]
    gc.collect()
    host = weakref.ref(row.untyped_storage().host)
    assert row.tolist() == [4, 5, 6, 7]

    del row

    assert host() is None


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_matmul_rounds_once(dtype):
    a, b = torch.randint(-9, 9, (2, 2, 64, 64), generator=torch.Generator().manual_seed(0)).to(dtype)

    assert torch.equal((a.npu() @ b.npu()).cpu(), (a.double() @ b.double()).to(dtype))


def test_a_custom_operator_dispatches_to_its_npu_kernel():
    LIBRARY.define("where(Tensor x) -> str")
    torch.library.impl(LIBRARY, "where", "NPU")(lambda x: f"npu kernel on {x.device}")

    assert torch.ops.emulation_test.where(grid()) == "npu kernel on npu:0"


def test_the_device_is_one_ascend_950():
    properties = torch.npu.get_device_properties("npu:0")

    assert torch.npu.get_device_name().startswith("Ascend950")
    assert (torch.npu.device_count(), properties.cube_core_num, properties.vector_core_num) == (1, 28, 56)
    with pytest.warns(UserWarning, match="npu:3 means npu:0"):
        assert grid("npu:3").device.index == 0
    with pytest.raises(ValueError, match="cpu"):
        torch.npu.set_device("cpu")
    with pytest.raises(AttributeError, match="NPUGraph is not part of"):
        torch.npu.NPUGraph()


def test_a_stream_is_current_inside_its_block_and_has_its_own_limit():
    stream = torch.npu.Stream()
    torch.npu.set_stream_limit(stream, vector_num=8)

    with torch.npu.stream(stream):
        grid().record_stream(stream)
        assert torch.npu.get_stream_limit(torch.npu.current_stream()) == {"cube_core_num": 28, "vector_core_num": 8}

    assert torch.npu.get_stream_limit(torch.npu.current_stream())["vector_core_num"] == 56


def test_an_nz_tensor_is_rows_to_torch_and_strips_to_a_kernel(torch_npu):
    expected = torch.arange(20 * 24, dtype=torch.int16).view(20, 24)
    nz = torch_npu.npu_format_cast(expected.npu(), 29)

    nz[3] += 1000
    expected[3] += 1000

    row, column = np.indices((20, 24))
    np.testing.assert_array_equal(memory_of(nz, np.int16)[column // 16 * 32 * 16 + row * 16 + column % 16], expected)
    assert torch.equal(nz.cpu(), expected)
    plain = torch_npu.npu_format_cast(nz, 2)
    np.testing.assert_array_equal(memory_of(plain, np.int16), expected.flatten())
    assert (torch_npu.get_npu_format(nz), torch_npu.get_npu_format(plain)) == (29, 2)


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


def test_uniform_fp16_numbers_are_never_subnormal():
    torch.manual_seed(0)

    drawn = torch.rand(200_000, dtype=torch.float16, device="npu").cpu().float()

    assert drawn[drawn > 0].min() >= torch.finfo(torch.float16).tiny
    assert drawn.max() < 1
    assert abs(drawn.mean() - 0.5) < 0.005
