import copy
import ctypes
import gc
import importlib
import io
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from pypto_pro import emulation

# One that is collected leaves operators behind that break torch.compile in torch 2.12.
LIBRARY = torch.library.Library("emulation_test", "DEF")


def grid(device="npu:0"):
    return torch.arange(12.0, device=device).view(3, 4)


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
    monkeypatch.setattr(sys, "meta_path", [finder for finder in sys.meta_path if finder is not emulation._HOOK])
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


def tangent_with_a_constant_operand(x):
    return torch.func.jvp(lambda t: t * x + x, (x,), (x,))[1]


def storage_freed_and_refilled(x):
    values = x.clone()
    x.untyped_storage().resize_(0)
    assert x.untyped_storage().nbytes() == 0
    x.untyped_storage().resize_(values.nbytes)
    return x.copy_(values)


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
    "asynchronous copies": lambda x: x.to("cpu", non_blocking=True).pin_memory().to(x.device, non_blocking=True),
    "another thread": lambda x: ThreadPoolExecutor(1).submit(torch.exp, x).result(),
    "a new storage": lambda x: x.set_(x.untyped_storage().new()),
    "forward mode": tangent_with_a_constant_operand,
    "a freed storage": storage_freed_and_refilled,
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
    with pytest.raises(AttributeError, match="make_graphed_callables is not part of"):
        torch.npu.make_graphed_callables()


def test_a_stream_is_current_inside_its_block_and_has_its_own_limit():
    stream = torch.npu.Stream()
    torch.npu.set_stream_limit(stream, vector_num=8)

    with torch.npu.stream(stream):
        grid().record_stream(stream)
        assert torch.npu.get_stream_limit(torch.npu.current_stream()) == {"cube_core_num": 28, "vector_core_num": 8}

    assert torch.npu.get_stream_limit(torch.npu.current_stream())["vector_core_num"] == 56


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e4m3fn])
def test_fresh_floats_are_nan(dtype):
    fresh = torch.empty(2**18, dtype=dtype, device="npu")

    for tensor in (fresh, torch.empty_like(fresh), fresh.new_empty(3)):
        assert tensor.cpu().float().isnan().all()


def test_fresh_integers_are_not_zero_and_neither_is_what_a_resize_adds():
    grown = torch.zeros(2, dtype=torch.int32, device="npu").resize_(2**18).cpu()

    assert torch.empty(2**18, dtype=torch.int32, device="npu").all()
    assert grown[:2].tolist() == [0, 0]
    assert grown[2:].all()


def test_double_gives_float32_unless_a_device_is_named_too():
    with pytest.warns(UserWarning, match="float32 in place of float64"):
        assert grid().double().dtype is torch.float32
    assert grid().to("cpu", torch.float64).dtype is torch.float64
    assert grid("cpu").double().npu().dtype is torch.float64


@pytest.mark.filterwarnings("error")
def test_printing_gives_no_warning_about_float64():
    assert repr(torch.tensor([0.5, 2], device="npu")) == "tensor([0.5000, 2.0000], device='npu:0')"


@pytest.mark.parametrize("layer", [torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN])
@pytest.mark.parametrize("bias", [True, False])
def test_recurrent_layers_give_the_cpu_s_values_and_gradients(layer, bias):
    torch.manual_seed(0)
    on_cpu = layer(2, 3, num_layers=2, bias=bias, bidirectional=True)
    on_device = copy.deepcopy(on_cpu).npu()
    steps = torch.randn(4, 5, 2)

    expected = on_cpu(steps)[0]
    expected.square().sum().backward()
    on_device(steps.npu())[0].square().sum().backward()

    with torch.inference_mode():
        torch.testing.assert_close(on_device(steps.npu())[0].cpu(), expected)
    torch.testing.assert_close(on_device.weight_hh_l0.grad.cpu(), on_cpu.weight_hh_l0.grad)


def test_a_transformer_encoder_infers_with_a_padding_mask():
    torch.manual_seed(0)
    on_cpu = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(6, 2, 8, batch_first=True), 1).eval()
    tokens, is_padding = torch.randn(1, 4, 6), torch.tensor([[False, False, False, True]])
    expected = on_cpu(tokens, src_key_padding_mask=is_padding)

    with torch.no_grad():
        result = on_cpu.npu()(tokens.npu(), src_key_padding_mask=is_padding.npu())

    torch.testing.assert_close(result.cpu()[:, :3], expected[:, :3])


def test_histc_counts_integers():
    counts = torch.histc(torch.tensor([0, 2, 2, 3], dtype=torch.int32).npu(), bins=3, min=0, max=2)

    assert (counts.tolist(), counts.dtype) == ([1, 0, 2], torch.int32)


def test_a_module_moves_its_parameters_in_place():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    shared = model[1].weight = model[0].weight

    model.npu()(torch.ones(2).npu()).sum().backward()

    assert model[0].weight is model[1].weight is shared
    assert shared.device.type == shared.grad.device.type == "npu"
    assert model.cpu()[0].weight is shared
    assert shared.is_cpu


def test_a_compiled_function_may_break_its_graph():
    def scaled_by_its_sum(x):
        return x * x.sum().item() + len(x.nonzero())

    assert torch.compile(scaled_by_its_sum, backend="eager")(grid())[0].tolist() == [11, 77, 143, 209]


def test_memory_statistics_follow_the_tensors_in_whole_blocks():
    gc.collect()
    torch.npu.reset_peak_memory_stats()
    base = torch.npu.memory_allocated()
    free, total = torch.npu.mem_get_info()

    tensor = torch.empty(1000, device="npu")
    assert torch.npu.memory_allocated() == torch.accelerator.memory_allocated() == base + 4096
    assert torch.npu.mem_get_info() == (free - 4096, total)
    tensor.untyped_storage().resize_(0)

    assert torch.npu.memory_stats()["allocated_bytes.all.current"] == base
    assert torch.npu.max_memory_allocated() == base + 4096
    assert total == torch.npu.get_device_properties(0).total_memory


def test_submodules_import_under_each_of_their_names():
    assert importlib.import_module("torch_npu.npu.amp") is importlib.import_module("torch.npu.amp") is torch.npu.amp
    assert importlib.import_module("torch.npu.random").manual_seed is torch.npu.manual_seed
    with pytest.raises(ModuleNotFoundError, match=r"torch_npu\.dynamo"):
        importlib.import_module("torch_npu.dynamo")


def test_transfer_to_npu_runs_a_program_written_for_cuda():
    program = """
from pypto_pro import emulation
emulation.install()
import torch
from torch_npu.contrib import transfer_to_npu

assert torch.cuda.is_available()
torch.cuda.set_device("cuda:0")
model = torch.nn.Linear(2, 2).cuda()
optimizer = torch.optim.Adam(model.parameters())
scaler = torch.cuda.amp.GradScaler()
x = torch.randn(3, 2, device="cuda", generator=torch.Generator("cuda"))
with torch.autocast("cuda"), torch.device("cuda"):
    y = model(x + torch.ones(2) + torch.ones(2, device="cpu").to(torch.device("cuda", 0)))
scaler.scale(y.sum() / 1000).backward()
scaler.step(optimizer)
torch.cuda.synchronize()
print(y.device, y.dtype, y.is_cuda, torch.nn.LazyLinear(2).to("cuda")(x).device)
"""
    done = python(program)

    assert done.stdout == "npu:0 torch.float16 True npu:0\n", done.stderr
