"""How many blocks a launch starts: with no brackets, and under a stream's or the device's limit."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from pypto_pro import torch_ops
from pypto_pro.runtime import cores
from tests.support import cpu_only, error_of

pytestmark = cpu_only
Count = pl.Tensor[[16], pl.DT_INT32]


def write_count(out):
    if pl.get_block_idx() == 0:
        out[0] = pl.get_block_num()


@pl.jit
def on_vector(out: Count):
    with pl.section_vector():
        write_count(out)


@pl.jit
def on_cube(out: Count):
    with pl.section_cube():
        write_count(out)


@pl.jit
def on_both(out: Count):
    with pl.section_cube():
        pass
    with pl.section_vector():
        write_count(out)


@pl.jit
def mark_own_row(out: pl.Tensor[[64, 32], pl.DT_INT32]):
    with pl.section_vector():
        out[pl.get_block_idx(), 0] = 1


def blocks_of(launch):
    out = torch.zeros(16, dtype=torch.int32, device="npu")
    torch.npu.synchronize()
    launch(out)
    torch.npu.synchronize()
    return out[0].item()


@pytest.fixture
def stream(device):
    stream = torch.npu.Stream()
    yield stream
    torch.npu.reset_stream_limit(stream)


@pytest.mark.parametrize(("kernel", "blocks"), [(on_vector, 56), (on_cube, 28), (on_both, 28)])
def test_no_brackets_mean_all_cores_for_a_kernel_that_reads_the_count(device, kernel, blocks):
    assert blocks_of(kernel) == blocks


def test_no_brackets_mean_one_block_for_any_other_kernel():
    out = np.zeros((64, 32), np.int32)
    mark_own_row(out)

    assert out.sum() == 1


def test_an_operator_without_a_count_has_one_block(device):
    operator = torch_ops.register("core_limits::count", on_vector, mutates=["out"])

    assert blocks_of(operator) == 1


@pytest.mark.parametrize(("kernel", "blocks"), [(on_vector, 5), (on_cube, 8), (on_both, 2)])
def test_a_streams_limit_cuts_the_count(stream, kernel, blocks):
    torch.npu.set_stream_limit(stream, cube_num=8, vector_num=5)

    assert blocks_of(kernel[stream, 12]) == blocks
    assert blocks_of(kernel[stream, 2**32 + 1]) == blocks
    assert blocks_of(kernel[stream, 1]) == 1
    assert blocks_of(kernel[12]) == 12
    with stream:
        assert blocks_of(kernel) == blocks


def test_without_a_limit_on_its_own_cores_a_kernel_may_have_more_blocks_than_cores(stream):
    torch.npu.set_stream_limit(stream, cube_num=1)

    assert blocks_of(on_vector[stream, 100]) == 100
    assert "must be in [1, 65535]" in error_of(blocks_of, on_vector[stream, 65536]).message


def test_scopes_nest_and_are_undone_by_an_exception(stream):
    launch, limit = on_vector[stream, 12], torch.npu.npugraph_ex.scope.limit_core_num
    with limit(4, 6, stream=stream):
        with pytest.raises(KeyError), limit(2, 2, stream=stream):
            assert blocks_of(launch) == 2
            raise KeyError
        assert blocks_of(launch) == 6
    assert blocks_of(launch) == 12


@pytest.fixture(scope="module")
def count_of_twelve():
    @torch.library.custom_op("core_limits::count_of_twelve", mutates_args=())
    def operator(like: torch.Tensor) -> torch.Tensor:
        out = torch.zeros_like(like)
        on_vector[12](out)
        return out

    operator.register_fake(torch.empty_like)
    return operator


@pytest.mark.parametrize("backend", ["npugraph_ex", "aot_eager"])
def test_scopes_hold_in_a_compiled_function(stream, count_of_twelve, backend):
    limit = torch.npu.npugraph_ex.scope.limit_core_num

    def model(x):
        with limit(1, 7):
            with limit(1, 3, stream=torch.npu.current_stream()):
                inner = count_of_twelve(x)
            outer = count_of_twelve(x)
        return inner, outer, count_of_twelve(x)

    compiled = torch.compile(model, backend=backend, fullgraph=backend == "npugraph_ex")
    for current in (None, stream):
        with torch.npu.stream(current):
            counts = compiled(torch.zeros(16, dtype=torch.int32, device="npu"))
            assert [count[0].item() for count in counts] == [3, 7, 12]


def test_an_exception_in_a_compiled_graph_undoes_its_scope(device, count_of_twelve):
    @torch.compile(backend="npugraph_ex", fullgraph=True)
    def model(x):
        with torch.npu.npugraph_ex.scope.limit_core_num(1, 0):
            return count_of_twelve(x)

    with pytest.raises(RuntimeError, match="leaves room for 0"):
        model(torch.zeros(16, dtype=torch.int32, device="npu"))

    assert blocks_of(on_vector[12]) == 12


def test_a_streams_limit_overrides_the_devices(stream, monkeypatch):
    monkeypatch.setattr(torch.npu.limits, "of_device", {})
    torch.npu.set_device_limit(0, cube_num=4, vector_num=6)
    torch.npu.set_stream_limit(stream, vector_num=10)

    assert blocks_of(on_vector[12]) == 6
    assert blocks_of(on_vector[stream, 12]) == 10
    assert blocks_of(on_both[stream, 12]) == 4


def test_a_limit_with_no_room_for_a_block_runs_nothing(stream):
    torch.npu.set_stream_limit(stream, cube_num=4, vector_num=1)

    with pytest.raises(RuntimeError, match="4 cube and 1 vector cores leaves room for 0 of the 3"):
        blocks_of(on_both[stream, 3])


def test_a_kernel_that_would_lose_work_is_refused_and_not_cut(stream):
    out = torch.zeros(64, 32, dtype=torch.int32, device="npu")
    torch.npu.set_stream_limit(stream, vector_num=3)

    found = error_of(mark_own_row[stream, 9], out)

    assert (found.kind, out.sum().item()) == ("core-limit", 0)
    assert "never reads pl.get_block_num()" in found.message


def test_the_npu_target_asks_its_own_device(stream, monkeypatch):
    larger = SimpleNamespace(cube_core_num=32, vector_core_num=64)
    limit = {"cube_core_num": 32, "vector_core_num": 64}
    monkeypatch.setattr(torch.npu, "get_device_properties", lambda device: larger)
    monkeypatch.setattr(torch.npu, "get_stream_limit", lambda stream: limit)
    source = on_both.compile_for().source

    assert cores.block_count(None, source, None, [], "npu") == 32
    assert cores.block_count(40, source, None, [], "npu") == 40
    limit["vector_core_num"] = 20
    assert cores.block_count(40, source, None, [], "npu") == 10
