"""Convolution tiles and img2col, against torch."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional

import pypto_pro.language as pl
from pypto_pro import timing
from tests.support import cpu_only, error_of, kernel_from

MAT, LEFT, RIGHT, ACC = pl.MemorySpace.Mat, pl.MemorySpace.Left, pl.MemorySpace.Right, pl.MemorySpace.Acc
F16 = pl.DT_FP16
WINDOWS = pl.Img2ColConfig(kernel=[3, 3], stride=[1, 1], dilation=[1, 1], padding=[1, 0, 2, 0], pad_value=3)


def whole_numbers(*shape, dtype=torch.float16):
    """Their sums are exact in any order."""
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def tile_of(shape, memory, dtype=F16, **options):
    return pl.make_tile(pl.TileType(shape=shape, dtype=dtype, target_memory=memory, **options))


@pytest.mark.parametrize(
    ("image", "filters", "options"),
    [
        ((1, 3, 9, 150), (5, 3, 3, 3), {"stride": (1, 1), "padding": (1, 1), "dilation": (1, 1)}),
        ((3, 33, 40, 21), (17, 33, 2, 4), {"stride": (3, 2), "padding": (0, 4), "dilation": (3, 2)}),
    ],
)
def test_the_example_matches_torch(device, image, filters, options):
    conv2d = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "conv2d.py"))["conv2d"]
    x, w = whole_numbers(*image), whole_numbers(*filters)

    y = conv2d(x.to("npu:0"), w.to("npu:0"), **options)

    assert torch.equal(y.cpu(), functional.conv2d(x.float(), w.float(), **options).half())


def test_a_3d_convolution_sums_its_depth_slices(device):
    Volumes = pl.Tensor[[pl.STATIC] * 5, pl.DT_BF16, pl.NCDHW]

    @pl.jit
    def conv3d(x: Volumes, w: Volumes, y: pl.Tensor[[1, 16, 2, 4, 4], pl.DT_FP32, pl.NCDHW]):
        with pl.section_cube():
            volume = tile_of([1, 1, 2, 5, 5, 16], MAT, pl.DT_BF16, layout=pl.NDC1HWC0)
            weights = tile_of([8, 1, 16, 16], MAT, pl.DT_BF16, layout=pl.FRACTAL_Z_3D)
            left, right = tile_of([16, 128], LEFT, pl.DT_BF16), tile_of([128, 16], RIGHT, pl.DT_BF16)
            acc = tile_of([16, 16], ACC, pl.DT_FP32)
            windows = pl.Img2ColConfig(kernel=[2, 2], stride=[1, 1], dilation=[1, 1], padding=[0, 0, 0, 0])
            for depth in pl.range(2):
                for kd in pl.range(2):
                    pl.load(volume, x, [0, 0, depth + kd, 0, 0])
                    pl.load(weights, w, [0, 0, kd, 0, 0])
                    pl.img2col(left, volume, config=windows, pos_m=0, pos_k=0)
                    pl.move(right, weights)
                    if kd == 0:
                        pl.matmul(acc, left, right)
                    else:
                        pl.matmul_acc(acc, acc, left, right)
                pl.store(y, acc, [0, 0, depth, 0, 0])

    x, w = whole_numbers(1, 24, 3, 5, 5, dtype=torch.bfloat16), whole_numbers(16, 24, 2, 2, 2, dtype=torch.bfloat16)
    y = torch.zeros(1, 16, 2, 4, 4, device="npu:0")
    conv3d(x.to("npu:0"), w.to("npu:0"), y)
    assert torch.equal(y.cpu(), functional.conv3d(x.float(), w.float()))


@pl.jit
def patch(
    x: pl.Tensor[[2, 16, 8, 8], F16],
    w: pl.Tensor[[16, 16, 3, 3], F16],
    y: pl.Tensor[[2, 16, 7, 8], F16, pl.NCHW],
    knobs: pl.Tensor[[7], pl.DT_INT32],
):
    """Convolves the first image. The knobs are those of `convolve_patch`."""
    with pl.section_cube():
        image = tile_of([1, 1, 8, 8, 16], MAT, layout=pl.NC1HWC0)
        weights = tile_of([1, 3, 3, 16, 16], MAT, layout=pl.FRACTAL_Z)
        left, right = tile_of([32, 144], LEFT, compact=1), tile_of([144, 16], RIGHT)
        acc = tile_of([32, 16], ACC, pl.DT_FP32, compact=1)
        pl.load(image, x, [0, 0, knobs[0], 0])
        pl.load(weights, w, [0, 0, 0, 0])
        pl.set_validshape(image, [1, 1, 8, knobs[1], 16])
        pl.set_validshape(left, [knobs[2], 144])
        pl.set_validshape(acc, [knobs[2], 16])
        pl.img2col(left, image, config=WINDOWS, pos_m=knobs[3], pos_k=knobs[4])
        pl.move(right, weights, [knobs[5], 0])
        pl.matmul(acc, left, right)
        pl.store(y, acc, [0, 0, knobs[6] // 8, knobs[6] % 8])


def convolve_patch(first_row=0, width=8, rows=32, pos_m=0, pos_k=0, weight_row=0, position=0):
    x, w = whole_numbers(2, 16, 8, 8), whole_numbers(16, 16, 3, 3)
    y = torch.zeros(2, 16, 7, 8, dtype=torch.float16, device="npu:0")
    knobs = torch.tensor([first_row, width, rows, pos_m, pos_k, weight_row, position], dtype=torch.int32)
    patch(x.to("npu:0"), w.to("npu:0"), y, knobs.to("npu:0"))
    padded = functional.pad(x[:1, :, first_row:].float(), (2, 0, 1, 0), value=3)
    return y.cpu()[0].flatten(1).float(), functional.conv2d(padded, w.float())[0].flatten(1)


@pytest.mark.parametrize(("first", "rows"), [(0, 32), (5, 16), (32, 24)])
def test_img2col_takes_any_run_of_windows_and_pads_with_a_value(device, first, rows):
    y, expected = convolve_patch(rows=rows, pos_m=first, position=first)
    assert torch.equal(y[:, first : first + rows], expected[:, first : first + rows])
    assert not y[:, :first].any() and not y[:, first + rows :].any()


@cpu_only
def test_rows_that_are_loaded_from_past_the_image_may_go_unused(device):
    y, expected = convolve_patch(first_row=2)
    assert torch.equal(y[:, :32], expected[:, :32])


@cpu_only
@pytest.mark.parametrize(
    ("knobs", "kind"),
    [
        ({"first_row": 4}, "outside-tensor"),
        ({"position": 32}, "outside-tensor"),
        ({"pos_m": 32}, "undefined-data"),
        ({"width": 7}, "shape-mismatch"),
        ({"width": 9}, "bad-valid-shape"),
        ({"rows": 20}, "shape-mismatch"),
        ({"pos_k": 16}, "shape-mismatch"),
        ({"pos_k": 8}, "bad-operand"),
        ({"weight_row": 16}, "bad-operand"),
    ],
)
def test_a_mistake_at_run_time_is_reported(device, knobs, kind):
    assert error_of(convolve_patch, **knobs).kind == kind


@cpu_only
def test_an_estimate_names_what_it_takes_for_a_plain_copy(device):
    with timing.record() as estimates:
        convolve_patch()
    assert {"img2col", "change of layout"} <= {gap.what for gap in estimates[0].not_modelled}


@cpu_only
def test_img2col_races_with_a_load_that_nothing_waits_for():
    @pl.jit(auto_mutex=False)
    def kernel(x: pl.Tensor[[1, 16, 8, 8], F16]):
        with pl.section_cube():
            image = tile_of([1, 1, 8, 8, 16], MAT, layout=pl.NC1HWC0)
            pl.load(image, x, [0, 0, 0, 0])
            pl.img2col(tile_of([32, 144], LEFT), image, config=WINDOWS, pos_m=0, pos_k=0)

    assert error_of(kernel, np.ones([1, 16, 8, 8], np.float16)).kind == "race"


_HELPERS = """
def mat(shape, layout=pl.NC1HWC0, dtype=pl.DT_FP16, space=pl.MemorySpace.Mat):
    return pl.make_tile(pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout))

def unfold(source, kernel=(3, 3)):
    windows = pl.Img2ColConfig(kernel=kernel, stride=[1, 1], dilation=[1, 1], padding=[0, 0, 0, 0])
    pl.img2col(mat([16, 16], pl.NZ, space=pl.MemorySpace.Left), source, config=windows, pos_m=0, pos_k=0)

def images(x, *shape):
    return pl.make_tensor(x, shape, dtype=pl.DT_FP16)
"""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mat([1, 1, 4, 4, 8])", "C0 is 32 bytes"),
        ("mat([1, 4, 4, 16])", "cannot have the shape"),
        ("mat([1, 1, 4, 4, 16], space=pl.MemorySpace.Vec)", "must live in L1"),
        ("unfold(mat([2, 1, 4, 4, 16]))", "N=1"),
        ("unfold(mat([16, 16], pl.NZ))", "conv-layout"),
        ("unfold(mat([1, 1, 4, 4, 16]), [256, 1])", "kernel must be in"),
        ("pl.load(mat([1, 1, 4, 4, 16]), x, [0, 0])", "NCHW tensor"),
        ("pl.load(mat([1, 1, 4, 4, 16]), images(x, 1, 16, 4, 4), [0] * 4, clip=True)", "clip is not supported"),
        ("pl.load(mat([9, 1, 16, 16], pl.FRACTAL_Z), images(x, 1, 16, 3, 3), [0, 0, 1, 0])", "whole filters"),
        ("pl.load(mat([6, 1, 16, 16], pl.FRACTAL_Z), images(x, 1, 16, 3, 3)[:, :, :2], [0] * 4)", "no gaps"),
        ("pl.reinterpret(mat([1, 1, 4, 4, 16]), dtype=pl.DT_BF16)", "cannot take a [1, 1, 4, 4, 16] NC1HWC0 tile"),
        ("pl.move(mat([16, 16], pl.NZ, space=pl.MemorySpace.Left), mat([1, 1, 4, 4, 16]))", "there is no move"),
    ],
)
def test_a_mistake_is_refused(tmp_path, line, words):
    assert words in error_of(kernel_from(tmp_path, line, _HELPERS).compile_for).message
