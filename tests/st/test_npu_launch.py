"""The NPU launch, with stand-ins: the host compiler builds the real launcher around a recording kernel."""

import contextlib
import ctypes
import dataclasses
import shlex
import shutil
import struct
from types import SimpleNamespace

import pytest
import torch

import pypto_pro.language as pl
from backend_cce.source import KernelSource, Slot
from pypto_pro import emulation
from pypto_pro._errors import InvalidVal, NotSupported, RuntimeFailure
from pypto_pro.core.diagnostics import NOWHERE
from pypto_pro.core.machine import Core
from pypto_pro.runtime import npu
from pypto_pro.runtime.launch import Buffer
from pypto_pro.runtime.npu import NpuLauncher

BISHENG = r"""#!/bin/sh
if [ "$1" = --version ]; then echo stand-in; exit; fi
for library; do :; done
cd "$(dirname "$library")"
sed -E 's/(k_record)<<<(.*)>>>/configure(\2), \1/' call_kernel.cpp > host.cpp
exec COMPILER -std=c++17 -shared -fPIC -D__global__= -DAICORE= -D__gm__= host.cpp -o "$library"
"""
KERNEL = """
#include <stdint.h>
static int64_t the_blocks, the_stream;
static void configure(uint32_t blocks, void*, void* stream) { the_blocks = blocks, the_stream = (int64_t)stream; }
static void k_record_impl(int64_t* out, float* absent, int8_t small, float real, int64_t large, uint8_t* tiling) {
    const int64_t seen[] = {the_blocks, the_stream, (int64_t)absent, small, (int64_t)(real * 4), large, tiling[2]};
    for (int i = 0; i < 7; ++i) out[i] = seen[i];
}
"""
POINTERS = [Slot("out", "int64_t", True), Slot("absent", "float", True)]
SCALARS = [Slot("small", "int8_t", False), Slot("real", "float", False), Slot("large", "int64_t", False)]
SOURCE = KernelSource(
    "k_record", KERNEL, (*POINTERS, *SCALARS, Slot("tiling", "uint8_t", True)), (Core.VECTOR,), NOWHERE, {}
)


@pytest.fixture(scope="module")
def cann(tmp_path_factory):
    compiler = shutil.which("g++") or shutil.which("clang++")
    if not compiler or (hasattr(torch, "npu") and not getattr(torch.npu, "is_emulated", False)):
        pytest.skip("the stand-ins need a host C++ compiler and the emulated device")
    emulation.install()
    home = tmp_path_factory.mktemp("cann")
    (home / "bisheng").write_text(BISHENG.replace("COMPILER", shlex.quote(compiler)))
    (home / "bisheng").chmod(0o755)
    return home


@pytest.fixture(autouse=True)
def events(cann, monkeypatch):
    """Puts a recording `torch.npu` in place, and gives the list of what it is asked."""
    monkeypatch.setenv("PATH", str(cann), prepend=":")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann))
    monkeypatch.setenv("PYPTO_PRO_CACHE", str(cann / "cache"))
    monkeypatch.setenv("PYPTO_PRO_DIALECT", "cce")
    log = []

    class Stream:
        def __init__(self, handle, index=0, cubes=28, vectors=56):
            self.handle, self.device = handle, torch.device("npu", index)
            self.limit = {"cube_core_num": cubes, "vector_core_num": vectors}

        @property
        def npu_stream(self):
            log.append("read handle")
            return self.handle

    @contextlib.contextmanager
    def device(index):
        log.append(f"enter {index}")
        yield
        log.append("leave")

    current = Stream(0xC0FFEE0000)
    replaced = {"Stream": Stream, "device": device, "current_stream": lambda device=None: current}
    replaced |= {"get_stream_limit": lambda stream: stream.limit, "synchronize": lambda: log.append("synchronize")}
    for name, value in replaced.items():
        monkeypatch.setattr(torch.npu, name, value)
    monkeypatch.setattr(
        torch.Tensor, "record_stream", lambda tensor, s: log.append(f"keep {len(tensor)} for {s.handle}")
    )
    return log


def launch(blocks=1, stream=None, launcher=None, **changes):
    out = torch.zeros(7, dtype=torch.int64, device="npu")
    buffers = [Buffer("out", out.data_ptr(), 56, out), Buffer("absent", 0, 0, None)]
    scalars = [-3 % 2**64, *struct.unpack("I", struct.pack("f", 2.5)), 2**40 + 1]
    launcher = launcher or NpuLauncher(dataclasses.replace(SOURCE, **changes))
    launcher.launch(blocks, stream, [*buffers, *scalars, b"\1\2\7"])
    return out.tolist()


def test_every_kind_of_argument_reaches_the_kernel_on_the_current_stream(events):
    assert launch(blocks=100) == [100, 0xC0FFEE0000, 0, -3, 10, 2**40 + 1, 7]
    assert events == ["enter 0", "read handle", "leave"]


def test_the_handle_is_read_anew_and_last_and_another_stream_keeps_the_tiling(events):
    launcher, stream = NpuLauncher(SOURCE), torch.npu.Stream(1)
    launch(stream=stream, launcher=launcher)
    stream.handle = 2
    events.clear()

    assert launch(stream=stream, launcher=launcher)[1] == 2
    assert events == ["enter 0", "keep 32 for 2", "read handle", "leave"]


def test_a_bare_handle_serves_as_a_stream():
    assert launch(stream=SimpleNamespace(_as_parameter_=ctypes.c_void_p(2**40)))[1] == 2**40


def test_a_stream_whose_queue_failed_is_not_launched_on():
    with pytest.raises(RuntimeFailure, match="earlier operation"):
        launch(stream=torch.npu.Stream(0))


def test_a_launch_that_the_runtime_refuses_raises(monkeypatch):
    last_errors = [507011, 0, 0, 107000]  # before and after each launch; the first is an earlier call's
    monkeypatch.setattr(npu, "_error_reader", lambda: lambda level: last_errors.pop(0))
    launch()

    with pytest.raises(RuntimeFailure, match="refused the launch with error 107000") as caught:
        launch()

    assert caught.value.span.file == __file__


def nz_tensor_in_format(monkeypatch, dtype, number, is_read):
    """Launches with that tensor for the kernel's second pointer."""
    monkeypatch.setattr("torch_npu.get_npu_format", lambda tensor: number)
    slot = Slot("absent", "float" if dtype is torch.float32 else "int32_t", True, is_read=is_read, is_nz=True)
    source = dataclasses.replace(SOURCE, slots=(POINTERS[0], slot, *SOURCE.slots[2:]))
    source = dataclasses.replace(source, text=KERNEL.replace("float* absent", "void* absent"))
    out, boxed = torch.zeros(7, dtype=torch.int64, device="npu"), torch.zeros(16, 16, dtype=dtype, device="npu")
    buffers = [Buffer("out", out.data_ptr(), 56, out), Buffer("boxed", boxed.data_ptr(), 1024, boxed)]
    NpuLauncher(source).launch(3, None, [*buffers, 0, 0, 0, b"\1\2\7"])
    return out.tolist()


@pytest.mark.parametrize(("dtype", "is_read"), [(torch.float32, True), (torch.float32, False), (torch.int32, True)])
def test_nz_boxes_of_16_four_byte_columns_are_refused(monkeypatch, dtype, is_read):
    with pytest.raises(InvalidVal, match="boxed has NZ boxes of 16 columns, but the kernel takes 8"):
        nz_tensor_in_format(monkeypatch, dtype, 50, is_read)


@pytest.mark.parametrize(("dtype", "number"), [(torch.float32, 2), (torch.float32, 29), (torch.int32, 50)])
def test_nz_boxes_that_a_store_makes_are_taken(monkeypatch, dtype, number):
    assert nz_tensor_in_format(monkeypatch, dtype, number, is_read=False)[0] == 3


def test_only_what_a_transfer_takes_as_nz_is_held_to_that_format():
    @pl.jit
    def kernel(plain: pl.Tensor[[16, 16], pl.DT_FP32], boxed: pl.Tensor[[16, 16], pl.DT_FP32, pl.NZ]):
        tile = pl.make_tile(pl.TileType([16, 16], pl.DT_FP32, pl.MemorySpace.Mat))
        with pl.section_cube():
            pl.load(tile, plain, [0, 0])
            pl.load(tile, boxed, [0, 0])

    assert [slot.is_nz for slot in kernel.compile_for().source.slots] == [False, True]


def test_the_stream_must_be_on_the_device_of_the_tensors():
    with pytest.raises(InvalidVal, match="stream is on npu:1, but the tensors are on npu:0") as caught:
        launch(stream=torch.npu.Stream(1, index=1))

    assert caught.value.span.file == __file__


def test_another_chip_is_refused(monkeypatch):
    monkeypatch.setattr(torch.npu, "get_device_properties", lambda index: SimpleNamespace(name="Ascend910B3"))

    with pytest.raises(NotSupported, match="npu:0 is an Ascend910B3"):
        launch()


@pytest.mark.parametrize(
    ("cores", "limit", "room"),
    [([Core.VECTOR], (28, 56), 56), ([Core.CUBE], (10, 2), 10), (Core, (28, 56), 28), (Core, (28, 9), 4)],
)
def test_blocks_that_wait_for_one_another_must_all_have_cores(cores, limit, room):
    stream = torch.npu.Stream(1, 0, *limit)

    assert launch(room, stream, cores=tuple(cores), syncs_blocks=True)[0] == room
    with pytest.raises(InvalidVal, match=f"only {room} of the {room + 1} can run"):
        launch(room + 1, stream, cores=tuple(cores), syncs_blocks=True)


def test_more_blocks_than_the_device_can_number_are_refused():
    with pytest.raises(InvalidVal, match="at most 65535 blocks"):
        launch(65536)


def test_a_tiling_object_is_refused_during_graph_capture(monkeypatch):
    monkeypatch.setattr(torch.npu, "is_current_stream_capturing", lambda: True)

    with pytest.raises(InvalidVal, match="a graph cannot capture"):
        launch()
