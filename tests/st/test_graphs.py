"""Graphs on the emulated device: a capture does no work, and each replay does all of it."""

from dataclasses import dataclass

import pytest
import torch

import pypto_pro.language as pl
from tests.st.test_core_limits import on_vector
from tests.support import cpu_only, error_of

pytestmark = [cpu_only, pytest.mark.usefixtures("device")]
Row = pl.Tensor[[1, 64], pl.DT_FP32]


@pl.jit
def scale(x: Row, y: Row, factor: pl.DT_FP32):
    tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32))
    with pl.section_vector():
        pl.load(tile, x, [0, 0])
        pl.mul(tile, tile, factor)
        pl.store(y, tile, [0, 0])


def test_each_replay_runs_kernels_and_operators_on_what_the_inputs_hold_then():
    x, total = torch.ones(1, 64, device="npu"), torch.zeros(1, 64, device="npu")
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        assert torch.npu.is_current_stream_capturing()
        y = torch.empty_like(x)
        scale(x + 1, y, 3.0)
        largest, _ = y.view(8, 8).t().half().max(dim=0)
        total += y
    assert total.sum().item() == 0
    assert largest.isnan().all()

    for value in (1, 4):
        x.fill_(value)
        graph.replay()
        assert largest.tolist() == [(value + 1) * 3] * 8
    assert total[0].tolist() == [6 + 15] * 64


def test_a_captured_layer_matches_the_same_layer_run_at_once():
    layer = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8), torch.nn.GELU()).npu()
    x, graph = torch.empty(4, 8, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        result = layer(x).softmax(-1) * torch.arange(8, device="npu")
        noise = torch.rand(8, device="npu")

    x.normal_()
    graph.replay()
    first_noise = noise.cpu()
    graph.replay()

    assert torch.equal(result, layer(x).softmax(-1) * torch.arange(8, device="npu"))
    assert not torch.equal(noise.cpu(), first_noise)


def test_a_launch_keeps_the_block_count_that_it_had_at_capture():
    out, graph = torch.zeros(16, dtype=torch.int32, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph), torch.npu.npugraph_ex.scope.limit_core_num(2, 6):
        on_vector[12](out)

    graph.replay()

    assert out[0].item() == 6


def test_another_stream_joins_the_capture_only_by_waiting_for_it():
    joined, apart = torch.zeros(2, device="npu"), torch.zeros(2, device="npu")
    joining, other, graph = torch.npu.Stream(), torch.npu.Stream(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        joining.wait_stream(torch.npu.current_stream())
        with joining:
            joined += 1
        torch.npu.current_stream().wait_stream(joining)
        with other:
            apart += 1
    graph.replay()
    graph.replay()
    torch.npu.synchronize()

    assert (joined.tolist(), apart.tolist()) == ([2, 2], [1, 1])


WAITS = {
    "item": lambda x: x[0].item(),
    "copy to the host": lambda x: x.cpu(),
    "copy from the host": lambda x: torch.ones(2).npu(),
    "a shape that depends on data": lambda x: x.nonzero(),
    "synchronize": lambda x: torch.npu.synchronize(),
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_wait_of_the_host_spoils_the_capture(wait):
    x, graph = torch.ones(2, device="npu"), torch.npu.NPUGraph()

    def capture():
        with torch.npu.graph(graph):
            wait(x)

    found = error_of(capture)

    assert (found.kind, found.span.file) == ("graph-capture", __file__)
    assert "no finished capture" in error_of(graph.replay).message
    assert (x + 1).tolist() == [2, 2]


def test_a_tiling_object_cannot_be_captured():
    @dataclass
    class Tiling:
        value: int

    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT64], tiling: Tiling):
        with pl.section_vector():
            out[0] = tiling.value

    out = torch.zeros(1, dtype=torch.int64, device="npu")
    with pytest.raises(ValueError, match="a graph cannot capture"), torch.npu.graph(torch.npu.NPUGraph()):
        kernel(out, Tiling(1))


def test_a_launch_is_not_replayed_on_memory_that_has_moved():
    x, y, graph = torch.ones(1, 64, device="npu"), torch.ones(1, 64, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        scale(x, y, 2.0)
    y.resize_(4096)

    assert "argument y of a captured launch has been resized" in error_of(graph.replay).message
