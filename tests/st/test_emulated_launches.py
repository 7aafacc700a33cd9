"""Launches on the emulated device: its streams, its indices and its fresh memory."""

from dataclasses import dataclass

import pytest
import torch

import pypto_pro.language as pl
from tests.support import cpu_only, error_of, warnings_of

pytestmark = cpu_only
Matrix = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]


@pl.jit
def copy_row(x: Matrix, y: Matrix, row: pl.DT_INT64 = 0):
    tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32))
    with pl.section_vector():
        pl.load(tile, x, [row, 0])
        pl.store(y, tile, [row, 0])


@pytest.fixture
def matrices(device):
    x, y = torch.ones(2, 64, device=device), torch.zeros(2, 64, device=device)
    torch.npu.synchronize()
    return x, y


@pytest.fixture
def side():
    return torch.npu.Stream()


USES = {
    "copy to the host": lambda x, y: y.cpu(),
    "item": lambda x, y: y[0, 0].item(),
    "operator": lambda x, y: y + 1,
    "kernel": lambda x, y: copy_row(y, torch.empty_like(y)),
    "overwriting the result": lambda x, y: y.zero_(),
    "overwriting the input": lambda x, y: x.mul_(2),
    "kernel that overwrites the result": lambda x, y: copy_row(x + 1, y),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_a_use_with_no_wait_raises_and_names_both_lines(matrices, side, use, monkeypatch):
    monkeypatch.delenv("PYPTO_PRO_MODE")
    copy_row[side, 1](*matrices)

    found = error_of(use, *matrices)

    assert found.kind == "stream-race"
    assert "lambda x, y" in found.span.text
    assert "copy_row[side, 1]" in found.notes[0].span.text


def through_a_third_stream(side):
    third = torch.npu.Stream()
    third.wait_stream(side)
    torch.npu.current_stream().wait_stream(third)


def with_torch_s_event(side):
    event = torch.Event()
    event.record(side)
    event.wait()


def with_a_blocking_copy(side):
    with side:
        torch.ones(1, device="npu").cpu()


WAITS = {
    "device": lambda side: torch.npu.synchronize(),
    "accelerator": lambda side: torch.accelerator.synchronize(),
    "stream": lambda side: side.synchronize(),
    "stream query": lambda side: side.query(),
    "wait_stream": lambda side: torch.npu.current_stream().wait_stream(side),
    "accelerator's stream": lambda side: torch.accelerator.current_stream().wait_stream(side),
    "wait_event": lambda side: torch.npu.current_stream().wait_event(side.record_event()),
    "event on the host": lambda side: side.record_event().synchronize(),
    "a third stream": through_a_third_stream,
    "torch.Event": with_torch_s_event,
    "a blocking copy": with_a_blocking_copy,
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_any_wait_will_do(matrices, side, wait):
    x, y = matrices
    copy_row[side, 1](x, y)

    wait(side)

    x.zero_()
    assert y.sum().item() == 64


def test_the_first_side_stream_must_wait_for_earlier_launches(matrices, monkeypatch):
    x, y = matrices
    monkeypatch.setattr(torch.npu.Stream, "_latest_id", 0)
    monkeypatch.setattr("pypto_pro.emulation.cards.is_another_named", False)
    copy_row(x[1:], y[1:])

    with torch.npu.Stream():
        assert x.sum().item() == 128
        assert y[0].sum().item() == 0
        found = error_of(y[1].sum)

    assert found.kind == "stream-race"
    assert "copy_row(x[1:], y[1:])" in found.notes[0].span.text


def test_torch_s_own_stream_class_makes_a_stream_of_the_device(matrices, side):
    x, y = matrices
    generic = torch.Stream(device="npu")
    copy_row[side, 1](x, y)

    generic.wait_stream(side)
    with generic:
        total = y.sum()

    assert error_of(total.item).kind == "stream-race"
    generic.synchronize()
    assert total.item() == 64
    assert isinstance(side, torch.Stream)


def test_batch_norm_writes_its_statistics_only_in_training(matrices, side):
    norm = torch.nn.BatchNorm1d(64).npu()
    with side:
        norm.eval()(matrices[0])
    assert norm.running_mean.sum().item() == 0

    with side:
        norm.train()(matrices[0])

    assert error_of(norm.running_mean.cpu).kind == "stream-race"


def test_an_event_covers_only_the_work_before_it(matrices, side):
    x, y = matrices
    copy_row[side, 1](x, y, 0)
    event = side.record_event()
    copy_row[side, 1](x, y, 1)

    event.wait()

    assert y[0].sum().item() == 64
    assert error_of(y[1].sum).kind == "stream-race"


def test_a_wait_the_wrong_way_round_does_not_count(matrices, side):
    x, _ = matrices
    with side:
        doubled = x * 2

    side.wait_stream(torch.npu.current_stream())

    assert error_of(doubled.cpu).kind == "stream-race"


def test_streams_may_share_inputs_and_write_different_parts_of_an_output(matrices, side):
    x, y = matrices
    z = torch.empty_like(x)

    copy_row[side, 1](x, y, 0)
    copy_row(x, y, 1)
    z[:, 0::2] = x[:, 0::2]
    with side:
        z[:, 1::2] = x[:, 1::2]

    torch.npu.synchronize()
    assert torch.equal(y, x)
    assert torch.equal(z, x)


def test_a_computed_input_needs_a_wait_and_a_fresh_fill_gets_only_advice(matrices, side):
    x, y = matrices

    (computed,) = warnings_of(copy_row[side, 1], x * 2, y)
    (filled,) = warnings_of(copy_row[side, 1], torch.ones_like(x), y)

    assert (computed.severity, filled.severity) == ("error", "warning")
    assert warnings_of(copy_row[side, 1], torch.ones(2, 64).npu(), y) == []


def test_a_comment_silences_a_race(matrices, side):
    copy_row[side, 1](*matrices)

    assert matrices[1].sum().item() == 64  # pypto: ignore[stream-race]


def test_backward_waits_for_its_forward_streams_and_runs_on_the_caller_s(matrices, side):
    x = matrices[0].requires_grad_()
    with side:
        (x * x).sum().backward()
        assert x.grad.sum().item() == 256
        loss = (x * x).sum()
    torch.npu.current_stream().wait_stream(side)
    loss.backward()

    with side:
        assert error_of(x.grad.cpu).kind == "stream-race"
    assert x.grad.sum().item() == 512


def test_a_compiled_function_keeps_its_waits(matrices, side):
    def doubled_on_the_side(x):
        side.wait_stream(torch.npu.current_stream())
        with side:
            doubled = x * 2
        side.record_event().wait()
        return doubled + 1

    assert torch.compile(doubled_on_the_side, backend="aot_eager")(matrices[0] + 1).unique().tolist() == [5]


def test_a_stream_is_a_context_manager(side):
    with side as entered:
        with torch.npu.default_stream():
            assert torch.npu.current_stream() == torch.npu.default_stream()
        assert torch.npu.current_stream() == entered == side

    assert torch.npu.current_stream() == torch.npu.default_stream()


@pytest.mark.filterwarnings("ignore:there is one emulated device")
def test_tensors_asked_for_on_two_devices_are_refused(matrices):
    found = error_of(copy_row, torch.ones(2, 64, device="npu:1") * 2, matrices[1])

    assert found.message == "argument y is on npu:0, but argument x is on npu:1"


@pytest.mark.filterwarnings("ignore:there is one emulated device")
def test_a_program_may_work_on_any_one_device():
    x = torch.ones(2, 64).to("npu:3")
    made_from_x = [torch.empty_like(x), torch.zeros_like(x), x.new_zeros(2, 64), x.clone(), x.half().float()]

    for y in made_from_x:
        copy_row(x, y)
    with torch.npu.device(3):
        y = torch.zeros(2, 64, device=x.device)
        copy_row(x, y)

    assert y.sum().item() == 64


def test_a_tiling_object_waits_for_the_current_stream(matrices, side):
    @dataclass
    class Tiling:
        row: int

    @pl.jit
    def copy_tiled(x: Matrix, y: Matrix, tiling: Tiling):
        tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32))
        with pl.section_vector():
            pl.load(tile, x, [tiling.row, 0])
            pl.store(y, tile, [tiling.row, 0])

    x, y = matrices

    assert warnings_of(copy_tiled[side, 1], x * 2, y, Tiling(1)) == []
    assert error_of(y.cpu).kind == "stream-race"


def test_adding_into_fresh_memory_does_not_look_right(matrices):
    @pl.jit
    def accumulate(x: Matrix, total: Matrix):
        tile = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32))
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            pl.store(total, tile, [0, 0], atomic=pl.AtomicType.AtomicAdd)

    total = torch.empty(1, 64, device="npu")

    accumulate(matrices[0], total)

    assert total.isnan().all()
