"""Tensors in the NZ format, whose extents need not be whole boxes."""

import pytest
import torch
import torch_npu

import pypto_pro.language as pl
from tests.cube import VEC, moved, product, tile
from tests.support import cpu_only, error_of, warnings_of

Boxed = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16, pl.NZ]
Index = pl.DT_INT64


def boxed(tensor):
    return torch_npu.npu_format_cast(tensor.npu(), 29)


def plain(tensor):
    return torch_npu.npu_format_cast(tensor, 2).cpu()


def numbered(*shape):
    return (torch.arange(torch.Size(shape).numel()) % 2039).reshape(shape).half()


@pl.jit
def copy_window(x: Boxed, out: Boxed, row: Index, column: Index, rows: Index, columns: Index):
    with pl.section_vector():
        part = tile([32, 48], pl.DT_FP16, valid=[rows, columns], layout=pl.NZ)
        pl.load(part, x, [1, row, column])
        pl.store(out, part, [1, row, column])


@pytest.mark.parametrize(
    ("row", "column", "rows", "columns"), [(0, 0, 32, 48), (3, 16, 5, 16), (16, 16, 16, 32), (16, 32, 4, 8)]
)
def test_a_vec_tile_moves_a_window_of_a_ragged_matrix(row, column, rows, columns):
    x, expected = numbered(2, 20, 40), torch.zeros(2, 20, 40).half()
    out = boxed(expected)

    copy_window[1](boxed(x), out, row, column, rows, columns)

    window = 1, slice(row, row + rows), slice(column, column + columns)
    expected[window] = x[window]
    assert torch.equal(plain(out), expected)


@cpu_only
@pytest.mark.parametrize(
    ("window", "kind"),
    [((17, 0, 16, 16), "outside-tensor"), ((0, 8, 16, 16), "bad-operand"), ((0, 0, 16, 8), "bad-operand")],
)
def test_a_window_that_leaves_the_padding_or_splits_a_box_is_reported(window, kind):
    x = numbered(2, 20, 40)

    assert kind in {found.kind for found in warnings_of(copy_window[1], boxed(x), boxed(x), *window)}


@pytest.mark.parametrize(
    ("shape", "view"),
    [
        ((3, 32, 48), lambda x: x[1:]),
        ((3, 20, 40), lambda x: x[:2]),
        ((1, 96, 16), lambda x: x.view(3, 32, 16)[1:]),
    ],
)
def test_a_view_that_keeps_the_layout_is_read_as_its_elements(shape, view):
    x = numbered(*shape)
    out = boxed(torch.zeros_like(view(x)))

    copy_window[1](view(boxed(x)), out, 0, 0, 16, 16)

    assert torch.equal(plain(out)[1, :16, :16], view(x)[1, :16, :16])


@cpu_only
@pytest.mark.parametrize(
    ("shape", "view"),
    [
        ((3, 20, 40), lambda x: x[1:]),
        ((1, 64, 32), lambda x: x.view(2, 32, 32)),
        ((2, 64, 32), lambda x: x.view(2, 32, 64).detach()),
        ((3, 32, 32), lambda x: x.view(96, 32)[16:80].view(2, 32, 32)),
    ],
)
def test_a_view_whose_elements_lie_elsewhere_is_refused(shape, view):
    x = numbered(*shape)

    found = error_of(copy_window[1], view(boxed(x)), boxed(view(x)), 0, 0, 16, 16)

    assert found.kind == "launch-type"
    assert "argument x of copy_window is a view of a FRACTAL_NZ tensor" in found.message


def test_clipped_tiles_cover_a_ragged_matrix_of_constant_shape():
    Ragged = pl.Tensor[[21, 37], pl.DT_FP16, pl.NZ]

    @pl.jit
    def add_to(x: Ragged, out: Ragged):
        with pl.section_vector():
            part = tile([16, 32], pl.DT_FP16, layout=pl.NZ)
            for row in pl.range(0, 21, 16):
                for column in pl.range(0, 37, 32):
                    pl.load(part, x, [row, column], clip=True)
                    pl.store(out, part, [row, column], atomic=pl.AtomicType.AtomicAdd)

    x, out = numbered(21, 37), boxed(torch.ones(21, 37).half())
    add_to[1](boxed(x), out)

    assert torch.equal(plain(out), x + 1)


@pytest.mark.parametrize(("dtype", "torch_dtype"), [(pl.DT_FP16, torch.float16), (pl.DT_FP32, torch.float32)])
def test_an_accumulator_is_stored_inside_a_ragged_matrix(dtype, torch_dtype):
    @pl.jit
    def corner(
        a: pl.Tensor[[16, 20], pl.DT_FP16, pl.NZ],
        b: pl.Tensor[[20, 32], pl.DT_FP16, pl.NZ],
        out: pl.Tensor[[2, pl.DYNAMIC, 44], dtype, pl.NZ],
    ):
        with pl.section_cube():
            pl.store(out, product(a, b), [1, 16, 16], relu_pre_mode=pl.ReluPreMode.NormalRelu)

    a, b = numbered(16, 20) % 5 - 2, numbered(20, 32) % 7 - 3
    expected = torch.full((2, 35, 44), -1, dtype=torch_dtype)
    out = boxed(expected)
    corner[1](boxed(a), boxed(b), out)

    expected[1, 16:32, 16:] = (a.float() @ b.float()).relu()[:, :28]
    assert torch.equal(plain(out), expected)


def test_a_product_of_ragged_matrices_fills_a_ragged_one():
    Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16, pl.NZ]

    @pl.jit
    def multiply(a: Matrix, b: Matrix, out: Matrix):
        with pl.section_cube():
            pl.store(out, product(a, b), [0, 0])

    a, b = numbered(19, 21) % 5 - 2, numbered(21, 37) % 7 - 3
    out = boxed(torch.zeros(19, 37).half())
    multiply[1](boxed(a), boxed(b), out)

    assert torch.equal(plain(out), (a.float() @ b.float()).half())


def boxing(pad):
    @pl.jit
    def kernel(x: pl.Tensor[[19, 21], pl.DT_FP16], out: pl.Tensor[[19, 21], pl.DT_FP16, pl.NZ]):
        with pl.section_vector():
            rows = pl.make_tile(pl.TileType([32, 32], pl.DT_FP16, pad=pad))
            pl.load(rows, x, [0, 0], clip=True)
            pl.store(out, moved(rows, VEC, compact=None, layout=pl.NZ), [0, 0])

    return kernel


def test_rows_are_boxed_in_vec_and_stored():
    x, out = numbered(19, 21), boxed(torch.zeros(19, 21).half())
    boxing(pl.TilePad.zero)[1](x.npu(), out)

    assert torch.equal(plain(out), x)


@cpu_only
def test_garbage_in_the_padding_is_reported():
    x = numbered(19, 21)

    assert {found.kind for found in warnings_of(boxing(pl.TilePad.null)[1], x.npu(), boxed(x))} == {"undefined-data"}


def test_only_an_nz_tile_is_stored_to_an_nz_tensor():
    @pl.jit
    def kernel(out: Boxed):
        with pl.section_vector():
            pl.store(out, tile([16, 16], pl.DT_FP16), [0, 0, 0])

    assert error_of(kernel.compile_for).kind == "bad-layout"


Packed = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP4E2M1, pl.NZ]


def test_the_shape_and_the_offsets_of_4_bit_values_count_values():
    @pl.jit
    def copy_from_the_second_box(x: Packed, out: Packed):
        with pl.section_vector():
            part = tile([16, 64], pl.DT_FP4E2M1, layout=pl.NZ)
            for column in pl.range(64, x.shape[2], 64):
                pl.load(part, x, [1, 16, column])
                pl.store(out, part, [1, 16, column])

    x, expected = numbered(2, 20, 70).to(torch.int16).to(torch.uint8), torch.zeros(2, 20, 70, dtype=torch.uint8)
    out = boxed(expected)

    copy_from_the_second_box[1](boxed(x), out)

    expected[1, 16:, 32:] = x[1, 16:, 32:]
    assert torch.equal(plain(out), expected)
