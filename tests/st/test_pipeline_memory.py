"""Stages that hand a tensor over through global memory."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.cube import exact_product, product, tile, whole_numbers
from tests.support import compile_kernel, cpu_only, error_of, launch, warnings_of

Halves = pl.Tensor[[pl.DYNAMIC, 32], pl.DT_FP16]
Floats = pl.Tensor[[pl.DYNAMIC, 32], pl.DT_FP32]
STEPS = 7


@pl.pipeline.stage
def multiply(x, w, row, relay):
    pl.store(relay, product(pl.tensor_view(x, [row, 0], [16, 32]), w), [0, 0])


@pl.pipeline.stage
def copy_half(half, out, row):
    part = tile([8, 32], pl.DT_FP32)
    pl.load(part, half, [0, 0])
    pl.store(out, part, [row, 0])


def relayed(preload, **ids):
    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=preload))
    def kernel(x: Halves, w: Halves, work: pl.Ptr[pl.DT_FP32], pitch: pl.DT_INT64, out: Floats):
        relay = pl.make_tensor(work, [16, 32], [pitch, 1], **ids)
        for row in pl.range(0, x.shape[0], 16):
            with pl.section_cube():
                multiply(x, w, row, relay)
            with pl.section_vector():
                start = 8 * pl.get_subblock_idx()
                copy_half(relay[start : start + 8], out, row + start)

    return kernel


def arguments(depth):
    x, w = whole_numbers((16 * STEPS, 32), np.float16), whole_numbers((32, 32), np.float16)
    return x, w, np.zeros((depth, 16, 40), np.float32), 40, np.zeros((16 * STEPS, 32), np.float32)


@pytest.mark.parametrize(("preload", "depth"), [(0, 1), (1, 2), (1, 3)])
def test_iterations_take_the_slots_in_turn(preload, depth):
    x, w, work, pitch, out = arguments(depth)
    kernel = relayed(preload, depth=depth, fwd_ids=list(range(depth)), bwd_ids=list(range(4, 4 + depth)))
    launch(kernel, x, w, work, pitch, out)

    products = exact_product(x, w)
    np.testing.assert_array_equal(out, products)
    for step in range(STEPS - depth, STEPS):
        np.testing.assert_array_equal(work[step % depth, :, :32], products[16 * step : 16 * step + 16])


@cpu_only
def test_without_backward_ids_a_slot_is_overwritten_too_soon():
    found = warnings_of(launch, relayed(1, fwd_ids=[0, 1]), *arguments(2))

    assert "race" in {each.kind for each in found}


@pytest.mark.parametrize(
    ("ids", "kind"),
    [
        ({"depth": 3, "fwd_ids": [0, 1]}, "bad-shape"),
        ({"depth": 0}, "bad-value"),
        ({"fwd_ids": [0, 16]}, "out-of-range"),
    ],
)
def test_bad_slots_are_refused(ids, kind):
    assert error_of(compile_kernel, relayed(1, **ids)).kind == kind


@pytest.mark.parametrize(
    ("mistake", "words"), [("stray", "outside a stage"), ("mixed", "chosen at run time"), ("alone", "must go from one")]
)
def test_a_use_that_no_signal_would_guard_is_refused(mistake, words):
    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=1))
    def kernel(x: Halves, w: Halves, work: pl.Ptr[pl.DT_FP32], out: Floats):
        relay, other = pl.make_tensor(work, [16, 32], fwd_ids=[0, 1], bwd_ids=[2, 3]), pl.make_tensor(out, [16, 32])
        for row in pl.range(0, x.shape[0], 16):
            with pl.section_cube():
                multiply(x, w, row, relay)
            with pl.section_vector():
                if mistake == "stray":
                    out[row, 0] = relay[0, 0]
                source = other if mistake == "alone" or (mistake == "mixed" and row == 16) else relay
                copy_half(source, out, row)

    found = error_of(compile_kernel, kernel)

    assert (found.kind, words in found.message) == ("bad-pipeline", True)
