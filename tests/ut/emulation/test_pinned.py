"""Copies to pinned memory, which a board may finish only after the call has returned."""

import copy
import pickle

import numpy as np
import pytest
import torch

from tests.support import error_of, warnings_of


@pytest.fixture
def x(torch_npu):
    values = torch.arange(4.0).npu()
    yield values
    torch.npu.synchronize()


def to_new_memory(x):
    return x.to("cpu", non_blocking=True)


def into_pinned_memory(x):
    return torch.zeros(4).pin_memory().copy_(x, non_blocking=True)


def into_a_row(x):
    rows = torch.zeros(2, 4).pin_memory()
    rows[1].copy_(x, non_blocking=True)
    return rows[1]


READS = {
    "sum": lambda host: host.sum(),
    "tolist": lambda host: host.tolist(),
    "item": lambda host: host[2].item(),
    "numpy": lambda host: host.numpy(),
    "asarray": np.asarray,
    "repr": repr,
    "cat": lambda host: torch.cat([torch.ones(1), host.detach().view(-1)]),
    "convert": lambda host: host.double(),
    "overwrite": lambda host: host.zero_(),
    "as-a-number": lambda host: torch.ones(2, device="npu") * host[1],
    "pickle": pickle.dumps,
    "deepcopy": copy.deepcopy,
}


@pytest.mark.parametrize("use", READS)
@pytest.mark.parametrize("fetch", [to_new_memory, into_pinned_memory, into_a_row])
def test_the_host_may_not_use_the_target_of_a_copy_that_it_has_not_waited_for(x, fetch, use):
    assert error_of(READS[use], fetch(x)).kind == "stream-race"
    assert {found.kind for found in warnings_of(READS[use], fetch(x))} == {"stream-race"}


WAITS = {
    "device": lambda x: torch.npu.synchronize(),
    "stream": lambda x: torch.npu.current_stream().synchronize(),
    "event": lambda x: torch.npu.current_stream().record_event().synchronize(),
    "item": lambda x: x[0].item(),
    "blocking-upload": lambda x: torch.ones(2).npu(),
    "upload-from-pageable-memory": lambda x: torch.ones(2).to("npu", non_blocking=True),
}


@pytest.mark.parametrize("wait", WAITS)
def test_after_any_wait_it_is_a_plain_tensor(x, wait):
    host = to_new_memory(x)
    tail = host[2:]

    WAITS[wait](x)

    assert type(host) is type(tail) is torch.Tensor
    assert host.is_pinned() and tail.tolist() == [2, 3]


def test_a_wait_for_other_work_is_no_wait_for_the_copy(x):
    earlier = torch.npu.current_stream().record_event()
    host = to_new_memory(x)

    earlier.synchronize()
    torch.npu.Stream().synchronize()

    assert error_of(host.tolist).notes[0].span.text.strip() == 'return x.to("cpu", non_blocking=True)'


def test_a_copy_that_cannot_go_straight_to_pinned_memory_waits(x):
    assert torch.zeros(4).copy_(x, non_blocking=True).tolist() == [0, 1, 2, 3]
    assert torch.zeros(8).pin_memory()[::2].copy_(x, non_blocking=True).tolist() == [0, 1, 2, 3]
    assert x.view(2, 2).t().to("cpu", non_blocking=True).tolist() == [[0, 2], [1, 3]]


def test_what_does_not_touch_the_arriving_bytes_needs_no_wait(x):
    rows = torch.ones(2, 4).pin_memory()
    rows[1].copy_(x, non_blocking=True)

    assert (rows.shape, len(rows), rows.T.stride(), rows.contiguous().dtype) == ((2, 4), 2, (1, 4), torch.float32)
    assert torch.zeros_like(rows).sum() == rows.new_zeros(3).sum() == 0
    assert rows[0].tolist() == [1] * 4
    assert rows.to("npu", non_blocking=True)[1].tolist() == [0, 1, 2, 3]


def test_another_stream_must_wait_before_it_uploads_the_copy(x):
    host, side = to_new_memory(x), torch.npu.Stream()
    with side:
        assert error_of(host.npu).kind == "stream-race"
        side.wait_stream(torch.npu.default_stream())
        assert host.npu().tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("device_type", ["npu", "cuda"])
def test_saved_tensors_can_wait_in_pinned_memory(x, device_type):
    x.requires_grad_()
    with torch.autograd.graph.save_on_cpu(pin_memory=True, device_type=device_type):
        loss = (x.view(2, 2).t() ** 3).sum()

    loss.backward()

    assert x.grad.tolist() == [0, 3, 12, 27]


VIEWS = {
    "type_as": lambda host: torch.ones(4).type_as(host),
    "result_type": lambda host: torch.result_type(host, 1),
    "atleast_2d": torch.atleast_2d,
    "broadcast": lambda host: torch.broadcast_tensors(host, host),
    "unsafe_chunk": lambda host: host.unsafe_chunk(2),
    "meta": lambda host: host.to("meta"),
    "shallow-copy": copy.copy,
}


@pytest.mark.parametrize("is_inference", [False, True])
def test_a_composite_operator_is_a_use_only_if_it_reaches_the_data(x, is_inference):
    with torch.inference_mode(is_inference):
        host = to_new_memory(x)

        for view in VIEWS.values():
            view(host)
        for use in (host.double, host[::2].contiguous, host.view(2, 2).t().flatten):
            assert error_of(use).kind == "stream-race"


def test_the_source_of_an_upload_may_be_read_but_not_changed_until_the_host_has_waited(x):
    staging = torch.ones(2, 4).pin_memory()
    x.copy_(staging[0], non_blocking=True)
    sent = torch.npu.current_stream().record_event()

    assert staging.sum() == 8 and staging.numpy().sum() == 8
    staging[1] = 2
    assert error_of(staging[0].fill_, 3).kind == error_of(staging.copy_, torch.zeros(2, 4)).kind == "stream-race"

    sent.synchronize()
    staging[0] = 3
    assert x.tolist() == [1] * 4 and type(staging) is torch.Tensor
