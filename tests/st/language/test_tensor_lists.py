"""Tensors that reach a kernel through a list of their addresses."""

import pytest
import torch

import pypto_pro.language as pl
from pypto_pro._errors import PyptoProError
from tests.support import cpu_only, error_of, warnings_of


@pl.jit
def double_each(items: pl.Ptr[pl.DT_FP32], spare_rows: pl.DT_INT64):
    with pl.section_vector():
        i = pl.get_block_idx()
        rows, columns = pl.dynamic_input_dim(items, i, 0) + spare_rows, pl.dynamic_input_dim(items, i, 1)
        x = pl.make_tensor(pl.dynamic_input_ptr(items, i), [rows, columns])
        tile = pl.make_tile(pl.TileType([8, 64], pl.DT_FP32))
        pl.load(tile, x, [0, 0], clip=True)
        pl.add(tile, tile, tile)
        pl.store(x, tile, [0, 0])


def listed(tensors):
    return pl.make_list_tensor_desc([x.data_ptr() for x in tensors], [x.shape for x in tensors]).npu()


def test_the_words_are_those_of_upstream():
    assert pl.make_list_tensor_desc([100, 200]).tolist() == [24, 2 << 32, 0xFFFFFFFF, 100, 200]
    assert pl.make_list_tensor_desc([100, 200], [3, 4]).tolist() == [56, (2 << 32) + 2, 3, 4, 0, 3, 4, 100, 200]
    assert pl.make_list_tensor_desc([100, 200], [[5], [6]]).tolist() == [40, (2 << 32) + 1, 5, 0, 6, 100, 200]


def test_a_kernel_reads_and_writes_the_listed_tensors():
    base = torch.rand(6, 16)
    before = [torch.rand(3, 64), torch.rand(8, 5), base[2:]]
    tensors = [before[0].npu(), before[1].npu(), base.npu()[2:]]

    double_each[3](listed(tensors), 0)

    assert all(torch.equal(x.cpu(), 2 * old) for x, old in zip(tensors, before, strict=True))


@cpu_only
def test_a_listed_tensor_is_not_read_before_the_stream_that_writes_it_is_done():
    whole, stream = torch.ones(6, 16).npu(), torch.npu.Stream()
    items = listed([whole[2:4]])
    torch.npu.synchronize()

    double_each[stream, 1](items, 0)

    assert whole[4:].sum().item() == 32
    assert error_of(whole[3].sum).kind == "stream-race"
    stream.synchronize()
    assert whole[3].sum().item() == 32


@cpu_only
def test_a_launch_must_wait_for_the_stream_that_writes_a_listed_tensor():
    x = torch.ones(2, 16).npu()
    items = listed([x])
    torch.npu.synchronize()
    with torch.npu.Stream():
        x.sub_(1)

    assert error_of(double_each[1], items, 0).kind == "stream-race"


def test_a_kernel_may_take_only_the_shapes_or_only_the_addresses():
    @pl.jit
    def kernel(shapes: pl.Ptr[pl.DT_FP32], addresses: pl.Ptr[pl.DT_FP32], out: pl.Tensor[[2], pl.DT_FP32]):
        with pl.section_vector():
            out[0] = pl.dynamic_input_dim(shapes, 1, 0)
            out[1] = pl.make_tensor(pl.dynamic_input_ptr(addresses, 1), [8])[7]

    tensors, out = [torch.zeros(4).npu(), torch.arange(8.0).npu()], torch.zeros(2).npu()
    kernel[1](listed(tensors), pl.make_list_tensor_desc([x.data_ptr() for x in tensors]).npu(), out)

    assert out.tolist() == [8, 7]


@cpu_only
def test_the_checker_follows_listed_tensors():
    x, y = torch.ones(2, 8, device="npu"), torch.ones(2, 8, device="npu")

    overrun = warnings_of(double_each[2], listed([x, y]), 1)
    shared = warnings_of(double_each[2], listed([x, x]), 0)

    assert any(found.kind == "outside-tensor" and "`items[0]`" in found.message for found in overrun)
    assert {found.kind for found in shared} == {"race"}


@cpu_only
def test_an_address_off_the_device_or_an_index_off_the_list_is_an_error():
    x, on_host = torch.ones(2, 8, device="npu"), torch.ones(2, 8)
    without_shapes = pl.make_list_tensor_desc([x.data_ptr()]).npu()

    assert error_of(double_each[1], listed([on_host]), 0).kind == "outside-memory"
    with pytest.raises(PyptoProError, match="index 1 is out of range: the list's length is 1"):
        double_each[2](listed([x]), 0)
    with pytest.raises(PyptoProError, match="the rank of the list's shapes is 0"):
        double_each[1](without_shapes, 0)


@pytest.mark.parametrize(
    ("addrs", "shape", "kind"),
    [
        ([], None, "bad-call"),
        ([torch.tensor(8)], None, "wrong-type"),
        ([-8], None, "out-of-range"),
        ([8, 16], [[1, 2]], "bad-shape"),
        ([8, 16], [[1, 2], [3]], "bad-shape"),
        ([8], [0], "bad-shape"),
    ],
)
def test_a_bad_list_is_refused(addrs, shape, kind):
    assert error_of(pl.make_list_tensor_desc, addrs, shape).kind == kind
